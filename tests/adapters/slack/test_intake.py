import asyncio
import random
from datetime import timedelta

import pytest

from denizen.adapters.slack.history import OLDER_PARENTS
from tests.adapters.slack.kit import running
from tests.standins.host import MemoryHost
from tests.support import eventually

HISTORY = "conversations.history"


@pytest.fixture
def host():
    host = MemoryHost()
    host.catch_up_from -= timedelta(hours=1)
    return host


def ids(host):
    return [message.id for message in host.addressed]


async def test_mentions_dms_and_thread_replies_are_found_across_pages(stage, host):
    stage.methods.page_size = 2
    space, ada = stage.workspace, stage.person("Ada")
    old = space.say(stage.channel, ada, "last week", age=7 * 86400)
    in_channel = [await stage.mention("Ada", str(n), f"thread {n % 3}") for n in range(9)]
    in_channel.append(f"{stage.channel}:{space.say(stage.channel, ada, f'<@{space.bot}>', old)}")
    space.say(stage.channel, ada, "chatter")
    dms = [await stage.dm(person, "hi") for person in ("Ada", "Bo", "Cy")]
    async with running(stage, host):
        await eventually(lambda: len(host.addressed) == 13)
    assert [found for found in ids(host) if found not in dms] == in_channel


async def test_an_old_backlog_is_left_alone(stage, host):
    space = stage.workspace
    space.say(stage.channel, stage.person("Ada"), f"<@{space.bot}> old", age=7200)
    recent = await stage.mention("Ada", "recent")
    async with running(stage, host) as bot:
        await bot.heard(recent)
    assert ids(host) == [recent]


async def test_a_known_thread_is_followed_however_far_back_it_began(stage, host):
    space, ada = stage.workspace, stage.person("Ada")
    stage.methods.page_size = OLDER_PARENTS
    root = space.say(stage.channel, ada, "long ago", age=90 * 86400)
    for _ in range(OLDER_PARENTS):
        space.say(stage.channel, ada, "chatter", age=86400)
    async with running(stage, host) as bot:
        await bot.hear(stage.channel, ada, f"<@{space.bot}> one", root)
        await bot.settled()
    missed = space.say(stage.channel, ada, f"<@{space.bot}> two", root)
    async with running(stage, host) as bot:
        await bot.heard(f"{stage.channel}:{missed}")


async def test_a_live_event_waits_for_what_was_missed(stage, host):
    missed = await stage.mention("Ada", "first")
    gate = stage.gate(HISTORY)
    async with running(stage, host) as bot:
        await eventually(lambda: stage.calls[HISTORY])
        live = await stage.mention("Ada", "second")
        stage.workspace.publish({"type": "emoji_changed"}, None)  # once acknowledged, all arrived
        await eventually(lambda: len(stage.sockets.unacknowledged) == 2)
        assert ids(host) == []
        gate.set()
        await bot.heard(live)
    assert ids(host) == [missed, live]


async def test_rate_limits_and_errors_are_waited_out(stage, host):
    stage.limits[HISTORY] = (2, 1)
    stage.faults["conversations.replies"].extend([500, 429])
    sent = [await stage.mention("Ada", "1"), await stage.mention("Ada", "2")]
    sent += [await stage.dm(person, "hi") for person in ("Ada", "Bo", "Cy")]
    async with running(stage, host):
        await eventually(lambda: set(ids(host)) == set(sent))
    assert stage.calls[HISTORY] <= 8  # four channels, each refused once at most


async def test_the_cursor_stays_put_while_history_is_down(stage, host):
    space = stage.workspace
    missed = space.say(stage.channel, stage.person("Ada"), f"<@{space.bot}> early", age=1800)
    stage.broken[HISTORY] = "missing_scope"
    async with running(stage, host) as bot:
        await bot.heard(await stage.mention("Ada", "live"))
        await bot.settled()
    stage.broken.clear()
    async with running(stage, host) as bot:
        await bot.heard(f"{stage.channel}:{missed}")


async def test_a_stop_halfway_through_catching_up_loses_nothing(stage, host):
    space, ada = stage.workspace, stage.person("Ada")
    host.no_room_for = lambda message: len(host.messages) >= 2
    sent = [space.say(stage.channel, ada, f"<@{space.bot}>", age=age) for age in (900, 600, 300, 0)]
    async with running(stage, host) as bot:
        with pytest.raises(OSError, match="No space"):
            await bot.listening
    host.no_room_for = lambda message: False
    async with running(stage, host):
        await eventually(lambda: ids(host) == [f"{stage.channel}:{ts}" for ts in sent])


async def test_known_channels_are_read_when_slack_will_not_list_them(stage, host):
    stage.broken["users.conversations"] = "unknown_method"
    async with running(stage, host) as bot:
        await stage.dm("Ada", "one")
        await bot.settled()
    missed = await stage.dm("Ada", "two")
    async with running(stage, host) as bot:
        await bot.heard(missed)


@pytest.mark.parametrize("how", ["drop", "refresh"])
async def test_a_new_socket_picks_up_what_fell_in_the_gap(stage, bot, how):
    sent = []
    for connection in (2, 3):
        sent.append(await stage.mention("Ada", "before"))
        getattr(stage.sockets, how)()
        sent.append(await stage.mention("Ada", "between"))
        await eventually(lambda n=connection: stage.sockets.connections >= n)
        sent.append(await stage.mention("Ada", "after"))
    await bot.heard(sent[-1])
    assert ids(bot.host) == sent


async def test_stops_drops_and_repeats_at_random_lose_and_reorder_nothing(stage):
    dice = random.Random(7)

    class Slow(MemoryHost):
        async def receive(self, message):
            await asyncio.sleep(0.002)
            await super().receive(message)

    host, sent = Slow(), {name: [] for name in ("a", "b", "c", "dm")}

    async def chatter(count):
        for name in dice.choices(list(sent), k=count):
            say = stage.dm("Ada", "hi") if name == "dm" else stage.mention("Ada", "hi", name)
            sent[name].append(await say)
            await asyncio.sleep(dice.random() / 100)

    for _ in range(8):
        await chatter(3)
        async with running(stage, host):
            await chatter(8)
            dice.choice([stage.sockets.drop, stage.sockets.refresh, stage.sockets.redeliver])()
            await chatter(dice.randrange(30))
    async with running(stage, host):
        await eventually(lambda: len(host.addressed) == sum(map(len, sent.values())))
    for conversation in sent.values():
        assert [found for found in ids(host) if found in conversation] == conversation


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


async def test_a_mention_goes_ahead_of_history_that_is_rate_limited(stage, monkeypatch):
    monkeypatch.setattr("denizen.adapters.slack.intake._HISTORY_WAIT", 0.1)
    missed = await stage.mention("Ada", "missed", "one")
    stage.broken["conversations.history"] = 429
    async with running(stage) as bot:
        live = await bot.heard(await stage.mention("Ada", "live", "two"))
        assert bot.host.deliveries == [live.id]
        stage.broken.clear()
        await bot.heard(missed)


async def test_what_is_deleted_while_history_is_read_is_not_delivered(stage):
    erased, kept = [await stage.mention("Ada", "missed", name) for name in ("one", "two")]
    stage.workspace.say(stage.channel, stage.person("Bob"), "a reply", kept.partition(":")[2])
    gate = stage.gate("conversations.replies")
    async with running(stage) as bot:
        await eventually(lambda: stage.calls["conversations.replies"])
        stage.workspace.delete(*erased.split(":"))
        await eventually(lambda: bot.host.deletions)
        gate.set()
        await bot.heard(kept)
    assert erased not in bot.host.messages
