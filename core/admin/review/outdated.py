"""Find the recent replies whose prompt held a line, passage or file that has since been corrected.

This compares traces with today's memory, so it sees a correction by whichever route it was made.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from difflib import get_close_matches
from typing import Literal

from pydantic import BaseModel
from sqlmodel import Session, col, func, select

from denizen.core.abilities.files import chunks
from denizen.core.admin import reading
from denizen.core.admin.review import exchanges
from denizen.core.admin.review.exchanges import REASONS, Item
from denizen.core.audience import Reader
from denizen.core.bot import Bot
from denizen.core.memory import history, trace_chunks
from denizen.core.memory.wording import Said, content_words
from denizen.core.search import fulltext
from denizen.core.search.words import share_found
from denizen.core.store import signals
from denizen.core.store.prepared import Filter
from denizen.core.store.signals import Signal
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Entry, Line, Supersession, Trace, Turn, now

RECENT, _MOST_TURNS = timedelta(days=14), 1000
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_SAME_FILE = 0.4


class Correction(BaseModel):
    kind: Literal["line", "passage", "file"]
    where: str
    """The block, the passage's id, or the file's path; empty if the file is gone."""
    before: str
    after: str
    time: datetime | None
    """When it was corrected, if that is on record."""
    replies: list[Item] = []


@dataclass(frozen=True)
class _Prompt:
    turn: int
    time: datetime
    entries: Sequence[int]
    lines: Sequence[int]


Holders = dict[int, list[_Prompt]]
_Found = Iterator[tuple[Correction, list[_Prompt]]]


def corrections(
    session: Session, bot: Bot, reader: Reader, only: int | None = None
) -> list[Correction]:
    """Return each correction with the replies that had the old version, the latest first."""
    entries, lines = holders(session, bot, only)
    found = [
        *_lines(session, bot, reader, lines),
        *_passages(session, bot, reader, entries),
        *_files(session, bot, reader, entries),
    ]
    turn_ids = {prompt.turn for _, prompts in found for prompt in prompts}
    replies = {x.turn: x for x in exchanges.of_turns(session, bot, reader, turn_ids) if x.reply}
    for correction, prompts in found:
        correction.replies = [replies[one.turn] for one in prompts if one.turn in replies]
    listed = [correction for correction, _ in found if correction.replies]
    return sorted(listed, key=lambda one: one.time or one.replies[0].time, reverse=True)


def suspects(session: Session, bot: Bot, reader: Reader, only: int | None = None) -> list[Item]:
    """Return those replies that may rest on the old version, each with that reason added.

    A passage or file is in a prompt because it bore on the message. A line is in every prompt, so
    it counts only if the reply repeats it.
    """
    found: dict[str, Item] = {}
    for correction in corrections(session, bot, reader, only):
        for item in correction.replies:
            if correction.kind != "line" or repeats(item, correction.before, correction.after):
                item = found.get(item.id, item)
                reasons = [one for one in REASONS if one in (*item.reasons, signals.OUTDATED)]
                since = correction.time or item.time
                handled = item.handled and _was_handled_after(item, since)
                changes = {"reason": reasons[0], "reasons": reasons, "handled": handled}
                found[item.id] = item.model_copy(update=changes)
    return list(found.values())


def _was_handled_after(item: Item, time: datetime) -> bool:
    return item.handled_at is not None and item.handled_at >= time


def repeats(item: Item, before: str, after: str = "") -> bool:
    """Tell whether a reply has a number, or some of the words, that a correction took away."""
    lost = set(Said([after]).lacks(before) or content_words(before))
    said = Said([item.reply or ""])
    shared = [word for word in lost if word in said]
    return any(map(str.isdigit, shared)) or 0 < min(2, len(lost)) <= len(shared)


def holders(session: Session, bot: Bot, only: int | None = None) -> tuple[Holders, Holders]:
    """Return the recent prompts that held each entry and each line, newest first."""
    query = select(Trace.turn_id, Turn.time, Trace.entries, Trace.lines).join(Turn)
    query = query.where(col(Turn.bot) + "" == bot.name, Turn.kind == "reply")
    query = query.where(Turn.id == only) if only else query
    entries: Holders = defaultdict(list)
    lines: Holders = defaultdict(list)
    for row in session.exec(query.order_by(col(Trace.turn_id).desc()).limit(_MOST_TURNS)):
        if (prompt := _Prompt(*row)).time > now() - RECENT:
            for held, keys in ((entries, prompt.entries), (lines, prompt.lines)):
                for key in keys:
                    held[key].append(prompt)
    return entries, lines


def _lines(session: Session, bot: Bot, reader: Reader, held: Holders) -> _Found:
    replaced = select(Supersession.old_id, func.min(Line.created))
    replaced = replaced.join(Line, col(Line.id) == Supersession.new_id)
    by_the_team = (col(Line.origin) != "learned") | col(Line.role).in_(["operator", "staff"])
    replaced = replaced.where(one_of(Supersession.old_id, held), by_the_team)
    times = dict(session.exec(replaced.group_by(col(Supersession.old_id))).all())
    old = reading.lines(bot, reader, one_of(Line.id, times), Line.label != "emotion")
    for line in session.exec(old.order_by(col(Line.id))).all() if times else ():
        block = [Line.home == line.home, Line.subject == line.subject, Line.label == line.label]
        new = reading.lines(bot, reader, *block, Line.created == times[line.id])
        texts = [one.text or "" for one in session.exec(new)]
        if line.text and line.text not in texts:  # or only its audience changed
            after = "".join(get_close_matches(line.text, texts, 1, 0))
            correction = Correction(
                kind="line", where=line.label, before=line.text, after=after, time=times[line.id]
            )
            yield correction, [one for one in held[line.id] if one.time <= times[line.id]]


def _passages(session: Session, bot: Bot, reader: Reader, held: Holders) -> _Found:
    edits = select(Signal.source_id, func.max(Signal.time))
    edits = edits.where(Signal.bot == bot.name, Signal.kind == signals.EDITED)
    times = dict(session.exec(edits.group_by(col(Signal.source_id))).all())
    for passage in history.readable(session, reader, [key for key in held if key in times]):
        time, after = times[passage.id], passage.text or ""
        prompts = [one for one in held[passage.id] if one.time <= time]
        before = _wording(session, prompts[-1].turn, passage.id) if prompts else ""
        if before and before != after:
            where = passage.ref
            yield (
                Correction(kind="passage", where=where, before=before, after=after, time=time),
                prompts,
            )


def _files(session: Session, bot: Bot, reader: Reader, held: Holders) -> _Found:
    """Yield the sentences that files have lost. A file's chunks are the only rows ever deleted."""
    kept = set(session.exec(select(Entry.id).where(one_of(Entry.id, held))))
    texts: dict[str, str] = {}
    for key in sorted(held.keys() - kept):
        old = _wording(session, held[key][0].turn, key)
        chunk = _likest_chunk(session, bot, reader, old)
        path = chunk.name if chunk else ""
        if path and path not in texts:
            pages = chunks.pages(session, bot.name, reader, f"{path}//")
            texts[path] = "\n".join(text for _, _, text in pages)
        today = " ".join(texts.get(path, "").split())
        # An edit moves the cuts between all later chunks, so most that are gone lost nothing.
        if lost := [sentence for sentence in _sentences(old) if sentence not in today]:
            new = [
                one
                for one in _sentences(chunk.text if chunk else None)
                if one not in _sentences(old)
            ]
            after = dict.fromkeys(x for one in lost for x in get_close_matches(one, new, 1, 0.4))
            before, time = " ".join(lost), chunk.time if chunk else None
            yield (
                Correction(
                    kind="file", where=path, before=before, after=" ".join(after), time=time
                ),
                held[key],
            )


def _likest_chunk(session: Session, bot: Bot, reader: Reader, text: str) -> Entry | None:
    where = reader.on_entries & Filter(col(Entry.kind) == chunks.KIND)
    ids = fulltext.match(session, fulltext.Words(bot.name, text), where, 5) if text else {}
    shares = {
        one.id: (share_found(text, one.text or ""), one)
        for one in history.readable(session, reader, list(ids))
    }
    share, best = max(shares.values(), key=lambda pair: pair[0], default=(0, None))
    return best if share >= _SAME_FILE else None


def _sentences(text: str | None) -> list[str]:
    return [" ".join(part.split()) for part in _SENTENCE_END.split(text or "") if part.strip()]


def _wording(session: Session, turn_id: int, entry_id: int) -> str:
    """Return an entry's text as a turn was shown it, or nothing if that is not on record."""
    piece_id = session.get_one(Trace, turn_id).requests[0].get("sources")
    shown = json.loads(trace_chunks.get(session, piece_id)) if piece_id else []
    return next((one["text"] for one in shown if one["key"] == f"entry {entry_id}"), "")
