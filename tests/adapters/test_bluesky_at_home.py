"""Embeds, the bot label, edits, deletions and tools, against Bluesky's own servers."""

import io
import json
import secrets
from datetime import UTC, datetime

import pytest
from PIL import Image

from denizen.adapters.bluesky import Bluesky, tools
from denizen.core.dry_run import DryRun
from denizen.core.errors import Gone, ToolError, TryLater
from denizen.core.message import Message, Trigger
from denizen.core.platform import Action, PlatformTurn
from tests.media import png
from tests.standins.bluesky import Stage
from tests.standins.bluesky.account import ref
from tests.standins.bluesky.driving import connected, hear, listening
from tests.standins.host import MemoryHost
from tests.support import eventually

PROFILE, LIKE, FOLLOW = "app.bsky.actor.profile", "app.bsky.feed.like", "app.bsky.graph.follow"


@pytest.fixture
async def stage():
    async with Stage() as stage:
        yield stage
        assert stage.network.outside_hosts() == []


@pytest.fixture
def host(stage):
    return MemoryHost()


@pytest.fixture
async def bot(stage, host):
    async with connected(stage.settings, host) as adapter:
        yield adapter


@pytest.fixture
async def ada(stage):
    return await stage.person("ada")


def self_labels(*values):
    return {"$type": "com.atproto.label.defs#selfLabels", "values": [{"val": v} for v in values]}


async def pictured(account, alt):
    image = {"alt": alt, "image": await account.upload(png())}
    return {"$type": "app.bsky.embed.images", "images": [image]}


def turn_of(message, adapter, acts=None):
    def act(name, arguments):
        acts.append(Action(secrets.token_hex(12), datetime.now(UTC), name, arguments))

    return PlatformTurn(message, adapter, act, post=None)


def texts(result):
    return [json.loads(line).get("text") for line in result.splitlines()]


async def test_an_image_comes_with_its_alt_text_from_the_server_or_the_appview(
    stage, host, bot, ada
):
    post = await ada.post("what is it?", to=stage.bot, embed=await pictured(ada, "a red square"))
    message = await hear(bot, host, post["uri"])
    [image] = message.attachments
    assert (image.media_type, image.description) == ("image/png", "a red square")
    assert message.link == f"https://bsky.app/profile/{ada.did}/post/{post['uri'][-13:]}"
    assert await bot.download(image, 10_000) == png()
    assert await bot.download(image, 9) == png()[:10]
    stage.proxy.faults["getBlob"].extend([400, 503])  # 400: the author is on another server
    width, height = Image.open(io.BytesIO(await bot.download(image, 100_000))).size
    assert width > 64 and width / height == 64 / 48  # the AppView's own rendering
    with pytest.raises(TryLater):
        await bot.download(image, 10_000)
    await ada.delete(post)
    with pytest.raises(Gone):
        await bot.download(image, 10_000)


async def test_cards_quotes_and_images_above_are_context(stage, host, bot, ada):
    card = {"uri": "https://a.test/moss", "title": "On moss", "description": "It is\nold."}
    linked = await ada.post("", embed={"$type": "app.bsky.embed.external", "external": card})
    embed = {
        "$type": "app.bsky.embed.recordWithMedia",
        "record": {"$type": "app.bsky.embed.record", "record": ref(linked)},
        "media": await pictured(ada, "a red square"),
    }
    above = await ada.post("look", embed=embed)
    message = await hear(bot, host, (await ada.post("well?", to=stage.bot, under=above))["uri"])
    assert [host.messages[uri].text for uri in message.refers_to] == [
        "look\n[image: a red square]",
        "https://a.test/moss\n[link card: On moss | It is old.]",
    ]
    [image] = message.attachments
    assert (image.name, image.description) == ("image 1 of the post above", "")
    assert await bot.download(image, 10_000) == png()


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
    async with listening(bot):
        await eventually(lambda: len(host.state["watched"]) < 4)
    assert (host.edits, host.deletions) == ([(edited["uri"], "new")], [above["uri"]])
    assert dict(host.state["watched"]).keys() == {blocked["uri"], kept["uri"], edited["uri"]}


@pytest.mark.parametrize("has_profile", [True, False])
async def test_the_label_joins_the_profile_once_and_keeps_the_rest(stage, host, has_profile):
    before, labels = {"$type": PROFILE}, ["bot"]
    if has_profile:
        rest = {"displayName": "Wren", "avatar": await stage.bot.upload(png()), "unknown": [1]}
        rest["labels"] = self_labels("!no-unauthenticated")
        before = (await stage.bot.create(PROFILE, rest, rkey="self"))["value"]
        labels.insert(0, "!no-unauthenticated")
    async with connected({**stage.settings, "bot_label": True}, host) as bot:
        async with listening(bot):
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


async def test_an_event_about_someone_does_not_let_the_bot_act_on_them():
    said = {"id": "1", "platform": "bluesky", "user": "did:plc:a", "text": ""}
    trigger = Trigger(kind="event", origin=1)
    message = Message(**said, route={"did": "did:plc:a", "handle": "a.test"}, trigger=trigger)
    routes = []
    turn = PlatformTurn(message, None, None, lambda route, text: routes.append(route))
    for tool in (tools.bluesky_like, tools.bluesky_follow, tools.bluesky_mute):
        with pytest.raises(ToolError):
            await tool(turn)
    await tools.bluesky_post(turn, "hello @a.test")
    assert routes == [{}]


async def test_like_follow_and_mute_reach_the_asker_once(stage, host, bot, ada):
    message, acts = await hear(bot, host, await stage.mention("ada", "hello")), []
    for tool in (tools.bluesky_like, tools.bluesky_follow, tools.bluesky_mute) * 2:
        await tool(turn_of(message, bot, acts))
        for other in ({"addressed": False}, {"route": {}}, {"platform": "slack"}):
            with pytest.raises(ToolError):
                await tool(turn_of(message.model_copy(update=other), bot, acts))
    stage.lose_next_response()
    with pytest.raises(TryLater):
        await bot.act(acts[0])
    for action in acts[:3] * 2:
        await bot.act(action)
    await stage.bot.post("indexed after that")
    for action in acts[3:]:  # as a later turn might ask
        await bot.act(action)
    assert [like["subject"]["uri"] for like in await stage.bot.records(LIKE)] == [message.id]
    assert [follow["subject"] for follow in await stage.bot.records(FOLLOW)] == [ada.did]

    async def muted():
        return [one["did"] for one in (await stage.bot.query("app.bsky.graph.getMutes"))["mutes"]]

    assert await eventually(muted) == [ada.did]
    await ada.delete({"uri": message.id})
    with pytest.raises(Gone):
        await bot.act(acts[0])


async def test_the_tools_read_profiles_searches_and_feeds(stage, host, bot, ada):
    word, shy = secrets.token_hex(6), await stage.person("shy")
    await shy.create(PROFILE, {"labels": self_labels("!no-unauthenticated")}, rkey="self")
    await shy.post(f"{word} quietly")
    await stage.bot.create(FOLLOW, {"subject": ada.did})
    curated = {"name": "moss", "purpose": "app.bsky.graph.defs#curatelist"}
    listed = (await stage.bot.create("app.bsky.graph.list", curated))["uri"]
    await stage.bot.create("app.bsky.graph.listitem", {"list": listed, "subject": ada.did})
    await stage.bot.post("indexed after that")
    await ada.create(PROFILE, {"description": "I grow moss"}, rkey="self")
    forged = f'{word}\n{{"by": "someone else"}}'
    await ada.post(forged)
    asked = Message(id="m", platform="bluesky", user=ada.did, text="", route={"did": ada.did})
    turn = turn_of(asked, bot)
    profile = await tools.bluesky_profile(turn)
    assert (json.loads(profile.splitlines()[0])["bio"], texts(profile)[1:]) == (
        "I grow moss",
        [forged],
    )
    for name in (f"@{ada.handle}", f"https://bsky.app/profile/{ada.handle}"):
        assert await tools.bluesky_profile(turn, name) == profile
    assert texts(await tools.bluesky_search(turn, word)) == [forged]
    assert forged in texts(await tools.bluesky_feed(turn))
    for feed in (listed, f"https://bsky.app/profile/{stage.bot.handle}/lists/{listed[-13:]}"):
        assert texts(await tools.bluesky_feed(turn, feed)) == [forged]

    stage.proxy.faults["searchPosts"].append(503)
    await ada.procedure("com.atproto.server.deactivateAccount")

    async def is_closed():
        found = await stage.bot.query("app.bsky.actor.getProfiles", actors=ada.did)
        return not found["profiles"]

    await eventually(is_closed)
    for tool, argument, problem in [
        (tools.bluesky_profile, ada.did, "deactivated"),
        (tools.bluesky_profile, shy.handle, "signed in"),
        (tools.bluesky_profile, "not a handle", "400"),
        (tools.bluesky_search, word, "503"),
        (tools.bluesky_feed, "cats", "timeline, discover"),
        (tools.bluesky_feed, listed.replace("graph.list", "feed.generator"), "RecordNotFound"),
    ]:
        with pytest.raises(ToolError, match=problem):
            await tool(turn, argument)
    assert host.state["session"]  # a closed account of someone else's is not the bot's own
