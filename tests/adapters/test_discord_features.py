"""Listening, forums, files, typing, reactions, slash commands and destinations."""

import secrets
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from denizen.adapters.discord import Discord
from denizen.adapters.discord.commands import COMMANDS
from denizen.adapters.discord.tools import discord_react
from denizen.config.places import Destination
from denizen.core.controls.dispatch import FOR_EVERYONE
from denizen.core.errors import Gone, Refused, ToolError
from denizen.core.platform import Action, PlatformTurn, Post
from tests.standins.discord import Stage
from tests.standins.discord.interactions import EPHEMERAL
from tests.standins.discord.running import connected, heard, listening
from tests.standins.discord.world import FORUM, HISTORY, REACT, VIEW, time_of
from tests.standins.host import MemoryHost
from tests.support import eventually


@pytest.fixture
async def stage():
    async with Stage() as stage:
        stage.bot.content_intent = True
        yield stage


@pytest.fixture
def host():
    return MemoryHost()


def post(route, text="Hello.", **fields):
    return Post(secrets.token_hex(12), datetime.now(UTC), text, route, **fields)


def test_a_channel_is_named_by_its_id():
    assert Discord(token="t", listen=[12, "34"]).listen == ["12", "34"]
    with pytest.raises(ValidationError, match="Copy ID"):
        Discord(token="t", listen=["#help"])


async def test_a_listened_channel_and_its_open_threads_are_overheard(stage, host):
    server, ada, channel = stage.server, stage.person("ada"), stage.channel()
    thread, secret = (server.add_thread(channel, "t", private=flag) for flag in (False, True))
    async with listening(stage, host, listen=[channel.id]):
        server.say(ada, stage.channel("other"), "elsewhere")
        server.say(ada, secret, "hush")
        server.say(stage.bot, channel, "my own")
        first = server.say(ada, channel, "it crashes")
        server.say(ada, thread, "here too")
        await heard(host, await stage.mention("ada", "help"))
    assert [(m.text, m.thread, m.addressed, m.overheard) for m in host.messages.values()] == [
        ("it crashes", None, False, True),
        ("here too", thread.id, False, True),
        ("@Moss help", None, True, False),
    ]
    link = f"https://discord.com/channels/{stage.guild.id}/{channel.id}/{first.id}"
    assert host.messages[first.id].link == link


async def test_staff_are_known_by_role_or_id_both_live_and_after_downtime(stage, host):
    server, channel = stage.server, stage.channel()
    people = [stage.person(name) for name in ("mod", "dev", "ada")]
    stage.guild.members[people[0]].append(role := server.add_role(stage.guild, "team"))
    for person in people:
        server.say(person, channel, "while it was down")
    async with listening(stage, host, listen=[channel.id], staff=[role, people[1].id]):
        await eventually(lambda: len(host.messages) == 3)
        await heard(host, [server.say(person, channel, "live") for person in people][-1])
    assert [(m.overheard, m.staff) for m in host.messages.values()] == 2 * [
        (True, True),
        (True, True),
        (True, False),
    ]


async def test_a_listened_channel_that_cannot_be_seen_is_named(stage, host, caplog):
    async with listening(stage, host, listen=[404]):
        await eventually(lambda: "sees no channel or forum 404" in caplog.text)


async def test_a_forum_post_keeps_its_title_and_is_erased_with_its_thread(stage, host):
    server, forum = stage.server, stage.server.add_channel(stage.guild, "bugs", type=FORUM)
    async with listening(stage, host, listen=[forum.id]):
        said = server.forum_post(stage.person("ada"), forum, "Export fails", "Since today")
        message = await heard(host, said)
        server.edit(said, "Since Monday")
        await eventually(lambda: host.edits)
        server.delete_thread(said.channel)
        await eventually(lambda: host.deletions == host.deleted_threads == [said.id])
    assert (message.text, message.audience) == ("Export fails\n\nSince today", "community")
    assert (message.room, message.thread) == (forum.id, said.id)
    assert host.edits == [(said.id, "Export fails\n\nSince Monday")]


@pytest.mark.parametrize(
    ("intent", "context"), [(True, ["Title\n\nBody", "Me too"]), (False, ["Title"])]
)
async def test_the_first_mention_in_a_forum_post_brings_what_can_be_read(
    stage, host, intent, context
):
    server, forum = stage.server, stage.server.add_channel(stage.guild, "bugs", type=FORUM)
    stage.bot.content_intent = intent
    thread = server.forum_post(stage.person("ada"), forum, "Title", "Body").channel
    server.say(stage.person("bob"), thread, "Me too")
    async with listening(stage, host, message_content=intent):
        await heard(host, server.say(stage.person("ada"), thread, f"<@{stage.bot.id}> why?"))
    assert [m.text for m in host.messages.values()] == [*context, "@Moss why?"]
    assert not any(m.overheard for m in host.messages.values())


async def test_the_past_has_archived_posts_and_real_audiences_without_a_gateway(stage, host):
    server, ada, channel = stage.server, stage.person("ada"), stage.channel()
    stage.guild.members[ada].append(role := server.add_role(stage.guild, "team"))
    forum = server.add_channel(stage.guild, "bugs", type=FORUM, deny={"1": VIEW})
    said = [server.say(ada, channel, "old", id=str(int(server.snowflake()) - (10_000 << 22)))]
    said += [server.say(ada, channel, f"line {number}") for number in range(230)]
    server.say(ada, server.add_thread(channel, "open"), "in a thread")
    server.say(ada, server.add_thread(channel, "closed", private=True), "hush")
    server.forum_post(stage.person("bob"), forum, "Old", "bug").channel.archived = True
    async with connected(stage, host, listen=[channel.id, forum.id], staff=[role]) as adapter:
        past = [message async for message in adapter.past(None)]
        since = datetime.fromisoformat(time_of(said[-1].id))
        later = {message.id async for message in adapter.past(since)}
    assert [m.text for m in past] == [*(s.content for s in said), "in a thread", "Old\n\nbug"]
    assert {(m.audience, m.staff) for m in past[:-1]} == {("community", True)}
    assert (past[-1].audience, past[-1].staff) == ("restricted", False)
    assert said[-1].id in later and said[0].id not in later
    assert server.gateway.identifies == 0


@pytest.mark.parametrize("denied", [VIEW, HISTORY])
async def test_a_past_that_is_hidden_is_an_error(stage, host, denied):
    channel = stage.server.add_channel(stage.guild, "x", deny={stage.bot.id: denied})
    async with connected(stage, host, listen=[channel.id]) as adapter:
        with pytest.raises(Refused, match=f"{channel.id}.*Read Message History"):
            await anext(adapter.past(None))


async def test_a_file_is_fetched_up_to_the_limit_even_after_its_address_expired(stage, host):
    server, ada = stage.server, stage.person("ada")
    file = server.upload("voice-message.ogg", b"x" * 500_000, "audio/ogg")
    async with listening(stage, host) as adapter:
        said = server.say(ada, server.dm_channel(ada, stage.bot), "", files=[file])
        message = await heard(host, said)
        [note] = message.attachments
        assert (message.text, note.media_type, note.size) == ("", "audio/ogg", 500_000)
        assert await adapter.download(note, 10) == b"x" * 11
        server.expire_addresses()
        assert len(await adapter.download(note, 500_000)) == 500_000
        server.delete(said)
        with pytest.raises(Gone):
            await adapter.download(note, 10)
        elsewhere = note.source | {"url": file["url"].replace("127.0.0.1", "localhost")}
        with pytest.raises(Refused, match="own host"):
            await adapter.download(note.model_copy(update={"source": elsewhere}), 10)


async def test_a_forward_is_read(stage, host):
    ada, extra = stage.person("ada"), {"message_snapshots": [{"message": {"content": "a\nb"}}]}
    async with listening(stage, host):
        said = stage.server.say(ada, stage.server.dm_channel(ada, stage.bot), "", extra=extra)
        assert (await heard(host, said)).text == "Forwarded:\n> a\n> b"


@pytest.mark.parametrize(("missing", "status"), [(set(), 204), ({"typing"}, 404)])
async def test_typing_is_no_post_and_fails_quietly(stage, host, missing, status):
    stage.server.rest.missing = missing
    async with connected(stage, host) as adapter, adapter.working({"channel": stage.channel().id}):
        await eventually(lambda: ("typing", status) in stage.server.rest.log)
    assert await stage.posts() == []


async def test_the_tool_reacts_once_to_the_message_in_hand(stage, host):
    said, acts = stage.server.say(stage.person("ada"), stage.channel(), f"<@{stage.bot.id}>"), []
    async with listening(stage, host) as adapter:
        turn = PlatformTurn(await heard(host, said), adapter, lambda *a: acts.append(a), None)
        for wrong in (":thumbsup:", "", "..", "👍 👍"):
            with pytest.raises(ToolError, match="one emoji"):
                await discord_react(wrong, turn)
        await discord_react("👍", turn)
        await discord_react("⌘", turn)
        good, unknown = (Action("k", datetime.now(UTC), *act) for act in acts)
        await adapter.act(good)
        await adapter.act(good)
        with pytest.raises(Gone):
            await adapter.act(unknown)
        stage.channel().deny[stage.bot.id] = REACT
        with pytest.raises(Refused, match="Add Reactions"):
            await adapter.act(good)
    assert said.reactions == {"👍"}


def test_every_control_for_everyone_is_a_slash_command():
    assert {c["name"] for c in COMMANDS} == {control.__name__ for control in FOR_EVERYONE}


async def test_a_slash_command_is_stored_then_acknowledged_and_answered_privately(stage):
    slash, flags_when_stored = stage.server.interactions, []

    class Watching(MemoryHost):
        async def receive(self, message):
            flags_when_stored.append(typed.flags)
            await super().receive(message)

    host = Watching()
    back = stage.server.add_channel(stage.guild, "back", deny={"1": VIEW})
    async with listening(stage, host) as adapter:
        await eventually(lambda: slash.registered)
        typed = slash.type(stage.bot, stage.person("ada"), back, "forget", what="me")
        message = await heard(host, typed)
        first = await adapter.send(post(message.route, "Sure?"))
        await adapter.send(post(message.route, "Sure?", maybe_sent=True))
        await adapter.send(post(message.route, "More.", previous=first))
        await adapter.delete(first)
    assert (message.text, message.audience, message.room) == ("!forget me", "restricted", back.id)
    assert (flags_when_stored, typed.flags) == ([None], EPHEMERAL)
    assert (typed.original, typed.follow_ups) == ("Sure?", [("More.", EPHEMERAL)])
    assert await stage.posts() == []


async def test_an_expired_command_is_answered_in_a_dm(stage, host):
    slash = stage.server.interactions
    async with listening(stage, host) as adapter:
        await eventually(lambda: slash.registered)
        typed = slash.type(stage.bot, stage.person("ada"), stage.channel(), "memory")
        message = await heard(host, typed)
        await eventually(lambda: typed.flags)
        typed.expired = True
        await adapter.send(post(message.route))
    assert [(p.text, p.conversation) for p in await stage.posts()] == [("Hello.", "dm:ada")]


async def test_a_dry_run_registers_nothing(stage, host):
    assert not Discord(**stage.settings).unseen().commands
    async with listening(stage, host, commands=False):
        await heard(host, await stage.mention("ada", "hi"))
    assert stage.server.interactions.registered == {}


async def test_destinations_have_their_real_audience(stage, host):
    server, main, ada = stage.server, stage.channel(), stage.person("ada")
    back = server.add_channel(stage.guild, "back", deny={ada.id: VIEW})
    forum = server.add_channel(stage.guild, "bugs", type=FORUM)
    async with connected(stage, host) as adapter:
        rooms = [Destination(room=f"discord:{c.id}") for c in (main, back)]
        places = [
            await adapter.locate(to) for to in [*rooms, Destination(person=f"discord:{ada.id}")]
        ]
        for place in places:
            await adapter.send(post(place.route))
        for wrong in ({"room": forum.id}, {"room": 1}, {"room": "help"}, {"person": 1}):
            with pytest.raises(Refused):
                await adapter.locate(Destination(**{k: f"discord:{v}" for k, v in wrong.items()}))
    assert [(place.audience, place.community) for place in places] == [
        ("community", stage.guild.id),
        ("restricted", stage.guild.id),
        ("private", None),
    ]
    assert [p.conversation for p in await stage.posts()] == ["main", "back", "dm:ada"]
