import asyncio

import pytest

from denizen.core.errors import OperatorError
from tests.standins.host import MemoryHost
from tests.standins.slack import Stage
from tests.standins.slack.bot import reply, running
from tests.support import eventually

EXTRAS = [
    "conversations.history",
    "conversations.info",
    "conversations.members",
    "conversations.replies",
    "users.conversations",
    "users.info",
    "users.list",
]


@pytest.fixture
async def stage():
    async with Stage() as stage:
        yield stage


@pytest.fixture
async def bot(stage):
    async with running(stage) as bot:
        yield bot


def place(message):
    return message.audience, message.community


async def test_a_mention_names_its_person_room_and_thread(stage, bot):
    message = await bot.heard(await stage.mention("Ada", "is 1 < 2?"))
    assert (message.text, message.name, message.author) == ("@moss is 1 < 2?", "Ada", "person")
    assert message.account == f"slack:T1:{stage.person('Ada')}"
    assert message.id == f"{message.room}:{message.thread}"
    assert (message.timezone, message.member_of) == ("Europe/London", ("T1",))
    assert place(message) == ("community", "T1")
    assert (await bot.heard(await stage.mention("Bo", "and?"))).thread == message.thread


async def test_a_mention_sent_as_two_events_and_a_retry_is_received_once(stage):
    received = []

    class Counting(MemoryHost):
        async def receive(self, message):
            received.append(message.id)
            await super().receive(message)

    async with running(stage, Counting()) as bot:
        mention = await stage.mention("Ada", "hello")
        await stage.redeliver()
        await bot.settled()
    assert received == [mention]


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
    ("kind", "connected", "other", "expected"),
    [
        ("channel", False, {}, ("community", "T1")),
        ("group", False, {}, ("restricted", "T1")),
        ("mpim", False, {}, ("restricted", "T1")),
        ("channel", True, {}, ("restricted", None)),
        ("channel", False, {"is_restricted": True}, ("restricted", None)),
        ("channel", False, {"is_restricted": True, "deleted": True}, ("community", "T1")),
        ("mpim", False, {"team_id": "T2"}, ("restricted", None)),
    ],
)
async def test_audience_follows_who_can_read(stage, bot, kind, connected, other, expected):
    space, ada = stage.workspace, stage.person("Ada")
    members = [ada, space.add_user("Silent", **other)]
    channel = space.add_channel("room", kind, members, connected=connected)
    assert place(await bot.hear(channel, ada, f"<@{space.bot}> hi")) == expected


@pytest.mark.parametrize("fields", [{"is_ultra_restricted": True}, {"team_id": "T2"}])
async def test_guests_and_outsiders_belong_to_no_community(stage, bot, fields):
    user = stage.workspace.add_user("Gus", **fields)
    message = await bot.hear(stage.workspace.add_channel("", "im", [user]), user, "hi")
    assert (message.member_of, place(message)) == ((), ("private", None))
    assert message.user == f"{fields.get('team_id', 'T1')}:{user}"


async def test_a_room_narrows_when_a_guest_joins_and_widens_when_they_are_hired(stage, bot):
    assert place(await bot.heard(await stage.mention("Ada", "1"))) == ("community", "T1")
    guest = stage.workspace.add_user("Gus", is_restricted=True)
    stage.workspace.join(stage.channel, guest)
    assert place(await bot.heard(await stage.mention("Ada", "2"))) == ("restricted", None)
    stage.workspace.change_user(guest, is_restricted=False)
    assert place(await bot.heard(await stage.mention("Ada", "3"))) == ("community", "T1")


async def test_a_guest_is_found_in_a_crowd_without_a_call_for_each_member(stage, bot):
    space, ada = stage.workspace, stage.person("Ada")
    crowd = [space.add_user(f"p{n}", is_restricted=n == 1199) for n in range(1200)]
    channel = space.add_channel("all", members=[ada, *crowd])
    assert place(await bot.hear(channel, ada, f"<@{space.bot}> hi")) == ("restricted", None)
    assert stage.calls["users.info"] == 1


@pytest.mark.parametrize("method", ["conversations.info", "conversations.members"])
async def test_an_error_does_not_change_the_audience_even_after_a_restart(stage, method):
    stage.faults[method].append(500)
    async with running(stage) as bot:
        assert place(await bot.heard(await stage.mention("Ada", "1"))) == ("community", "T1")
    stage.broken[method] = 500
    async with running(stage, bot.host) as bot:
        assert place(await bot.heard(await stage.mention("Ada", "2"))) == ("community", "T1")


async def test_a_room_that_cannot_be_checked_after_a_join_is_narrowest(stage, bot):
    await bot.heard(await stage.mention("Ada", "1"))
    stage.broken["conversations.members"] = 500
    assert place(await bot.heard(await stage.mention("Bo", "2"))) == ("restricted", None)


@pytest.mark.parametrize("refusal", ["unknown_method", 404])
async def test_events_alone_are_enough(stage, refusal):
    stage.broken = dict.fromkeys(EXTRAS, refusal)
    space, ada = stage.workspace, stage.person("Ada")
    async with running(stage) as bot:
        messages = [
            await bot.heard(await stage.mention("Ada", "1")),
            await bot.hear(space.add_channel("x", "group"), ada, f"<@{space.bot}> 2"),
            await bot.heard(await stage.dm("Ada", "3")),
        ]
        for message in messages:
            await bot.adapter.send(reply(message, maybe_sent=True))
    assert [m.audience for m in messages] == ["community", "restricted", "private"]
    assert {(m.user, m.member_of) for m in messages} == {(f"T1:{ada}", None)}
    assert len(await stage.posts()) == 3


async def test_a_slow_message_holds_its_acknowledgement_and_its_channel_only(stage):
    entered, release = asyncio.Event(), asyncio.Event()

    class Slow(MemoryHost):
        async def receive(self, message):
            if message.text == "@moss 0":
                entered.set()
                await release.wait()
            await super().receive(message)

    async with running(stage, Slow()) as bot:
        sent = [await stage.mention(f"p{n % 3}", str(n)) for n in range(20)]
        await entered.wait()
        dm = await bot.heard(await stage.dm("Ada", "meanwhile"))
        waiting = [p["event"].get("text") for p in stage.sockets.unacknowledged.values()]
        assert waiting.count(f"<@{stage.workspace.bot}> 0") == 2
        release.set()
        await bot.settled()
    assert [m.id for m in bot.host.addressed] == [dm.id, *sent]


async def test_a_full_disk_stops_intake_and_loses_nothing(stage):
    class Full(MemoryHost):
        full = True

        async def receive(self, message):
            if self.full and message.text == "first":
                raise OSError("No space left on device")
            await super().receive(message)

    async with running(stage, Full()) as bot:
        before = await bot.heard(await stage.dm("Ada", "before"))
        await bot.settled()
        sent = [await stage.dm("Ada", "first"), await stage.dm("Ada", "second")]
        with pytest.raises(OSError, match="No space"):
            await bot.listening
    assert len(stage.sockets.unacknowledged) == 2
    bot.host.full = False
    async with running(stage, bot.host) as bot:
        await bot.heard(sent[-1])
    assert [m.id for m in bot.host.addressed] == [before.id, *sent]


async def test_a_revoked_token_ends_listening_with_the_fix(stage, bot):
    stage.app_token = "xapp-new"
    await stage.drop_connections()
    with pytest.raises(OperatorError, match="app_token"):
        await bot.listening


async def test_stopping_closes_the_socket_and_leaves_no_task(stage):
    async with running(stage) as bot:
        stage.gate("users.info")
        await stage.mention("Ada", "hello")
        await eventually(lambda: stage.calls["users.info"])
    await eventually(lambda: not stage.sockets.connected)
    assert bot.listening.cancelled()
    ours = ("slack_sdk", "adapters/slack")
    assert not [task for task in asyncio.all_tasks() if any(part in repr(task) for part in ours)]
