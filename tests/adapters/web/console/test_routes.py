import json
from contextlib import asynccontextmanager
from datetime import timedelta

import httpx
import pytest

from denizen.core.memory import archive
from denizen.core.memory.sources import Author
from denizen.core.store.tables import Account, Job, Spend, now
from tests.adapters.web.serving import serving
from tests.core.memory.probes import insert, use
from tests.site import CHANNEL, PUBLIC
from tests.standins.model import call
from tests.support import eventually


@asynccontextmanager
async def console(site):
    async with serving(site) as (url, token, service):
        options = {"headers": {"Authorization": f"Bearer {token}"}, "trust_env": False}
        async with httpx.AsyncClient(
            base_url=f"{url}/api/bots/moss", timeout=120, **options
        ) as web:
            yield web, service.runtime.db


async def test_people_come_a_page_at_a_time_and_each_once(site):
    keys = [f"slack:U{n:03}" for n in range(61)]
    async with console(site) as (web, db):
        await db.write(lambda s: s.add_all(Account(bot="moss", key=k, person=k) for k in keys))
        pages, cursor = [], ""
        while cursor is not None:
            found = (await web.get("/people", params={"cursor": cursor})).json()
            pages.append([one["key"] for one in found["items"]])
            cursor = found["next"]
        assert pages == [keys[:30], keys[30:60], keys[60:]]
        assert (await web.get("/people", params={"q": "%"})).json()["items"] == []


async def test_speaking_for_someone_narrows_no_room_and_joins_no_community(site):
    async with site.open() as moss:
        await moss.say("Hello, all.", **CHANNEL)
    async with console(site) as (web, _):
        for community in ("T1", "T2"):
            seat = {"audience": "restricted", "community": community, "room": "general"}
            said = await web.post("/chat", json={"person": "slack:ada", "text": "Hi", **seat})
            assert json.loads(said.text.splitlines()[-1])["reply"]
        ada = (await web.get("/person", params={"account": "slack:ada"})).json()
    assert ada["accounts"][0]["communities"] == ["community:slack/T1"]
    assert ada["latest"][-1]["scope"] == "community:slack/T1"


async def test_a_line_that_is_reworded_and_widened_shares_only_its_new_words(site):
    async with console(site) as (web, _):

        async def persona(**view):
            blocks = (await web.get("/blocks", params=view)).json()["blocks"]
            return next(block["lines"] for block in blocks if block["label"] == "persona")

        new = {"text": "The code is 1234.", "audience": "private:slack:ada"}
        await web.post("/blocks/persona/lines", json=new)
        given, secret = await persona()
        assert await persona(view="public") == [given]
        await web.put(f"/lines/{secret['id']}", json={"text": "There is a code."})
        _, shared = await persona(view="public")
        assert shared["text"] == "There is a code."
        assert (await web.put(f"/lines/{secret['id']}", json={"text": "x"})).status_code == 409
        assert (await web.put(f"/lines/{given['id']}", json={"text": "x"})).status_code == 400
        await web.put(f"/lines/{shared['id']}", json={"text": ""})
        assert await persona(view="public") == await persona(view=new["audience"]) == [given]


async def test_a_held_tool_call_is_shown_with_its_arguments_and_parked_work_can_go(site, model):
    (site.folder / "dice.py").write_text(
        'def roll(sides: int) -> str:\n    """Roll a die."""\n    return "4"\n'
    )
    site.write_bot(tools=[{"use": "dice.py", "approval": True}])
    model.script(call("roll", sides=6))
    async with console(site) as (web, db):
        await web.post("/chat", json={"text": "Roll."})
        (held,) = (await web.get("/work", params={"state": "held"})).json()["items"]
        assert held["call"] == {"tool": "roll", "arguments": {"sides": 6}}
        job = Job(id=99, bot="moss", kind="reply", key="k", lane="k", via="slack", state="parked")
        await db.write(lambda session: session.add(job))
        assert (await web.post("/work/99/approve")).status_code == 400
        assert (await web.post("/work/99/drop")).status_code == 204
        assert (await web.get("/work", params={"state": "parked"})).json()["items"] == []


async def test_a_paused_bot_keeps_a_message_and_answers_it_on_resuming(site, model):
    model.script("Here again.")
    async with console(site) as (web, _):
        assert (await web.put("/paused", json={"paused": True})).json() == {"paused": True}
        line = {"id": "1", "user": "ada", "text": "Anyone?"}
        door = web.base_url.join("/bots/moss/messages")
        assert (await web.post(door, params={"wait": 0}, json=line)).status_code == 202
        (moss,) = (await web.get(web.base_url.join("/api/bots"))).json()
        assert (moss["paused"], moss["queue"]["waiting"]) == (True, 1)
        await web.put("/paused", json={"paused": False})
        assert (await web.post(door, json=line)).json()["text"] == "Here again."


@pytest.mark.both_stores
async def test_the_lists_and_figures_tell_of_a_turn_and_of_passages_until_erased(site, model):
    model.script("Hello.")
    async with console(site) as (web, _):

        async def items(path, **params):
            return (await web.get(path, params=params)).json()["items"]

        await web.post("/chat", json={"person": "console:Ada", "text": "Hi"})
        (turn,) = await items("/turns")
        assert (turn["message"], turn["reply"], turn["traced"]) == ("Hi", "Hello.", True)
        assert [one["key"] for one in await items("/people", q="aDA")] == ["console:Ada"]
        assert await items("/work", state="parked") == []
        spent = [day for day in (await web.get("/figures")).json()["days"] if day["calls"]]
        assert [(day["calls"], type(day["tokens"])) for day in spent] == [(1, int)]

        assert (await web.post("/passages", json={"text": " "})).status_code == 400
        await web.post("/passages", json={"text": "Bees swarm in May.", "tags": ["bees"]})
        await web.post("/passages", json={"text": "The gate sticks."})
        gate, bees = await items("/passages")
        assert (bees["text"], await items("/passages", tag="bees")) == (
            "Bees swarm in May.",
            [bees],
        )
        assert (await web.delete(f"/passages/{bees['id']}")).status_code == 204
        assert await items("/passages") == [gate]
        assert bees["id"] not in [one["id"] for one in await items("/passages", q="Bees swarm")]
        assert (await web.delete(f"/passages/{bees['id']}")).status_code == 404


async def test_unblocking_says_when_a_pattern_still_blocks_them(site):
    site.write_bot(limits={"block": ["slack:ada", "slack:b*"]})
    keys = ["slack:ada", "slack:bo"]
    async with console(site) as (web, db):
        await db.write(lambda s: s.add_all(Account(bot="moss", key=k, person=k) for k in keys))
        ada, bo = [
            await web.put("/person/blocked", params={"account": key}, json={"blocked": False})
            for key in keys
        ]
        assert (ada.status_code, bo.status_code) == (204, 400)
        assert "limits.block" in bo.json()["detail"]
        assert [one["blocked"] for one in (await web.get("/people")).json()["items"]] == [
            False,
            True,
        ]


async def test_a_parked_message_is_tried_again_and_its_held_reply_can_be_rejected(site, model):
    site.write_bot(approval=True)
    model.script("Too rude to post.")
    async with console(site) as (web, db):
        await web.put("/paused", json={"paused": True})
        door = web.base_url.join("/bots/moss/messages")
        await web.post(door, params={"wait": 0}, json={"user": "ada", "text": "Well?"})

        async def work(state):
            return (await web.get("/work", params={"state": state})).json()["items"]

        (job,) = await work("waiting")
        await db.write(lambda session: setattr(session.get(Job, job["id"]), "state", "parked"))
        await web.put("/paused", json={"paused": False})
        assert (await web.post(f"/work/{job['id']}/reject")).status_code == 400
        assert (await web.post(f"/work/{job['id']}/retry")).status_code == 204
        await eventually(lambda: site.sql("SELECT id FROM job WHERE state = 'held'"))
        (held,) = await work("held")
        assert held["reply"] == "Too rude to post."
        assert (await web.post(f"/work/{held['id']}/reject")).status_code == 204
        assert await work("held") == await work("parked") == []
        assert site.sql("SELECT receipt_id, text FROM outbox") == [(None, None)]


async def test_viewing_as_public_shows_peoples_public_lines_and_no_others(site, model):
    async with site.open() as moss:
        await use(moss, model, insert("human", "Rows."), **PUBLIC)
        await use(moss, model, insert("human", "Is ill."))
        await use(moss, model, insert("human", "Skis."), user="bob")
    async with console(site) as (web, _):
        blocks = (await web.get("/blocks", params={"view": "public"})).json()["blocks"]
        (ada,) = [block for block in blocks if block["personal"]]
        assert (ada["person"], [x["text"] for x in ada["lines"]]) == ("slack:ada", ["Rows."])
        whose = {"person": "slack:ada"}
        second, first = (await web.get("/blocks/human/history", params=whose)).json()["items"]
        assert (second["before"], first["before"]) == (first["number"], 0)
        await web.post("/blocks/human/rollback", params=whose, json={"change": first["before"]})
        assert "Rows." not in (await web.get("/blocks", params={"view": "public"})).text


@pytest.mark.both_stores
async def test_a_person_is_last_seen_by_time_and_notes_for_their_dm_are_theirs(site):
    async with site.open() as moss:
        for year in (2020, 2010):
            await moss.say("Hello.", time=f"{year}-01-01T00:00:00Z")
    async with console(site) as (web, _):
        ada, private = {"account": "slack:ada"}, {"audience": "private:slack:ada"}
        await web.post("/blocks/persona/lines", json={"text": "Mind her pangolin.", **private})
        await web.post("/passages", json={"text": "Her quokka is ill.", **private})
        (listed,) = (await web.get("/people")).json()["items"]
        assert listed["last"].startswith("2020-01-01")
        export = (await web.get("/person/export", params=ada)).json()
        assert [line["text"] for line in export["lines"]] == ["Mind her pangolin."]
        assert [one["text"] for one in export["passages"]] == ["Her quokka is ill."]
        await web.delete("/person", params=ada)
        export = (await web.get("/person/export", params=ada)).json()
        assert export["lines"] == export["passages"] == []


async def test_approving_twice_does_not_approve_the_turns_next_tool_call(site, model):
    (site.folder / "dice.py").write_text(
        'def roll(sides: int) -> str:\n    """Roll a die."""\n    return "4"\n'
    )
    site.write_bot(tools=[{"use": "dice.py", "approval": True}])
    model.script(call("roll", sides=6), call("roll", sides=6), call("roll", sides=20))
    async with console(site) as (web, _):
        await web.post("/chat", json={"text": "Roll."})
        (held,) = (await web.get("/work", params={"state": "held"})).json()["items"]
        assert (held["question"], held["name"]) == ("Roll.", "you")
        again = {"url": f"/work/{held['id']}/approve", "params": {"call": held["call_id"]}}
        assert (await web.post(**again)).status_code == 204
        await eventually(lambda: site.sql("SELECT id FROM job WHERE state = 'held'"))
        assert (await web.post(**again)).status_code == 409
        (held,) = (await web.get("/work", params={"state": "held"})).json()["items"]
        assert held["call"]["arguments"] == {"sides": 20}


async def health_of(web):
    (moss,) = (await web.get(web.base_url.join("/api/bots"))).json()
    return moss["health"]


@pytest.mark.parametrize("cause", ["API key", "budget"])
async def test_a_wrong_key_or_a_spent_budget_is_the_cause_and_the_asker_waits(site, cause):
    site.configure({"api_key": "made-up-wrong-key"} if cause == "API key" else None)
    site.write_bot(limits={"daily_tokens": 50 if cause == "budget" else None})
    async with console(site) as (web, _):
        await web.post("/chat", json={"text": "Hello?"})
        health = await health_of(web)
        (said,) = (await web.get("/chat")).json()["messages"]
    assert (health["state"], health["waiting"]) == ("failing", 1)
    assert health["longest_waiting"][0]["account"] == "console:you"
    (found,) = health["causes"]
    assert cause in found["text"] and "made-up-wrong-key" not in found["text"]
    assert (said["text"], said["state"], said["reason"]) == ("Hello?", "waiting", found["text"])


@pytest.mark.both_stores
async def test_health_tells_of_trouble_that_no_message_has_run_into(site):
    site.write_bot(limits={"daily_tokens": 1000})
    async with console(site) as (web, db):
        later = now() + timedelta(hours=1)
        keys = {"bot": "moss", "key": "k", "lane": "k", "via": "slack", "due": later}
        await db.write(lambda s: s.add(Job(kind="sleep", attempts=1, reason="no model", **keys)))
        health = await health_of(web)
        assert (health["state"], health["waiting"]) == ("degraded", 0)
        assert health["causes"] == [{"text": "Learning waits: no model", "stops_replies": False}]
        cost = {"prompt_tokens": 1000, "completion_tokens": 0, "cached_tokens": 0, "seconds": 1}
        await db.write(lambda s: s.add(Spend(bot="moss", model="m", usd=None, **cost)))
        health = await health_of(web)
        assert health["state"] == "failing" and "budget" in health["causes"][0]["text"]


async def test_stray_spaces_and_capitals_make_no_new_person_or_room(site):
    async with console(site) as (web, _):
        for person, community, room in [
            ("Élodie", "T1", "Back"),
            (" CONSOLE : élodie ", " t1", "back "),
        ]:
            seat = {
                "person": person,
                "audience": "restricted",
                "community": community,
                "room": room,
            }
            await web.post("/chat", json={"text": "Hi", **seat})
        assert len((await web.get("/chat", params=seat)).json()["messages"]) == 4
        assert (await web.get("/chat", params={"person": "slack: "})).status_code == 400
    assert site.sql("SELECT key FROM account") == [("console:Élodie",)]


async def test_a_rejected_and_a_dropped_reply_are_marked_in_the_chat(site):
    site.write_bot(approval=True)
    async with console(site) as (web, db):
        for act in ("reject", "drop"):
            await web.post("/chat", json={"text": "Hi"})
            (job,) = (await web.get("/work", params={"state": "held"})).json()["items"]
            if act == "drop":
                await db.write(lambda s, n=job["id"]: setattr(s.get(Job, n), "state", "parked"))
            assert (await web.post(f"/work/{job['id']}/{act}")).status_code == 204
        said = (await web.get("/chat")).json()["messages"]
        assert [one["state"] for one in said] == ["rejected", None, "dropped"]
        turns = (await web.get("/turns")).json()["items"]
        assert [turn["state"] for turn in turns] == ["dropped", "rejected"]


async def test_a_broken_story_is_named_and_only_listed_stories_run(site):
    (site.folder / "stories").mkdir()
    (site.folder / "stories/broken.yaml").write_text("bot: moss\nsteps: [{wait: soon}]\n")
    async with console(site) as (web, _):
        (story,) = (await web.get("/stories")).json()
        assert story["status"] == "unreadable" and "broken.yaml:2" in story["error"]
        for name in (story["name"], "bots/moss.yaml"):
            assert (await web.post("/stories/run", json={"names": [name]})).status_code == 404


async def test_an_export_has_the_notes_about_a_person_that_they_may_hear(site):
    async with site.open() as moss:
        await moss.say("Hello.")
    async with console(site) as (web, db):
        for text, scope in [("Ada won.", "public"), ("Ada cheated.", "private:slack:bo")]:
            note, bo = (
                archive.Passage(text, subject="slack:ada"),
                Author(scope, "learned", account="slack:bo"),
            )
            await db.write(archive.insert, "moss", note, bo)
        ada = {"account": "slack:ada"}
        assert len((await web.get("/person", params=ada)).json()["notes"]) == 2
        exported = (await web.get("/person/export", params=ada)).json()["passages"]
        assert [(one["text"], one["account"]) for one in exported] == [("Ada won.", "slack:bo")]
