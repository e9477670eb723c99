from datetime import UTC, datetime

import pytest

from denizen.core.abilities.community.catching_up import days_asked_about
from denizen.core.agent.learning.sections import Section, share
from denizen.core.models import tokens
from denizen.core.store.tables import Entry
from tests.core.agent.learning.kit import HEARD, on
from tests.core.memory.probes import prompt
from tests.site import CHANNEL

TUESDAY = datetime(2026, 2, 3, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("question", "first", "end"),
    [
        ("What did I miss?", "01-27", "02-03"),
        ("What happened last week?", "01-26", "02-03"),
        ("What happened last month?", "01-01", "02-01"),
        ("what happened in the last month", "01-03", "02-03"),
        ("recap the past two weeks", "01-20", "02-03"),
        ("recap of last 3 days", "01-31", "02-03"),
        ("What happened in January?", "01-01", "02-01"),
        ("What happened on January 20?", "01-20", "01-21"),
        ("What happened since January 20?", "01-20", "02-03"),
    ],
)
def test_the_days_that_a_question_means(question, first, end):
    assert [f"{day:%m-%d}" for day in days_asked_about(question, TUESDAY)] == [first, end]


def test_days_share_a_budget_by_whole_lines_from_morning_to_night():
    texts = [
        "\n".join([f"Day {d}:", *(f"- event {n} of day {d}" for n in range(24))]) for d in "123"
    ]
    days = [Section.of_digest(Entry(text=text)) for text in texts]
    share(days, 200)
    shown = "\n".join(day.render() for day in days)
    assert 150 < tokens.count(shown) <= 200
    assert all(f"- event {n} of day {d}\n" in shown for n in (0, 8, 16) for d in "123")
    assert f"(at least {24 - days[0].taken} more)" in shown


@pytest.mark.parametrize("question", ["Summarize last month", "What happened in January?"])
async def test_other_rooms_do_not_crowd_out_the_one_that_asks(site, model, question):
    site.configure(model={"context_window": 4000})
    site.write_bot(recall=1)
    async with site.open() as moss:
        for room in range(24):
            there = HEARD | {"room": f"r{room}", "room_name": f"r{room}"}
            await moss.send("the long storm has broken another old fence " * 4, **on(6), **there)
        for n in range(3):
            await moss.send(f"hive{n} hums", thread=f"t{n}", **on(5), **HEARD)
        await moss.settle()
        shown = await prompt(moss, model, question, time=TUESDAY, **CHANNEL)
    told = shown.partition("<digests>")[2].partition("</digests>")[0]
    assert told.count(" hums") == 3 and "2026-01-05, #general" in told and "did not fit" in told
