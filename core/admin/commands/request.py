"""What a command is given, and how it asks for confirmation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from sqlmodel import Session, col, select

from denizen.core.audience import Reader
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory.erasure import Ahead
from denizen.core.memory.people import Person
from denizen.core.store import state
from denizen.core.store.tables import Entry, Job, Line, State, now

VALID_FOR = timedelta(minutes=10)
_OFFER = "offer:"


@dataclass(frozen=True)
class Request:
    session: Session
    bot: Bot
    job: Job
    message: Message
    person: Person
    reader: Reader
    argument: str
    nearest: Sequence[int] = ()
    """The ids of the entries that mean what a `!forget` describes, where none has its words."""
    ahead: Ahead | None = None
    """What was done of a `!confirm` before this transaction."""
    quoted: list[Line | Entry] = field(default_factory=list)
    """The rows that the answer shows. It is taken back if one is erased before it is posted."""

    def offer(self, key: str, value: dict[str, Any] | None) -> None:
        """Keep a value for a few minutes. It holds ids, never text."""
        for row in self.session.exec(
            select(State).where(State.bot == self.bot.name, col(State.key).startswith(_OFFER))
        ):
            if not _is_open(row.value):
                self.session.delete(row)
        self.session.flush()
        expiring = value and value | {"until": (now() + VALID_FOR).isoformat()}
        state.save(self.session, self.bot.name, _OFFER + key, expiring)

    def offered(self, key: str) -> dict[str, Any] | None:
        value: dict[str, Any] | None = state.load(self.session, self.bot.name, _OFFER + key)
        return value if value and _is_open(value) else None


def renew_offer(session: Session, bot: Bot, key: str) -> dict[str, Any] | None:
    """Return an offer that is still open, and keep it so while its work is done."""
    value: dict[str, Any] | None = state.load(session, bot.name, _OFFER + key)
    if not (value and _is_open(value)):
        return None
    state.save(session, bot.name, _OFFER + key, value | {"until": (now() + VALID_FOR).isoformat()})
    return value


def _is_open(offer: dict[str, Any]) -> bool:
    return now() < datetime.fromisoformat(offer["until"])
