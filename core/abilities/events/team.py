"""Message another bot, and wait for its answer or not.

A question that is waited for is a job with a lane and a slot of its own, so it never queues behind
its asker. Its key counts the turn's questions, so a retry finds the answer however it rewords them.
"""

import asyncio
import time
from collections import Counter
from functools import partial

from sqlmodel import Session

from denizen.config.events import Teammate
from denizen.config.section import nearest
from denizen.core.abilities.events import dispatch, pending, schemas
from denizen.core.abilities.events.dispatch import Chain
from denizen.core.abilities.tools import links
from denizen.core.agent.ability import Ability, Offer
from denizen.core.agent.commit import may_commit
from denizen.core.agent.markup import element, escape, unescape
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import tool
from denizen.core.base.errors import ToolError
from denizen.core.store import log as causes
from denizen.core.store.event_tables import Event
from denizen.core.store.tables import Entry, Job, Turn

_MOST_IN_A_TURN = 10
_POLL_SECONDS = 0.1
_LATER = "If it answers, that starts a new turn of yours. Do not ask again."


class Team(Ability):
    async def offer(self, turn: TurnState) -> Offer:
        team = self.bot.settings.team
        if not (team and turn.model.calls_tools and Chain(turn).may_go_on):
            return Offer()
        listed = [f"- {mate.bot}: {mate.description}".rstrip(": ") for mate in team]
        steady = "\n".join(["With message_bot you can reach these bots:", *listed])
        return Offer([tool(_TeamTool().message_bot)], steady)


class _TeamTool:
    """One turn's use of the tool."""

    def __init__(self) -> None:
        self.awaited: Counter[str] = Counter()
        self.sent: list[tuple[str, str]] = []

    async def message_bot(self, turn: TurnState, bot: str, message: str, wait: bool = True) -> str:
        """Message a bot of your team. It sees nothing of this conversation, so tell it all that
        it needs. With wait false, its answer comes later, in a new turn."""
        team, text = {mate.bot: mate for mate in turn.bot.settings.team}, unescape(message).strip()
        if bot not in team:
            raise ToolError(f"that bot is not in your team; {nearest(bot, list(team))}")
        if not 0 < len(text) <= schemas.MOST_CHARACTERS:
            raise ToolError(
                f"message must have between 1 and {schemas.MOST_CHARACTERS} characters."
            )
        if turn.surface and turn.surface.mode == "replay":
            return "Not run: this is a rehearsal, and the tool has outside effects."
        if bot not in turn.bot.peers:
            raise ToolError(f"{bot} is not running.")
        if self.awaited.total() + len(self.sent) >= _MOST_IN_A_TURN:
            raise ToolError(f"one turn sends at most {_MOST_IN_A_TURN} messages to bots.")
        if wait:
            self.awaited[bot] += 1
            return await _ask(turn, team[bot], text, self.awaited[bot])
        if (bot, text) not in self.sent:
            self.sent.append((bot, text))
            turn.progress.on_commit.append(partial(self._send, turn, bot, text))
        return f"It is sent when you end this turn. {_LATER}"

    def _send(self, turn: TurnState, bot: str, text: str, session: Session, row: Turn) -> None:
        number = self.sent.index((bot, text))
        # An earlier attempt may have waited for this very question.
        earlier = dispatch.find(session, _key(turn, bot, self.awaited[bot] + 1))
        if earlier and session.get_one(Entry, earlier.entry_id).text == text:
            return _stop_waiting(session, earlier)
        if Chain(turn).events_left(session) < 1:
            return Chain(turn).report_cut(session)
        _put(session, turn, bot, text, f"question:{row.id}:{number}", awaited=False)


def _key(turn: TurnState, bot: str, number: int) -> str:
    return f"ask:{turn.job.id}:{bot}:{number}"


async def _ask(turn: TurnState, mate: Teammate, text: str, number: int) -> str:
    db, deadline = turn.bot.db, time.monotonic() + mate.wait_seconds
    question = await db.write(_begin, turn, mate.bot, text, _key(turn, mate.bot, number))
    turn.bot.wake()
    while time.monotonic() < deadline and await db.read(_state, question) == "waiting":
        await asyncio.sleep(_POLL_SECONDS)
    question, asked, answer = await db.write(_outcome, question.id)
    if not question.awaited:
        return f"{mate.bot} has not answered yet. {_LATER}"
    turn.mark_read([entry for entry in (asked, answer) if entry])
    said = answer and answer.text and element("answer", escape(answer.text), from_=mate.bot)
    said = said or f"{mate.bot} gave no answer."
    if asked.text in (text, None):
        return said
    earlier = element("question", escape(asked.text or ""))
    return f"Not sent: you began this turn before, and asked this.\n{earlier}\n{said}"


def _begin(session: Session, turn: TurnState, bot: str, text: str, key: str) -> Event:
    earlier = dispatch.find(session, key)
    if earlier is None and not may_commit(session, turn):
        raise ToolError("not sent: the message has changed, or is gone.")
    if earlier is None and Chain(turn).events_left(session) < 1:
        raise ToolError("not sent: too many messages have gone between bots over this.")
    if question := earlier or _put(session, turn, bot, text, key, awaited=True):
        return question
    raise ToolError(f"not sent: this person has asked {bot} to keep nothing of theirs.")


def _put(
    session: Session, turn: TurnState, bot: str, text: str, key: str, *, awaited: bool
) -> Event | None:
    posts = turn.message.trigger is None or turn.message.trigger.posts
    content, known = pending.from_turn(session, turn, text), links.are_known(turn, text)
    stored = dispatch.store_for(session, bot, content, posts=posts, known_links=known)
    if stored is None:
        return None
    chain = Chain(turn).next()
    event = Event(bot=bot, key=key, kind="question", entry_id=stored.id, awaited=awaited, **chain)
    if not awaited:
        return dispatch.enqueue(session, event, stored.account)
    cause = causes.of_job(session, turn.job.id)
    return dispatch.enqueue(session, event, stored.account, cause=cause, lane=key)


def _state(session: Session, question: Event) -> str:
    return session.get_one(Job, question.job_id).state


def _outcome(session: Session, question_id: int) -> tuple[Event, Entry, Entry | None]:
    question = session.get_one(Event, question_id)
    if _state(session, question) != "done":
        question.awaited = False
    answer = session.get(Entry, question.answer_id) if question.answer_id else None
    return question, session.get_one(Entry, question.entry_id), answer


def _stop_waiting(session: Session, question: Event) -> None:
    if question.awaited and question.answer_id:
        dispatch.deliver_answer(session, question, session.get_one(Entry, question.answer_id))
    question.awaited = False
