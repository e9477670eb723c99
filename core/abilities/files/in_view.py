"""What a conversation keeps in its prompt. Only names are stored; the text is read each turn."""

from typing import Any

from sqlmodel import Session

from denizen.core.abilities import paging
from denizen.core.agent.state import TurnState
from denizen.core.base.errors import ToolError
from denizen.core.store import state
from denizen.core.store.tables import Turn

MOST = 4


def load(session: Session, turn: TurnState, kind: str) -> dict[str, Any]:
    """Return what the conversation keeps in view, the newest first."""
    return dict(state.load(session, turn.bot.name, _key(turn, kind)) or [])


def keep(turn: TurnState, kind: str, name: str, value: object) -> None:
    """Keep a name in view once the turn commits, dropping the oldest. None removes it."""

    def effect(session: Session, _: Turn) -> None:
        others = [item for item in load(session, turn, kind).items() if item[0] != name]
        kept = others if value is None else [(name, value), *others]
        state.save(session, turn.bot.name, _key(turn, kind), kept[:MOST] or None)

    turn.progress.on_commit.append(effect)


def part_of(text: str, number: int, budget: int) -> tuple[str, str | None]:
    """Return one page of a text, and a label such as "2 of 3" if it has several. It blocks."""
    parts = list(paging.pages(text, budget))
    if not 1 <= number <= len(parts):
        raise ToolError(f"part must be from 1 to {len(parts)}.")
    return parts[number - 1], f"{number} of {len(parts)}" if len(parts) > 1 else None


def _key(turn: TurnState, kind: str) -> str:
    return f"in-view:{kind}:{turn.conversation.id}"
