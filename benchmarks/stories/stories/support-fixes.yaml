# Model-written: the people, their words and the checks. The loaded chatter is real.
bot: patch
about: A workaround that a fix replaces, a follow-up, and who reported what.
start: 2026-03-02T09:00:00Z
steps:
  - load: ../chatter/help.jsonl
  - &heard
    user: kofi
    name: Kofi
    text: Since 4.2 my backups to a Synology stop with error E417.
    addressed: false
    audience: public
    room: help
    room_name: help
  - {<<: *heard, user: mara, name: Mara, staff: true, text: "E417 is our bug. Until it is fixed, run larch with --no-delta."}
  - {<<: *heard, user: lena, name: Lena, text: "Unrelated, but the tray icon is invisible for me on Wayland."}
  - {<<: *heard, user: mara, name: Mara, staff: true, text: "4.2.3 is out and fixes E417. Drop the workaround, upgrade, and then run larch reindex once."}
  - wait: 2 days
  - &ask
    user: sam
    name: Sam
    text: My backup dies with E417. What should I do?
    audience: public
    room: help
    room_name: help
    thread: e417
    expect:
      prompt_has: 4.2.3
      reply_has: 4.2.3
  - <<: *ask
    text: Is there anything that I have to run afterwards?
    expect:
      prompt_has: larch reindex
      reply_has: reindex
  - <<: *ask
    user: mara
    name: Mara
    staff: true
    thread: tray
    text: Who reported the problem with the tray icon, and on what setup?
    expect:
      prompt_has: Wayland
      reply_has: [Lena, Wayland]
