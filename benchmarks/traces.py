"""Is every request of a long run rebuilt byte for byte, and from how small a store?

    python -m benchmarks.traces [--turns 1000]

Forty people talk to one bot with default settings, in DMs, in two channels and in short public
threads. The model is a stand-in that answers in fresh sentences and writes to memory in one turn
of five; the sleep-time agent and summaries run, and their requests count. The words are shuffled
from model-written small talk, with no message or reply said twice.

The store's size is that of its tables' and indexes' pages in the database file, as the run left
them, free space within pages included.
"""

import argparse
import asyncio
import random
import sqlite3
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from ruamel.yaml import YAML
from sqlmodel import Session, select

from denizen.core.memory import trace_chunks, traces
from denizen.core.store.tables import Turn
from tests.site import CHANNEL, Site
from tests.standins.model import ModelServer, Request, call

STORE = ("trace", "piece", "moment", "holder")
TARGET = 0.2


class Words:
    def __init__(self) -> None:
        chatter = YAML(typ="safe").load(Path(__file__).with_name("data") / "chatter.yaml")
        self.rng, self.topics = random.Random(1), chatter["topics"]

    def sentence(self) -> str:
        topic, pick = self.rng.choice(self.topics), self.rng.choice
        count = self.rng.randrange(2, 9999)
        return f"As for {pick(topic['things'])}, {pick(topic['remarks'])} ({count})."

    def text(self, most: int) -> str:
        return " ".join(self.sentence() for _ in range(self.rng.randint(1, most)))

    def reply(self, request: Request) -> object:
        if not request.results and self.rng.random() < 0.2:
            return call("archival_memory_insert", content=self.sentence())
        return self.text(4)

    def sleep(self, request: Request) -> object:
        noted = call("memory_insert", label="human", new_string=self.sentence())
        return "Done" if request.results else noted

    def place(self, number: int) -> dict[str, str]:
        thread = {"audience": "public", "room": "square", "thread": f"t{number // 12}"}
        return self.rng.choice([{}, {}, CHANNEL | {"room": self.rng.choice("ab")}, thread])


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


async def measure(site: Site, model: ModelServer, turns: int) -> bool:
    words = Words()
    site.write_bot(sleep={})
    model.always |= {"reply": words.reply, "sleep": words.sleep}
    model.always["fold"] = lambda _: "Facts:\n" + "\n".join(f"- {words.text(1)}" for _ in range(8))
    async with site.open() as moss:
        for number in range(turns):
            await moss.say(words.text(3), f"user{words.rng.randrange(40)}", **words.place(number))
            if number % 100 == 99:
                print(f"{number + 1} turns", file=sys.stderr)
        await moss.rest()
        bodies = await moss.bot.db.read(rebuilt)
        seconds = await moss.bot.db.write(time_writes, bodies[:: max(1, len(bodies) // 100)])
    received = Counter(request.raw for request in model.requests)
    equal, count = (received & Counter(bodies)).total(), received.total()
    sent = sum(len(request.raw) for request in model.requests)
    size = sizes(site.data / "denizen.db")
    store = sum(size[name] for name in STORE)
    print(f"{turns} turns, {count} requests: {dict(Counter(r.kind for r in model.requests))}")
    print(f"rebuilt byte for byte: {equal} of {count}")
    print(f"requests: {sent:,} bytes; store: {store:,} bytes, {store / sent:.1%}")
    print(", ".join(f"{name} {size[name]:,}" for name in (*STORE, "happening")))
    print(f"storing one request: {seconds * 1000:.1f} ms of CPU at the median")
    return equal == count == len(bodies) and store < TARGET * sent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    turns = parser.parse_args().turns
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        sys.exit(not asyncio.run(measure(Site(Path(folder), model), model, turns)))


if __name__ == "__main__":
    main()
