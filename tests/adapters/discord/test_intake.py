import asyncio
from datetime import UTC, datetime

import pytest

from tests.adapters.discord.kit import connected, heard, listening
from tests.standins.discord.world import (
    FORUM,
    VIEW,
    VOICE,
)
from tests.support import eventually


async def test_catch_up_covers_new_channels_new_threads_and_known_dms(stage, host):
    async with listening(stage, host):
        await heard(host, await stage.dm("ada", "hi"))
    thread = stage.server.add_thread(stage.channel("quiet"), "new")
    in_thread = stage.server.say(stage.person("bob"), thread, f"<@{stage.bot.id}> hi")
    in_channel, in_dm = await stage.mention("bob", "hi", "new"), await stage.dm("ada", "back?")
    async with listening(stage, host):
        assert (await heard(host, in_thread)).thread == thread.id
        assert (await heard(host, in_channel)).audience == "community"
        assert (await heard(host, in_dm)).member_of == (stage.guild.id,)


async def test_a_missed_first_dm_is_found_when_the_person_writes_again(stage, host):
    missed = await stage.dm("ada", "hello?")
    async with listening(stage, host):
        await heard(host, live := await stage.dm("ada", "anyone?"))
    assert list(host.messages) == [missed, live]


async def test_catch_up_is_paged_and_never_overtaken(stage, host):
    ids = []
    for number in range(120):
        ids.append(await stage.mention("ada", str(number)))
        stage.server.say(stage.person("bob"), stage.channel(), "chatter")
    stage.server.rest.faults["history"].append(503)
    async with listening(stage, host):
        ids.append(await stage.mention("ada", "live"))
        await heard(host, ids[-1])
    assert list(host.messages) == ids


async def test_an_old_backlog_is_left_alone(stage, host):
    await stage.mention("ada", "old")
    await asyncio.sleep(0.01)
    host.catch_up_from = datetime.now(UTC)
    new = await stage.mention("ada", "new")
    async with listening(stage, host):
        await heard(host, new)
    assert list(host.messages) == [new]


async def test_no_history_is_asked_for_without_need_or_right(stage, host):
    stage.channel("empty")
    hidden = stage.server.add_channel(stage.guild, "hidden", deny={stage.guild.id: VIEW})
    stage.server.say(stage.person("bob"), hidden, "secret")
    voice = stage.server.add_channel(stage.guild, "voice", type=VOICE)  # it may not connect
    stage.server.say(stage.person("bob"), voice, "can you hear me?")
    missed = await stage.mention("ada", "hi")
    async with listening(stage, host):
        await heard(host, missed)
    assert [status for name, status in stage.server.rest.log if name == "history"] == [200]


async def test_a_history_that_keeps_failing_delays_but_loses_nothing(stage, host):
    missed = await stage.mention("ada", "missed")
    stage.server.rest.faults["history"].extend([503] * 100)
    async with listening(stage, host):
        await heard(host, await stage.mention("ada", "live"))
    stage.server.rest.faults.clear()
    async with listening(stage, host):
        await heard(host, missed)


@pytest.mark.parametrize("live", [True, False])
async def test_a_full_disk_stops_intake_and_loses_nothing(stage, host, live):
    host.no_room_for = lambda message: "two" in message.text
    async with connected(stage, host) as adapter:
        task = asyncio.create_task(adapter.listen())
        if live:
            await stage.ready()
        ids = [await stage.mention("ada", text) for text in ("one", "two", "three")]
        with pytest.raises(OSError, match="No space"):
            await task
    host.no_room_for = lambda message: False
    async with listening(stage, host):
        await eventually(lambda: list(host.messages) == ids)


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
