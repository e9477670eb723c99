"""Opening threads, and replying and quoting only where the bot was tagged."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from denizen.adapters.bluesky import tools
from denizen.core.base.errors import Gone, ToolError
from denizen.core.base.files import File
from denizen.core.base.message import NOBODY, Message, Trigger
from tests.adapters.bluesky.kit import hear, scheduled
from tests.adapters.kit import post
from tests.media import png
from tests.standins.bluesky.account import ref
from tests.support import eventually

ADA = {"user": "did:plc:a", "route": {"did": "did:plc:a", "handle": "a.test", "parent": {}}}


def automatic(kind, posts):
    return {"trigger": Trigger(kind=kind, origin=1, posts=posts)}


@pytest.mark.parametrize(
    ("fields", "offered"),
    [
        (ADA, {"like", "follow", "mute", "post", "quote"}),
        (ADA | automatic("reminder", True), {"post"}),
        (automatic("schedule", False), {"post", "reply", "quote"}),
        (automatic("schedule", True), set()),
    ],
)
def test_a_turn_is_offered_only_the_tools_that_it_can_use(fields, offered):
    message = Message(**{"id": "1", "platform": "bluesky", "user": NOBODY, "text": ""} | fields)
    usable = {t.function.__name__ for t in tools.TOOLS if t.when is None or t.when(message)}
    assert usable == {f"bluesky_{name}" for name in {"profile", "search", "feed", *offered}}


async def sent(stage, bot, posts, **fields):
    receipt = await bot.send(post(*posts.pop(), **fields))
    await eventually(lambda: stage.bot.is_indexed({"uri": receipt.id}))
    return next(one.record for one in await stage.posts() if one.id == receipt.id)


async def test_it_follows_up_and_quotes_a_post_that_tagged_it_once_each(stage, bot, ada):
    tagged, posts = await ada.post("the hive swarmed", to=stage.bot), []
    await stage.bot.post("oh no", under=tagged)
    turn = scheduled(bot, posts)
    listed = json.loads(await tools.bluesky_feed(turn, "mentions"))
    assert listed["tagged you"]
    await tools.bluesky_reply(turn, listed["link"], "Caught them?")
    assert (await sent(stage, bot, posts))["reply"] == {"root": ref(tagged), "parent": ref(tagged)}
    by_handle = listed["link"].replace(ada.did, ada.handle)
    await tools.bluesky_quote(turn, f"Swarms, says @{ada.handle}", by_handle)
    quote = await sent(stage, bot, posts, files=(File("a.png", png(), "A hive."),))
    assert quote.keys() == {"$type", "text", "createdAt", "embed"}
    assert quote["embed"]["record"]["record"] == ref(tagged)
    assert quote["embed"]["media"]["images"][0]["alt"] == "A hive."
    for tool in (tools.bluesky_reply, tools.bluesky_quote):
        with pytest.raises(ToolError, match="already"):
            await tool(turn, link=listed["link"], text="Again.")


async def test_it_replies_and_quotes_nowhere_else(stage, host, bot, ada, monkeypatch):
    bob, posts = await stage.person("bob"), []
    untagged = await ada.post(f"about @{stage.bot.handle}, with no tag")
    tagged, labelled, gated = [await bob.post("hello", to=stage.bot) for _ in range(3)]
    stage.network.label(labelled["uri"], "spam")
    turn = scheduled(bot, posts)
    await tools.bluesky_quote(turn, "Staged before the gate.", gated["uri"])
    gates = {
        "threadgate": {"allow": []},
        "postgate": {"embeddingRules": [{"$type": "app.bsky.feed.postgate#disableRule"}]},
    }
    for kind, rules in gates.items():
        await bob.create(
            f"app.bsky.feed.{kind}", {"post": gated["uri"], **rules}, rkey=gated["uri"][-13:]
        )
    await bob.post("indexed after that")
    with pytest.raises(Gone):
        await bot.send(post(*posts.pop()))
    adas = replace(turn, message=await hear(bot, host, await stage.mention("ada", "quote him")))

    async def refused(turn, uri, problem):
        for tool in (tools.bluesky_reply, tools.bluesky_quote):
            with pytest.raises(ToolError, match=problem):
                await tool(turn, link=uri, text="Hello.")

    await refused(turn, untagged["uri"], "tagged you")
    await refused(turn, labelled["uri"], "moderation")
    await refused(turn, gated["uri"], "its author")
    await refused(turn, "https://a.test", "link of a Bluesky post")
    await refused(replace(turn, hears=lambda user: False), tagged["uri"], "tagged you")
    await refused(adas, tagged["uri"], "whom you are answering")
    assert posts == []
    await tools.bluesky_quote(adas, "She asked.")
    assert posts[0][0]["quote"]["uri"] == adas.message.id
    monkeypatch.setattr(tools, "_INVITATION_LASTS", timedelta(0))
    await refused(turn, tagged["uri"], "days old")


async def test_a_thread_that_it_opened_is_in_the_history_of_those_who_answer(stage, host, bot, ada):
    first = await bot.send(post({}, "Moss, a thread."))
    second = await bot.send(post({}, "It is old.", previous=first))
    host.posted |= {first.id, second.id}
    last = next(one for one in await stage.bot.posts() if one["uri"] == second.id)
    await eventually(lambda: stage.bot.is_indexed(last))
    message = await hear(bot, host, (await ada.post("how old?", under=last))["uri"])
    assert [(m.text, m.author, m.thread) for m in host.messages.values()] == [
        ("Moss, a thread.", "self", first.id),
        ("It is old.", "self", first.id),
        ("how old?", "person", first.id),
    ]
    assert host.messages[message.refers_to[0]].text == "It is old."
    await bot.delete(second)
    assert host.deletions == [message.refers_to[0]]
