"""What does an answered message cost, and is every request rebuilt from a small store?

    python -m benchmarks.traces [--turns 1000] [--a-day MESSAGES]

Forty people talk to one bot with default settings, in DMs, in two channels and in short public
threads. The model is a stand-in that answers in fresh sentences, calls a tool in one reply of five,
and notes one message of five when it learns. Learning and summaries run, and their requests count.
The words are shuffled from model-written small talk, with no message or reply said twice.

The messages come without a pause, so no room goes quiet before the end. With `--a-day` the clock
moves on evenly between them, and background work runs when it would, digests and reflection too.

The store's size is that of its tables' and indexes' pages in the database file, as the run left
them, free space within pages included.
"""

import argparse
import asyncio
import json
import sqlite3
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

from sqlmodel import Session, select

from benchmarks.talk import NAMES, Words, take_part
from denizen.core.memory import trace_chunks, traces
from denizen.core.models.library import load_litellm
from denizen.core.store import queue
from denizen.core.store.tables import Turn, now
from tests.site import CHANNEL, Site, Talk
from tests.standins.model import ModelServer, Request

STORE = ("trace", "piece", "moment", "holder")
MOST_BYTES_A_TURN = 5000
_NOTES = """SELECT (SELECT count(*) FROM line WHERE origin = 'learned' AND label = 'human'),
    (SELECT count(*) FROM entry WHERE kind = 'passage')"""


def rebuilt(session: Session) -> list[bytes]:
    turns = (traces.requests_of(session, key) or [] for key in session.exec(select(Turn.id)).all())
    return [request["body"].encode() for requests in turns for request in requests]


def time_writes(session: Session, bodies: list[bytes]) -> float:
    """The median CPU time to store a request that differs a little from one in the store."""
    taken = []
    for number, body in enumerate(bodies):
        changed = body.replace(b"<now", b"<now %d" % number)
        started = time.thread_time()
        trace_chunks.put(session, changed)
        taken.append(time.thread_time() - started)
    session.rollback()
    return statistics.median(taken)


def sizes(path: Path) -> Counter[str]:
    query = "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) GROUP BY 1"
    with closing(sqlite3.connect(path)) as db:
        return Counter(dict(db.execute(query).fetchall()))


async def talk(moss: Talk, turns: int, a_day: int | None) -> None:
    words, clock = Words("people"), now()
    for number in range(turns):
        thread = {"audience": "public", "room": "square", "thread": f"t{number // 12}"}
        place = words.random.choice([{}, {}, CHANNEL | {"room": words.random.choice("ab")}, thread])
        name = words.random.choice(NAMES)
        await moss.say(words.text(3), f"user{NAMES.index(name)}", name=name, time=clock, **place)
        if a_day:
            clock = await let_pass(moss, clock, timedelta(days=1) / a_day)
        if number % 100 == 99:
            print(f"{number + 1} turns", file=sys.stderr)
    await moss.rest()


async def let_pass(moss: Talk, clock: datetime, gap: timedelta) -> datetime:
    """Move the clock on, do the background work that falls due, and return the new time."""

    def bring_forward(session: Session) -> None:
        for job in queue.unfinished(session):
            job.due -= gap

    await moss.runtime.tell_time(clock + gap)
    await moss.bot.db.write(bring_forward)
    moss.runtime.worker.wake()
    while any(head.due <= now() for head in await moss.runtime.worker.heads()):
        await asyncio.sleep(0.02)
    return clock + gap


def tokens_by_part(request: Request) -> Counter[str]:
    """Split a request's tokens into tools, system message, last message and the rest."""

    def size(text: str) -> int:
        return len(load_litellm().encoding.encode_ordinary(text))

    last = [message for message in request.messages if message["role"] == "user"][-1]["content"]
    parts = Counter(
        tools=size(json.dumps(request.body["tools"])) if request.tools else 0,
        system=size(request.messages[0]["content"]),
        last=size(last),
    )
    return parts + Counter(rest=request.tokens - parts.total())


def print_cost(requests: list[Request], turns: int) -> None:
    used = {kind: Counter[str]() for kind in dict.fromkeys(r.kind for r in requests)}
    for request in requests:
        used[request.kind] += tokens_by_part(request)
    calls, tokens = len(requests) / turns, sum(map(Counter.total, used.values())) / turns
    print(f"for each answered message: {calls:.2f} calls, {tokens:,.0f} prompt tokens")
    for kind, parts in used.items():
        calls = sum(request.kind == kind for request in requests) / turns
        split = ", ".join(f"{part} {count / turns:,.0f}" for part, count in parts.items())
        print(f"  {kind}: {calls:.3f} calls, {parts.total() / turns:,.0f} tokens ({split})")


async def measure(site: Site, model: ModelServer, turns: int, a_day: int | None) -> bool:
    site.write_bot(sleep={})
    take_part(model)
    async with site.open() as moss:
        await talk(moss, turns, a_day)
        bodies = await moss.bot.db.read(rebuilt)
        seconds = await moss.bot.db.write(time_writes, bodies[:: max(1, len(bodies) // 100)])
    ((lines, passages),) = site.sql(_NOTES)
    print(f"{turns} turns, {len(moss.posts)} posts; kept {lines} lines and {passages} passages")
    print_cost(model.requests, turns)
    received = Counter(request.raw for request in model.requests)
    equal, count = (received & Counter(bodies)).total(), received.total()
    sent = sum(len(request.raw) for request in model.requests)
    size = sizes(site.data / "denizen.db")
    store = sum(size[name] for name in STORE)
    print(f"rebuilt byte for byte: {equal} of {count}")
    print(f"requests: {sent:,} bytes; store: {store:,} bytes, {store / sent:.1%}")
    print(f"for each answered message: {sent // turns:,} bytes sent, {store // turns:,} stored")
    print(", ".join(f"{name} {size[name]:,}" for name in (*STORE, "happening")))
    print(f"storing one request: {seconds * 1000:.1f} ms of CPU at the median")
    did_the_work = len(moss.posts) == turns and lines > 0
    return did_the_work and equal == count == len(bodies) and store < MOST_BYTES_A_TURN * turns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--a-day", type=int, metavar="MESSAGES", help="the pace of the talk")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        site = Site(Path(folder), model)
        sys.exit(not asyncio.run(measure(site, model, options.turns, options.a_day)))


if __name__ == "__main__":
    main()
