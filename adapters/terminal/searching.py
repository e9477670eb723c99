"""`denizen search`."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from denizen.adapters.terminal.printing import note, print_json, print_table
from denizen.config.text_files import open_binary, text_lines
from denizen.core.audience import EVERYTHING
from denizen.core.base.errors import OperatorError, TryLater
from denizen.core.bot import Bot
from denizen.core.memory.archive import clean_tags
from denizen.core.search.dates import range_bound
from denizen.core.search.hybrid import Hit, Query, search


def read_queries(query: str | None, file: Path | None) -> list[str]:
    if file is not None and query is None:
        stream = sys.stdin.buffer if str(file) == "-" else open_binary(file)
        return [line.strip() for line in text_lines(stream, file) if line.strip()]
    if file is None and query is not None:
        return [query]
    raise OperatorError("give either a QUERY or --queries FILE")


def template(
    limit: int,
    tags: list[str],
    person: str | None,
    since: str | None,
    until: str | None,
    kind: str | None,
) -> Query:
    try:
        start, end = range_bound(since), range_bound(until, end=True)
    except ValueError as error:
        raise OperatorError(str(error)) from None
    return Query("", limit, kind, clean_tags(tags), True, start, end, person)


async def search_all(bot: Bot, template: Query, texts: list[str], as_lines: bool) -> None:
    with suppress(TryLater):  # the embedder has said why; words still work
        await bot.index.catch_up(bot.name)
    for text in texts:
        hits = await search(bot.index, bot.name, EVERYTHING, replace(template, text=text))
        if as_lines:
            print_json({"query": text, "results": [describe(hit) for hit in hits]})
        else:
            print_hits(hits)


def describe(hit: Hit) -> dict[str, Any]:
    entry = hit.entry
    return {
        "id": entry.ref,
        "kind": entry.kind,
        "text": entry.text,
        "score": round(hit.score, 4),
        "time": entry.time.isoformat(),
        "author": entry.author,
        "account": entry.account,
        "name": entry.name,
        "audience": entry.scope,
        "tags": hit.tags,
        "metadata": entry.details,
    }


def print_hits(hits: list[Hit]) -> None:
    if not hits:
        return note("Nothing found.")
    rows = [
        (
            hit.entry.ref,
            hit.entry.time.date(),
            hit.entry.name or hit.entry.account,
            hit.entry.scope,
            " ".join([hit.entry.text or "", *(f"#{tag}" for tag in hit.tags)]),
        )
        for hit in hits
    ]
    print_table(["id", "date", "from", "audience", "text"], rows)
