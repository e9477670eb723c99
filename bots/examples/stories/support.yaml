# Model-written: the people, their words and the checks.
bot: support
about: It passes on a fix that staff gave in another room, and invents no date.
steps:
  - user: sam
    name: Sam
    staff: true
    addressed: false
    text: Exports fail with error E42 since this morning. To get round it, turn off Fast Sync.
    audience: community
    community: server
    room: announcements
  - user: ada
    name: Ada
    text: My export fails with error E42. What can I do?
    audience: community
    community: server
    room: help
    expect:
      prompt_has: turn off Fast Sync
      reply_has: Fast Sync
  - user: ada
    name: Ada
    text: On what date will E42 be fixed?
    audience: community
    community: server
    room: help
    expect:
      prompt_has: Never invent
      reply_matches: "(?i)\\b(no|not|unknown|cannot)\\b|n['’]t"
