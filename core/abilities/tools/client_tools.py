"""Tools that run in the caller's own process. A turn that calls one pauses for its result.

The pause is stored with the model's steps so far, and the job is held. When the results come, the
turn starts again and goes through those steps without asking the model, so its memory edits are
made again, and each call gets the result that is on record.
"""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from pydantic import BaseModel, Field, JsonValue, TypeAdapter
from sqlmodel import Session

from denizen.core.abilities.tools import schemas
from denizen.core.abilities.tools.calls import is_replay
from denizen.core.agent.ability import Ability, Offer
from denizen.core.agent.commit import may_commit
from denizen.core.agent.loop import MOST_CALLS_IN_A_STEP
from denizen.core.agent.markup import element, escape
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import Arguments, Tool, run_call
from denizen.core.base.errors import AwaitingCaller, Refused, ToolError
from denizen.core.base.message import Text
from denizen.core.store import tool_calls
from denizen.core.store.tables import Job
from denizen.core.store.tool_tables import ToolCall

_ERASED = (
    "You began answering this message before, and had tools run for it. Their details have been "
    "erased, and they are not run again. Say what you can without them."
)


class ClientTool(BaseModel):
    """A tool as its caller describes it."""

    name: str = Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$")
    description: Text | None = None
    parameters: dict[str, JsonValue] | None = None

    def as_tool(self, window: int, run: Callable[[str, Arguments, Any], Awaitable[str]]) -> Tool:
        """Return the tool with a schema that providers accept, or raise `schemas.Unusable`."""
        parameters = self.parameters or {"type": "object"}
        found = Tool(self.name, self.description or "", parameters, partial(run, self.name))
        return schemas.portable(found, window)


CLIENT_TOOLS = TypeAdapter(list[ClientTool])


class ClientCall(BaseModel):
    name: str
    arguments: dict[str, Any]
    result: str = ""
    failed: bool = False


class Pause(BaseModel):
    """The `arguments` of a pause's record, whose state is `sent` until the results have come."""

    steps: list[dict[str, Any]]
    """The model's messages with tool calls, since the last pause."""
    calls: list[ClientCall]


class ClientTools(Ability):
    async def offer(self, turn: TurnState) -> Offer:
        described = turn.message.route.get(tool_calls.CLIENT)
        # A reminder keeps the route of the message that set it, but its caller has long gone.
        if not described or turn.message.trigger or turn.is_second_answer:
            return Offer()
        records = await self.bot.db.read(tool_calls.pauses_of, turn.job.id)
        if records:
            turn.progress.on_commit.append(tool_calls.hand_to_trace)
        if any(record.state == "erased" for record in records):
            return Offer(changing=element("note", _ERASED))
        if any(record.state == "sent" for record in records):  # an operator released the job
            await self.bot.db.write(_hold, turn.job.id)
            raise AwaitingCaller
        pauses = [Pause.model_validate(record.arguments) for record in records]
        return Offer(_Calls(turn, CLIENT_TOOLS.validate_python(described), pauses).tools)


class _Calls:
    """One attempt's calls of its caller's tools."""

    def __init__(self, turn: TurnState, described: list[ClientTool], pauses: list[Pause]) -> None:
        self._turn, self._described = turn, described
        self._answered = [call for pause in pauses for call in pause.calls]
        turn.progress.to_resume = [step for pause in pauses for step in pause.steps]
        try:
            self.tools = [one.as_tool(turn.model.window, self._run) for one in described]
        except schemas.Unusable as error:
            raise Refused(f"one of the caller's tools cannot be used, as {error}") from None

    async def _run(self, name: str, arguments: Arguments, _: object) -> str:
        progress = self._turn.progress
        if not progress.answers:  # the model has not been asked yet, so this step is an old one
            return self._recorded(name, arguments)
        if is_replay(self._turn):
            raise ToolError("not run: this is a rehearsal, and only the caller can run this tool.")
        steps = [one.message for one in progress.answers if one.message.get("tool_calls")]
        if progress.wrote_calls_as_text:
            steps = [step | {"content": None} for step in steps]
        pause = Pause(steps=steps, calls=await self._calls_in(steps[-1]["tool_calls"]))
        await self._turn.bot.db.write(self._record, pause)
        raise AwaitingCaller

    def _recorded(self, name: str, arguments: Arguments) -> str:
        for call in self._answered:
            if (call.name, call.arguments) == (name, arguments):
                self._answered.remove(call)
                if call.failed:
                    raise ToolError(escape(call.result))
                return element("result", escape(call.result))
        raise ToolError("not run: the tool was not available then.")

    async def _calls_in(self, step: Sequence[dict[str, Any]]) -> list[ClientCall]:
        """Return all of a step's well-formed calls to the caller, who gets them at once."""
        found = []

        async def note(name: str, arguments: Arguments, _: object) -> str:
            found.append(ClientCall(name=name, arguments=arguments))
            return ""

        noting = {one.name: one.as_tool(self._turn.model.window, note) for one in self._described}
        for call in step[:MOST_CALLS_IN_A_STEP]:
            if call.get("function", {}).get("name") in noting:
                await run_call(call["function"], noting, self._turn)
        return found

    def _record(self, session: Session, pause: Pause) -> None:
        turn = self._turn
        if not may_commit(session, turn):
            raise ToolError("not run: the message has changed, or is gone.")
        record = ToolCall(
            job_id=turn.job.id,
            tool=tool_calls.CLIENT,
            state="sent",
            arguments=pause.model_dump(mode="json"),
            digest="",
            entries=list(turn.progress.read),
            lines=[line.id for line in turn.lines if line.text is not None],
        )
        session.add(record)
        _hold(session, turn.job.id)


def _hold(session: Session, job_id: int) -> None:
    job = session.get_one(Job, job_id)
    if job.state == "waiting" and tool_calls.pauses_of(session, job_id)[-1].state == "sent":
        job.state, job.reason = "held", "waits for its caller to send the results of their tools"
