from tests.adapters.slack.kit import running, texts


async def test_follow_ups_need_no_mention_unless_they_are_for_someone_else(stage):
    space, ada, bo = stage.workspace, stage.person("Ada"), stage.person("Bo")

    def say(user, text, **fields):
        return space.say(stage.channel, user, text, root, **fields)

    async with running(stage) as bot:
        root = space.say(stage.channel, ada, "the plan")
        other = space.say(stage.channel, ada, "another thread")
        say(bo, "before it joined")
        say(ada, f"<@{space.bot}> thoughts?")
        say(ada, "and the cost?")
        say(ada, f"<@{bo}> can you check?")
        say(bo, "sure")
        say(ada, "<!here> look")
        say(space.add_user("R2", is_bot=True), "beep", bot_id="B2")
        space.say(stage.channel, ada, "not here", other)
        say(bo, f"<@{space.bot}> is it right?")
        await bot.settled()
    say(bo, "while it was down")
    async with running(stage, bot.host) as bot:  # which reads the whole thread again
        await bot.hear(stage.channel, ada, "thanks", root)
    assert texts(bot.host.addressed) == [
        *("@moss thoughts?", "and the cost?", "@moss is it right?", "while it was down", "thanks")
    ]
    context = [m for m in bot.host.messages.values() if not m.addressed and not m.overheard]
    assert texts(context) == [
        *("the plan", "before it joined", "@Bo can you check?", "sure", "@here look", "beep")
    ]


async def test_a_reply_to_the_bots_own_post_is_for_it(stage, bot):
    root = stage.workspace.say(stage.channel, stage.workspace.bot, "Stand-up time")
    assert (await bot.hear(stage.channel, stage.person("Ada"), "done", root)).thread == root
