import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from denizen.adapters.bluesky.context import MAX_PARENTS
from denizen.core.base.errors import TryLater
from tests.adapters.bluesky.kit import PROFILE, connected, hear, quoting, self_labels
from tests.adapters.kit import listen, reply
from tests.standins.bluesky.account import POST, facet, ref, stamp
from tests.support import eventually


async def many_mentions(author, bot, times):
    mention = {"$type": POST, "text": "hi", "facets": [facet(0, 2, "mention", did=bot.did)]}
    create = {"$type": "com.atproto.repo.applyWrites#create", "collection": POST}
    writes = [{**create, "value": {**mention, "createdAt": stamp(time)}} for time in times]
    made = await author.procedure("com.atproto.repo.applyWrites", repo=author.did, writes=writes)
    await author.post("last", to=bot)  # one account's posts are indexed in order
    return [result["uri"] for result in made["results"]]


async def test_a_mention_is_heard_once_and_answered_in_its_thread(stage, host, bot, ada):
    async with listen(bot):
        uri = await stage.mention("ada", "hello")
        await eventually(lambda: host.addressed)
        await stage.redeliver()
        await stage.ready()
        await stage.ready()
    assert host.deliveries == [uri]
    message = host.messages[uri]
    assert (message.user, message.name, message.author) == (ada.did, ada.handle, "person")
    assert (message.room, message.thread, message.audience) == ("feed", uri, "public")
    assert message.text == f"@{stage.bot.handle} hello"
    receipt = await bot.send(reply(message, "Hello, **Ada**."))
    [posted] = await stage.posts()
    assert (posted.id, posted.text, posted.conversation) == (receipt.id, "Hello, Ada.", "main")
    assert posted.record["reply"]["parent"]["uri"] == uri


async def test_a_reply_comes_after_the_thread_above(stage, host, bot, ada):
    top = await ada.post("any moss fans?")
    own = await stage.bot.post("me", under=top)
    answer = await ada.post("why?", under=own)
    message = await hear(bot, host, answer["uri"])
    assert [(m.text, m.author, m.addressed, m.thread) for m in host.messages.values()] == [
        ("any moss fans?", "person", False, top["uri"]),
        ("me", "self", False, top["uri"]),
        ("why?", "person", True, top["uri"]),
    ]
    assert message.refers_to == (own["uri"],)


async def test_the_thread_above_is_bounded(stage, host, bot, ada):
    top = post = await ada.create(POST, {"text": "0"})
    for number in range(1, MAX_PARENTS + 2):
        above = {"root": ref(top), "parent": ref(post)}
        post = await ada.create(POST, {"text": str(number), "reply": above})
    await hear(bot, host, (await ada.post("well?", to=stage.bot, under=post))["uri"])
    context = [m.text for m in host.messages.values() if not m.addressed]
    assert context == [str(number) for number in range(2, MAX_PARENTS + 2)]


@pytest.mark.parametrize("with_media", [False, True])
async def test_a_quote_brings_the_quoted_post_in_its_own_thread(stage, host, bot, ada, with_media):
    top = await ada.post("top")
    own = await stage.bot.post("moss is good", under=top)
    embed = {"$type": "app.bsky.embed.record", "record": ref(own)}
    if with_media:
        card = {"uri": "https://a.test", "title": "", "description": ""}
        media = {"$type": "app.bsky.embed.external", "external": card}
        embed = {"$type": "app.bsky.embed.recordWithMedia", "record": embed, "media": media}
    quote = await ada.post("is it?", embed=embed)
    message = await hear(bot, host, quote["uri"])
    quoted = host.messages[own["uri"]]
    assert (message.thread, message.refers_to) == (quote["uri"], (own["uri"],))
    assert (quoted.thread, quoted.author, quoted.addressed) == (top["uri"], "self", False)


async def test_talk_among_others_and_its_own_posts_get_no_reply(stage, host, bot, ada):
    own = await stage.bot.post("hello all")
    first = await ada.post("hello bot", under=own)
    aside = await (await stage.person("bob")).post("hello ada", under=first)
    await eventually(lambda: stage.bot.is_notified(aside))
    await stage.bot.create(
        POST, {"text": "me", "facets": [facet(0, 2, "mention", did=stage.bot.did)]}
    )
    last = await stage.mention("ada", "last")
    await hear(bot, host, last)
    assert host.deliveries == [first["uri"], last]


async def test_an_account_labelled_as_a_bot_is_passed_as_one(stage, host, bot):
    robot = await stage.person("robot")
    await robot.create(PROFILE, {"displayName": "R2", "labels": self_labels("bot")}, rkey="self")
    message = await hear(bot, host, await stage.mention("robot", "beep"))
    assert (message.author, message.name) == ("bot", f"R2 (@{robot.handle})")


async def test_a_mention_listed_late_or_backdated_is_heard(stage, host, bot, ada):
    late = await stage.mention("ada", "late", "one")
    stage.proxy.unlisted.add(late)
    async with listen(bot):
        newer = await stage.mention("ada", "newer", "two")
        await eventually(lambda: host.knows(newer))
        stage.proxy.unlisted.clear()
        await eventually(lambda: host.knows(late))
        last_year = stamp(datetime.now(UTC) - timedelta(days=365))
        backdated = await ada.post("backdated", to=stage.bot, createdAt=last_year)
        await eventually(lambda: host.knows(backdated["uri"]))
    assert host.deliveries == [newer, late, backdated["uri"]]
    assert host.messages[backdated["uri"]].time >= host.catch_up_from


async def test_catch_up_reads_every_page_oldest_first(stage, host, bot, ada):
    hour_ago = datetime.now(UTC) - timedelta(hours=1)
    # In tens that share a millisecond, so that a page ends in the middle of one.
    times = [hour_ago + timedelta(seconds=number // 10) for number in range(120)]
    uris = await many_mentions(ada, stage.bot, times)
    async with listen(bot):
        await eventually(lambda: len(host.deliveries) > len(uris))
    assert host.deliveries[:-1] == uris


async def test_a_first_start_leaves_the_backlog_alone(stage, host, bot):
    await stage.mention("ada", "old", "one")
    host.catch_up_from = datetime.now(UTC)
    await asyncio.sleep(0.002)
    new = await stage.mention("ada", "new", "two")
    await hear(bot, host, new)
    assert host.deliveries == [new]


async def test_a_full_disk_stops_intake_and_a_restart_loses_nothing(stage, host, bot):
    uris = [await stage.mention("ada", str(number)) for number in range(3)]
    host.no_room_for = lambda message: message.id == uris[1]
    with pytest.raises(OSError, match="No space"):
        await bot.listen()
    host.no_room_for = lambda message: False
    async with connected(stage.settings, host) as restarted:
        await hear(restarted, host, uris[-1])
    assert host.deliveries == uris


async def test_polling_rides_out_brief_faults_and_reports_an_outage(stage, host, bot):
    stage.proxy.faults["listNotifications"].extend(["lose", 429])
    await hear(bot, host, await stage.mention("ada", "hello"))
    stage.proxy.faults["listNotifications"].extend([503] * 10)
    async with connected(stage.settings | {"poll_seconds": 0.1}, host) as hasty:
        with pytest.raises(TryLater, match="503"):
            await hasty.listen()


@pytest.mark.parametrize(("failures", "context"), [(1, 1), (100, 0)])
async def test_a_thread_that_will_not_load_holds_nothing_up(
    stage, host, bot, ada, failures, context
):
    mention = await ada.post("look", to=stage.bot, under=await ada.post("top"))
    stage.proxy.faults["getPostThread"].extend([500] * failures)
    await hear(bot, host, mention["uri"])
    assert len(host.messages) == context + 1


async def test_a_deeply_nested_record_does_not_spoil_its_page(stage, host, bot, ada):
    nested = json.loads("[" * 300 + "]" * 300)
    odd = await ada.post('odd "[[', to=stage.bot, extra=nested)
    assert (await hear(bot, host, odd["uri"])).text.endswith('odd "[[')


async def test_edits_and_deletions_are_noticed_and_a_block_is_neither(stage, host, bot, ada):
    bob = await stage.person("bob")
    blocked = await bob.post("bob's", to=stage.bot)
    above = await ada.post("above")
    kept, edited = [await ada.post(text, to=stage.bot, under=above) for text in ("kept", "old")]
    await hear(bot, host, edited["uri"])
    await bob.create("app.bsky.graph.block", {"subject": stage.bot.did})
    await bob.post("indexed after that")
    await ada.edit(edited, "new")
    await ada.delete(above)
    async with listen(bot):
        await eventually(lambda: len(host.state["watched"]) < 4)
    assert (host.edits, host.deletions) == ([(edited["uri"], "new")], [above["uri"]])
    assert dict(host.state["watched"]).keys() == {blocked["uri"], kept["uri"], edited["uri"]}


async def test_a_like_is_a_reaction_and_starts_no_turn(stage, host, bot, ada, monkeypatch):
    monkeypatch.setattr("denizen.adapters.bluesky.intake._SWEEP_EVERY", timedelta(0))
    own = await stage.bot.post("moss is good")
    like = await ada.create("app.bsky.feed.like", {"subject": ref(own)})
    async with listen(bot):
        await eventually(lambda: host.reactions)
        await stage.ready()
        place = {"repo": ada.did, "collection": "app.bsky.feed.like", "rkey": like["uri"][-13:]}
        await ada.procedure("com.atproto.repo.deleteRecord", **place)
        await eventually(lambda: len(host.reactions) > 1)
    assert host.reactions == [(own["uri"], ada.did, "❤️", gone, False) for gone in (False, True)]
    assert host.messages == {}


async def test_each_kind_of_embedded_record_is_read_or_named(stage, host, bot, ada):
    bob, purpose = await stage.person("bob"), "app.bsky.graph.defs#curatelist"
    listed = await ada.create("app.bsky.graph.list", {"name": "Ferns", "purpose": purpose})
    pack = await ada.create("app.bsky.graph.starterpack", {"name": "Start", "list": listed["uri"]})
    about = {"did": ada.did, "displayName": "Moss", "description": "All moss"}
    feed = await ada.create("app.bsky.feed.generator", about)
    services = await ada.query("app.bsky.labeler.getServices", dids=stage.network.moderator_did)
    deleted = await bob.post("gone")
    await bob.delete(deleted)
    for record, line in [
        (listed, "[shares a list: Ferns]"),
        (pack, "[shares a starter pack: Start]"),
        (feed, "[shares a feed: Moss | All moss]"),
        (services["views"][0], "[shares a labeler: Dev-env Moderation"),
        (deleted, "[quotes a post that was deleted]"),
    ]:
        asked = await ada.post("see", to=stage.bot, embed=quoting(record))
        assert (await hear(bot, host, asked["uri"])).text.splitlines()[1].startswith(line)
    inner = await bob.post("inner", embed=quoting(await bob.post("innermost")))
    await hear(bot, host, (await ada.post("see", to=stage.bot, embed=quoting(inner)))["uri"])
    assert host.messages[inner["uri"]].text == "inner\n[quotes a post, not read]"
