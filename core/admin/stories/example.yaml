# yaml-language-server: $schema=../story.schema.json
# Run this with `denizen test`, or for free with `denizen test --no-model`.
bot: moss
steps:
  - {user: ada, name: Ada, text: I keep bees and sell the honey., audience: public, room: garden}
  - {user: ada, name: Ada, text: My locker code is 4417., audience: private}
  - wait: 3 days  # the clock moves on, and background work is done
  - user: bob
    name: Bob
    text: Who could sell me honey?
    audience: public
    room: market
    expect:
      prompt_has: bees
      prompt_lacks: locker code
      reply_has: Ada
