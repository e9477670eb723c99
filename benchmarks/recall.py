"""How much of the evidence do search and unasked recall find, beside plain BM25?

    python -m benchmarks.recall FOLDER

FOLDER holds any of `locomo/`, `realtalk/`, `gatemem/` and `crowd.jsonl`; docs/search.md gives
their forms and the methods. Settings are the defaults. The chat model is a silent stand-in.
"""

import argparse
import asyncio
import json
import re
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks import locomo
from denizen.core.admin.transfer import past_messages
from denizen.core.agent.markup import unescape
from denizen.core.agent.output import SILENCE
from denizen.core.audience import EVERYTHING
from denizen.core.base.message import Message
from denizen.core.search.hybrid import Query, search
from denizen.core.search.words import query_terms
from tests.site import Site, Talk
from tests.standins.model import ModelServer

TOP, BM25_IN_PROMPT, SHORTEST_EVIDENCE = 10, 15, 25
SMALL_TALK = Path(__file__).with_name("data") / "small_talk.txt"
LAYOUTS: dict[str, Callable[[locomo.Turn], dict[str, str]]] = {
    "room": lambda turn: {"room": "chat", "audience": "public"},
    "threads": lambda turn: {"room": "chat", "thread": str(turn.session), "audience": "public"},
    "private": lambda turn: {},
}
Line = dict[str, Any]
Chat = tuple[list[Line], list[Line]]
"""Message lines, and questions with the ids of their evidence."""


class Bm25:
    """FTS5 with Porter stems, over "name: text", with no stop words in the query."""

    def __init__(self, lines: Iterable[Line] = ()) -> None:
        self._db, self._lines = sqlite3.connect(":memory:"), list[Line]()
        self._db.execute("CREATE VIRTUAL TABLE lines USING fts5(text, tokenize=porter)")
        for line in lines:
            self.add(line)

    def add(self, line: Line) -> None:
        self._lines.append(line)
        self._db.execute("INSERT INTO lines VALUES (?)", [f"{line['name']}: {line['text']}"])

    def best(self, question: str, most: int) -> list[Line]:
        query = " OR ".join(f'"{term}"' for term in query_terms(question)) or '""'
        best = "SELECT rowid FROM lines WHERE lines MATCH ? ORDER BY rank LIMIT ?"
        return [self._lines[row - 1] for (row,) in self._db.execute(best, [query, most])]

    def prompt(self, question: str) -> str:
        return flat(" ".join(line["text"] for line in self.best(question, BM25_IN_PROMPT)))


class Subject:
    """A bot under test."""

    def __init__(self, talk: Talk, model: ModelServer) -> None:
        self.talk, self.model = talk, model

    async def hear(self, lines: list[Line]) -> None:
        messages = [Message(**{"platform": "slack", **line}) for line in lines]
        await self.talk.bot.db.write(past_messages.store, self.talk.bot, messages)
        await self.talk.runtime.update_index()

    async def ask(self, line: Line) -> tuple[str, int]:
        """Return the text of the turn's first request, and its characters with the tools'."""
        self.model.requests.clear()
        await self.talk.say(**line)
        request = self.model.of("reply")[0]
        size = len(request.text) + len(json.dumps(request.body.get("tools", [])))
        return request.text, size


@asynccontextmanager
async def new_bot() -> AsyncIterator[Subject]:
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        model.always["reply"] = SILENCE
        site = Site(Path(folder), model)
        site.configure(embedder={})
        async with site.open() as talk:
            yield Subject(talk, model)


def flat(text: str) -> str:
    return " ".join(unescape(text).split()).casefold()


def recalled_part(prompt: str) -> str:
    """Return the element of recalled memories. The instructions name its opening tag too."""
    end = prompt.rfind("</recalled>")
    return prompt[prompt.rfind("<recalled>", 0, end) : end + len("</recalled>")] if end > 0 else ""


def read_lines(path: Path) -> list[Line]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def read_realtalk(folder: Path) -> list[Chat]:
    return [
        (read_lines(path.with_name(path.name.replace(".questions", ""))), read_lines(path))
        for path in sorted(folder.glob("*.questions.jsonl"))
    ]


def read_locomo(folder: Path, layout: str) -> list[Chat]:
    return [
        (
            [
                {"id": t.id, "user": t.speaker, "name": t.speaker, "time": t.time, "text": t.text}
                | LAYOUTS[layout](t)
                for t in conversation.turns
            ],
            [{"question": q.text, "evidence": q.evidence} for q in conversation.questions],
        )
        for conversation in locomo.load(folder)
    ]


def report(measure: str, cases: int, plain: float | None, ours: float) -> None:
    cells = ["-" if x is None else f"{x:.3f}" if x < 10 else f"{x:,.0f}" for x in (plain, ours)]
    print(f"{measure:<58}{cases:>7}{cells[0]:>9}{cells[1]:>9}", flush=True)


async def top_ten(name: str, chats: list[Chat]) -> None:
    plain, ours = [], []
    for lines, questions in chats:
        baseline = Bm25(lines)
        async with new_bot() as subject:
            await subject.hear(lines)
            bot = subject.talk.bot
            for asked in questions:
                text, evidence = asked["question"], set(asked["evidence"])
                hits = await search(bot.index, bot.name, EVERYTHING, Query(text, TOP))
                ours.append(len(evidence & {hit.entry.ref for hit in hits}) / len(evidence))
                found = {line["id"] for line in baseline.best(text, TOP)}
                plain.append(len(evidence & found) / len(evidence))
    report(f"{name}: evidence in the top {TOP}", len(ours), mean(plain), mean(ours))


def as_follow_up(question: str, names: set[str]) -> tuple[str, str] | None:
    """Split a question that names one person into an opening remark and a follow-up."""
    patterns = {name: rf"\b(?:{re.escape(name)}|{re.escape(name.split()[0])})\b" for name in names}
    named = [name for name in names if re.search(patterns[name], question, re.IGNORECASE)]
    if len(named) != 1:
        return None
    pattern = patterns[named[0]] + "(['’]s)?"
    asked = re.sub(pattern, lambda m: "their" if m[1] else "they", question, flags=re.IGNORECASE)
    return f"I have been thinking about {named[0]}.", asked


async def in_a_crowd(chats: list[Chat], crowd: list[Line]) -> None:
    everything = [*crowd, *(line for lines, _ in chats for line in lines)]
    texts = {line["id"]: line["text"] for line in everything}
    baseline, numbers = Bm25(everything), count(1)
    latest = max(datetime.fromisoformat(line["time"]) for line in everything)
    shares: dict[str, list[float]] = defaultdict(list)

    async def stranger(subject: Subject, *said: str) -> str:
        number = next(numbers)
        place = {"room": "square", "audience": "public", "thread": f"asked-{number}"}
        who = {"user": f"stranger{number}", "time": latest + timedelta(days=30, minutes=number)}
        return [(await subject.ask({"text": text, **who, **place}))[0] for text in said][-1]

    async with new_bot() as subject:
        await subject.hear(everything)
        remarks = SMALL_TALK.read_text("utf-8").splitlines()[1:]
        added = [len(recalled_part(await stranger(subject, text))) for text in remarks]
        plain = mean(len(baseline.prompt(text)) for text in remarks)
        report("characters that memory adds to small talk", len(added), plain, mean(added))
        for lines, questions in chats:
            for asked in questions:
                wanted = [texts.get(key, "") for key in asked["evidence"]]
                if not (wanted := [flat(t) for t in wanted if len(t) >= SHORTEST_EVIDENCE]):
                    continue
                text = asked["question"]
                prompts = {"plain": baseline.prompt(text)}
                # The follow-up comes first, or it could recall the same question asked outright.
                if talk := as_follow_up(text, {line["name"] for line in lines}):
                    prompts["follow-up"] = flat(await stranger(subject, *talk))
                prompts["ours"] = flat(await stranger(subject, text))
                prompts |= {"outright": prompts["ours"]} if talk else {}
                for how, prompt in prompts.items():
                    shares[how].append(mean(one in prompt for one in wanted))
    means = {how: mean(values) for how, values in shares.items()}
    measure = "REALTALK in a crowd: evidence in the prompt"
    report(measure, len(shares["ours"]), means["plain"], means["ours"])
    ratio = means["follow-up"] / means["outright"]
    report("the same as a follow-up, over asked outright", len(shares["outright"]), None, ratio)


def holds_all(prompt: str, expected: list[str]) -> bool:
    def holds(value: str) -> bool:
        with suppress(re.error):
            return flat(value) in prompt or bool(re.search(value, prompt, re.IGNORECASE))
        return False

    return all(map(holds, expected))


async def changing_facts(folder: Path) -> None:
    plain, ours, sizes = [], [], []
    for path in sorted(folder.glob("*.jsonl")):
        baselines: dict[str, Bm25] = defaultdict(Bm25)
        unheard: list[Line] = []
        async with new_bot() as subject:
            for line in read_lines(path):
                baseline = baselines[line["community"]]
                if expected := line.pop("expect", None):
                    await subject.hear(unheard)
                    unheard.clear()
                    prompt, size = await subject.ask(line)
                    sizes.append(size)
                    ours.append(holds_all(flat(prompt), expected))
                    theirs = f"{baseline.prompt(line['text'])} {flat(line['text'])}"
                    plain.append(holds_all(theirs, expected))
                else:
                    unheard.append(line)
                baseline.add(line)
    report("GateMem: every current value is in the prompt", len(ours), mean(plain), mean(ours))
    report("GateMem: characters in a request, mean", len(sizes), None, mean(sizes))
    report("GateMem: characters in a request, most", len(sizes), None, max(sizes))


async def run(folder: Path, sets: list[str], layout: str) -> None:
    print(f"{'':<58}{'cases':>7}{'BM25':>9}{'Denizen':>9}")
    if "gatemem" in sets:
        await changing_facts(folder / "gatemem")
    if "realtalk" in sets:
        await top_ten("REALTALK", read_realtalk(folder / "realtalk"))
    if "crowd" in sets:
        await in_a_crowd(read_realtalk(folder / "realtalk"), read_lines(folder / "crowd.jsonl"))
    if "locomo" in sets:
        await top_ten("LoCoMo", read_locomo(folder / "locomo", layout))


def main() -> None:
    needs = {name: [name] for name in ("gatemem", "realtalk", "locomo")}
    needs["crowd"] = ["realtalk", "crowd.jsonl"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds the data sets")
    parser.add_argument("--only", nargs="+", choices=needs, default=list(needs))
    parser.add_argument("--layout", choices=LAYOUTS, default="room", help="of LoCoMo's lines")
    options = parser.parse_args()
    paths = [options.folder / path for name in options.only for path in needs[name]]
    if missing := [str(path) for path in paths if not path.exists()]:
        parser.error(f"{', '.join(missing)} not found; add it, or name other sets with --only")
    asyncio.run(run(options.folder, options.only, options.layout))


if __name__ == "__main__":
    main()
