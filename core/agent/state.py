"""Load what a turn is given, under the audience rule, and keep track of what it does."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any

from sqlmodel import Session, col, select

from denizen.config.bot import Writer
from denizen.config.timing import time_zone
from denizen.core.agent.draft import Draft
from denizen.core.agent.transcript import Transcript
from denizen.core.audience import Reader
from denizen.core.base.files import File
from denizen.core.base.message import Message
from denizen.core.bot import Bot, Room, Surface
from denizen.core.memory import emotion, history, people, summaries, zones
from denizen.core.memory.blocks import Block, BlockSpec, load_blocks
from denizen.core.memory.emotion import Feeling
from denizen.core.memory.people import Person
from denizen.core.models.client import Answer, Model
from denizen.core.search.hybrid import Hit
from denizen.core.store import prepared
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import (
    Conversation,
    Entry,
    Job,
    Line,
    Summary,
    Supersession,
    Turn,
    now,
)
from denizen.core.work.waiting import Waiting

MOST_RECENT = 300
_TEXTS = {
    table: Prepared(select(table.id, table.text, *more).where(one_of(table.id, given("ids"))))
    for table, more in ((Entry, [Entry.scope]), (Line, [Line.scope]), (Summary, []))
}
# A line that the operator removes or narrows keeps its row, and is superseded by an empty one.
_WITHDRAWN = Prepared(
    select(Line.id)
    .join(Supersession, col(Supersession.new_id) == Line.id)
    .where(one_of(Supersession.old_id, given("ids")), col(Line.text).is_(None))
    .where(Line.origin == "operator", col(Line.created).between(given("first"), given("last")))
)


@dataclass
class Progress:
    """What a turn has done so far, besides its memory edits."""

    read: dict[int, Entry] = field(default_factory=dict)
    """Every entry that went into a prompt."""
    lines: dict[int, Line] = field(default_factory=dict)
    """Every line that went into a prompt from outside the turn's own blocks."""
    stored: list[Entry] = field(default_factory=list)
    """The messages and the reply that its commit has put in the history."""
    caused_by: dict[str, float] = field(default_factory=dict)
    """The accounts that its calls count against, with their weights. If empty, the job's."""
    handed_over: bool = False
    """Whether code answers in the model's stead."""
    wrote_calls_as_text: bool = False
    recalled: list[Hit] | None = None
    """A replay is given what its turn recalled, because the ranking moves as the memory grows."""
    summarize_through: int | None = None
    """The place up to which history should now be summarized, if it is near its limit."""
    answers: list[Answer] = field(default_factory=list)
    to_resume: list[dict[str, Any]] = field(default_factory=list)
    """The model's steps from before a pause, whose tool calls the loop goes through again."""
    files: dict[str, File] = field(default_factory=dict)
    """What tools have returned for the reply to carry, by name."""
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
    is_second_answer: bool = False
    """Whether the first reply to this message was withdrawn, because it held erased words."""
    progress: Progress = field(default_factory=Progress)
    loaded_at: datetime = field(default_factory=now)

    @cached_property
    def room(self) -> Room:
        """Return what the bot is like here. With `thread: single`, only the message knows where."""
        if self.conversation.room is None:
            return self.bot.room(self.message)
        return self.bot.room_of(self.job, self.conversation)

    @cached_property
    def model(self) -> Model:
        """Return the model that this turn asks, and by which all that it is shown is sized."""
        return self.room.model_for(self.job)

    @property
    def lines(self) -> list[Line]:
        """Return every line that the turn has been shown."""
        blocks = self.draft.blocks.values()
        own = {line.id: line for block in blocks for line in [*block.headings, *block.lines]}
        return list((own | self.progress.lines).values())

    @cached_property
    def zone(self) -> tzinfo:
        """Return the speaker's time zone: the one that they told, the platform's, or the bot's."""
        human = self.draft.blocks.get("human")
        platforms = self.person.timezone or self.message.timezone
        return zone_of(self.bot, human, self.message.name, platforms)

    @property
    def room_zone(self) -> tzinfo:
        return time_zone(self.bot.settings.timezone)

    @cached_property
    def transcript(self) -> Transcript:
        """Return the renderer that gives each person one label throughout this turn's prompts."""
        transcript = Transcript(self.bot.name, self.zone)
        transcript.introduce(self.recent)  # first, so that labels stay the same from turn to turn
        if self.message.person:
            transcript.label(self.message.account, self.message.name)
        return transcript

    @property
    def speaker(self) -> str:
        return self.transcript.label(self.message.account, self.message.name)

    def spec_of(self, label: str) -> BlockSpec:
        return next(spec for spec in self.bot.specs if spec.label == label)

    def mark_read(self, entries: list[Entry]) -> None:
        self.progress.read.update((entry.id, entry) for entry in entries)

    def mark_lines(self, lines: list[Line]) -> None:
        self.progress.lines.update((line.id, line) for line in lines)

    def is_stale(self, session: Session) -> bool:
        """Tell whether anything that the turn read was erased, edited or narrowed meanwhile."""
        checks: list[tuple[Any, Iterable[Entry | Line | Summary]]] = [
            (Entry, self.progress.read.values()),
            (Line, self.lines),
            (Summary, self.summaries),
        ]
        for table, rows in checks:
            seen = {row.id: row for row in rows if row.text is not None}
            stored = _TEXTS[table].all(session, ids=seen) if seen else []
            if len(stored) != len(seen):
                return True
            for key, text, *scope in stored:
                if text != seen[key].text or self._was_narrowed(session, seen[key], *scope):
                    return True
        lines = [line.id for line in self.lines if line.origin != "file"]
        return bool(lines and _WITHDRAWN.all(session, ids=lines, first=self.loaded_at, last=now()))

    def _was_narrowed(self, session: Session, row: Any, scope: str | None = None) -> bool:
        if scope is None or scope == row.scope or self.reader.may_read(scope):
            return False
        # A room that narrows as a whole takes its running turn with it.
        ours = row.conversation_id == self.conversation.id
        return not (ours and prepared.get(session, Conversation, self.conversation.id).narrowed)


def zone_of(bot: Bot, human: Block | None, name: str, platforms: str | None) -> tzinfo:
    """Return a person's time zone, given their block and the zone that their platform tells."""
    told = [line.text or "" for line in sorted(human.lines, key=lambda x: x.id)] if human else []
    return zones.of_person(told, name, platforms) or time_zone(bot.settings.timezone)


def load_turn(
    session: Session, bot: Bot, job: Job, message: Message, *, sleeping: bool
) -> TurnState:
    surface = bot.surfaces.get(job.via)
    person = people.find(session, bot.name, message.account)
    reader = bot.reader(message, person)
    time = message.time if surface and surface.mode == "simulated" else now()
    feeling = emotion.current(session, bot.name, bot.settings.emotion, time)
    blocks = load_blocks(session, bot.specs, reader, message.account, person.accounts)
    if "emotion" in blocks:
        blocks["emotion"] = emotion.with_current_reasons(blocks["emotion"], feeling)
    roles: set[Writer] = {"anyone", "bot", "sleep"} if sleeping else {"anyone", "bot"}
    owners = bot.is_owner(message.account) or (surface and surface.mode == "chat")
    if not (sleeping or message.trigger):  # an event may hold anyone's words
        roles |= {"owners", "staff"} if owners else {"staff"} if message.staff else set()
    for label, block in blocks.items():
        if block.spec.per_person and message.person is None:
            blocks[label] = Block(replace(block.spec, writable_by="operator"), [])
    conversation = prepared.get(session, Conversation, job.conversation_id)
    draft = Draft(bot, blocks, frozenset(roles))
    return TurnState(bot, surface, job, message, conversation, person, reader, time, feeling, draft)


def with_conversation(session: Session, turn: TurnState) -> TurnState:
    """Add the conversation's summaries, the messages since, and those that are replied to."""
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
    replayed = turn.surface is not None and turn.surface.mode == "replay"
    again = any(entry.turn_id for entry in since if entry.ref in new and entry.author != "self")
    return replace(
        turn,
        summaries=spans,
        recent=recent,
        referred=referred,
        is_second_answer=again and not replayed,
    )
