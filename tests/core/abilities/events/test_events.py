import json

import pytest

from denizen.core.abilities.events import dispatch, schemas
from denizen.core.search.embedder import Embedder
from tests.core.abilities.events.kit import (
    NOTE,
    asked_of,
    by_bot,
    emit,
    forget,
    once,
    parked,
    posted,
    running,
    who,
)
from tests.site import BACK_ROOM, CHANNEL, PUBLIC
from tests.standins.model import Failure, call

GIVES = {"returns": [{"event": "note", "json_schema": NOTE}]}
MUST_GIVE = {"returns": [{"event": "note", "json_schema": NOTE, "required": True}]}
TAKES = {"accepts": ["note"]}


def written(**data):
    return json.dumps({"event": "note", "data": data})


def taken(model, bot="fern"):
    return [request.said for request in asked_of(model, bot) if not request.results]


async def test_output_is_corrected_and_reaches_each_taker_once_even_on_a_retry(site, model):
    site.configure({"retries": 0})
    good = call("emit_note", text="a < b")
    model.script(good, Failure(500), call("emit_note", text=5), good, good, "Filed.")
    async with running(site, moss=GIVES, fern=TAKES, ivy=TAKES) as (moss, fern, _):
        assert await moss.say("Note this.") == "Filed."
    assert "$.text: 5 is not of type 'string'" in asked_of(model, "moss")[-1].results[0]
    assert taken(model) == taken(model, "ivy") == ['{"text": "a < b"}']
    assert "note from moss&quot; (automatic, for Ada)" in asked_of(model, "fern")[0].text
    assert not fern.posts


async def test_the_takers_schema_is_also_put_to_the_model(site, model):
    strict = {"accepts": [{"event": "note", "json_schema": {"required": ["due"]}}]}
    model.script(call("emit_note", text="x"), "Filed.", call("emit_note", text="x", due=1), "Yes.")
    async with running(site, moss=GIVES, fern=strict) as (moss, _):
        assert await moss.say("Note this.") == "Yes."
    assert taken(model) == ['{"text": "x", "due": 1}']


async def test_a_model_without_tools_writes_its_events_and_is_corrected(site, model):
    site.configure({"tools": False})
    model.script(
        "Filed.",
        f"{written(words='x')}\nFiled.",
        f"Sure {{as asked}}.\n```json\n{written(text='x')}\n```",
    )
    async with running(site, moss=MUST_GIVE, fern=TAKES) as (moss, _):
        assert await moss.say("Note this.") == "Sure {as asked}."
        model.script(f"{written(text='y')}\nNO_REPLY")
        assert await moss.say("And this.") is None
    assert "'text' is a required property" in asked_of(model, "moss")[2].messages[-1]["content"]
    assert taken(model) == ['{"text": "x"}', '{"text": "y"}']


async def test_a_turn_that_never_returns_what_it_must_is_parked_with_its_message(site, model):
    async with running(site, moss=MUST_GIVE, fern=TAKES) as (moss, _):
        assert "could not answer" in await moss.say("Note this.")
    assert len(model.requests) == 3
    assert "no event that fits" in parked(site)[0]
    assert "Note this." in site.sql("SELECT payload FROM job WHERE state = 'parked'")[0][0]


async def test_an_event_keeps_its_audience(site, model):
    remember = once(call("memory_insert", label="lore", new_string="Knows of quokkas."))
    model.always["reply"] = by_bot(moss=once(call("emit_note", text="quokka")), fern=remember)
    ivy = {"accepts": [{"event": "note", "to": {"room": "slack:general"}}]}
    fern = TAKES | {"blocks": [{"label": "lore"}]}
    async with running(site, moss=GIVES, fern=fern, ivy=ivy) as (moss, fern, ivy):
        await moss.say("Note this.", **BACK_ROOM)
        assert not asked_of(model, "ivy") and "narrower audience" in parked(site)[0]
        model.always["reply"] = once(call("conversation_search", query="quokka"))
        for user, where, knows in [("bo", PUBLIC, 0), ("ada", {}, 0), ("bo", BACK_ROOM, 1)]:
            await fern.say("Hello", user, **where)
            assert ("Knows of quokkas" in model.last.text) == knows
            assert ("quokka" in model.last.results[0]) == knows
        model.always["reply"] = by_bot(moss=once(call("emit_note", text="lunch")))
        await moss.say("Note this.", **CHANNEL)
    assert posted(ivy) == [("general", "Noted.")]


async def test_what_other_bots_hold_narrows_with_its_room(site, model):
    model.script(call("emit_note", text="quokka"), "Filed.")
    async with running(site, moss=GIVES, fern=TAKES) as (moss, fern):
        await moss.say("Note this.", **CHANNEL)
        await moss.say("It is private now.", **CHANNEL | {"audience": "restricted"})
        model.script(call("conversation_search", query="quokka"))
        await fern.say("Hello", "bo", **CHANNEL | {"room": "random"})
    assert "quokka" not in model.last.results[0]


async def test_forgetting_at_the_first_bot_reaches_every_bot_after_it(site, model):
    def passes_on(event):
        def answer(request):
            word = "quokka" if "quokka" in request.said else "wombat"
            calls = call(f"emit_{event}", text=word) + call("archival_memory_insert", content=word)
            return f"A {word}!" if request.results else calls

        return answer

    model.always["reply"] = by_bot(moss=passes_on("note"), fern=passes_on("memo"))
    fern = TAKES | {"returns": [{"event": "memo"}]}
    async with running(site, moss=GIVES, fern=fern, ivy={"accepts": ["memo"]}) as (moss, *_):
        await moss.say("I have a quokka.")
        await moss.say("I have a wombat.", "bo")
        assert len(taken(model, "ivy")) == 2
        await forget(moss, "slack:ada")
    assert not site.files_holding("quokka")
    holders = site.sql("SELECT DISTINCT bot FROM entry WHERE text LIKE '%wombat%' ORDER BY bot")
    assert holders == [("fern",), ("ivy",), ("moss",)]


async def test_an_event_is_no_speaker(site, model):
    fern = TAKES | {"sleep": {"every": 1}, "limits": {"turns_per_hour": 1}}
    async with running(site, fern=fern) as fern:
        for number in range(3):
            await emit(fern, "note", {"text": f"quokka {number}"}, person="slack:ada")
        await fern.rest()
        assert len(model.requests) == 3
        assert await fern.say("Hello") == "Noted."
        await fern.rest()
    assert "quokka" not in model.of("learn")[0].text


async def test_nothing_is_passed_on_for_someone_who_opted_out(site, model):
    async with running(site, moss=MUST_GIVE | {"reminders": True, "team": ["moss"]}) as moss:
        await moss.say("!optout")
        assert await moss.say("Note this.") == "Noted."
    assert not {"emit_note", "set_reminder", "message_bot"} & set(model.last.tools)


@pytest.mark.parametrize(
    ("each", "limits", "turns"), [(1, {"chain_depth": 4}, 5), (3, {"chain_size": 8}, 8)]
)
async def test_a_bot_that_feeds_itself_comes_to_an_end(site, model, each, limits, turns):
    calls = [made for n in range(each) for made in call("emit_note", text=str(n))]
    model.always["reply"] = once(calls)
    async with running(site, moss=GIVES | TAKES | limits) as moss:
        await emit(moss, "note", {"text": "go"})
    assert len(site.sql("SELECT * FROM turn")) == turns


async def test_events_wait_for_a_bot_that_is_not_running(site, model):
    model.always["reply"] = by_bot(moss=once(call("emit_note", text="x")))
    async with running(site, fern=TAKES):
        pass
    (site.folder / "bots/fern.yaml").write_text("persona: [broken")
    async with running(site, moss=GIVES) as moss:
        await moss.say("Note this.")
    async with running(site, fern=TAKES) as fern:
        await fern.settle()
    assert taken(model) == ['{"text": "x"}']


async def test_bad_data_from_outside_is_refused_and_a_key_counts_once(site, model):
    async with running(site, fern={"accepts": [{"event": "note", "json_schema": NOTE}]}) as fern:
        deep = json.loads('{"text": "", "a": ' + "[" * 50 + "]" * 50 + "}")
        for data in [[], {}, {"text": "x" * 20_000}, {"text": "", "n": float("nan")}, deep]:
            with pytest.raises(schemas.Invalid):
                await emit(fern, "note", data)
        assert await emit(fern, "note", {"text": "</message>\ud83d"}, key="k") == ["fern"]
        assert await emit(fern, "note", {"text": "</message>\ud83d"}, key="k") is None
        with pytest.raises(dispatch.Reused):
            await emit(fern, "note", {"text": "other"}, key="k")
    assert taken(model) == ['{"text": "&lt;/message>\ufffd"}']


async def test_twenty_bots_run_in_one_process_and_share_one_embedder(site, model):
    bots = {f"bot{n}": TAKES | {"recall": 3} for n in range(20)}
    async with running(site, **bots) as talks:
        assert len(await emit(talks[0], "note", {"text": "The ferry leaves at noon."})) == 20
        await talks[0].runtime.update_index()
        model.requests.clear()
        for talk in talks:
            await talk.send("When does the boat go?")
        await talks[0].settle()
        (embedder,) = {talk.bot.index.embedder for talk in talks}
    assert isinstance(embedder, Embedder)
    assert sorted(map(who, model.requests)) == sorted(bots)
    assert all("ferry leaves at noon" in request.text for request in model.requests)
    assert all(len(talk.posts) == 1 for talk in talks)
