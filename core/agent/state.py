"""Load what a turn is given, under the audience rule, and keep track of what it does."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sqlmodel import Session, select

from denizen.config.bot import Writer
from denizen.core.agent.draft import Draft
from denizen.core.audience import Reader
from denizen.core.base.message import Message
from denizen.core.bot import Bot, Surface
from denizen.core.memory import emotion, history, people, summaries
from denizen.core.memory.blocks import Block, load_blocks
from denizen.core.memory.emotion import Feeling
from denizen.core.memory.people import Person
from denizen.core.models.client import Answer
from denizen.core.search.hybrid import Hit
from denizen.core.store import prepared
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Conversation, Entry, Job, Line, Summary, Turn, now
from denizen.core.work.waiting import Waiting

MOST_RECENT = 300
OTHERS_SHOWN = 2
_TEXTS = {
    table: Prepared(select(table.id, table.text).where(one_of(table.id, given("ids"))))
    for table in (Entry, Line, Summary)
}
_ZONE = re.compile(r"\b[A-Z][a-z]+/[A-Z][\w/+-]+")


@dataclass
class Progress:
    """What a turn has done so far, besides its memory edits."""

    read: dict[int, Entry] = field(default_factory=dict)
    """Every entry that went into a prompt."""
    recalled: list[Hit] | None = None
    """A replay is given what its turn recalled, because the ranking moves as the memory grows."""
    summarize_through: int | None = None
    """The place up to which history should now be summarized, if it is near its limit."""
    answers: list[Answer] = field(default_factory=list)
    on_commit: list[Callable[[Session, Turn], None]] = field(default_factory=list)
    """What tools have put off until the turn's own transaction, so that it happens once."""
    conditions: list[Callable[[Session], bool]] = field(default_factory=list)
    """What tools relied on. If one no longer holds at the commit, the turn runs again."""


@dataclass(frozen=True)
class TurnState:
    """What a turn was given. All that it changes as it runs is in `draft` and `progress`."""

    bot: Bot
    surface: Surface | None
    job: Job
    message: Message
    """The message being answered; in the background, the last one that was."""
    conversation: Conversation
    person: Person
    reader: Reader
    time: datetime
    feeling: Feeling
    draft: Draft
    batch: list[Waiting] = field(default_factory=list)
    """Each message that a reply answers. `message` then holds all of their words."""
    images: list[str] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list)
    recent: list[Entry] = field(default_factory=list)
    referred: list[Entry] = field(default_factory=list)
    others: list[tuple[Entry, Block]] = field(default_factory=list)
    """The human blocks of the last few other speakers, each with their last message."""
    progress: Progress = field(default_factory=Progress)

    @property
    def lines(self) -> list[Line]:
        blocks = [*self.draft.blocks.values(), *(block for _, block in self.others)]
        return [line for block in blocks for line in [*block.headings, *block.lines]]

    @property
    def zone(self) -> tzinfo:
        """A zone that the person told is a line of their block, so it keeps its audience."""
        told = _ZONE.findall(self.draft.blocks["human"].text)
        for name in filter(None, [*reversed(told), self.person.timezone, self.message.timezone]):
            try:
                return ZoneInfo(name)
            except (ZoneInfoNotFoundError, ValueError, OSError):
                continue
        return UTC

    def mark_read(self, entries: list[Entry]) -> None:
        self.progress.read.update((entry.id, entry) for entry in entries)

    def is_stale(self, session: Session) -> bool:
        """Whether text that this turn read was erased or edited since: it must run again."""
        checks: list[tuple[Any, Iterable[Entry | Line | Summary]]] = [
            (Entry, self.progress.read.values()),
            (Line, self.lines),
            (Summary, self.summaries),
        ]
        for table, rows in checks:
            seen = {row.id: row.text for row in rows if row.text is not None}
            if seen and dict(_TEXTS[table].all(session, ids=seen)) != seen:
                return True
        return False


def load_turn(
    session: Session, bot: Bot, job: Job, message: Message, *, sleeping: bool
) -> TurnState:
    surface = bot.surfaces.get(job.via)
    person = people.find(session, bot.name, message.account)
    reader = bot.reader(message, person)
    time = message.time if surface and surface.mode == "simulated" else now()
    feeling = emotion.current(session, bot.name, bot.settings.emotion, time)
    blocks = load_blocks(session, bot.specs, reader, message.account, person.accounts)
    blocks["emotion"] = emotion.with_current_reasons(blocks["emotion"], feeling)
    roles: set[Writer] = {"bot", "sleep"} if sleeping else {"bot"}
    owners = bot.is_owner(message.account) or (surface and surface.mode == "chat")
    if owners and not (sleeping or message.trigger):  # an event may hold anyone's words
        roles.add("owners")
    for label, block in blocks.items():
        if block.spec.per_person and message.person is None:
            blocks[label] = Block(replace(block.spec, writable_by="operator"), [])
    conversation = prepared.get(session, Conversation, job.conversation_id)
    draft = Draft(bot, blocks, frozenset(roles))
    return TurnState(bot, surface, job, message, conversation, person, reader, time, feeling, draft)


def with_conversation(session: Session, turn: TurnState) -> TurnState:
    """Add the summary, the messages since, and what is known of the others who wrote them."""
    bot, message = turn.bot, turn.message
    spans = summaries.newest(session, turn.conversation.id)
    summarized = spans[0].last if spans else 0
    since = history.between(
        session, turn.conversation.id, turn.reader, summarized, newest=MOST_RECENT
    )
    new = {message.id, *(waiting.message.id for waiting in turn.batch)}
    recent = [e for e in since if e.platform != message.platform or e.ref not in new]
    quoted = [history.find(session, bot.name, message.platform, ref) for ref in message.refers_to]
    referred = history.readable(session, turn.reader, [entry.id for entry in quoted if entry])
    others = _other_speakers(session, turn, recent)
    return replace(turn, summaries=spans, recent=recent, referred=referred, others=others)


def _other_speakers(
    session: Session, turn: TurnState, recent: list[Entry]
) -> list[tuple[Entry, Block]]:
    human = [spec for spec in turn.bot.specs if spec.label == "human"]
    seen, others = set(turn.person.accounts), []
    for entry in reversed(recent):
        if entry.author in ("self", "event") or entry.account is None or entry.account in seen:
            continue
        accounts = people.find(session, turn.bot.name, entry.account).accounts
        block = load_blocks(session, human, turn.reader, entry.account, accounts)["human"]
        others.append((entry, block))
        seen.update(accounts)
        if len(others) == OTHERS_SHOWN:
            break
    return others
