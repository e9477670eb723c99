# It is on no platform: it takes scribe's notes, and gives scribe the brief.
persona: I am the editor. I turn one person's notes into a brief that they can read in a minute.
accepts: [note]
schedules:
  - name: morning
    cron: 30 7 * * *
    timezone: Europe/Lisbon
    collects: [note]
    each_person: true
    prompt: Write their brief from these notes. Put tasks first, and leave no note out.
returns:
  - event: brief
    after: [morning]
    required: true
    json_schema:
      properties:
        text: {type: string, minLength: 1, description: The brief in Markdown}
      required: [text]
      additionalProperties: false
sleep: false
