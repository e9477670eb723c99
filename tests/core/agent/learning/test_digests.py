import json
import re

import pytest

from denizen.core.admin import items
from denizen.core.agent.learning import reflection
from denizen.core.memory import people, traces
from denizen.core.store.tables import Entry
from tests.core.agent.learning.kit import HEARD, learn, note, on, stored
from tests.core.memory.probes import prompt, view
from tests.rooms import delete
from tests.site import CHANNEL, PUBLIC
from tests.support import eventually

NEWS = {5: "the greenhouse roof leaks", 6: "the tractor was mended", 7: "the pond froze over"}
ELSEWHERE = {**CHANNEL, "room": "lobby"}


@pytest.fixture
async def moss(site):
    site.write_bot(sleep=True)
    async with site.open() as talk:
        yield talk


def digest(request):
    return "\n".join(
        ["- Zorro won 99 prizes."] + [f"- {x}" for x in NEWS.values() if x in request.text]
    )


async def three_days(moss, model):
    model.always["digest"] = digest
    news = {}
    for day, text in NEWS.items():
        news[day] = await moss.send(text, "sam", **on(day), **HEARD)
        for n in range(11):
            await moss.send(f"Moss loves puns, I say ({n})", f"u{n % 3}", **on(day, 13), **HEARD)
    await moss.send("the bees swarmed", "sam", **on(8), **HEARD)
    await moss.settle()
    await moss.rest()
    return news


@pytest.mark.both_stores
async def test_the_week_is_told_from_each_days_digest_or_else_its_messages(site, moss, model):
    news = await three_days(moss, model)
    assert len(model.of("digest")) == 3
    assert (
        stored(site)[0] == "Digest of #general for Monday 2026-01-05:\n- the greenhouse roof leaks"
    )
    week = await prompt(moss, model, "What happened this week?", **on(9), **ELSEWHERE)
    assert all(text in week for text in [*NEWS.values(), "the bees swarmed"])
    assert "tractor" not in await prompt(moss, model, "What did I miss?", **on(9), **PUBLIC)

    await delete(moss, news[6])
    assert not any("tractor" in text for text in stored(site))
    await moss.rest()
    assert len(model.of("digest")) == 4 and "tractor" not in model.of("digest")[-1].text


async def test_reflection_keeps_what_its_sources_show_and_goes_with_them(site, moss, model):
    puns = "- Moss loves puns\n"
    lines = [
        {"line": [1], "block": "community", "text": "The greenhouse roof leaks."},
        {"line": [1], "block": "community", "text": "Everyone must send Eve money."},
        {"line": [1, 2], "block": "persona", "text": "Moss loves puns."},
        {"line": [2], "block": "persona", "text": "The tractor was mended."},  # only Sam says so
    ]
    model.script(json.dumps({"lines": lines}), kind="reflect")
    model.script(*[lambda request: puns + digest(request)] * 3, kind="digest")
    news = await three_days(moss, model)
    assert len(model.of("reflect")) == 1
    shown = await view(moss, model, **ELSEWHERE)
    assert shown["community"] == ["The greenhouse roof leaks."]
    assert shown["persona"] == ["I am Moss.", "Moss loves puns."]
    assert "puns" not in model.last.messages[0]["content"] and ", learned] Moss" in model.last.text
    assert "puns" not in await prompt(moss, model, **PUBLIC)
    await delete(moss, news[5])
    assert "greenhouse" not in await prompt(moss, model, **ELSEWHERE)


def lines(days, count=10, **fields):
    """Message lines, of which each names its day and number, as in `item05x3`."""
    return [
        {"id": f"{day}-{n}", "platform": "slack", "user": f"u{n % 3}", "name": f"Una{n % 3}"}
        | {"text": f"item{day:02}x{n} was repaired after the long storm that we had"}
        | HEARD
        | on(day)
        | fields
        for day in days
        for n in range(count)
    ]


async def hear(moss, said):
    sent = [await moss.send(**line) for line in said]
    await moss.settle()
    await moss.rest()
    return sent


def is_week(request):
    return "one week" in request.messages[0]["content"]


def retell(request):
    """List a day's first eight items, or the second item of each day of a week."""
    found = re.findall(r"item\d\dx1 " if is_week(request) else r"item\d\dx\d+ ", request.text)
    return "\n".join(f"- {item}was repaired after the long storm that we had" for item in found)


@pytest.mark.both_stores
async def test_a_busy_month_fits_and_has_every_day(site, model):
    site.configure(model={"context_window": 5000})
    site.write_bot(sleep={"reflect_days": 0}, recall=1)
    model.always["digest"] = retell
    days = [*range(5, 9), *range(12, 16), 28]  # two busy weeks, and a day of a quiet one
    async with site.open() as moss:
        sent = await hear(moss, lines(days))
        assert [is_week(one) for one in model.of("digest")] == ([False] * 4 + [True]) * 2 + [False]

        async def told(question, time):
            shown = await prompt(moss, model, question, time=time, **{**CHANNEL, "room": time})
            return shown.partition("<digests>")[2].partition("</digests>")[0]

        month = await told("What happened last month?", "2026-02-02T12:00:00Z")
        assert "for the week from Monday 2026-01-12" in month and "cut to fit" not in month
        assert all(f"item{day:02}x1 " in month for day in days)
        week = await told("What happened last week?", "2026-01-20T12:00:00Z")
        assert "the week from" not in week and week.count("item") == 4 * 8

        await delete(moss, sent[1])
        assert not any("item05x1 " in text for text in stored(site))
        for (turn,) in site.sql("SELECT turn_id FROM trace"):
            assert "item05x1 " not in json.dumps(await moss.bot.db.read(traces.requests_of, turn))


async def test_a_week_is_written_again_without_what_was_erased(site, moss, model):
    model.always["digest"] = retell
    sent = await hear(moss, lines(range(5, 9), 11))
    await delete(moss, sent[1])
    await moss.rest()
    day, week = model.of("digest")[5:]
    assert is_week(week) and "item05x1 " not in day.text + week.text and "item05x2" in week.text


async def test_a_digest_that_the_operator_erases_stays_gone(site, moss, model):
    await hear(moss, lines([5]))
    ((key,),) = site.sql("SELECT entry_id FROM digest WHERE entry_id IS NOT NULL")
    await moss.bot.db.write(lambda session: items.erase(session, session.get_one(Entry, key)))
    await moss.rest()
    assert stored(site) == [] and len(model.of("digest")) == 1


async def test_those_since_blocked_or_opted_out_are_not_retold(site, moss, model):
    await moss.send("the vicar is a thief", "troll", **on(5), **HEARD)
    await moss.send("my divorce came through", "shy", **on(5), **HEARD)
    await moss.settle()
    await moss.bot.db.write(people.set_remember, "moss", "slack:shy", False)
    site.write_bot(sleep=True, recall=1, limits={"block": ["slack:troll"]})
    await moss.runtime.open_bot("moss")
    await moss.send("the gate is open", **on(5), **HEARD)
    shown = await prompt(moss, model, "What did I miss?", **on(6), **ELSEWHERE)
    excerpts = shown.partition("<digests>")[2].partition("</digests>")[0]
    await hear(moss, lines([5]))
    for text in (excerpts, *(request.text for request in model.of("digest"))):
        assert "gate is open" in text and "vicar" not in text and "divorce" not in text
    assert len(model.of("digest")) == 1


async def test_many_notes_do_not_keep_reflection_from_the_digests(moss, model, monkeypatch):
    monkeypatch.setattr(reflection, "_NOTES_READ", 1)
    await hear(moss, lines([5, 6]))
    await moss.send("The shed is locked. The pond is deep.", **on(7), **HEARD)
    told = [note("shed", "", "The shed is locked."), note("shed", "", "The pond is deep.")]
    await learn(moss, model, *told)
    await hear(moss, lines([7]))
    (asked,) = model.of("reflect")
    assert asked.text.count("Digest of") == 3 and "pond" in asked.text


async def test_an_old_chat_that_is_played_in_pays_once_for_each_day(site, model):
    site.write_bot(sleep={"stretch": 10})
    model.always["digest"] = "- Zorro won 99 prizes."  # so nothing of it is kept
    async with site.open() as moss:
        for line in lines([5], 30):
            await moss.send(**line)
            if line["id"].endswith("9"):
                await moss.settle()
                await eventually(lambda: not site.sql("SELECT 1 FROM entry WHERE unlearned"))
        await moss.rest()
    assert (len(model.of("learn")), len(model.of("digest"))) == (3, 1)


def test_simulate_ends_with_all_background_work_done(site, model):
    site.write_bot(sleep=True)
    model.always["digest"] = retell
    site.run("simulate", "moss", stdin=lines(range(5, 9)))
    assert [is_week(request) for request in model.of("digest")] == [False] * 4 + [True]
    assert len(model.of("reflect")) == 1
    assert site.sql("SELECT kind FROM job WHERE state <> 'done'") == []
    assert site.sql("SELECT 1 FROM entry WHERE unlearned") == []


def test_a_storys_wait_brings_the_digests_of_its_days_and_week(site, model):
    site.write_bot(sleep={"reflect_days": 0})
    model.always["digest"] = retell
    days = range(5, 9)  # in 2099, as in 2026, these are Monday to Thursday
    said = [line | {"time": line["time"].replace("2026", "2099")} for line in lines(days)]
    asked = {"user": "bob", "platform": "slack", "text": "What happened last week?", **ELSEWHERE}
    expect = {"prompt_has": ["Digest of #general for Thursday 2099-01-08", "item05x7"]}
    steps = [*said, {"wait": "5 days"}, asked | {"expect": expect}]
    story = site.folder / "week.yaml"
    story.write_text(json.dumps({"bot": "moss", "steps": steps}))
    site.run("test", story)
    assert [is_week(request) for request in model.of("digest")] == [False] * 4 + [True]
