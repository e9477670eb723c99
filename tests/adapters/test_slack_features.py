"""Follow-ups, listening, files, reactions, the slash command and destinations."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError

from denizen.adapters.slack import Slack
from denizen.adapters.slack.tools import WORKING, slack_react
from denizen.config.places import Destination
from denizen.core.errors import Gone, Refused, ToolError, TryLater
from denizen.core.platform import Action, PlatformTurn, Post
from tests.standins.slack import Stage
from tests.standins.slack.bot import reply, running
from tests.support import eventually


@pytest.fixture
async def stage():
    async with Stage() as stage:
        yield stage


@pytest.fixture
async def bot(stage):
    async with running(stage) as bot:
        yield bot


def texts(messages):
    return [message.text for message in messages]


def test_rooms_and_people_are_named_by_id():
    tokens = {"bot_token": "b", "app_token": "a"}
    assert Slack(**tokens, staff=["T1:U1", "S2"]).staff == ["U1", "S2"]
    with pytest.raises(ValidationError, match="not a name"):
        Slack(**tokens, listen=["#help"])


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


async def test_a_listened_channel_is_overheard_with_its_staff_and_caught_up(stage):
    space, (ada, mod, dev) = stage.workspace, map(stage.person, ["Ada", "Mod", "Dev"])
    space.groups["S1"] = [mod]
    settings = {"listen": [stage.channel], "staff": ["S1", dev]}
    async with running(stage, **settings) as bot:
        root = space.say(stage.channel, ada, "it crashes")
        space.say(space.add_channel("other", members=[ada]), ada, "elsewhere")
        await bot.settled()
    answer = space.say(stage.channel, mod, "looking", root)
    space.say(stage.channel, dev, "fixed")
    async with running(stage, bot.host, **settings):
        await eventually(lambda: len(bot.host.messages) == 3)
    heard = list(bot.host.messages.values())
    assert [(m.text, m.overheard, m.addressed, m.staff) for m in heard] == [
        ("it crashes", True, False, False),
        ("looking", True, False, True),
        ("fixed", True, False, True),
    ]
    assert heard[1].link == (
        f"https://acme.slack.test/archives/{stage.channel}/p{answer.replace('.', '')}"
        f"?thread_ts={root}&cid={stage.channel}"
    )


async def test_the_past_is_every_thread_in_order_and_a_former_guest_narrows_nothing(stage):
    space, ada = stage.workspace, stage.person("Ada")
    stage.methods.page_size = 2
    old = space.say(stage.channel, space.add_user("Gus", is_restricted=True), "old", age=9000)
    space.say(stage.channel, ada, "old reply", old, age=8000)
    space.say(stage.channel, ada, "new reply", old, age=100, subtype="thread_broadcast")
    space.say(stage.channel, ada, "new", age=50)
    space.say(stage.channel, ada, "joined", age=40, subtype="channel_join")
    async with running(stage, listen=[stage.channel]) as bot:
        past = [message async for message in bot.adapter.past(None)]
        recent = [m async for m in bot.adapter.past(datetime.now(UTC) - timedelta(hours=1))]
        space.channels[stage.channel].members.remove(space.bot)
        with pytest.raises(Refused, match="/invite"):
            await anext(bot.adapter.past(None))
    assert texts(past) == ["new", "old", "old reply", "new reply"]
    assert texts(recent) == ["new", "new reply"]
    assert {(m.audience, m.addressed) for m in past} == {("community", False)}


async def shared(bot, *files):
    ada, space = bot.stage.person("Ada"), bot.stage.workspace
    dm = space.add_channel("", "im", [ada])
    return (await bot.hear(dm, ada, "", subtype="file_share", files=list(files))).attachments


async def test_files_are_fetched_up_to_the_limit_and_a_sign_in_page_is_no_file(stage, bot):
    page = stage.upload("a.html", b"<p>mine</p>", "text/html")
    text = stage.upload("a.txt", b"x" * 300_000, "text/plain")
    files = await shared(bot, page, {"id": text["id"], "file_access": "check_file_info"})
    assert [await bot.adapter.download(file, 20) for file in files] == [b"<p>mine</p>", b"x" * 21]
    stage.scopes.remove("files:read")
    for file in files:
        with pytest.raises(Refused, match="files:read"):
            await bot.adapter.download(file, 1000)


@pytest.mark.parametrize("key", ["url_private_download", "moved_to"])
async def test_the_token_goes_to_no_other_host(stage, bot, key):
    async with Stage() as other:
        address = other.settings["api_base"] + "auth.test"
        [file] = await shared(bot, stage.upload("a.txt", b"a", "text/plain", **{key: address}))
        with pytest.raises(Refused, match="own host"):
            await bot.adapter.download(file, 1000)
        assert not other.calls


@pytest.mark.parametrize(("has_more", "description"), [(False, "Call Bo"), (True, "")])
async def test_only_a_whole_transcript_stands_for_a_clip(stage, bot, has_more, description):
    told = {"status": "complete", "preview": {"content": "Call Bo", "has_more": has_more}}
    [clip] = await shared(bot, stage.upload("a.m4a", b"a", "audio/mp4", transcription=told))
    assert clip.description == description


async def test_a_forward_is_read_and_an_unfurl_is_not(stage, bot):
    dm = stage.workspace.add_channel("", "im")
    attachments = [{"is_share": True, "text": "ship it"}, {"text": "a page"}]
    message = await bot.hear(dm, stage.person("Ada"), "", attachments=attachments)
    assert message.text == "Forwarded:\n> ship it"


@pytest.mark.parametrize("faults", [[], ["lose"]])
async def test_the_sign_of_work_is_no_post_and_is_cleared(stage, faults):
    stage.faults["reactions.add"].extend(faults)
    async with running(stage) as bot:
        message = await bot.heard(await stage.dm("Ada", "hello"))
        async with bot.adapter.working(message.route):
            await eventually(lambda: stage.workspace.reactions)
        await eventually(lambda: not stage.workspace.reactions)
    assert await stage.posts() == []


async def test_a_sign_that_a_killed_process_left_is_cleared(stage):
    async with running(stage) as bot:
        message = await bot.heard(await stage.dm("Ada", "hello"))
    stage.workspace.reactions.add((message.room, message.route["ts"], WORKING))
    async with running(stage, bot.host):
        await eventually(lambda: not stage.workspace.reactions)


async def test_without_its_scope_the_sign_is_only_a_warning_at_login(stage, caplog):
    stage.scopes.remove("reactions:write")
    async with running(stage) as bot:
        message = await bot.heard(await stage.dm("Ada", "hello"))
        async with bot.adapter.working(message.route):
            await eventually(lambda: stage.calls["reactions.add"])
        await bot.adapter.send(reply(message))
    [warning] = [r.message for r in caplog.records if r.name.startswith("denizen")]
    assert "lacks reactions:write" in warning


async def test_the_tool_reacts_once_to_the_message_in_hand(stage, bot):
    message, acts = await bot.heard(await stage.mention("Ada", "shipped")), []
    turn = PlatformTurn(message, bot.adapter, lambda *act: acts.append(act), None)
    for wrong in ("🎉", "", WORKING):
        with pytest.raises(ToolError):
            await slack_react(wrong, turn)
    await slack_react(":tada:", turn)
    await slack_react("no_such", turn)
    good, unknown = (Action("k", datetime.now(UTC), *act) for act in acts)
    await bot.adapter.act(good)
    await bot.adapter.act(good)
    with pytest.raises(Gone):
        await bot.adapter.act(unknown)
    assert stage.workspace.reactions == {(stage.channel, message.route["ts"], "tada")}


async def command(bot, text, channel=None, **options):
    stage, channel = bot.stage, channel or bot.stage.channel
    trigger = stage.command(channel, stage.person("Ada"), text, **options)
    message = await bot.heard(f"{channel}:command:{trigger}")
    await bot.settled()
    return message


@pytest.mark.parametrize(
    ("typed", "text"), [("forget me", "!forget me"), ("", "!help"), ("write a poem", "!help")]
)
async def test_the_slash_command_is_a_control_with_the_rooms_audience(stage, bot, typed, text):
    back = stage.workspace.add_channel("back", "group", [stage.person("Ada")])
    message = await command(bot, typed, back)
    assert (message.text, message.audience, message.room) == (text, "restricted", back)
    assert message.user == f"T1:{stage.person('Ada')}"


@pytest.mark.parametrize(("faults", "expired"), [([503], False), (["lose"], False), ([], True)])
async def test_a_command_is_answered_once_and_privately(stage, bot, faults, expired):
    post = reply(await command(bot, "memory", expired=expired), "a < b")
    stage.faults["respond"].extend(faults)
    if faults == [503]:
        with pytest.raises(TryLater):
            await bot.adapter.send(post)
    else:
        await bot.adapter.send(post)
    await bot.adapter.send(replace(post, maybe_sent=True))
    assert stage.workspace.ephemeral == [(stage.channel, stage.person("Ada"), "a &lt; b")]
    assert await stage.posts() == []


async def test_notices_never_go_to_another_dm_in_which_a_command_was_typed(stage, bot):
    message = await command(bot, "whoami", "DWITHBO")
    route = Slack(**stage.settings).room_route(message.route)
    await bot.adapter.send(replace(reply(message), route=route))
    [(channel, _)] = stage.workspace.posts()
    assert stage.workspace.channels[channel].members == [stage.workspace.bot, stage.person("Ada")]


async def test_destinations_have_their_real_audience(stage, bot):
    space, ada = stage.workspace, stage.person("Ada")
    rooms = [stage.channel, space.add_channel("b", "group"), space.add_channel("c", connected=True)]
    named = [
        *(Destination(room=f"slack:{r}") for r in rooms),
        Destination(person=f"slack:T1:{ada}"),
    ]
    places = [await bot.adapter.locate(to) for to in named]
    for place in places:
        await bot.adapter.send(Post(secrets.token_hex(12), datetime.now(UTC), "Hi", place.route))
    assert [(place.audience, place.community) for place in places] == [
        *(("community", "T1"), ("restricted", "T1"), ("restricted", None), ("private", "T1"))
    ]
    assert [channel for channel, _ in space.posts()] == [place.room for place in places]
    archived = space.add_channel("d", archived=True)
    for wrong in ({"room": "slack:C0"}, {"room": f"slack:{archived}"}, {"person": "slack:U0"}):
        with pytest.raises(Refused, match="check the id"):
            await bot.adapter.locate(Destination(**wrong))
