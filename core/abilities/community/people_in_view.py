"""Show what is known of the people whom the talk is about, and look up anyone else."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from sqlmodel import Session

from denizen.core.agent.ability import Ability, Offer
from denizen.core.agent.listing import is_spared_tools
from denizen.core.agent.markup import dated_line, element, escape
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import tool
from denizen.core.memory import notes, people
from denizen.core.memory.blocks import load_blocks
from denizen.core.memory.wording import Said, content_words
from denizen.core.models import tokens
from denizen.core.search import speakers
from denizen.core.store.tables import Entry, Line, Turn

_MOST_PEOPLE, _RECENT_SPEAKERS = 4, 2
_MOST_NOTES, _EARLIER_LINES = 30, 10
_UNPROMPTED_NOTES = 2
_SHARE = 8  # of the window, for everyone in view
_NOTE_TOKENS = 150


@dataclass
class Profile:
    """What one reader may know of a person."""

    account: str
    name: str
    lines: list[Line]
    notes: list[Entry]
    earlier: list[Line] = field(default_factory=list)


class _Wanted(NamedTuple):
    account: str
    called: str = ""
    """The name by which a text points to them, if it does so by name."""


class PeopleInView(Ability):
    async def offer(self, turn: TurnState) -> Offer:
        own, others = await self.bot.db.read_inline(_load, turn)
        due = [note for note in own if _is_due(turn, note)]
        told = _bearing_on(turn, [note for note in own if note not in due])
        profiles = [Profile(turn.message.account, turn.message.name, [], told), *others]
        profiles = [profile for profile in profiles if profile.lines or profile.notes]
        budget = turn.model.window // _SHARE // max(1, len(profiles))
        shown = [_render(turn, profile, budget) for profile in profiles]
        if due:
            turn.mark_read(due)
            lines = "\n".join(turn.transcript.line(note, _NOTE_TOKENS) for note in due)
            shown.append(element("due", f"You promised this. Bring it up in this reply:\n{lines}"))
            turn.progress.on_commit.append(partial(_mark_kept, [note.id for note in due]))
        tools = [tool(look_up_person)] if self.bot.settings.memory_tools != "none" else []
        return Offer(tools, changing="\n".join(shown))


async def look_up_person(turn: TurnState, name: str) -> str:
    """Read your notes on a person."""
    profiles = await turn.bot.db.read(_look_up, turn, name)
    budget = turn.model.window // _SHARE // max(1, len(profiles))
    found = [
        _render(turn, one, budget) for one in profiles if one.lines or one.notes or one.earlier
    ]
    return "\n".join(found) or "You have no notes on them that this room may read."


def _load(session: Session, turn: TurnState) -> tuple[list[Entry], list[Profile]]:
    """Return the notes on the speaker, and the profiles of the others in view."""
    bot, message = turn.bot.name, turn.message
    own = notes.about(session, bot, turn.reader, turn.person.accounts, _MOST_NOTES)
    if len(own) == _MOST_NOTES:  # newer notes may have pushed a promise out
        promises = notes.promises(session, bot, turn.reader, turn.person.accounts)
        own = [*(note for note in promises if note.id < own[0].id and _is_due(turn, note)), *own]
    talk = [entry for entry in [*turn.recent, *turn.referred] if entry.author in ("person", "bot")]
    # "What does she do?" points to whoever the speaker named just before.
    before = [entry.text or "" for entry in talk[-2:] if entry.account in turn.person.accounts]
    named = _named(session, turn, [message.text, *reversed(before)], talk)
    recent = [
        entry.account for entry in reversed(talk) if entry.account not in turn.person.accounts
    ]
    cannot_look = is_spared_tools(turn)
    wanted = [
        *(_Wanted(f"{message.platform}:{user}") for user in message.mentions),
        *named,
        *map(_Wanted, list(dict.fromkeys(filter(None, recent)))[:_RECENT_SPEAKERS]),
    ]
    return own, _profiles(session, turn, wanted, skip=turn.person.accounts, with_past=cannot_look)


def _named(
    session: Session, turn: TurnState, texts: Iterable[str], talk: Sequence[Entry]
) -> list[_Wanted]:
    """Return the accounts that these texts name, with those who are present first."""
    here = {entry.account for entry in talk}
    found: list[_Wanted] = []
    for text in texts:
        named = speakers.mentions(session, turn.bot.name, text)
        named.sort(key=lambda one: one.account not in here)
        found += [_Wanted(one.account, one.name) for one in named]
    return found


def _look_up(session: Session, turn: TurnState, name: str) -> list[Profile]:
    labelled = turn.transcript.account_of(name)
    wanted = [_Wanted(labelled or name)]
    if not labelled:
        wanted += _named(session, turn, [name], turn.recent)
    return _profiles(session, turn, wanted, with_past=True)


def _profiles(
    session: Session,
    turn: TurnState,
    wanted: Sequence[_Wanted],
    *,
    skip: Iterable[str] = (),
    with_past: bool = False,
) -> list[Profile]:
    """Load the first few of these people of whom the turn may know anything."""
    bot, reader, seen, found = turn.bot, turn.reader, set(skip), list[Profile]()
    for account, called in wanted[: 4 * _MOST_PEOPLE]:
        if account in seen or len(found) == _MOST_PEOPLE:
            continue
        person = people.find(session, bot.name, account)
        block = load_blocks(session, [turn.spec_of("human")], reader, account, person.accounts)
        lines = [line for line in block["human"].lines if line.subject]
        profile = Profile(account, called, lines, [])
        profile.notes = notes.about(session, bot.name, reader, person.accounts, _MOST_NOTES)
        if with_past:
            earlier = notes.earlier_lines(
                session, bot.name, reader, person.accounts, _EARLIER_LINES
            )
            profile.earlier = [line for line in earlier if line not in lines]
        if profile.lines or profile.notes:
            known = people.name_known_to(session, bot.name, reader, account)
            if known and not speakers.is_called(known, called):
                continue  # they go by that name only where this room cannot read
            profile.name = known or called
            found.append(profile)
        seen.update(person.accounts)
    return found


def _bearing_on(turn: TurnState, told: list[Entry]) -> list[Entry]:
    """Choose among the notes on the speaker: all if they speak of themselves, or else a few."""
    if speakers.says_i(turn.message.text):
        return told
    return _best_first(turn, told)[:_UNPROMPTED_NOTES]


def _best_first(turn: TurnState, rows: Sequence[Line | Entry]) -> list:  # type: ignore[type-arg]
    said = Said([turn.message.text])
    return sorted(
        rows, key=lambda row: (-sum(w in said for w in content_words(row.text or "")), -row.id)
    )


def _render(turn: TurnState, profile: Profile, budget: int) -> str:
    """Render as much of a profile as fits, oldest first, and mark that much as read."""
    transcript, shown = turn.transcript, list[tuple[Line | Entry, str]]()
    label = transcript.label(profile.account, profile.name)
    for row in _best_first(turn, [*profile.lines, *profile.notes, *profile.earlier]):
        if isinstance(row, Entry):
            text = transcript.line(row, _NOTE_TOKENS)
        else:
            past = "no longer so" if row in profile.earlier else ""
            text = dated_line(
                row, tokens.clip(escape(row.text or ""), _NOTE_TOKENS), turn.zone, past
            )
        if (size := tokens.count(text)) <= budget:
            budget -= size
            shown.append((row, text))
    shown.sort(key=lambda one: one[0].time if isinstance(one[0], Entry) else one[0].told_at)
    turn.mark_read([row for row, _ in shown if isinstance(row, Entry)])
    turn.mark_lines([row for row, _ in shown if isinstance(row, Line)])
    return element("about", "\n".join(text for _, text in shown), person=label)


def _is_due(turn: TurnState, note: Entry) -> bool:
    due = note.details.get(notes.DUE)
    if not due or note.details.get(notes.KEPT) or turn.message.trigger:
        return False
    return bool(due <= turn.time.astimezone(turn.zone).date().isoformat())


def _mark_kept(ids: Sequence[int], session: Session, _: Turn) -> None:
    for key in ids:
        note = session.get_one(Entry, key)
        note.details = {**note.details, notes.KEPT: True}
