"""Choose the search results that are worth their place in a prompt."""

import math

from sqlmodel import Session

from denizen.core.audience import Reader
from denizen.core.search import hybrid, related
from denizen.core.search.hybrid import Hit, Query
from denizen.core.search.ranking import SCORE_SCALE
from denizen.core.store.tables import Entry

ENTRY_TOKENS, REPLY_TOKENS = 400, 100
"""The most that is shown of an entry, and of a reply that only accompanies one."""
_CHARACTERS_PER_TOKEN, _HEADING_CHARACTERS = 3.6, 18
_WHATEVER_THEIR_SIZE = 3


def choose(
    session: Session,
    bot: str,
    reader: Reader,
    query: Query,
    hits: list[Hit],
    allowance: int,
    most: int,
) -> list[Hit]:
    """Take up to `most` entries within an allowance of characters, each with what it needs."""
    found = [hit.entry for hit in hits]
    where = reader.on_entries & hybrid.filters(bot, query)
    corrections = related.corrections(session, bot, where, found)
    asked = related.by_id(session, where, [hit.question for hit in hits if hit.question])
    known = {entry.id: entry for entry in [*found, *corrections.values(), *asked]}
    others = [
        *related.later_notes(session, reader, list(known.values())),
        *related.exchanges(session, reader, list(known.values())),
    ]
    known = {entry.id: entry for entry in others} | known
    groups, days = related.groups(list(known.values())), set[object]()
    chosen: dict[int, Entry] = {}
    for hit in by_worth(hits):
        wanted = [corrections.get(hit.entry.id), hit.entry, known.get(hit.question or 0)]
        group = {
            member.id: member
            for entry in filter(None, wanted)
            for member in groups[entry.id]
            if member.id not in chosen and (member.id not in query.skip or member.replaces)
        }
        new_days = {entry.time.date() for entry in group.values()} - days
        size = sum(_size(entry, hit) for entry in group.values())
        size += _HEADING_CHARACTERS * len(new_days)
        if group and (not chosen or (size <= allowance and len(chosen | group) <= most)):
            allowance, chosen, days = allowance - size, chosen | group, days | new_days
    scores = {hit.entry.id: hit.score for hit in hits}
    return hybrid.as_hits(session, [(e, scores.get(e.id, 0.0)) for e in chosen.values()])


def by_worth(hits: list[Hit]) -> list[Hit]:
    """Keep the best few hits first, and order the rest by their odds for each character."""

    def cost(hit: Hit) -> float:
        return math.log(_size(hit.entry, hit) + _HEADING_CHARACTERS) - hit.score * SCORE_SCALE

    return [*hits[:_WHATEVER_THEIR_SIZE], *sorted(hits[_WHATEVER_THEIR_SIZE:], key=cost)]


def _size(entry: Entry, hit: Hit) -> int:
    """Estimate the characters that an entry takes in the prompt."""
    most = REPLY_TOKENS if related.is_reply(entry) and entry is not hit.entry else ENTRY_TOKENS
    label = len(entry.name) + (3 if entry.kind == "message" else 30)
    return label + min(len(entry.text or ""), int(most * _CHARACTERS_PER_TOKEN))
