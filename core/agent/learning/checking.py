"""Check the notes that a model proposes against what people really said."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated

from pydantic import BaseModel, BeforeValidator

from denizen.core.agent.learning.asking import numbers
from denizen.core.agent.learning.relative_dates import with_real_dates
from denizen.core.agent.learning.stretch import Stretch, as_known, may_hold_a_promise
from denizen.core.agent.markup import one_line, unescape
from denizen.core.base.message import storable
from denizen.core.memory import zones
from denizen.core.memory.lineage import Note
from denizen.core.memory.wording import Said, content_words, dates_in, denies, reverses, statements
from denizen.core.search.asking import subject_terms
from denizen.core.search.speakers import says_i
from denizen.core.search.words import terms
from denizen.core.store.tables import Entry, Line

_LONGEST_NOTE, _LONGEST_QUOTE = 400, 300
_MOST_FROM_ONE_MESSAGE = 8
_ALIKE = 0.6
_HEARSAY = re.compile(r"\bI (?:just )?(?:heard?|think|guess|believe|gather|read)\b", re.IGNORECASE)
Text = Annotated[str, BeforeValidator(lambda value: one_line(unescape(storable(str(value or "")))))]
Numbers = Annotated[list[int], BeforeValidator(numbers)]


class Proposal(BaseModel):
    """A note as the model wrote it."""

    note: Text
    line: Numbers = []
    about: Text = ""
    replaces: Text = ""
    due: Text = ""
    block: Text = ""


@dataclass(frozen=True)
class Learned:
    """A note that has passed the checks."""

    text: str
    cited: list[Entry]
    """Its teller's messages."""
    borrowed: Sequence[Entry] = ()
    """Other messages and notes that some of its words come from."""
    subject: str | None = None
    replaces: Note | None = None
    due: date | None = None
    block: str | None = None
    repeats: Note | None = None
    """The stored note that its teller has now said again, so that it outlives the first telling."""

    @property
    def teller(self) -> Entry:
        return self.cited[-1]


def check(stretch: Stretch, proposals: Sequence[Proposal]) -> list[Learned]:
    """Return the notes that their messages support and that say something new."""
    kept: list[Learned] = []
    for proposal in proposals:
        note = _checked(stretch, proposal)
        if note is None:
            continue
        if same := _same_as(stretch, note, kept):
            _cite_too(note, same, kept)
        elif sum(other.teller is note.teller for other in kept) < _MOST_FROM_ONE_MESSAGE:
            taken = any(other.replaces is note.replaces for other in kept)
            kept.append(replace(note, replaces=None) if taken else note)
    return kept


def quotes(stretch: Stretch, messages: Sequence[Entry]) -> Iterator[Learned]:
    """Keep people's own statements, word for word. This stands in where a model cannot help."""
    for entry in messages:
        said = one_line(statements(entry.text or ""))[:_LONGEST_QUOTE]
        if entry.author != "self" and content_words(said):
            who = stretch.people[entry.account or ""].name or "They"
            yield Learned(f'{who} said: "{said}"', [entry], subject=entry.account)


def _checked(stretch: Stretch, proposal: Proposal) -> Learned | None:
    """Return a proposal as a note, if its cited messages or else the closest one support it."""
    numbered = stretch.transcript.cited
    cited = [numbered[number] for number in proposal.line if number in numbered]
    label, _, copied = proposal.note.partition(": ")
    if copied and any(label == stretch.transcript.speaker(entry) for entry in cited):
        proposal = proposal.model_copy(update={"note": copied})  # a line of the transcript
    if len(proposal.note) > _LONGEST_NOTE or not subject_terms(proposal.note):
        return None
    said = [entry for entry in stretch.messages if entry.author != "self"]
    return (
        _time_zone(stretch, proposal, [entry for entry in cited if entry.author != "self"])
        or _from_messages(stretch, proposal, cited)
        # A small model often miscounts.
        or _from_messages(stretch, proposal, [_closest(said, proposal.note)] if said else [])
    )


def _closest(messages: Sequence[Entry], text: str) -> Entry:
    """Return the latest of the messages that have the most of a text's words."""
    return min(reversed(messages), key=lambda entry: len(Said([entry.text or ""]).lacks(text)))


def _from_messages(stretch: Stretch, proposal: Proposal, messages: list[Entry]) -> Learned | None:
    """Return a proposal as a note that cites these messages, or None if they do not support it."""
    text, due = proposal.note, _date(proposal.due)
    if due and any(due < stretch.day_of(entry) for entry in messages):
        due = None  # so it is no promise, and must pass the checks of a fact
    if not any(map(may_hold_a_promise, messages)):
        due = None  # a small model gives anyone's plans a due date
    # The bot's own words are evidence only of what it promised.
    if not (messages := [entry for entry in messages if due or entry.author != "self"]):
        return None
    teller = _closest(messages, text)
    own = [entry for entry in messages if entry.account == teller.account]
    subject = teller.account if due else _subject(stretch, proposal, teller)
    # People may say how they themselves want to be answered, and only the team may for others.
    if stretch.is_order(teller) and not (subject == teller.account and says_i(teller.text or "")):
        return None
    earlier = _quoted(stretch, proposal.replaces)
    old = earlier if earlier and _may_replace(stretch, earlier, teller, subject) else None
    if not _is_supported(stretch, text, messages, subject, old, is_promise=due is not None):
        return None
    return Learned(
        text=with_real_dates(text, stretch.day_of(teller)),
        cited=[*(entry for entry in own if entry is not teller), teller],
        borrowed=_borrowed(stretch, text, own, messages),
        subject=subject,
        replaces=old,
        due=due,
        block=_block(stretch, proposal.block, teller, subject),
    )


def _quoted(stretch: Stretch, text: str) -> Note | None:
    """Return the known note that a model copied. Given numbers, a small model mixes them up."""
    copied = set(terms(text))

    def likeness(note: Note) -> float:
        words = set(terms(as_known(stretch, note)))
        return len(words & copied) / max(1, len(words | copied))

    best = max(stretch.known, key=likeness, default=None)
    return best if best and likeness(best) >= _ALIKE else None


def _is_supported(
    stretch: Stretch,
    text: str,
    messages: Sequence[Entry],
    subject: str | None,
    old: Note | None,
    *,
    is_promise: bool,
) -> bool:
    """Tell whether these messages state a note. A promise may also be asked for in a question."""
    said = [entry.text or "" if is_promise else statements(entry.text or "") for entry in messages]
    whom = [subject, *(entry.account for entry in messages)]
    names = [stretch.people[key].name for key in whom if key in stretch.people]
    names += [stretch.transcript.labels.get(key or "", "") for key in whom]
    names.append(stretch.transcript.bot_label)
    if old is None:
        return Said(said).supports(text, names) and not reverses(text, "\n".join(said))
    # An update may repeat the old note, and deny it in other words, but must bring something new.
    heard, added = Said(said), " ".join(Said([*names, old.text or ""]).lacks(text))
    is_new = any(word in heard for word in Said(names).lacks(text))
    was_denied = not denies(text) and reverses(added, "\n".join(said))
    return is_new and not was_denied and Said([*said, old.text or ""]).supports(text, names)


def _subject(stretch: Stretch, proposal: Proposal, teller: Entry) -> str | None:
    """Return the account that a note is about: the one whom it is filed under, if it names them."""
    words, said = terms(proposal.note), Said([teller.text or ""])
    named = {
        account: words.index(first)
        for account, who in stretch.people.items()
        if (first := next(iter(terms(who.name)), None)) in words
        and (account == teller.account or first in said or _mentions(teller, account))
    }
    filed = stretch.transcript.account_of(proposal.about)
    of_themselves = says_i(_HEARSAY.sub("", teller.text or ""))
    if not of_themselves and len(named) > 1:
        named.pop(teller.account or "", None)  # "Lena hears that Omar is ill" is about Omar
    # A small model files general news under whoever told it, where nobody else would find it.
    if filed == teller.account and not named and of_themselves:
        return filed
    if filed in named:
        return filed
    mentioned = [
        key for key in stretch.people if _mentions(teller, key) and not stretch.people[key].name
    ]
    if proposal.about and filed is None and len(mentioned) == 1:
        return mentioned[0]  # someone who has not spoken yet, so whose name is not known
    return min(named, key=named.__getitem__, default=None)


def _mentions(entry: Entry, account: str) -> bool:
    return account.removeprefix(f"{entry.platform}:") in entry.details.get("mentions", ())


def _may_replace(stretch: Stretch, old: Note, teller: Entry, subject: str | None) -> bool:
    """Tell whether a teller may replace a note: one by or about them, or any if they are staff."""
    own = stretch.people[teller.account or ""].person.accounts
    if isinstance(old, Line):
        if old.subject or stretch.turn.spec_of(old.label).per_person:
            return subject in own and old.subject in (*own, "") and old.origin != "operator"
        return not old.is_operators and (old.account in own or stretch.is_staff(teller))
    if old.author != "self" or (old.subject and subject and old.subject != subject):
        return False
    return old.account in own or old.subject in own or stretch.is_staff(teller)


def _block(stretch: Stretch, label: str, teller: Entry, subject: str | None) -> str | None:
    """Return the block that the model filed a note under, if its teller may write there."""
    spec = next((spec for spec in stretch.open_blocks if spec.label == label), None)
    if spec is None or (spec.per_person and subject != teller.account):
        return None
    if subject and not spec.per_person and stretch.turn.model.has_few_parameters:
        return None  # it files anything under a shared block, which is in every prompt
    return label if stretch.may_write(spec, teller) else None


def _borrowed(
    stretch: Stretch, text: str, own: Sequence[Entry], cited: Sequence[Entry]
) -> list[Entry]:
    """Return the others' messages that a note cites, and those with words that it did not cite."""
    beyond = Said(f"{entry.name} {entry.text}" for entry in cited).lacks(text)
    shown = [*stretch.messages, *(note for note in stretch.known if isinstance(note, Entry))]
    lenders = [e for e in shown if e.author != "self" or e.kind == "passage"] if beyond else []
    found = [entry for entry in lenders if any(word in Said([entry.text or ""]) for word in beyond)]
    return [entry for entry in [*cited, *found] if all(entry is not mine for mine in own)]


def _time_zone(stretch: Stretch, proposal: Proposal, cited: Sequence[Entry]) -> Learned | None:
    """Accept "Time zone: X" from the person's own statement, in which X or its city must stand."""
    if (zone := zones.stated_in(proposal.note, proposal.about)) is None:
        return None
    account, name = stretch.transcript.account_of(proposal.about), str(zone)
    for entry in cited:
        if entry.account == account and zones.is_told_in(entry.text or "", zone):
            lines = stretch.people[entry.account or ""].blocks["human"].lines
            old = (x for x in lines if x.origin == "learned" and zones.stated_in(x.text or ""))
            return Learned(zones.line_for(name), [entry], subject=account, replaces=next(old, None))
    return None


def _cite_too(note: Learned, same: Note | Learned, kept: list[Learned]) -> None:
    """Add a second telling to a note's sources, if the teller and the audience are the same."""
    first = same.teller if isinstance(same, Learned) else same
    if (first.account, first.scope) != (note.teller.account, note.teller.scope):
        return
    if isinstance(same, Learned):
        same.cited[:0] = [e for e in note.cited if all(e is not cited for cited in same.cited)]
    else:
        kept.append(replace(note, replaces=None, repeats=same))


def _same_as(stretch: Stretch, note: Learned, kept: Sequence[Learned]) -> Note | Learned | None:
    """Return the note on the same subject to which a new one adds nothing, if there is one."""
    who = stretch.people.get(note.subject or "")
    about = who.person.accounts if who else (None, "")
    lines = [line for block in who.blocks.values() for line in block.lines] if who else []
    same: list[Note | Learned] = [
        *lines,
        *(n for n in [*stretch.known, *kept] if n.subject in about),
    ]
    if note.subject == note.teller.account:  # their own word confirms what was only hearsay
        same = [n for n in same if not isinstance(n, Entry) or n.account == note.subject]
    for other in same:
        text = other.text or ""
        covered = not Said([text, who.name if who else ""]).lacks(note.text)
        if covered and not reverses(note.text, text) and dates_in(note.text) <= dates_in(text):
            return other if note.due is None or not isinstance(other, Line) else None
    return None


def _date(text: str) -> date | None:
    try:
        return date.fromisoformat(text[:10])
    except ValueError:
        return None
