"""What a command is given, and how it asks for confirmation."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlmodel import Session

from denizen.core.audience import Reader
from denizen.core.bot import Bot
from denizen.core.memory.people import Person
from denizen.core.message import Message
from denizen.core.store import state
from denizen.core.store.tables import Job, now

VALID_FOR = timedelta(minutes=10)


@dataclass(frozen=True)
class Request:
    session: Session
    bot: Bot
    job: Job
    message: Message
    person: Person
    reader: Reader
    argument: str

    def offer(self, key: str, value: dict[str, Any] | None) -> None:
        """Keep a value for a few minutes. It holds ids, never text."""
        expiring = value and value | {"until": (now() + VALID_FOR).isoformat()}
        state.save(self.session, self.bot.name, key, expiring)

    def offered(self, key: str) -> dict[str, Any] | None:
        value = state.load(self.session, self.bot.name, key)
        return value if value and now() < datetime.fromisoformat(value["until"]) else None
