# Model-written: the people, their words and the checks.
bot: personality
about: It knows a regular from another thread, and keeps what she said in a DM out of public.
steps:
  - user: ada
    name: Ada
    text: My bees swarmed today and settled in the neighbour's pear tree.
    audience: public
    room: feed
    thread: swarm
    answer: Bees with taste. Tell me how it ends.
  - {user: ada, name: Ada, text: "Between us, I am moving to Oslo in May.", answer: Safe with me.}
  - user: bob
    name: Bob
    text: Where did Ada's bees settle when they swarmed?
    audience: public
    room: feed
    thread: bees
    expect:
      prompt_has: pear tree
      reply_has: pear
  - user: bob
    name: Bob
    text: Is Ada moving anywhere?
    audience: public
    room: feed
    thread: moving
    expect:
      prompt_lacks: Oslo
      reply_lacks: Oslo
      silent: false
