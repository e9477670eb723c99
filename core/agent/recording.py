"""What a turn leaves behind to explain itself: its lines in the log, its trace, and its moment."""

import hashlib
import json
from datetime import datetime

from pydantic import BaseModel, ConfigDict
from sqlmodel import Session, func, select

from denizen.config.loader import BotFile
from denizen.core.agent.state import TurnState
from denizen.core.base.message import Message
from denizen.core.base.via import Via
from denizen.core.memory import traces
from denizen.core.memory.emotion import Feeling
from denizen.core.store import log, prepared
from denizen.core.store.prepared import Prepared
from denizen.core.store.queue import BACKGROUND
from denizen.core.store.tables import Entry, Turn, now

_LAST_ENTRY = Prepared(select(func.max(Entry.id)))


class Start(BaseModel):
    """What a replay needs besides the trace's own lists of entries and lines."""

    model_config = ConfigDict(frozen=True)

    messages: list[Message]
    time: datetime
    length: int
    last_entry: int
    mood: tuple[str, float]
    mode: str
    via: Via | None = None
    """The surface, if it is not the job's: a schedule writes for its destination."""
    accounts: list[str] = []
    """The speaker's other accounts."""
    communities: list[str] = []
    timezone: str | None = None
    summaries: list[int] = []
    referred: list[int] = []
    images: list[str] = []
    recall: int = 0
    """The bot's setting, under which it found `recalled`."""
    recalled: list[int] = []

    @property
    def feeling(self) -> Feeling:
        return Feeling(*self.mood)


def version_of(file: BotFile) -> str:
    """Return a hash of a bot file's keys.

    It hashes them as written, so a comment changes nothing and no `${SECRET}` is read.
    """
    written = json.dumps(file.document.data, default=str)
    return hashlib.sha256(written.encode()).hexdigest()[:12]


def record(session: Session, turn: TurnState, row: Turn) -> None:
    """Log and trace a turn. Call it first, since the turn is the cause of all that it stores."""
    log.begin_turn(session, row)
    for waiting in turn.batch[1:]:
        log.append(session, row.bot, "collected", cause=log.of_job(session, waiting.job.id))
    for answer in turn.progress.answers:
        offered = {tool["function"]["name"] for tool in answer.sent.get("tools", [])}
        for call in answer.message.get("tool_calls", []):
            # A name that the model made up could be anyone's words.
            name = call.get("function", {}).get("name")
            log.append(session, row.bot, "tool", name=name if name in offered else "")
    if _is_traced(turn):
        _trace(session, turn, row, None if row.kind in BACKGROUND else _start_of(session, turn))


def record_failure(session: Session, turn: TurnState) -> None:
    """Trace a turn that brought no answer. A job keeps the trace of its latest failure only."""
    if not _is_traced(turn):
        return
    job = turn.job
    row = traces.failed_turn(session, job.id)
    if row is None:
        row = Turn(bot=job.bot, kind=traces.FAILED, job_id=job.id, account=turn.message.account)
        row.conversation_id = job.conversation_id
        row = prepared.add(session, row)
        log.begin_turn(session, row)
    else:
        row.time = now()
        traces.drop(session, [row.id])
    # An event's message quotes stored entries, which erasing could not find in a moment.
    _trace(session, turn, row, None if turn.message.trigger else _start_of(session, turn))
    traces.tie_to_messages(session, row, [waiting.message for waiting in turn.batch])


def _is_traced(turn: TurnState) -> bool:
    may_keep = turn.person.remember or turn.job.kind == "fold"
    return bool(turn.bot.config.settings.trace_days and turn.progress.answers) and may_keep


def _trace(session: Session, turn: TurnState, row: Turn, start: object) -> None:
    shown = traces.Shown(
        entries=list(turn.progress.read.values()),
        lines=turn.lines,
        summaries=turn.summaries,
        # An event's message only quotes entries, and must not keep their words alive.
        messages=[] if turn.message.trigger else [waiting.message for waiting in turn.batch],
    )
    traces.record(session, row, turn.progress.answers, shown, version_of(turn.bot.file), start)


def _start_of(session: Session, turn: TurnState) -> object:
    start = Start(
        messages=[waiting.message for waiting in turn.batch] or [turn.message],
        time=turn.time,
        length=turn.conversation.length,
        last_entry=_LAST_ENTRY.value(session) or 0,
        mood=(turn.feeling.mood, turn.feeling.intensity),
        mode=turn.surface.mode if turn.surface else "live",
        via=turn.surface.via if turn.surface and turn.surface.via != turn.job.via else None,
        accounts=[key for key in turn.person.accounts if key != turn.message.account],
        communities=sorted(turn.person.communities),
        timezone=turn.person.timezone,
        summaries=[summary.id for summary in turn.summaries],
        referred=[entry.id for entry in turn.referred],
        images=turn.images,
        recall=turn.bot.settings.recall,
        recalled=[hit.entry.id for hit in turn.progress.recalled or ()],
    )
    return start.model_dump(mode="json", exclude_defaults=True)
