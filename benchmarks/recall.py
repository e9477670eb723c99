"""Evidence recall on LoCoMo: Denizen's search beside plain BM25 and plain Chroma.

    python -m benchmarks.recall FOLDER

Each conversation is its own bot, with default settings. It is filled and asked by the functions
behind `denizen import` and `denizen search --queries`. No chat model is called.
"""

import argparse
import asyncio
import io
import json
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from pathlib import Path
from statistics import mean

from benchmarks.locomo import CATEGORIES, Conversation, Turn, load
from denizen.adapters.terminal.importing import import_file
from denizen.adapters.terminal.searching import search_all
from denizen.config.loader import load_config
from denizen.core.app.runtime import Runtime
from denizen.core.search.embedder import encode
from denizen.core.search.hybrid import Query
from denizen.core.search.words import query_terms

TOP = 10
CHROMAS_DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
LAYOUTS: dict[str, Callable[[Turn], dict[str, str]]] = {
    "room": lambda turn: {"room": "chat", "audience": "public"},
    "threads": lambda turn: {"room": "chat", "thread": str(turn.session), "audience": "public"},
    "private": lambda turn: {},
}
Rankings = list[list[str]]
"""For each question, turn ids from the best down."""


async def denizen(conversation: Conversation, layout: str) -> Rankings:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bots").mkdir()
        (folder / "bots" / "bot.yaml").write_text("persona: I remember.\n")
        (folder / "denizen.yaml").write_text("model: openai/never-called\n")
        lines = [
            {"id": t.id, "user": t.speaker, "name": t.speaker, "time": t.time.isoformat()}
            | {"text": t.text, **LAYOUTS[layout](t)}
            for t in conversation.turns
        ]
        (folder / "lines.jsonl").write_text("\n".join(map(json.dumps, lines)))
        with closing(Runtime(load_config(folder / "denizen.yaml"))) as runtime:
            bot = await runtime.open_bot("bot")
            await import_file(bot, folder / "lines.jsonl")
            texts = [question.text for question in conversation.questions]
            with redirect_stdout(io.StringIO()) as printed:
                await search_all(bot, Query("", TOP), texts, True)
    answers = map(json.loads, printed.getvalue().rstrip("\n").split("\n"))
    return [[result["id"] for result in answer["results"]] for answer in answers]


def plain_bm25(conversation: Conversation) -> Rankings:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE turns USING fts5(id UNINDEXED, text, tokenize=porter)")
        rows = [(turn.id, _with_speaker(turn)) for turn in conversation.turns]
        db.executemany("INSERT INTO turns VALUES (?, ?)", rows)
        best = f"SELECT id FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT {TOP}"
        queries = [
            " OR ".join(f'"{term}"' for term in query_terms(question.text))
            for question in conversation.questions
        ]
        return [[found for (found,) in db.execute(best, [query])] for query in queries]


def plain_chroma(conversation: Conversation) -> Rankings:
    import chromadb
    from chromadb.config import Settings

    client = chromadb.EphemeralClient(Settings(anonymized_telemetry=False))
    collection = client.create_collection("turns", embedding_function=None)
    turns, questions = conversation.turns, conversation.questions
    vectors = encode(CHROMAS_DEFAULT, [_with_speaker(turn) for turn in turns])
    collection.add([turn.id for turn in turns], vectors)
    found = collection.query(encode(CHROMAS_DEFAULT, [q.text for q in questions]), n_results=TOP)
    client.delete_collection("turns")
    return found["ids"]


def _with_speaker(turn: Turn) -> str:
    return f"{turn.speaker}: {turn.text}"


def report(name: str, conversations: list[Conversation], rankings: list[Rankings]) -> None:
    pairs = [
        pair
        for conversation, ranked in zip(conversations, rankings, strict=True)
        for pair in zip(conversation.questions, ranked, strict=True)
    ]

    def recall(top: int, category: int | None = None) -> str:
        shares = [
            len(question.evidence.intersection(found[:top])) / len(question.evidence)
            for question, found in pairs
            if category in (None, question.category)
        ]
        return f"{mean(shares):.3f}" if shares else "-"

    _row(name, recall(5), recall(TOP), *(recall(TOP, category) for category in CATEGORIES))


def _row(name: str, *cells: str) -> None:
    print(f"{name:<14}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds LoCoMo's JSON files")
    parser.add_argument("--layout", choices=LAYOUTS, default="room", help="how lines name rooms")
    options = parser.parse_args()
    conversations = load(options.folder)
    if not conversations:
        parser.error(f"{options.folder} holds no LoCoMo conversation; give the folder of its JSON")
    questions = sum(len(conversation.questions) for conversation in conversations)
    print(f"{len(conversations)} conversations, {questions} questions")
    _row("", "top 5", f"top {TOP}", *CATEGORIES.values())
    report("plain BM25", conversations, [plain_bm25(one) for one in conversations])
    report("plain Chroma", conversations, [plain_chroma(one) for one in conversations])
    ours = [asyncio.run(denizen(one, options.layout)) for one in conversations]
    report("Denizen", conversations, ours)


if __name__ == "__main__":
    main()
