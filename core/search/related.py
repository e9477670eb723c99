"""Find the entries without which a search result would mislead."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import and_
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from denizen.core.audience import Reader
from denizen.core.search import fulltext
from denizen.core.search.asking import asks, subject_terms
from denizen.core.store.prepared import Filter, Prepared, Rows, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Entry

_LONGEST_CHAIN = 20
_CHECKED, _CANDIDATES, _EFFORT, _SOON_AFTER, _STEM = 3, 12, 300, 4, 5
_MOST_ANSWERED = 2
_CORRECTS = re.compile(
    r"\b(?:actually|correction|instead|no longer|any ?more|scratch|i meant?|(?:was|got it) wrong"
    r"|mistake|update|changed|moved|postponed|rescheduled|cancell?ed|called off|fell through"
    r"|is now|now it|en realidad|ya no|na verdade|finalement|en fait|doch nicht|nicht mehr"
    r"|verschoben|больше не|перенес\w+)\b|訂正|変更|更正|改为"
)
_HAS_TEXT, _IS_MESSAGE = col(Entry.text).is_not(None), col(Entry.kind) + "" == "message"
_REPLACING = Rows(
    Entry,
    one_of(Entry.replaces, given("ids")),
    col(Entry.replaces).is_not(None),
    _HAS_TEXT,
    order=Entry.id,
)
_OF_TURNS = Rows(Entry, one_of(Entry.turn_id, given("turns")), _IS_MESSAGE, _HAS_TEXT)
_BY_ID = Rows(Entry, one_of(Entry.id, given("ids")), _HAS_TEXT)
_FOUND = aliased(Entry)
# An imported reply has no turn, and answers the message before it.
_IMPORTED_PAIRS = Prepared(
    select(Entry.id)
    .join(
        _FOUND,
        and_(
            col(Entry.conversation_id) == _FOUND.conversation_id,
            col(Entry.place).between(col(_FOUND.place) - 1, col(_FOUND.place) + 1),
        ),
    )
    .where(one_of(_FOUND.id, given("ids")))
    .where(
        and_(col(Entry.author) == "self", col(Entry.place) > _FOUND.place)
        | and_(col(_FOUND.author) == "self", col(Entry.place) < _FOUND.place)
    )
)
_NEXT_OF_THEIRS = Prepared(
    select(Entry.id)
    .join(_FOUND, col(Entry.conversation_id) == _FOUND.conversation_id)
    .where(col(Entry.place).between(col(_FOUND.place) + 1, col(_FOUND.place) + _SOON_AFTER))
    .where(one_of(_FOUND.id, given("ids")), col(Entry.account) + "" == _FOUND.account)
)
_SAID_SINCE = (_IS_MESSAGE, col(Entry.author) != "self", col(Entry.time) >= given("since"))


def by_id(session: Session, where: Filter, ids: Collection[int]) -> list[Entry]:
    return _BY_ID.all(session, where, ids=ids) if ids else []


def corrections(
    session: Session, bot: str, where: Filter, best: Sequence[Entry]
) -> dict[int, Entry]:
    """Return the latest message that corrects each of the first few of these, by their id.

    A correction is worded after the fact that it corrects, and seldom after the question.
    """
    facts = [entry for entry in best[:_CHECKED] if not is_reply(entry)]
    if not facts:
        return {}
    where &= Filter(*_SAID_SINCE, since=min(fact.time for fact in facts))
    subjects = {fact.id: subject_terms(fact.text or "") for fact in facts}
    share = fulltext.MOST_TERMS // len(facts)
    text = " ".join(term for subject in subjects.values() for term in subject[:share])
    alike = fulltext.match(session, fulltext.Words(bot, text, effort=_EFFORT), where, _CANDIDATES)
    ids = {*alike, *_NEXT_OF_THEIRS.column(session, ids=subjects)}
    others = by_id(session, where, ids - {entry.id for entry in best})
    said = [entry for entry in [*best, *others] if entry.kind == "message" and not is_reply(entry)]
    found: dict[int, Entry] = {}
    for later in sorted(said, key=lambda entry: (entry.time, entry.id)):
        if _CORRECTS.search((later.text or "").casefold()) and not asks(later.text or ""):
            found |= {f.id: later for f in facts if _follows_up(later, f, subjects[f.id])}
    return found


def _follows_up(later: Entry, fact: Entry, subject: list[str]) -> bool:
    """Tell whether a later message is on the same matter as a fact."""
    if (later.time, later.id) <= (fact.time, fact.id):
        return False
    stems = {term[:_STEM] for term in subject_terms(later.text or "")}
    shared = len(stems & {term[:_STEM] for term in subject})
    if later.account != fact.account:
        return shared >= max(2, min(len(stems), len(subject)) // 3)
    beside = later.conversation_id == fact.conversation_id and fact.place is not None
    soon = beside and (later.place or 0) - (fact.place or 0) <= _SOON_AFTER
    return soon or shared >= max(1, min(len(stems), len(subject)) // 4)


def groups(entries: Sequence[Entry]) -> dict[int, list[Entry]]:
    """Return, by id, each entry with those that must be shown beside it.

    A note needs the notes that replace it, a message the bot's answer, and an answer its message.
    An answer whose message is not here gets an empty list.
    """
    found = {entry.id: [entry] for entry in entries}
    in_order = sorted(entries, key=lambda entry: entry.id)
    by_turn: dict[int | None, list[Entry]] = defaultdict(list)
    for entry in in_order:
        by_turn[entry.turn_id].append(entry)
    for entry in reversed(in_order):
        if entry.replaces in found:
            found[entry.replaces] = [*found[entry.id], *found[entry.replaces]]
        elif is_reply(entry):
            near = by_turn[entry.turn_id] if entry.turn_id else in_order
            answered = [one for one in near if is_exchange(entry, one)]
            for message in answered:
                found[message.id].append(entry)
            # A post that the bot made on a schedule was for nobody, and answers nothing.
            can_show = answered or entry.account is None
            found[entry.id] = [*answered[-_MOST_ANSWERED:], entry] if can_show else []
    return found


def later_notes(session: Session, reader: Reader, entries: Sequence[Entry]) -> list[Entry]:
    """Return the readable notes that replace these, and those that replace them in turn."""
    found: list[Entry] = []
    ids = [entry.id for entry in entries if entry.kind == "passage"]
    for _ in range(_LONGEST_CHAIN):
        if not (later := _REPLACING.all(session, reader.on_entries, ids=ids) if ids else []):
            break
        found += later
        ids = [note.id for note in later]
    return found


def exchanges(session: Session, reader: Reader, entries: Sequence[Entry]) -> list[Entry]:
    """Return the readable messages of the same turns, among which `groups` finds the pairs."""
    messages = [entry for entry in entries if entry.kind == "message"]
    turns = {entry.turn_id for entry in messages if entry.turn_id}
    found = _OF_TURNS.all(session, reader.on_entries, turns=turns) if turns else []
    imported = [entry.id for entry in messages if not entry.turn_id]
    beside = _IMPORTED_PAIRS.column(session, ids=imported) if imported else []
    found += by_id(session, reader.on_entries, beside)
    return found


def is_exchange(one: Entry, other: Entry) -> bool:
    """Tell whether one of two messages is the bot's answer to the other."""
    if one.conversation_id != other.conversation_id:
        return False
    reply, said = (one, other) if is_reply(one) else (other, one)
    if not is_reply(reply) or said.kind != "message" or said.author == "self":
        return False
    if reply.turn_id:
        return reply.turn_id == said.turn_id
    return reply.place == (said.place or 0) + 1


def is_reply(entry: Entry) -> bool:
    return entry.kind == "message" and entry.author == "self"
