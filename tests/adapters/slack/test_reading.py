import pytest

from tests.adapters.kit import reply
from tests.adapters.slack.kit import connected, place, running
from tests.standins.host import MemoryHost


async def test_a_forward_is_read_and_an_unfurl_is_not(stage, bot):
    dm = stage.workspace.add_channel("", "im")
    attachments = [{"is_share": True, "text": "ship it"}, {"text": "a page"}]
    message = await bot.hear(dm, stage.person("Ada"), "", attachments=attachments)
    assert message.text == "Forwarded:\n> ship it"


async def test_a_mention_names_its_person_room_and_thread(stage, bot):
    message = await bot.heard(await stage.mention("Ada", "is 1 < 2?"))
    assert (message.text, message.name, message.author) == ("@moss is 1 < 2?", "Ada", "person")
    assert message.account == f"slack:T1:{stage.person('Ada')}"
    assert message.id == f"{message.room}:{message.thread}"
    assert (message.timezone, message.member_of) == ("Europe/London", ("T1",))
    assert place(message) == ("community", "T1")
    assert (await bot.heard(await stage.mention("Bo", "and?"))).thread == message.thread


async def test_a_mention_sent_as_two_events_and_a_retry_is_received_once(stage, bot):
    mention = await stage.mention("Ada", "hello")
    await stage.redeliver()
    await bot.settled()
    assert bot.host.deliveries == [mention]


async def test_a_dm_is_one_conversation_and_its_threads_are_answered_in_place(stage, bot):
    first = await bot.heard(await stage.dm("Ada", "hello"))
    second = await bot.hear(first.room, stage.person("Ada"), "more", first.route["ts"])
    assert (first.thread, second.thread, second.audience) == (None, None, "private")
    await bot.adapter.send(reply(first))
    await bot.adapter.send(reply(second))
    threads = [post.get("thread_ts") for _, post in stage.workspace.posts()]
    assert threads == [None, first.route["ts"]]


async def test_people_and_public_channels_read_as_names(stage, bot):
    space = stage.workspace
    secret = space.add_channel("layoffs", "group")
    text = f"<@{space.bot}> ask <@{stage.person('Bo')}> in <#{stage.channel}> or <#{secret}|>"
    message = await bot.hear(stage.channel, stage.person("Ada"), text)
    assert message.text == f"@moss ask @Bo in #general or #{secret}"


async def test_chatter_notices_and_its_own_posts_are_acknowledged_and_dropped(stage, bot):
    space, ada = stage.workspace, stage.person("Ada")
    dm = space.add_channel("", "im", [ada])
    space.say(stage.channel, ada, "<!channel> lunch")
    space.say(stage.channel, ada, f"<@{space.bot}> is here", subtype="channel_topic")
    space.say(stage.channel, space.bot, f"I am <@{space.bot}>", bot_id=space.bot_id)
    space.say(dm, space.bot, "hello", bot_id=space.bot_id)
    space.publish({"type": "emoji_changed"}, None)
    await bot.settled()
    assert bot.host.messages == {}


@pytest.mark.parametrize("subtype", ["file_share", "thread_broadcast"])
async def test_subtypes_that_people_write_are_heard(stage, bot, subtype):
    dm = stage.workspace.add_channel("", "im")
    await bot.hear(dm, stage.person("Ada"), "look", subtype=subtype)


async def test_other_bots_are_flagged(stage, bot):
    space, text = stage.workspace, f"<@{stage.workspace.bot}> beep"
    app = await bot.hear(stage.channel, space.add_user("R2", is_bot=True), text, bot_id="B2")
    hook = await bot.hear(
        stage.channel, None, text, subtype="bot_message", bot_id="B3", username="ci"
    )
    assert (app.author, hook.author, hook.user, hook.name) == ("bot", "bot", "T1:B3", "ci")


async def test_the_first_mention_in_a_thread_brings_its_start_and_its_latest(stage, bot):
    space, ada = stage.workspace, stage.person("Ada")
    stage.methods.page_size = 15
    root = space.say(stage.channel, ada, "the plan")
    for number in range(40):
        space.say(stage.channel, ada, f"point {number}", root, silent=True)
    space.say(stage.channel, space.bot, "noted", root)
    mention = await bot.hear(stage.channel, ada, f"<@{space.bot}> sum up", root)
    *above, last = bot.host.messages.values()
    assert last == mention
    assert [m.text for m in above] == ["the plan", *(f"point {n}" for n in range(12, 40)), "noted"]
    assert {(m.addressed, m.thread, m.audience) for m in above} == {(False, root, "community")}
    assert above[-1].author == "self"


async def test_an_unfurl_is_nothing_and_edits_and_deletions_are_reported(stage, bot):
    space = stage.workspace
    first = await bot.heard(await stage.mention("Ada", "https://x.test"))
    second = await bot.heard(await stage.mention("Ada", "oops"))
    space.change(stage.channel, first.route["ts"], attachments=[{"title": "X"}])
    await bot.settled()
    assert (len(bot.host.messages), bot.host.edits) == (2, [])
    space.change(stage.channel, first.route["ts"], text="this &amp; that")
    space.delete(stage.channel, first.route["ts"])  # it has a reply, so a tombstone stays
    space.delete(stage.channel, second.route["ts"])
    await bot.settled()
    assert bot.host.edits == [(first.id, "this & that")]
    assert bot.host.deletions == [first.id, second.id]


@pytest.mark.parametrize(
    ("kind", "name"), [("channel", "help"), ("group", "help"), ("mpim", None), ("im", None)]
)
async def test_a_message_names_its_room_and_whom_it_mentions(bot, stage, kind, name):
    space, ada = stage.workspace, stage.person("Ada")
    bob, eve = stage.person("Bob"), space.add_user("Eve", team_id="T2")
    channel = space.add_channel("" if kind == "im" else "help", kind, [ada])
    message = await bot.hear(channel, ada, f"<@{space.bot}> ask <@{bob}>, <@{eve}> or <@{bob}>")
    assert (message.room_name, message.mentions) == (name, (f"T1:{bob}", f"T2:{eve}"))


async def test_missed_and_past_messages_name_their_room_and_mentions(stage):
    space, ada, bob = stage.workspace, stage.person("Ada"), stage.person("Bob")
    host = MemoryHost()
    ts = space.say(stage.channel, ada, f"<@{space.bot}> ask <@{bob}>")
    async with connected(stage, host, listen=[stage.channel]) as adapter:
        (past,) = [message async for message in adapter.past(None)]
    async with running(stage, host) as bot:
        missed = await bot.heard(f"{stage.channel}:{ts}")
    for message in (past, missed):
        assert (message.room_name, message.mentions) == ("general", (f"T1:{bob}",))
