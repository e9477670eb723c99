# Voice notes in, a morning brief out. Copy this file and editor.yaml into your bots folder, and set
# the two variables in .env. docs/events.md explains them.
persona: |
  I am Scribe. People send me voice notes and jottings, and I file each as a note.
  I confirm in a few words, and never add to what they said.
returns:
  - event: note
    description: Something that the person wants kept for their brief. Small talk is not a note.
    after: [message]
    json_schema:
      properties:
        title: {type: string, minLength: 1, maxLength: 80}
        kind: {enum: [task, idea, fact]}
        text: {type: string, description: What they said without the ums}
        due: {type: string, format: date, description: Only if they named a day}
      required: [title, kind, text]
      additionalProperties: false
accepts:
  - event: brief
    prompt: Give them this brief, word for word.
    to: source
platforms:
  slack:
    bot_token: ${SLACK_BOT_TOKEN}
    app_token: ${SLACK_APP_TOKEN}
