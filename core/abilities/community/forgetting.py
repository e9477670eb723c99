"""Let the model open the offer that `!forget` makes, when someone asks in their own words."""

from functools import partial

from sqlmodel import Session

from denizen.core.agent.ability import Ability, Offer
from denizen.core.agent.markup import one_line, unescape
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import tool
from denizen.core.base.errors import ToolError
from denizen.core.store import queue
from denizen.core.store.tables import Job, Turn

_LONGEST = 200


class Forgetting(Ability):
    async def offer(self, turn: TurnState) -> Offer:
        message = turn.message
        may_ask = message.author == "person" and message.addressed
        return Offer([tool(forget)] if may_ask and self.bot.settings.memory_tools != "none" else [])


async def forget(turn: TurnState, words: str) -> str:
    """When asked to forget something: its key words, or "me"."""
    words = one_line(unescape(words))[:_LONGEST]
    if not words:
        raise ToolError('give a few words of the thing to forget, or "me".')
    if not turn.progress.handed_over:
        turn.progress.handed_over = True
        turn.progress.on_commit.append(partial(_ask_as_command, turn, words))
    return "They will be asked to confirm. Nothing is erased yet."


def _ask_as_command(turn: TurnState, words: str, session: Session, row: Turn) -> None:
    """Queue the speaker's own `!forget`, so that code writes the offer and awaits `!confirm`."""
    command = turn.message.model_copy(update={"text": f"!forget {words}"})
    job = Job(
        bot=row.bot,
        kind="control",
        key=f"forget:{row.id}",
        lane=f"control:{row.bot}",
        via=turn.job.via,
        room=turn.job.room,
        account=command.account,
        conversation_id=row.conversation_id,
        payload=command.model_dump(mode="json"),
    )
    queue.add(session, job)
