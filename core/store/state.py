"""Small named values, for one bot or, under `EVERY_BOT`, for the whole store."""

from typing import Any

from sqlmodel import Session

from denizen.core.store.tables import State

EVERY_BOT = ""


def load(session: Session, bot: str, key: str) -> Any:
    row = session.get(State, (bot, key))
    return row.value if row else None


def save(session: Session, bot: str, key: str, value: Any) -> None:
    """None removes the value."""
    if value is not None:
        session.merge(State(bot=bot, key=key, value=value))
    elif row := session.get(State, (bot, key)):
        session.delete(row)
    session.flush()


def setdefault(session: Session, bot: str, key: str, value: Any) -> Any:
    if load(session, bot, key) is None:
        save(session, bot, key, value)
    return load(session, bot, key)
