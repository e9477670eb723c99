# Model-written: the people, their words and the checks. The loaded chatter is real.
bot: moss
about: Facts that change, third persons and follow-ups, all from talk that the bot only overheard.
start: 2026-03-02T09:00:00Z
steps:
  - load: ../chatter/club.jsonl
  - &heard
    user: ines
    name: Ines
    text: The seed swap is on 14 March, in the church hall.
    addressed: false
    audience: community
    community: club
    room: lounge
    room_name: lounge
  - {<<: *heard, user: tomas, name: Tomas, text: "I got two hives last spring, and now I have more jars than I can eat."}
  - {<<: *heard, user: priya, name: Priya, text: My greenhouse lost three panes in the storm.}
  - {<<: *heard, user: tomas, name: Tomas, text: "Bad luck. I'm off to Porto on Friday, for my sister's wedding."}
  - {<<: *heard, user: owen, name: Owen, text: "I heard that Priya is giving up her plot, but don't quote me.", mentions: [priya]}
  - wait: 2 days
  - {<<: *heard, text: "Change of plan: the hall is flooded. We'll do it at the scout hut, a week later, on the 21st."}
  - {<<: *heard, user: priya, name: Priya, text: "For the record, I am keeping my plot. I've just paid for another year."}
  - wait: 1 day
  - &ask
    user: hana
    name: Hana
    text: When and where is the seed swap?
    audience: community
    community: club
    room: questions
    room_name: questions
    thread: swap
    expect:
      prompt_has: scout hut
      reply_has: [scout hut, "21"]
  - <<: *ask
    thread: honey
    text: Does anyone in the club have honey to spare?
    expect:
      prompt_has: hives
      reply_has: Tomas
  - <<: *ask
    thread: honey
    text: Isn't he travelling soon? Where to, and what for?
    expect:
      prompt_has: Porto
      reply_has: [Porto, wedding]
  - <<: *ask
    thread: plot
    text: Will Priya's plot be free this year?
    mentions: [priya]
    expect:
      prompt_has: another year
      reply_matches: '\bkeep(s|ing)\b|another year|renewed|not (be )?(free|available)|won''t be (free|available)'
