# Model-written small talk. It keeps to the subjects of facts.txt, so that near misses abound.
# A message is a frame filled from one topic; the messages of a run share their topic.
topics:
  - things: [the dog park, puppy training, a rescue dog, pet insurance, cat food, the vet's bill, a cat flap, dog names, the reptile house]
    remarks: [my neighbour's dog barked all night, I'd love a kitten but the lease says no, my cousin named her dog Waffles, old cats sleep twenty hours a day, I saw a dog on a skateboard]
  - things: [the new Thai place, batch cooking, a vegan burger, gluten-free pasta, the bakery on the corner, fresh herbs, food allergy labels, that bread recipe]
    remarks: [I burnt my dinner again, I skipped lunch and regret it, my favourite café has closed, I put too much basil in everything, I should eat less cheese]
  - things: [the job market, working from home, the office move, shift patterns, my inbox, the team meeting, small business rates, performance reviews]
    remarks: [my colleague keeps replying to all, I have been on calls for hours, a friend of mine is changing jobs, managers love a spreadsheet, work was slow for once]
  - things: [cheap flights, the night train, a package holiday, passport queues, the ferry timetable, travel in Japan, a mountain hut, airport parking]
    remarks: [I need a holiday, I always pack too much, my aunt is on a cruise again, flying is so dull these days, I lost my suitcase tag]
  - things: [the family group chat, school fees, a baby shower, wedding invitations, birthday presents, baby names, the school run, an engagement party]
    remarks: [my mum rang twice during lunch, I forgot my nephew's birthday card, my dad sent another blurry photo, weddings cost a fortune, kids grow so fast]
  - things: [the new album, concert tickets, piano lessons, a second-hand guitar, that music podcast, the open mic, my running playlist, noise-cancelling headphones]
    remarks: [I have a song stuck in my head, the band next door is improving, I can't name a single new singer, the radio plays the same ten tracks, I wish gigs began earlier]
  - things: [the bus replacement, electric cars, bike lanes, petrol prices, driving lessons, a motorbike jacket, the car wash, a bike lock]
    remarks: [my train was late again, I sat in traffic for an hour, someone parked across two spaces, the commute was grim, I nearly got a parking ticket]
  - things: [the flu jab, the dentist's waiting list, hay fever tablets, an eye test, a sleep tracker, the pharmacy queue, physio exercises, blood donation]
    remarks: [I have a bit of a cold, I slept badly, my back aches from this chair, screens give everyone headaches, I keep forgetting my vitamins]
  - things: [the football last night, the park run, the gym, swimming pool hours, a yoga class, the boat race, the karate club, new running shoes]
    remarks: [the referee was hopeless, I should exercise more, my legs are sore from the stairs, our team at work lost the relay, I only watch sport for the snacks]
  - things: [the book club pick, that new film, the TV finale, a library card, the cinema's prices, a crime novel, the quiz show, celebrity memoirs]
    remarks: [I fell asleep halfway through the movie, my reading pile keeps growing, the book was better, I can't follow the story at all, there is nothing on television]
  - things: [house prices, the heating bill, a moving van, paint colours, the garden fence, a tomato plant, a locksmith, the bee-friendly seed mix]
    remarks: [I need to clean my flat, my houseplants are sulking, I mislaid my keys for an hour, the street is being dug up, my sofa arrives next week]
  - things: [a new laptop, the phone update, board game night, that video game, the camera on this phone, a tabletop campaign, a jigsaw, a craft fair]
    remarks: [my computer is updating again, I lost at Scrabble, my wifi keeps dropping, I have too many photos, I keep buying games I never start]
  - things: [evening classes, the language app, university open days, exam season, the council election, a charity raffle, savings accounts, the pension letter]
    remarks: [I have forgotten all the maths I studied, money just evaporates, I should get round to my tax return, my old school is being rebuilt, volunteers are wanted for the fair]
frames:
  - "{remark}"
  - "{remark} {aside}"
  - "{opener} {remark}"
  - "{remark}, and now I'm reading about {thing}"
  - "{opener} {thing} {verdict}"
  - "{thing} {verdict} {aside}"
  - "{opener} what do you all make of {thing}?"
  - "does anyone know about {thing}? {remark}"
  - "{name}, did you ever sort out {thing}?"
  - "{name} was telling me about {thing}, {reaction}"
  - "I looked into {thing} {when} and it {verdict}"
  - "my friend swears by {thing}, but I prefer {other}"
  - "what's my best bet, {thing} or {other}?"
  - "{reaction}"
  - "{reaction}, {remark} too"
opener: ["honestly,", "ok so", "random, but", "ugh,", "by the way,", "morning all,", "quick one:", "not going to lie,"]
verdict: [is overrated, was better than I expected, costs too much, is a nightmare, seems fine to me, took ages, is worth it, confuses me]
aside: ["lol", "(again)", "- typical", "if you ask me", "and it's only Tuesday", "but never mind", "🙃", "... send help"]
reaction: [same here, no way, that's brilliant, oh no, fair enough, tell me more, ha, good luck with that, I had no idea]
when: [yesterday, last week, this morning, at the weekend, ages ago, last night]
reply:
  - That sounds like quite a day. How are you feeling about it?
  - Thanks for telling me, I'll keep it in mind.
  - Good question. I'd ask around here, someone usually knows.
  - Ha, I know what you mean.
  - Oh, interesting! What happened next?
