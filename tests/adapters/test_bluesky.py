"""The Bluesky adapter, through the real SDK, against Bluesky's own servers."""

import asyncio
import base64
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from denizen.adapters.bluesky import Bluesky
from denizen.adapters.bluesky.intake import MAX_PARENTS
from denizen.core.errors import Gone, OperatorError, Refused, TryLater
from denizen.core.splitting import split_reply
from tests.standins.bluesky import Stage
from tests.standins.bluesky.account import POST, facet, ref, stamp
from tests.standins.bluesky.driving import connected, hear, listening, reply
from tests.standins.host import MemoryHost
from tests.standins.postgres import free_port
from tests.support import eventually


class CountingHost(MemoryHost):
    """Also keeps the repeats, which a real host ignores, and can run out of room."""

    def __init__(self):
        super().__init__()
        self.deliveries, self.room_for = [], float("inf")

    async def receive(self, message):
        if len(self.deliveries) >= self.room_for:
            raise OSError("the disk is full")
        if message.addressed:
            self.deliveries.append(message.id)
        await super().receive(message)


@pytest.fixture
async def stage():
    async with Stage() as stage:
        yield stage
        assert stage.network.outside_hosts() == []


@pytest.fixture
def host(stage):
    return CountingHost()


@pytest.fixture
async def ada(stage):
    return await stage.person("ada")


@pytest.fixture
async def bot(stage, host):
    async with connected(stage.settings, host) as adapter:
        yield adapter


@pytest.fixture
async def asked(stage, host, bot):
    return await hear(bot, host, await stage.mention("ada", "hello"))


async def many_mentions(author, bot, times):
    mention = {"$type": POST, "text": "hi", "facets": [facet(0, 2, "mention", did=bot.did)]}
    create = {"$type": "com.atproto.repo.applyWrites#create", "collection": POST}
    writes = [{**create, "value": {**mention, "createdAt": stamp(time)}} for time in times]
    made = await author.procedure("com.atproto.repo.applyWrites", repo=author.did, writes=writes)
    await author.post("last", to=bot)  # one account's posts are indexed in order
    return [result["uri"] for result in made["results"]]


# Listening


async def test_a_mention_is_heard_once_and_answered_in_its_thread(stage, host, bot, ada):
    async with listening(bot):
        uri = await stage.mention("ada", "hello")
        await eventually(lambda: host.addressed)
        await stage.redeliver()
        await stage.ready()
        await stage.ready()
    assert host.deliveries == [uri]
    message = host.messages[uri]
    assert (message.user, message.name, message.author) == (ada.did, ada.handle, "person")
    assert (message.room, message.audience) == (uri, "public")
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
    assert [(m.text, m.author, m.addressed, m.room) for m in host.messages.values()] == [
        ("any moss fans?", "person", False, top["uri"]),
        ("me", "self", False, top["uri"]),
        ("why?", "person", True, top["uri"]),
    ]
    assert message.refers_to == (own["uri"],)


async def test_the_thread_above_is_bounded(stage, host, bot, ada):
    post = None
    for number in range(MAX_PARENTS + 2):
        post = await ada.post(str(number), under=post)
    await hear(bot, host, (await ada.post("well?", to=stage.bot, under=post))["uri"])
    context = [m.text for m in host.messages.values() if not m.addressed]
    assert context == [str(number) for number in range(2, MAX_PARENTS + 2)]


@pytest.mark.parametrize("with_media", [False, True])
async def test_a_quote_brings_the_quoted_post_in_its_own_room(stage, host, bot, ada, with_media):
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
    assert (message.room, message.refers_to) == (quote["uri"], (own["uri"],))
    assert (quoted.room, quoted.author, quoted.addressed) == (top["uri"], "self", False)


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


async def test_an_account_labelled_as_a_bot_is_passed_as_one(stage, host, bot, ada):
    labels = {"$type": "com.atproto.label.defs#selfLabels", "values": [{"val": "bot"}]}
    profile = {"displayName": "Ada", "labels": labels}
    await ada.create("app.bsky.actor.profile", profile, rkey="self")
    message = await hear(bot, host, await stage.mention("ada", "beep"))
    assert (message.author, message.name) == ("bot", f"Ada (@{ada.handle})")


async def test_a_mention_listed_late_or_backdated_is_heard(stage, host, bot, ada):
    late = await stage.mention("ada", "late", "one")
    stage.proxy.unlisted.add(late)
    async with listening(bot):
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
    async with listening(bot):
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
    host.room_for = 1
    with pytest.raises(OSError, match="full"):
        await bot.listen()
    host.room_for = 10
    async with connected(stage.settings, host) as restarted:
        await hear(restarted, host, uris[-1])
    assert host.deliveries == uris


async def test_polling_rides_out_brief_faults_and_reports_an_outage(stage, host, bot):
    stage.proxy.faults["listNotifications"].extend(["lose", 429])
    await hear(bot, host, await stage.mention("ada", "hello"))
    stage.proxy.faults["listNotifications"].extend([503] * 10)
    with pytest.raises(TryLater, match="503"):
        await bot.listen()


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


# Posting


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


async def test_sending_again_never_doubles_or_changes_a_post(stage, bot, asked):
    post = reply(asked)
    receipts = await asyncio.gather(bot.send(post), bot.send(post))
    assert receipts == [await bot.send(replace(post, text="Changed."))] * 2
    assert [posted.text for posted in await stage.posts()] == ["Hello."]


@pytest.mark.parametrize(("status", "wait"), [(429, 1), (500, 0), (403, 0)])
async def test_a_busy_server_means_try_later(stage, bot, asked, status, wait):
    post = reply(asked)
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


@pytest.mark.parametrize("how", ["deleted", "blocked", "gated"])
async def test_a_post_that_is_closed_to_the_bot_gets_no_reply(stage, bot, ada, asked, how):
    landed = reply(asked)
    receipt = await bot.send(landed)
    if how == "deleted":
        await ada.delete({"uri": asked.id})
    elif how == "blocked":
        await ada.create("app.bsky.graph.block", {"subject": stage.bot.did})
    else:
        gate = {"post": asked.id, "allow": []}
        await ada.create("app.bsky.feed.threadgate", gate, rkey=asked.id.rpartition("/")[2])
    await ada.post("indexed after that")
    with pytest.raises(Gone):
        await bot.send(reply(asked))
    assert await bot.send(replace(landed, maybe_sent=True)) == receipt
    assert len(await stage.posts()) == 1


async def test_deleting_twice_is_no_error(stage, bot, asked):
    receipt = await bot.send(reply(asked))
    await bot.delete(receipt)
    await bot.delete(receipt)
    assert await stage.posts() == []


# Sessions


async def test_101_restarts_log_in_once(stage, host):
    for _ in range(102):
        async with connected(stage.settings, host):
            pass
    assert stage.proxy.calls["createSession"] == 1
    assert stage.settings["password"] not in json.dumps(host.state)


def spoil_access_token(host, expires):
    handle, did, access, *rest = host.state["session"]["tokens"].split(":::")
    header, _, signature = access.split(".")
    claims = json.dumps({"exp": int((datetime.now(UTC) + expires).timestamp())})
    payload = base64.urlsafe_b64encode(claims.encode()).decode().rstrip("=")
    access = f"{header}.{payload}.{signature}"
    host.state["session"]["tokens"] = ":::".join([handle, did, access, *rest])


async def test_an_expired_session_is_refreshed_and_saved(stage, host, bot):
    spoil_access_token(host, timedelta(hours=-1))
    for _ in range(2):
        async with connected(stage.settings, host):
            pass
    assert (stage.proxy.calls["createSession"], stage.proxy.calls["refreshSession"]) == (1, 1)


async def test_a_session_that_the_server_refuses_gives_way_to_a_login(stage, host, bot):
    spoil_access_token(host, timedelta(hours=1))
    async with connected(stage.settings, host):
        assert stage.proxy.calls["createSession"] == 2


async def failure(settings, host, kind):
    with pytest.raises(kind) as raised:
        async with connected(settings, host):
            pass
    assert "\n" not in str(raised.value)
    assert settings["password"] not in str(raised.value)
    return raised.value


async def test_a_wrong_password_is_reported_despite_a_saved_session(stage, host, bot):
    error = await failure(stage.bad_settings, host, OperatorError)
    assert "platforms.bluesky.password" in str(error)


async def test_a_revoked_password_is_reported(stage, host, bot):
    await stage.bot.procedure("com.atproto.server.revokeAppPassword", name="denizen")
    spoil_access_token(host, timedelta(hours=-1))
    assert "app password" in str(await failure(stage.settings, host, OperatorError))


async def test_a_deactivated_account_is_reported(stage, host, bot):
    await stage.bot.procedure("com.atproto.server.deactivateAccount")
    assert "deactivated" in str(await failure(stage.settings, host, OperatorError))


async def test_a_wrong_service_is_reported(stage, host):
    for service, kind in [
        (f"{stage.proxy.url}/elsewhere", OperatorError),
        (f"http://127.0.0.1:{free_port()}", TryLater),
    ]:
        error = await failure({**stage.settings, "service": service}, host, kind)
        assert "platforms.bluesky.service" in str(error)


async def test_the_real_login_limit_says_how_long_to_wait(stage, host):
    unknown = {**stage.bad_settings, "handle": f"no-{stage.bot.handle}"}
    await asyncio.gather(*(failure(unknown, host, OperatorError) for _ in range(30)))
    assert (await failure(unknown, host, TryLater)).after >= 1
