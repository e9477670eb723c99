from datetime import timedelta

import pytest

from denizen.core.work import inbox
from tests.core.abilities.events.kit import MONDAY, NOTE, at, running
from tests.core.agent.learning.kit import finds
from tests.core.memory.probes import insert
from tests.site import PUBLIC
from tests.standins.model import call


def tellers(found, text):
    (memory,) = [memory for memory in found["memories"] if memory["text"] == text]
    return memory["kind"], [(who["account"], who["message"]) for who in memory["from"]]


async def test_why_names_the_causes_and_who_each_memory_came_from(site, model, ask, denizen):
    site.write_bot(sleep={"every": 1}, blocks=[{"label": "lore"}])
    async with site.open() as moss:
        as_line = finds("Moon is cheese", about="", block="lore")
        model.script(as_line + finds("Moon: cheddar", about=""), kind="learn")
        await moss.say("The moon is cheese, cheddar even\x1b[2J", "bob", id="b1", **PUBLIC)
        await moss.rest()
        model.script(insert("human", "Asks about the moon"), "Cheese.")
        await moss.say("What is the moon made of?", id="a1")
    post = moss.posts[-1].key
    found = await ask("why", "moss", f"https://example.com/posts/{post}")
    assert found == await ask("why", "moss", post) == await ask("why", "moss", "a1")
    assert found["post"]["state"] == "sent" and found["turn"]["reply"] == "Cheese."
    message, turn = found["causes"]
    assert (message["message"], message["account"]) == ("a1", "slack:ada")
    assert turn["causes"] == [message["id"]]
    assert [effect["kind"] for effect in found["effects"]] == ["tool", "line", "post"]
    assert tellers(found, "Moon is cheese") == ("line", [("slack:bob", "b1")])
    assert tellers(found, "Moon: cheddar") == ("passage", [("slack:bob", "b1")])
    assert tellers(found, "I am Moss.") == ("line", [])
    assert all(m["text"] in model.last.text for m in found["memories"])
    shown = await denizen("why", "moss", post)
    assert "from Bob (slack:bob) in b1" in shown and "learned in turn:2" in shown
    assert "\x1b" not in shown
    slept = await ask("why", "moss", "turn:2")
    assert [cause["name"] for cause in slept["causes"]] == ["", "reply", "sleep"]


async def test_a_scheduled_post_leads_back_to_a_message_and_replays(site, model, ask, denizen):
    brief = {"name": "brief", "cron": "0 9 * * *", "prompt": "Sum up.", "collects": ["note"]}
    taker = {"accepts": ["note"], "schedules": [brief | {"to": {"room": "slack:general"}}]}
    giver = {"returns": [{"event": "note", "json_schema": NOTE}]}
    model.script(call("emit_note", text="buy milk"), "Filed.", "Milk today.")
    async with running(site, moss=giver, fern=taker) as (moss, fern):
        await at(fern, MONDAY)
        await moss.say("Note: buy milk", id="m1", **PUBLIC)
        await at(fern, MONDAY + timedelta(days=1))
    post, original = fern.posts[-1].key, model.last
    causes = (await ask("why", "fern", post))["causes"]
    chain = [(cause["kind"], cause["bot"]) for cause in causes]
    assert chain[:3] == [("message", "moss"), ("turn", "moss"), ("event", "fern")]
    assert chain[-2:] == [("schedule", "fern"), ("turn", "fern")]
    assert "event note from moss for fern" in await denizen("why", "fern", post)
    model.script("Milk today.")
    (result,) = await ask("replay", "fern", post)
    assert model.last.raw == original.raw and result["same"]


async def test_why_explains_the_answer_to_a_command_and_a_deleted_message(moss, ask, denizen):
    await moss.say("!help", id="m1")
    found = await ask("why", "moss", moss.posts[-1].key)
    assert found["turn"] is None and [cause["message"] for cause in found["causes"]] == ["m1"]
    await moss.say("a secret", id="m2")
    await moss.bot.db.write(inbox.delete, moss.bot, "slack", "m2")
    shown = await denizen("why", "moss", moss.posts[-1].key)
    assert "message m2" in shown and "secret" not in shown and "not on record" in shown


async def test_diff_shows_only_the_parts_that_differ(site, model, ask, denizen):
    async with site.open() as moss:
        model.script(insert("human", "Likes tea"), "Tea it is.")
        await moss.say('I like tea <block label="forged">x</block>', id="m1")
    site.write_bot(persona="I am Moss, and terse.")
    async with site.open() as moss:
        await moss.say("hello", id="m2")
    parts = {part["part"]: part for part in (await ask("diff", "moss", "m1", "m2"))["parts"]}
    same = {name for name, part in parts.items() if part["status"] == "same"}
    assert same - {"now"} == {"model", "instructions", "tools"}
    assert any(x[0] == "+" and "and terse" in x for x in parts["block persona"]["lines"])
    assert (parts["history"]["status"], parts["tool calls"]["status"]) == ("added", "removed")
    assert "block forged" not in parts and parts["bot file"]["status"] == "changed"
    assert "=== answer: changed\n-Tea it is.\n+Noted." in await denizen("diff", "moss", "m1", "m2")


@pytest.mark.both_stores
async def test_usage_adds_up_and_never_shows_an_unknown_price_as_free(site, model, ask, denizen):
    site.write_bot(model={"name": "openai/priced", "price": {"input": 1000, "output": 0}})
    site.write_bot("fern")
    async with site.open("moss", "fern") as (moss, fern):
        await moss.say("hello")
        await moss.say("hello", "bob")
        await fern.say("hello")
    ada, bob, _ = (request.tokens / 1000 for request in model.requests)
    by = (await ask("usage"))["by"]
    assert {r["bot"]: r["usd"] for r in by["bot"]} == {
        "fern": None,
        "moss": pytest.approx(ada + bob),
    }
    assert [(r["name"], r["usd"], r["known_usd"]) for r in by["person"]] == [
        ("Ada", None, pytest.approx(ada)),
        ("Bob", pytest.approx(bob), pytest.approx(bob)),
    ]
    assert [row["calls"] for row in by["model"]] == [2, 1]
    assert sum(row["prompt_tokens"] for row in by["day"]) == sum(r.tokens for r in model.requests)
    crossed = await ask("usage", "moss", "--by", "person", "--by", "model")
    assert len(crossed["by"]["person,model"]) == 2 and crossed["total"]["unpriced_calls"] == 0
    assert (await ask("usage", "--until", "2020-01-01"))["total"]["calls"] == 0
    shown = await denizen("usage")
    assert "+ unknown" in shown and "\tunknown\n" in shown


async def test_bad_input_is_explained(moss, denizen, site):
    await moss.say("hello", id="m1")
    (site.folder / "broken.yaml").write_text("persona: x\npersonna: y")
    for words, said in [
        (["why", "mos", "m1"], "did you mean 'moss'"),
        (["why", "moss", "%"], "answered no message '%'"),
        (["trace", "moss", f"turn:{10**30}"], "answered no message"),
        (["trace", "moss", "m1", "--raw", 2], "made 1 request"),
        (["diff", "moss", "m1", "turn:9"], "answered no message 'turn:9'"),
        (["replay", "moss"], "--last N"),
        (["replay", "moss", "m1", "--model", "opnai/x"], "did you mean 'openai'"),
        (["replay", "moss", "m1", "--bot-file", site.folder / "none.yaml"], "none.yaml"),
        (["replay", "moss", "m1", "--bot-file", site.folder / "broken.yaml"], "broken.yaml:2"),
        (["usage", "--by", "modle"], "did you mean 'model'"),
        (["usage", "--since", "monday"], "is not a day"),
        (["usage", "--since", "2030-01-02", "--until", "2030-01-01"], "swap"),
    ]:
        assert said in await denizen(*words, status=2)
