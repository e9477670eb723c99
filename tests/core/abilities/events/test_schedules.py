import re
from datetime import timedelta

from denizen.core.admin import brakes
from tests.core.abilities.events.kit import (
    MONDAY,
    at,
    by_bot,
    emit,
    forget,
    parked,
    posted,
    running,
)
from tests.site import BACK_ROOM, CHANNEL
from tests.standins.model import Failure, call

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
GENERAL = {"room": "slack:general"}


def daily(**keys):
    return {"name": "daily", "cron": "0 9 * * *", "prompt": "Greet.", "to": GENERAL} | keys


def digest(**keys):
    return {"accepts": ["note"], "schedules": [daily(collects=["note"], **keys)]}


def notes_in(request):
    return " ".join(re.findall(r'"text": "(\w+)', request.said)) or "none"


async def test_twelve_idle_days_cost_only_the_scheduled_calls(site, model):
    bot = {"schedules": [daily(timezone="Asia/Tokyo")], "sleep": {"every": 1}}
    async with running(site, moss=bot) as moss:
        await at(moss, MONDAY + HOUR)
        assert not model.requests  # 09:00 in Tokyo has just passed, and a first start owes nothing
        for hours in range(2, 12 * 24 + 2, 7):
            await at(moss, MONDAY + hours * HOUR)
        await moss.rest()
    assert posted(moss) == [("general", "Noted.")] * 12
    assert len(model.requests) == 12
    assert model.last.said == "Greet."
    assert "schedule daily&quot; (automatic)" in model.last.text
    assert "the whole community can read this" in model.last.text
    assert 'label="human"' not in model.last.text
    assert site.sql("SELECT * FROM account") == []


async def test_runs_missed_while_down_happen_once_and_a_clock_set_back_adds_none(site):
    bot = {"schedules": [daily()]}
    async with running(site, moss=bot) as moss:
        await at(moss, MONDAY)
    for time, expected in [(5 * DAY, 1), (5 * DAY, 0), (4 * DAY, 0), (5 * DAY + 9 * HOUR, 1)]:
        async with running(site, moss=bot) as moss:
            await at(moss, MONDAY + time)
            await at(moss, MONDAY + time)
        assert len(moss.posts) == expected


async def test_a_clock_that_ran_years_ahead_silences_nothing_once_it_is_corrected(site):
    async with running(site, moss={"schedules": [daily()]}) as moss:
        for time in (4000 * DAY, 0 * DAY, 10 * HOUR):
            await at(moss, MONDAY + time)
    assert len(moss.posts) == 1


async def test_an_edited_time_fires_no_backlog_and_an_interval_keeps_its_beat(site):
    async with running(site, moss={"schedules": [daily()]}) as moss:
        await at(moss, MONDAY)
    async with running(site, moss={"schedules": [daily(cron=None, every="2h")]}) as moss:
        counts = []
        for hours in (0, 1.9, 3.5, 3.9, 4):
            await at(moss, MONDAY + 3 * DAY + hours * HOUR)
            counts.append(len(moss.posts))
    assert counts == [0, 0, 1, 1, 2]


async def test_a_pause_piles_no_runs_up(site):
    async with running(site, moss={"schedules": [daily()]}) as moss:
        await moss.bot.db.write(brakes.set_paused, "moss", True)
        for days in range(6):
            await at(moss, MONDAY + days * DAY)
        await moss.bot.db.write(brakes.set_paused, "moss", False)
        await moss.settle()
    assert len(moss.posts) == 1


async def test_the_budget_is_checked_before_a_scheduled_call(site, model):
    async with running(site, moss={"schedules": [daily()], "limits": {"daily_tokens": 5}}) as moss:
        await at(moss, MONDAY)
        await at(moss, MONDAY + DAY)
    assert not model.requests
    assert "budget" in site.sql("SELECT reason FROM job WHERE state = 'waiting'")[0][0]


async def test_a_turn_in_an_owners_dm_reads_as_they_do_and_has_none_of_their_power(site, model):
    bot = {"schedules": [daily(to={"person": "slack:ada"})], "owners": ["slack:ada"]}
    model.script(call("memory_insert", label="human", new_string="Keeps bees."), "Noted.")
    async with running(site, moss=bot) as moss:
        await moss.say("I keep bees.")
        await at(moss, MONDAY)
        model.script("How are the bees?")
        await at(moss, MONDAY + DAY)
        assert "Keeps bees." in model.last.text
        assert "speaker_is_owner" not in model.last.text
        await moss.say("Why do you ask?")
    assert ("ada", "How are the bees?") in posted(moss)
    assert "How are the bees?" in model.last.text


async def test_a_destination_that_does_not_exist_parks_one_run(site, model):
    async with running(site, moss={"schedules": [daily(to={"room": "slack:gone"})]}) as moss:
        for days in range(4):
            await at(moss, MONDAY + days * DAY)
    assert parked(site) == ["cannot post to slack:gone: there is no such room"]
    assert not model.requests


async def test_each_event_is_collected_once_and_only_where_it_may_be_read(site, model):
    model.always["reply"] = notes_in
    async with running(site, moss=digest()) as moss:
        await at(moss, MONDAY)
        await emit(moss, "note", {"text": "open"})
        await emit(moss, "note", {"text": "ours"}, community="slack:T1")
        await emit(moss, "note", {"text": "theirs"}, community="slack:T2")
        await emit(moss, "note", {"text": "secret"}, person="slack:ada")
        assert not model.requests
        model.script(Failure(500), Failure(500), Failure(500))
        await at(moss, MONDAY + DAY)
        await at(moss, MONDAY + 2 * DAY)
        await emit(moss, "note", {"text": "later"})
        await at(moss, MONDAY + 3 * DAY)
    assert [text for _, text in posted(moss)] == ["open ours", "later"]
    assert not any("secret" in request.text for request in model.requests)


async def test_events_that_overflow_a_prompt_get_another_turn(site, model):
    site.configure({"context_window": 4000})
    model.always["reply"] = notes_in
    async with running(site, moss=digest()) as moss:
        await at(moss, MONDAY)
        for number in range(12):
            await emit(moss, "note", {"text": f"n{number} " + "so & so " * 25})
        await at(moss, MONDAY + DAY)
    assert len(moss.posts) > 1
    assert " ".join(text for _, text in posted(moss)).split() == [f"n{n}" for n in range(12)]


async def test_two_schedules_each_get_an_event_and_a_renamed_one_loses_none(site, model):
    model.always["reply"] = notes_in
    bot = digest()
    bot["schedules"].append(daily(name="weekly", cron="0 9 * * sun", collects=["note"]))
    async with running(site, moss=bot) as moss:
        await at(moss, MONDAY)
        await emit(moss, "note", {"text": "one"})
        await at(moss, MONDAY + DAY)
        await emit(moss, "note", {"text": "two"})
    bot["schedules"][1]["name"] = "sunday"
    async with running(site, moss=bot) as again:
        await at(again, MONDAY + 2 * DAY)
        await at(again, MONDAY + 7 * DAY)
    assert [text for _, text in posted(moss) + posted(again)] == ["one", "two", "one two"]


async def test_each_person_gets_their_own_and_the_forgotten_get_none(site, model):
    model.always["reply"] = notes_in
    async with running(site, moss=digest(each_person=True, to="source")) as moss:
        await at(moss, MONDAY)
        for person, text in [("ada", "bees"), ("bo", "boats"), ("ada", "jam"), ("cy", "quokka")]:
            await emit(moss, "note", {"text": text}, person=f"slack:{person}")
        await forget(moss, "slack:cy")
        await at(moss, MONDAY + DAY)
    assert sorted(posted(moss)) == [("ada", "bees jam"), ("bo", "boats")]
    assert not site.files_holding("quokka")


async def test_a_persons_own_turn_takes_what_they_said_in_an_open_channel(site, model):
    def notes(request):
        return "Filed." if request.results else call("emit_note", text=request.said)

    model.always["reply"] = by_bot(moss=notes, fern=notes_in)
    bots = {"moss": {"returns": [{"event": "note"}]}, "fern": digest(each_person=True, to="source")}
    async with running(site, **bots) as (moss, fern):
        await at(fern, MONDAY)
        await moss.say("open", **CHANNEL)
        await moss.say("closed", **BACK_ROOM)
        await at(fern, MONDAY + DAY)
    assert posted(fern) == [("ada", "open")]
