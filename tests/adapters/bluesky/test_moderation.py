import json
import secrets

import pytest

from denizen.adapters.bluesky import tools
from denizen.core.base.errors import Gone, ToolError
from tests.adapters.bluesky.kit import (
    PROFILE,
    hear,
    pictured,
    quoting,
    scheduled,
    self_labels,
    texts,
)
from tests.adapters.kit import listen, reply
from tests.support import eventually


async def test_hidden_mentions_get_no_answer_until_their_label_is_lifted(stage, host, bot, ada):
    label, spammer = stage.network.label, await stage.person("spammer")
    uris = {v: await stage.mention("ada", v, v) for v in ("!hide", "porn", "spam", "rumor")}
    for value, uri in uris.items():
        label(uri, value)
    await ada.post("mine", to=stage.bot, labels=self_labels("graphic-media"))
    await spammer.post("hello", to=stage.bot)
    label(spammer.did, "spam")
    await hear(bot, host, last := await stage.mention("ada", "last"))
    assert list(host.messages) == [uris["rumor"], last]
    assert host.messages[uris["rumor"]].text.endswith("rumor\n[moderation label: rumor]")
    label(uris["spam"], "spam", lifted=True)
    await hear(bot, host, uris["spam"])


async def test_a_thread_and_its_quotes_lose_what_is_hidden(stage, host, bot, ada):
    label, muted = stage.network.label, await stage.person("muted")
    await stage.bot.procedure("app.bsky.graph.muteActor", actor=muted.did)
    top = await muted.post("muted words")
    warned = await ada.post("look", under=top, embed=await pictured(ada, "covered words"))
    spam = await ada.post("spam words", under=warned, embed=await pictured(ada, "spam words"))
    quoted = await ada.post("quoted words", labels=self_labels("porn"))
    label(warned["uri"], "!warn")
    label(spam["uri"], "spam")

    async def is_muted():
        return (await stage.bot.query("app.bsky.graph.getMutes"))["mutes"]

    await eventually(is_muted)
    asked = await ada.post("well?", to=stage.bot, under=spam, embed=quoting(quoted))
    assert (await hear(bot, host, asked["uri"])).attachments == ()
    assert [message.text.splitlines()[1:] for message in host.messages.values()] == [
        [
            "[media behind a content warning, not read]",
            "[replies to a post that moderation hides]",
            "[moderation label: warn]",
        ],
        ["[quotes a post that moderation hides]", "[replies to a post that moderation hides]"],
    ]


async def test_a_late_label_stops_the_reply_and_reaches_history(stage, host, bot):
    spam, rumor = [await stage.mention("ada", "hello", name) for name in ("spam", "rumor")]
    await hear(bot, host, rumor)
    stage.network.label(spam, "spam")
    stage.network.label(rumor, "rumor")
    with pytest.raises(Gone, match="spam"):
        await bot.send(reply(host.messages[spam]))
    async with listen(bot):
        await eventually(lambda: host.edits)
    assert host.deletions == [spam]
    assert host.edits == [(rumor, f"{host.messages[rumor].text}\n[moderation label: rumor]")]


async def test_a_label_that_cannot_be_looked_up_holds_back_only_its_post(
    stage, host, bot, monkeypatch
):
    monkeypatch.setattr("denizen.adapters.bluesky.moderation._RETRY_SECONDS", 0)
    stage.network.label(rumor := await stage.mention("ada", "hello", "one"), "rumor")
    stage.proxy.faults["getServices"].extend([503] * 1000)
    async with listen(bot):
        plain = await stage.mention("ada", "hello", "two")
        await eventually(lambda: host.knows(plain))
        stage.proxy.faults.clear()
        await eventually(lambda: host.knows(rumor))
    assert host.deliveries == [plain, rumor]


async def test_the_accounts_own_labelers_and_choices_count(stage, host, bot, ada):
    labeler, defs = await stage.person("labeler"), "app.bsky.actor.defs#"
    defined = [
        {"identifier": value, "severity": "inform", "blurs": "none", "locales": []}
        for value in ("spider", "satire")
    ]
    policies = {"labelValues": ["spider", "satire"], "labelValueDefinitions": defined}
    await labeler.create("app.bsky.labeler.service", {"policies": policies}, rkey="self")
    await labeler.post("indexed after that")
    choice = {"labelerDid": labeler.did, "label": "spider", "visibility": "hide"}
    preferences = [
        {"$type": f"{defs}labelersPref", "labelers": [{"did": labeler.did}]},
        {"$type": f"{defs}contentLabelPref", **choice},
    ]
    await stage.bot.procedure("app.bsky.actor.putPreferences", preferences=preferences)
    for value in ("spider", "satire"):
        stage.network.label(uri := await stage.mention("ada", "hi", value), value, by=labeler.did)
    assert (await hear(bot, host, uri)).text.endswith("[moderation label: satire]")
    assert host.deliveries == [uri]


async def test_feeds_searches_and_profiles_are_moderated(stage, bot):
    label, word, cy = stage.network.label, secrets.token_hex(6), await stage.person("cy")
    await stage.bot.create("app.bsky.graph.follow", {"subject": cy.did})
    await stage.bot.post("indexed after that")
    profile = await cy.create(PROFILE, {"displayName": "Rude", "description": "rude"}, rkey="self")
    spam, rumor = await cy.post(f"{word} spam"), await cy.post(f"{word} rumor")
    await cy.post(f"{word} see", embed=quoting(spam))
    label(spam["uri"], "spam")
    label(rumor["uri"], "rumor")
    label(profile["uri"], "!hide")  # which hides none of the posts
    turn = scheduled(bot)
    shown = await tools.bluesky_profile(turn, cy.handle)
    for result in (shown, await tools.bluesky_search(turn, word), await tools.bluesky_feed(turn)):
        assert [text for text in texts(result) if word in (text or "")] == [
            f"{word} see\n[quotes a post that moderation hides]",
            f"{word} rumor\n[moderation label: rumor]",
        ]
        assert f"{word} spam" not in result and "rude" not in result.lower()
    assert json.loads(shown.splitlines()[0])["moderation labels"] == ["!hide"]
    label(cy.did, "scam")
    assert await tools.bluesky_search(turn, word) == "No posts that you may read."
    with pytest.raises(ToolError, match="moderation"):
        await tools.bluesky_profile(turn, cy.handle)
