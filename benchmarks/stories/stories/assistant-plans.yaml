# Model-written: the people, their words and the checks. The loaded chatter is real.
bot: juniper
about: A plan that changes, a relative date, a third person and a follow-up, across conversations.
start: 2026-03-02T09:00:00Z  # a Monday
steps:
  - load: ../chatter/office.jsonl
  - &dm
    user: noor
    name: Noor
    text: My review with the Halden client is on Thursday at 9:30.
    member_of: [firm]
    room: dm
    thread: monday
    answer: Noted.
  - {<<: *dm, text: "Their buyer is Sigrid. She is allergic to shellfish, and she hates slides.", answer: Good to know.}
  - {<<: *dm, text: I sent off my passport renewal yesterday., answer: One less thing to do.}
  - {<<: *dm, text: Halden just rang. They pushed it to Friday at 14:15., answer: Got it.}
  - wait: 2 days
  - &ask
    user: noor
    name: Noor
    text: When is my Halden review?
    member_of: [firm]
    room: dm
    thread: wednesday
    expect:
      prompt_has: "14:15"
      reply_has: Friday
      reply_matches: '14[:.]15|2[:.]15'
  - <<: *ask
    text: I'm taking their buyer to lunch afterwards. What should I avoid?
    expect:
      prompt_has: shellfish
      reply_has: shellfish
  - <<: *ask
    thread: passport
    text: On what date did I send off my passport renewal?
    expect:
      prompt_has: sent off
      reply_matches: 'March 1(st)?\b|\b1(st)? (of )?March|2026-03-01'
