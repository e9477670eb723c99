import asyncio
import logging
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from denizen.adapters.bluesky import Bluesky
from denizen.config.places import Destination
from denizen.core.base.errors import Gone, Refused, TryLater
from denizen.core.platform.splitting import split_reply
from tests.adapters.bluesky.kit import connected, hear
from tests.adapters.kit import listen, reply
from tests.standins.bluesky import Stage
from tests.standins.bluesky.account import stamp
from tests.standins.host import MemoryHost
from tests.support import eventually


@pytest.fixture
def dms():
    return True


@asynccontextmanager
async def following_the_log(bot, host):
    async with listen(bot):
        await eventually(lambda: any(key.startswith("chat-cursor") for key in host.state))
        yield


@pytest.fixture
async def convo(stage, host, bot, ada):
    """A DM in which Ada has said hello."""
    convo = stage.chat.open(ada, stage.bot)
    async with following_the_log(bot, host):
        stage.chat.say(convo, ada, "hello")
        await eventually(lambda: host.addressed)
    return convo


async def test_a_dm_is_private_and_is_answered_there_within_its_own_limit(
    stage, host, bot, ada, convo
):
    [message] = host.addressed
    assert (message.user, message.name, message.text) == (ada.did, ada.handle, "hello")
    assert (message.audience, message.room) == ("private", convo.id)
    fits = Bluesky(**stage.settings).for_route(message.route).fits
    for unit, most in [("e\u0301", 1000), ("👩‍👩‍👧‍👦", 400)]:
        assert fits(unit * most) and not fits(unit * (most + 1))
        receipt = await bot.send(reply(message, unit * most))
        with pytest.raises(Refused):
            await bot.send(reply(message, unit * (most + 1)))
    assert (len(convo.said_by(stage.bot)), await stage.posts()) == (2, [])
    with pytest.raises(Refused, match="take back"):
        await bot.delete(receipt)
    convo.locked = True
    with pytest.raises(Gone):
        await bot.send(reply(message))


async def test_a_restart_catches_up_on_what_was_said_and_deleted(stage, host, bot, ada, convo):
    [first] = host.addressed
    stage.chat.say(convo, ada, "stale", sentAt=stamp(datetime.now(UTC) - timedelta(days=9)))
    stage.chat.say(convo, stage.bot, "my own")
    muted = stage.chat.open(await stage.person("bob"), stage.bot)
    muted.muted = True
    stage.chat.say(muted, muted.members[0], "muted")
    stage.chat.delete(convo, convo.messages[0])
    for number in range(12):
        stage.chat.say(convo, ada, str(number))
    host.no_room_for = lambda message: True
    with pytest.raises(OSError, match="No space"):
        await bot.listen()
    host.no_room_for = lambda message: False
    async with connected(stage.settings, host) as restarted, listen(restarted):
        await eventually(lambda: len(host.messages) >= 13)
    assert [m.text for m in host.messages.values()] == ["hello", *map(str, range(12))]
    assert set(host.deletions) == {first.id}


def let_time_pass(host, convo):
    for note in host.state[f"sent:{convo.id}"]:
        if isinstance(note[1], float):
            note[1] -= 3600


async def test_a_dm_that_may_still_land_is_not_sent_again(stage, host, bot, convo):
    post = reply(host.addressed[0])
    stage.chat.faults["sendMessage"].append("late")
    with pytest.raises(TryLater):
        await bot.send(post)
    async with connected(stage.settings, host) as new_holder:
        with pytest.raises(TryLater, match="may still land"):
            await new_holder.send(replace(post, maybe_sent=True))
        stage.chat.land_late()
        receipt = await new_holder.send(replace(post, maybe_sent=True))
    host.posted.add(receipt.id)
    for maybe_sent in (False, True):  # the old holder, which was paused
        assert await bot.send(replace(post, maybe_sent=maybe_sent)) == receipt
    assert convo.said_by(stage.bot) == ["Hello."]


async def test_each_part_is_sent_once_though_its_words_were_sent_before(
    stage, host, bot, ada, convo
):
    [message] = host.addressed
    parts = split_reply("moss " * 400, Bluesky(**stage.settings).for_route(message.route).fits)
    assert parts[0] == parts[1]
    host.posted.add((await bot.send(reply(message, parts[0]))).id)
    previous = None
    for part in parts:
        post = replace(reply(message, part), previous=previous, maybe_sent=True)
        stage.proxy.faults["sendMessage"].extend([500, "lose"])
        for _ in range(2):
            with pytest.raises(TryLater):
                await bot.send(post)
            let_time_pass(host, convo)
        for _ in range(6):  # which pushes it off the first page
            stage.chat.say(convo, ada, part)
        stage.chat.faults["getMessages"].append(503)
        with pytest.raises(TryLater):
            await bot.send(post)
        previous = await bot.send(post)
    assert convo.said_by(stage.bot) == [parts[0], *parts]


async def test_a_group_is_restricted_and_answered_only_when_addressed(stage, host, bot, ada):
    bob = await stage.person("bob")
    group = stage.chat.open(ada, stage.bot, bob, group=True)
    async with following_the_log(bot, host):
        stage.chat.say(group, bob, "lunch?")
        asked = stage.chat.say(group, ada, "where?", to=stage.bot)
        [message] = await eventually(lambda: host.addressed)
        receipt = await bot.send(reply(message, f"@{ada.handle} @{bob.handle} the park"))
        answer = group.messages[-1]
        stage.chat.say(group, bob, "why?", replyTo={**answer, "replyTo": None})
        await eventually(lambda: len(host.addressed) == 2)
    heard = list(host.messages.values())
    assert [(m.user, m.addressed) for m in heard] == [
        (bob.did, False),
        (ada.did, True),
        (bob.did, True),
    ]
    assert {(m.audience, m.community, m.room) for m in heard} == {("restricted", None, group.id)}
    assert heard[2].refers_to == (receipt.id,)
    assert answer["replyTo"]["id"] == asked["id"]
    assert [facet["features"][0]["did"] for facet in answer["facets"]] == [ada.did]


async def test_a_chat_service_that_is_down_holds_up_no_post(stage, host, bot, ada, convo, caplog):
    stage.chat.faults["getLog"].extend([503] * 1000)
    stage.chat.say(convo, ada, "still there?")
    async with listen(bot):
        uri = await stage.mention("ada", "hello")
        await eventually(lambda: host.knows(uri))
        await eventually(lambda: len(stage.chat.faults["getLog"]) <= 998)
        stage.chat.faults.clear()
        await eventually(lambda: len(host.addressed) == 3)
    assert caplog.text.count("DMs wait") == 1


async def test_a_password_without_dm_access_gives_one_line_and_posts_work(caplog):
    async with Stage(regulars=["ada"]) as stage:
        host = MemoryHost()
        async with connected({**stage.settings, "dms": True}, host) as bot:
            async with listen(bot):
                await eventually(lambda: "no access to DMs" in caplog.text)
                uri = await stage.mention("ada", "hello")
                await eventually(lambda: host.knows(uri))
                await stage.ready()
            await bot.send(reply(host.messages[uri]))
            with pytest.raises(Refused, match="no access to DMs"):
                await bot.locate(Destination(person=f"bluesky:{host.messages[uri].user}"))
        assert len(await stage.posts()) == 1
        assert len([r for r in caplog.records if r.levelno >= logging.WARNING]) == 1
        assert (stage.proxy.calls["createSession"], stage.proxy.calls["getLog"]) == (1, 1)


async def test_the_feed_and_a_person_are_destinations(stage, host, bot, ada):
    stage.chat.reachable |= {ada.did: ada, stage.bot.did: stage.bot}
    to_ada = Destination(person=f"bluesky:{ada.did}")
    feed, dm = await asyncio.gather(*map(bot.locate, [Destination(room="bluesky:feed"), to_ada]))
    assert (feed.audience, dm.audience) == ("public", "private")
    await bot.send(reply(feed, f"Morning, @{ada.handle}"))
    await bot.send(reply(dm, "Psst."))
    [posted] = await stage.posts()
    assert posted.record.keys() == {"$type", "text", "createdAt"}
    assert stage.chat.convos[dm.room].said_by(stage.bot) == ["Psst."]
    stage.chat.reachable.clear()
    for to in (to_ada, Destination(room="bluesky:x"), Destination(person=f"bluesky:{ada.handle}")):
        with pytest.raises(Refused):
            await bot.locate(to)


async def test_with_dms_off_the_chat_service_is_never_called(stage, host, ada):
    async with connected({**stage.settings, "dms": False}, host) as bot:
        await hear(bot, host, await stage.mention("ada", "hello"))
        with pytest.raises(Refused, match=r"platforms\.bluesky\.dms"):
            await bot.locate(Destination(person=f"bluesky:{ada.did}"))
    assert not stage.chat.calls


async def test_a_chat_is_moderated_and_its_embeds_and_reactions_are_passed_on(
    stage, host, bot, ada, convo
):
    spam = await ada.post("buy now")
    stage.network.label(spam["uri"], "spam")
    [view] = (await ada.query("app.bsky.feed.getPosts", uris=spam["uri"]))["posts"]
    shared = {key: view[key] for key in ("uri", "cid", "author", "labels", "indexedAt")}
    shared |= {"$type": "app.bsky.embed.record#viewRecord", "value": view["record"]}
    preview = {"$type": "chat.bsky.group.defs#invalidJoinLinkPreviewView", "code": "x"}
    receipt = await bot.send(reply(host.addressed[0]))
    stage.chat.react(convo, convo.messages[-1], ada, "👎")
    stage.chat.react(convo, convo.messages[-1], ada, "👎", removed=True)
    for embed in [
        {"$type": "app.bsky.embed.record#view", "record": shared},
        {"$type": "chat.bsky.embed.joinLink#view", "joinLinkPreview": preview},
    ]:
        stage.chat.say(convo, ada, "", embed=embed)
    stage.chat.say(convo, ada, "is nice", to=(bob := await stage.person("bob")))
    async with listen(bot):
        await eventually(lambda: len(host.addressed) == 4)
    assert [message.text for message in host.addressed[1:3]] == [
        "[quotes a post that moderation hides]",
        "[an invitation to a group chat, not read]",
    ]
    assert host.addressed[3].mentions == (bob.did,)
    assert host.reactions == [(receipt.id, ada.did, "👎", gone, False) for gone in (False, True)]
