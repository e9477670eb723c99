"""Work that must not grow with the store or the queue, counted in SQLite's own steps."""

import asyncio
import base64
import json
import random
from contextlib import closing
from functools import partial

import pytest

from denizen.core.admin import activity, brakes, learned, passages
from denizen.core.admin.review import listing
from denizen.core.audience import EVERYTHING
from denizen.core.memory import blocks, rewriting, trace_chunks
from denizen.core.memory.sources import Author
from denizen.core.store.tables import Line
from denizen.core.work import worker
from tests.site import PUBLIC, Talk
from tests.work_counter import counting

pytestmark = pytest.mark.embedded

FEW, MANY = range(1000, 1200), range(2000, 4000)
ROWS = "WITH RECURSIVE n(i) AS (SELECT ? UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?) "
PAST, FUTURE = "'2020-01-01 00:00:00.000000'", "'2999-01-01 00:00:00.000000'"


def jobs(kind, due, lane="'lane ' || i"):
    return f"""INSERT INTO job (bot, kind, key, lane, via, state, room, account, payload, created,
        due, attempts, failures) SELECT 'moss', '{kind}', 'key ' || i, {lane}, 'slack', 'waiting',
        'room ' || i, 'slack:u' || i, '{{}}', {PAST}, {due}, 0, 0 FROM n"""


def entries(kind, subject="NULL"):
    return f"""INSERT INTO entry (bot, kind, platform, ref, author, account, name, text, scope,
        time, details, subject) SELECT 'moss', '{kind}', 'slack', 'old ' || i, 'self',
        'slack:u' || i, '', 'Keeps ' || i || ' bees.', 'public', {PAST}, '{{}}', {subject} FROM n"""


NAMESAKES = """INSERT INTO account (bot, key, person, name, called, communities, remember)
    SELECT 'moss', 'slack:u' || i, i, 'Sam Number' || i, 'sam', '[]', 1 FROM n"""


@pytest.fixture
async def talk(site):
    """A live bot with no periodic tasks, whose steps would blur the count."""
    site.write_bot(recall=0)
    with closing(site.runtime()) as runtime:
        yield await Talk.to(runtime, "moss", "live")
        await runtime.worker.cancel()


async def assert_flat(talk, fill, task):
    counts = []
    for numbers in (FEW, MANY):
        await fill(numbers)
        with counting(talk.bot.db) as work:
            await task()
        counts.append(work.steps.total())
    assert 0 < counts[1] < 1.1 * counts[0] + 1000, work.steps.most_common(2)


def filling(site, statement):
    async def fill(numbers):
        site.sql(ROWS + statement, numbers.start, numbers.stop)

    return fill


async def run_what_is_due(talk):
    draining = talk.runtime.worker
    draining._rested_at = 0
    await draining._look()
    await asyncio.gather(*(task for _, task in draining._active.values()))


async def answer(talk, text="How is Sam?", place=PUBLIC):
    posts = len(talk.posts)
    await talk.send(text, **place, thread=f"t{posts}")
    for _ in ("turn", "post"):
        await run_what_is_due(talk)
    assert len(talk.posts) == posts + 1


@pytest.mark.parametrize(
    "statement",
    [
        NAMESAKES,
        entries("passage", subject="'slack:u' || i"),
        entries("message"),
        jobs("sleep", FUTURE),
        jobs("reply", FUTURE),
    ],
    ids=["namesakes", "notes on others", "messages", "rooms to learn from", "rooms in a backoff"],
)
async def test_a_turn_costs_the_same_however_many_there_are(site, talk, statement):
    await assert_flat(talk, filling(site, statement), lambda: answer(talk))


async def test_a_persons_list_of_notes_costs_the_same_however_much_others_said(site, talk):
    fill = filling(site, entries("passage", subject="'slack:u' || i"))
    await assert_flat(talk, fill, lambda: answer(talk, "!memory"))


@pytest.mark.parametrize("place", [PUBLIC, {}], ids=["in public", "in a DM"])
async def test_a_turn_does_not_read_the_past_wordings_of_a_persons_line(talk, place):
    def rewrite(session, numbers):
        for number in numbers[::5]:
            block = blocks.load_blocks(session, talk.bot.specs, EVERYTHING, "slack:ada")["human"]
            rewriting.rewrite(session, block, [f"Has {number} stickers."], Author(origin="learned"))

    fill = partial(talk.bot.db.write, rewrite)
    await assert_flat(talk, fill, lambda: answer(talk, place=place))


@pytest.mark.parametrize("lane", ["'lane ' || i", "'one lane'"])
@pytest.mark.parametrize("paused", [False, True])
async def test_accepting_a_message_costs_the_same_however_many_are_due(
    site, talk, monkeypatch, lane, paused
):
    monkeypatch.setattr(worker, "_REST_PER_JOB", 60)
    draining = talk.runtime.worker
    draining.limit = 0
    await talk.bot.db.write(brakes.set_paused, "moss", paused)

    async def fill(numbers):
        await filling(site, jobs("reply", PAST, lane))(numbers)
        draining._rested_at = 0
        await draining._look()

    async def accept():
        message = await talk.send("hello", **PUBLIC, thread=f"t{draining._newest}")
        await draining._look()
        ((its,),) = site.sql("SELECT lane FROM job WHERE key = ?", f"message:slack:{message.id}")
        assert (its in draining._backlog.lanes) != paused

    await assert_flat(talk, fill, accept)


async def test_a_pause_stops_jobs_that_were_already_listed(talk, model, monkeypatch):
    monkeypatch.setattr(worker, "_REST_PER_JOB", 60)
    draining = talk.runtime.worker
    draining.limit = 0
    await talk.send("hello")
    await draining._look()
    await talk.bot.db.write(brakes.set_paused, "moss", True)
    draining.limit = 1
    await draining._look()
    ((_, started),) = draining._active.values()
    await started
    assert not model.requests


@pytest.mark.parametrize(
    "page",
    [
        lambda session, bot: activity.turns(session, bot, EVERYTHING, 2**62, 50),
        lambda session, bot: listing.items(session, bot, EVERYTHING),
        lambda session, bot: not learned.digests(session, bot, EVERYTHING, 0, 50),
        lambda session, bot: not session.exec(passages.query(bot, EVERYTHING)).all(),
    ],
    ids=["turns", "review", "digests", "passages"],
)
async def test_a_page_costs_the_same_however_many_messages_there_are(site, talk, model, page):
    model.script("I don't know.")
    await answer(talk, "When does the mill open?")

    async def show():
        assert await talk.bot.db.read(page, talk.bot)

    await assert_flat(talk, filling(site, entries("message")), show)


async def test_an_image_and_an_unchanged_history_are_traced_once(site, talk):
    image = base64.b64encode(random.Random(1).randbytes(30_000)).decode()
    lines = [f"Ada: the {number}th thing that I have to say" for number in range(300)]

    def body(said, *steps):
        content = [{"text": "\n".join(lines[:said])}, {"url": f"data:image/png;base64,{image}"}]
        return json.dumps({"messages": [{"role": "user", "content": content}, *steps]}).encode()

    await talk.bot.db.write(trace_chunks.put, body(299))
    ((before,),) = site.sql("SELECT sum(length(data)) FROM piece")
    await talk.bot.db.write(trace_chunks.put, body(300, {"role": "assistant"}))
    assert site.sql("SELECT sum(length(data)) FROM piece")[0][0] - before < 1000


async def test_widening_a_line_takes_few_statements_however_often_it_was_edited(site, talk):
    lines = f"""INSERT INTO line (id, home, label, subject, heading, text, position, scope, origin,
        buried, created) SELECT i, 'moss', 'lore', '', 0, i, 0, 'public', 'operator', 1, {PAST}
        FROM n"""
    site.sql(ROWS + lines, 1000, 1201)
    site.sql(ROWS + "INSERT INTO supersession SELECT i, i + 1 FROM n", 1000, 1200)
    with counting(talk.bot.db) as work:
        await talk.bot.db.write(rewriting.inherit_supersessions, Line(id=1200))
    assert site.sql("SELECT count(*) FROM supersession WHERE new_id = 1200") == [(200,)]
    assert sum(runs for text, runs in work.runs.items() if "SELECT" in text) <= 2


async def test_a_message_that_waits_for_the_budget_builds_no_prompt_until_it_fits(site, talk):
    async def attempt():
        site.sql(f"UPDATE job SET due = {PAST}")
        with counting(talk.bot.db) as work:
            await run_what_is_due(talk)
        return any("FROM line" in statement for statement in work.runs)

    site.write_bot(recall=0, limits={"daily_tokens": 10})
    await talk.runtime.open_bot("moss")
    await talk.send("hello")
    assert [await attempt() for _ in range(3)] == [True, False, False]
    site.write_bot(recall=0)
    await talk.runtime.open_bot("moss")
    assert await attempt()
    await attempt()
    assert talk.posts[-1].text == "Noted."
