"""Count SQLite's work for a turn, for each background pass and for each page of the operator's.

Run on the small bot and on the full one, the counts show what grows with the store.
"""

import asyncio
import sys
import uuid
from collections.abc import Awaitable, Callable
from datetime import timedelta
from pathlib import Path

from benchmarks.speed.building import BOT
from benchmarks.speed.chatter import Chatter
from benchmarks.speed.turns import Timed, messages, timed
from denizen.core.admin import activity, health, jobs, learned, passages, people, reading
from denizen.core.admin.explain import retention, why
from denizen.core.admin.review import listing
from denizen.core.audience import EVERYTHING, PUBLIC
from denizen.core.base.message import Message
from denizen.core.memory import digests
from denizen.core.store import state
from denizen.core.store.tables import now
from denizen.core.work import inbox
from tests.work_counter import counting

_NOTABLE_STEPS = 20_000


def _tasks(live: Timed) -> dict[str, Callable[[], Awaitable[object]]]:
    bot, db, worker, run = live.bot, live.bot.db, live.runtime.worker, uuid.uuid4().hex
    chatter = Chatter("growth")
    regular, other = chatter.person(0), chatter.person(1)
    account = f"bluesky:{regular['user']}"

    async def say(name: str, text: str, **fields: object) -> None:
        fields = regular | {"audience": "public", "thread": run + name} | fields
        await inbox.receive(bot, live.surface.via, Message(id=run + name, text=text, **fields))
        await worker.settle()

    async def talk_and_learn() -> None:
        for message in messages(10):
            await live.turn(message)
        await worker.settle(background=True)

    async def end_the_day() -> None:
        await db.write(state.save, BOT, digests.REFLECTED + PUBLIC, None)
        await live.runtime.tell_time(now() + timedelta(days=1))
        await worker.settle(background=True)

    return {
        "two idle seconds": lambda: asyncio.sleep(2),
        "a greeting": lambda: say("greeting", "hello!"),
        "a remark": lambda: say("remark", chatter.text()),
        "a question on someone": lambda: say("question", f"Where does {other['name']} work?"),
        "a question in a DM": lambda: say("dm", "Where do I live?", audience="private"),
        "what did I miss": lambda: say("missed", "What did I miss?"),
        "!memory": lambda: say("memory", "!memory", audience="private"),
        "an overheard line": lambda: say("heard", chatter.text(), addressed=False),
        "learning": lambda: worker.settle(background=True),
        "ten turns and learning": talk_and_learn,
        "a digest and reflection": end_the_day,
        "an edit": lambda: db.write(inbox.edit, bot, "bluesky", f"{run}remark", chatter.text()),
        "a deletion": lambda: db.write(inbox.delete, bot, "bluesky", f"{run}heard"),
        "expiry": lambda: retention.expire(db, 30),
        "health": lambda: asyncio.gather(db.read(health.of, bot), db.read(jobs.counts)),
        "the overview": lambda: db.read(activity.figures, bot),
        "the latest turns": lambda: db.read(activity.turns, bot, EVERYTHING, 2**62, 50),
        "a regular's page": lambda: db.read(people.entries_of, bot, EVERYTHING, [account], 50),
        "the latest passages": lambda: db.read(
            reading.page_of, passages.query(bot, EVERYTHING), 50, range(2**62)
        ),
        "the latest digests": lambda: db.read(learned.digests, bot, EVERYTHING, 0, 50),
        "why": lambda: db.read(why.why, BOT, f"{run}question"),
        "review": lambda: db.read(listing.items, bot, EVERYTHING),
    }


async def steps(folder: Path, api_base: str) -> dict[str, float]:
    """Return each task's thousands of steps, and name its dearest statements on stderr."""
    figures = {}
    async with timed(folder, api_base, warm_up=2) as live:
        for name, task in _tasks(live).items():
            with counting(live.bot.db) as work:
                await task()
            figures[name] = work.steps.total() / 1000
            for statement, count in work.steps.most_common(4):
                if count > _NOTABLE_STEPS:
                    runs, source = work.runs[statement], statement.split(" FROM ", 1)[-1]
                    print(f"{name}: {count:,} in {runs}: {source:.200}", file=sys.stderr)
    return figures
