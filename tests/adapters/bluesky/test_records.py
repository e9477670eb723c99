import asyncio
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import pytest

from denizen.adapters.bluesky import Bluesky
from denizen.core.base.errors import Gone, Refused, TryLater
from denizen.core.platform.dry_run import DryRun
from denizen.core.platform.splitting import split_reply
from tests.adapters.bluesky.kit import PROFILE, connected, hear, self_labels
from tests.adapters.kit import listen, reply
from tests.media import png
from tests.standins.bluesky.account import facet
from tests.support import eventually


async def test_facets_are_in_bytes_and_notify_only_the_person_answered(stage, bot, ada, asked):
    await bot.send(reply(asked, "é #a"))
    await bot.send(reply(asked, f"@{ada.handle} [é](https://a.test) @{stage.bot.handle}"))
    end = len(ada.handle) + 1
    assert [posted.record["facets"] for posted in await stage.posts()] == [
        [facet(3, 5, "tag", tag="a")],
        [
            facet(0, end, "mention", did=ada.did),
            facet(end + 1, end + 3, "link", uri="https://a.test"),
        ],
    ]


async def test_what_fits_is_what_the_server_takes(stage, bot, asked):
    fits = Bluesky(**stage.settings).fits
    for unit, most in [("a", 300), ("e\u0301", 300), ("🇳🇿", 300), ("क्षि", 250), ("👩‍👩‍👧‍👦", 120)]:
        assert fits(unit * most)
        assert not fits(unit * (most + 1))
        await bot.send(reply(asked, unit * most))
        with pytest.raises(Refused):
            await bot.send(reply(asked, unit * (most + 1)))


async def test_a_long_reply_is_one_chain_though_each_response_is_lost(stage, host, asked):
    parts = split_reply("A sentence about moss. " * 35, Bluesky(**stage.settings).fits)
    created, previous = datetime.now(UTC), None
    for part in parts:
        post = replace(reply(asked, part), created=created, previous=previous)
        stage.lose_next_response()
        async with connected(stage.settings, host) as adapter:
            with pytest.raises(TryLater):
                await adapter.send(post)
        async with connected(stage.settings, host) as restarted:
            previous = await restarted.send(replace(post, maybe_sent=True))
    posts = await stage.posts()
    assert [posted.text for posted in posts] == parts
    assert [p.record["reply"]["parent"]["uri"] for p in posts] == [
        asked.id,
        posts[0].id,
        posts[1].id,
    ]
    assert {posted.conversation for posted in posts} == {"main"}


async def test_sending_again_never_doubles_or_changes_a_post(stage, host, bot, asked):
    post = reply(asked)
    async with connected(stage.settings, host) as other_process:
        receipts = await asyncio.gather(bot.send(post), other_process.send(post))
    assert receipts == [await bot.send(replace(post, text="Changed."))] * 2
    assert [posted.text for posted in await stage.posts()] == ["Hello."]


async def test_a_busy_server_means_try_later(stage, bot, asked):
    post = reply(asked)
    for status, wait in [(429, 1), (500, 0), (403, 0)]:
        stage.fail_next(status)
        with pytest.raises(TryLater) as raised:
            await bot.send(post)
        assert (raised.value.after, await stage.posts()) == (wait, [])
    await stage.drop_connections()
    await eventually(lambda: sent(bot, replace(post, maybe_sent=True)))
    assert len(await stage.posts()) == 1


async def sent(adapter, post):
    try:
        return await adapter.send(post)
    except TryLater:
        return None


async def test_a_post_that_is_closed_to_the_bot_gets_no_reply(stage, host, bot, ada):
    uris = [await stage.mention("ada", "hello", how) for how in ("deleted", "gated", "blocked")]
    await hear(bot, host, uris[-1])
    gate, gated = {"post": uris[1], "allow": []}, uris[1].rpartition("/")[2]
    closings = [
        partial(ada.delete, {"uri": uris[0]}),
        partial(ada.create, "app.bsky.feed.threadgate", gate, rkey=gated),
        partial(ada.create, "app.bsky.graph.block", {"subject": stage.bot.did}),
    ]
    for uri, close in zip(uris, closings, strict=True):
        landed = reply(host.messages[uri])
        receipt = await bot.send(landed)
        await close()
        await ada.post("indexed after that")
        with pytest.raises(Gone):
            await bot.send(reply(host.messages[uri]))
        assert await bot.send(replace(landed, maybe_sent=True)) == receipt
    assert len(await stage.posts()) == 3


async def test_deleting_twice_is_no_error(stage, bot, asked):
    receipt = await bot.send(reply(asked))
    await bot.delete(receipt)
    await bot.delete(receipt)
    assert await stage.posts() == []


@pytest.mark.parametrize("has_profile", [True, False])
async def test_the_label_joins_the_profile_once_and_keeps_the_rest(stage, host, has_profile):
    before, labels = {"$type": PROFILE}, ["bot"]
    if has_profile:
        rest = {"displayName": "Wren", "avatar": await stage.bot.upload(png()), "unknown": [1]}
        rest["labels"] = self_labels("!no-unauthenticated")
        before = (await stage.bot.create(PROFILE, rest, rkey="self"))["value"]
        labels.insert(0, "!no-unauthenticated")
    async with connected({**stage.settings, "bot_label": True}, host) as bot:
        async with listen(bot):
            await eventually(lambda: stage.proxy.written)
        await hear(bot, host, await stage.mention("ada", "after a restart"))
    assert await stage.bot.records(PROFILE) == [{**before, "labels": self_labels(*labels)}]
    assert stage.proxy.calls["putRecord"] == 1


async def test_no_label_when_off_or_in_a_dry_run_or_if_the_profile_is_unreadable(stage, host):
    labelling = Bluesky(**{**stage.settings, "bot_label": True})
    stage.proxy.faults["getRecord"].append(400)
    for platform in (Bluesky(**stage.settings), DryRun(platform=labelling), labelling):
        adapter = platform.adapter(host)
        await adapter.connect()
        await hear(adapter, host, await stage.mention("ada", "hello"))
        await adapter.close()
    assert (stage.proxy.calls["getRecord"], await stage.bot.records(PROFILE)) == (1, [])


async def test_a_post_for_someone_notifies_only_one_who_wrote_to_the_bot(stage, bot, ada, asked):
    bob = await stage.person("bob")
    platform = Bluesky(**stage.settings).for_route(asked.route)
    assert (platform.mention(ada.did), platform.mention(bob.did)) == (f"@{ada.handle}", "")
    await bot.send(reply(asked, f"Time, @{bob.handle}", mention=ada.did))
    await bot.send(reply(asked, "Time", mention=bob.did))
    assert await stage.notified() == [ada.did]
    assert [p.text for p in await stage.posts()] == [f"@{ada.handle} Time, @{bob.handle}", "Time"]
