"""One turn's calls of outside tools: validated, approved, recorded, timed, and never repeated."""

import asyncio
import hashlib
import json
import logging
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from sqlmodel import Session

from denizen.config.tools import ToolSettings
from denizen.core.abilities.tools import approval, returned_files
from denizen.core.abilities.tools.api import TurnContext
from denizen.core.abilities.tools.leaks import LeakGuard
from denizen.core.abilities.tools.outside import Interrupted, capped
from denizen.core.abilities.tools.python_file import LOAD_SECONDS
from denizen.core.abilities.tools.results import Results
from denizen.core.agent.commit import may_commit
from denizen.core.agent.markup import element, escape
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import Arguments, Output, Tool
from denizen.core.audience import audience_of
from denizen.core.base.errors import Gone, OperatorError, Refused, ToolError, TryLater
from denizen.core.base.files import dump_file, load_file
from denizen.core.base.message import storable
from denizen.core.base.secrets import redact
from denizen.core.models import tokens
from denizen.core.platform.dry_run import DryRun
from denizen.core.store import queue, tool_calls
from denizen.core.store.tool_tables import ToolCall

log = logging.getLogger(__name__)

T = TypeVar("T")
_LONGEST_ERROR = 2000
_UNKNOWN = "Its outcome is unknown: it may have taken effect, so do not call it again."
_OUTCOMES = {
    "started": f"The call was cut off. {_UNKNOWN}",
    "rejected": "Not run: the operator rejected this call.",
    "approved": "Not run: the call was approved, but the tool is not available now.",
    "erased": "The details of this call have been erased. Do not make it again.",
}
_EARLIER = (
    "You began answering this message before, and made these calls. They are not made again: "
    "use their outcomes."
)


@dataclass(frozen=True)
class AllowedTool:
    """A tool that this turn may use, with its entry in the bot file."""

    tool: Tool
    settings: ToolSettings

    @property
    def read_only(self) -> bool:
        return self.tool.read_only if self.settings.read_only is None else self.settings.read_only


def is_replay(turn: TurnState) -> bool:
    return turn.surface is not None and str(turn.surface.mode) == "replay"


class Calls:
    def __init__(self, turn: TurnState, allowed: Mapping[str, AllowedTool]) -> None:
        self._turn, self._db, self._allowed = turn, turn.bot.db, allowed
        self._results, self._guard = Results(turn), LeakGuard(turn)
        self._dry = is_replay(turn) or isinstance(turn.surface and turn.surface.platform, DryRun)
        self._earlier: list[ToolCall] = []
        """What may not be run again: the calls of earlier attempts, and those that were cut off."""
        self._matched: set[int] = set()
        """The earlier calls that the model has made again word for word, or has just made."""

    @property
    def tools(self) -> list[Tool]:
        shown = [
            replace(given.tool, name=name, run=partial(self._run, name))
            for name, given in self._allowed.items()
        ]
        return [*shown, self._results.tool] if shown else []

    async def resume(self) -> str:
        """Make the calls that were approved, and say what earlier attempts at this turn did."""
        self._earlier = await self._db.read(self._load)
        if not self._earlier or self._dry:
            return ""
        self._turn.progress.on_commit.append(tool_calls.hand_to_trace)
        for call in self._earlier:
            if call.state == "approved" and (given := self._allowed.get(call.tool)):
                await self._make_approved(given, call)
            returned_files.attach(self._turn, list(map(load_file, call.files)))
            if call.state == "done" and (given := self._allowed.get(call.tool)):
                self._guard.note(given.settings, call.arguments, call.result)
        return self._describe(self._earlier, self._turn.model.window // 8)

    def _load(self, session: Session) -> list[ToolCall]:
        job, message = self._turn.job, self._turn.message
        if is_replay(self._turn):
            job = (
                queue.find(session, job.bot, queue.message_key(message.platform, message.id)) or job
            )
        made = [call for call in tool_calls.of_job(session, job.id) if call.state != "asked"]
        return [call for call in made if call.tool != tool_calls.CLIENT]

    async def _run(self, name: str, arguments: Arguments, _: object) -> str:
        given = self._allowed[name]
        try:
            arguments = self._guard.check(given.settings, arguments)
            text = await self._outcome(name, given, arguments)
        except ToolError as error:
            raise ToolError(escape(_clean(str(error))[:_LONGEST_ERROR])) from None
        if isinstance(text, list):
            advice = "For a call that is really new, first repeat each of these word for word."
            return f"Not run.\n{self._describe(text, self._turn.model.window // 8)}\n{advice}"
        self._guard.note(given.settings, arguments, text)
        return self._results.show(text, given.settings.page_characters)

    async def _outcome(
        self, name: str, given: AllowedTool, arguments: Arguments
    ) -> str | list[ToolCall]:
        """Make a call and return its result, or return the earlier calls that it may reword."""
        checked = await _check(given.tool, arguments)
        if given.read_only and not given.settings.approval:
            return (await self._invoke(given, arguments)).text
        digest = hashlib.sha256(
            json.dumps(checked, sort_keys=True, default=str).encode()
        ).hexdigest()
        earlier = [call for call in self._earlier if call.tool == name]
        if same := [call for call in earlier if call.digest == digest]:
            call = next((call for call in same if call.id not in self._matched), same[-1])
            self._matched.add(call.id)
            return _recorded(call)
        if self._dry:
            return (
                "Not run: this is a rehearsal, and the tool has outside effects or needs approval."
            )
        if unmatched := [call for call in earlier if call.id not in self._matched]:
            return unmatched
        call = ToolCall(
            job_id=self._turn.job.id,
            tool=name,
            state="asked" if given.settings.approval else "started",
            arguments=arguments,
            digest=digest,
            entries=list(self._turn.progress.read),
            lines=[line.id for line in self._turn.lines if line.text is not None],
        )
        ids = await self._db.write(self._record, call)
        if call.state == "asked":
            raise TryLater(f"a call of {name} waits for `denizen approve {call.job_id}`")
        await self._make(given, call, ids)
        return _recorded(call)

    def _record(self, session: Session, call: ToolCall) -> list[int]:
        if not may_commit(session, self._turn):
            raise ToolError("not run: the message has changed, or is gone.")
        if call.state == "asked":
            approval.request(session, self._turn, call)
            return []
        if tool_calls.hand_to_trace not in self._turn.progress.on_commit:
            self._turn.progress.on_commit.append(tool_calls.hand_to_trace)
        others = [one.job.id for one in self._turn.batch if one.job.id != call.job_id]
        return tool_calls.start(session, call, others)

    async def _make_approved(self, given: AllowedTool, call: ToolCall) -> None:
        ids: list[int] = []
        try:
            await _check(given.tool, call.arguments)
            # One that is read-only stays approved in the store, and each attempt makes it: the
            # action that a platform's tool stages belongs to the attempt that commits.
            if not given.read_only:
                call.state = "started"
                ids = await self._db.write(self._record, call)
        except ToolError:
            call.state = "approved"
        else:
            await self._make(given, call, ids)

    async def _make(self, given: AllowedTool, call: ToolCall, ids: list[int]) -> None:
        try:
            output = await self._invoke(given, call.arguments)
            call.result, call.state = output.text, "done"
            call.files = [dump_file(file) for file in output.files]
        except Interrupted as error:
            call.result, call.state = f"{error} {_UNKNOWN}", "failed"
            if call not in self._earlier:
                self._earlier.append(call)
                self._matched.add(call.id)
        except ToolError as error:
            call.result, call.state = _clean(str(error)), "failed"
        await self._db.write(tool_calls.finish, call, ids)

    async def _invoke(self, given: AllowedTool, arguments: Arguments) -> Output:
        """Run a tool, and add the files that it returns to the reply."""
        work = given.tool.run(arguments, _context(self._turn))
        returned = await _limited(given.tool.name, work, given.settings.seconds)
        before = list(self._turn.progress.files.values())
        lines = returned_files.attach(
            self._turn, () if isinstance(returned, str) else returned.files
        )
        added = [file for file in self._turn.progress.files.values() if file not in before]
        return Output(_clean("\n".join([*lines, str(returned)]) if lines else str(returned)), added)

    def _describe(self, calls: list[ToolCall], budget: int) -> str:
        share, shown = budget // max(len(calls), 1) // 2, []
        for call in calls:
            asked = escape(json.dumps(call.arguments, ensure_ascii=False))
            said = _OUTCOMES.get(call.state, call.result)[: share * 8]
            parts = [
                element("arguments", tokens.clip(asked, share)),
                element(
                    "error" if call.state == "failed" else "result",
                    tokens.clip(escape(said), share),
                ),
            ]
            shown.append(element("call", "".join(parts), tool=call.tool))
        return element("earlier_calls", "\n".join([_EARLIER, *shown])) if calls else ""


def _recorded(call: ToolCall) -> str:
    if call.state != "done":
        raise ToolError(_OUTCOMES.get(call.state, call.result))
    return call.result


async def _check(tool: Tool, arguments: Arguments) -> object:
    if tool.check is None:
        return arguments
    return await _limited(tool.name, tool.check(arguments), 2 * LOAD_SECONDS)


async def _limited(name: str, work: Awaitable[T], seconds: float) -> T:
    """Await a tool under a time limit. Whatever goes wrong costs this call, never the turn."""
    try:
        async with asyncio.timeout(seconds):
            return await work
    except ToolError:
        raise
    except TimeoutError:
        log.warning(
            "the tool %s was stopped after %g s; raise its `seconds` if need be", name, seconds
        )
        raise Interrupted(f"the tool took over {seconds:g} seconds, and was stopped.") from None
    except (Gone, Refused, TryLater) as error:  # from a platform
        raise ToolError(str(error)) from None
    except (Exception, SystemExit) as error:
        log.error(
            "the tool %s failed: %s", name, error, exc_info=not isinstance(error, OperatorError)
        )
        raise Interrupted(f"the tool failed ({type(error).__name__}).") from None


def _clean(text: str) -> str:
    return redact(storable(capped(text)))


def _context(turn: TurnState) -> TurnContext:
    message = turn.message
    return TurnContext(
        bot=turn.bot.name,
        platform=message.platform,
        person=message.account,
        name=message.name,
        is_owner="owners" in turn.draft.roles,
        audience=audience_of(message),
        community=message.community,
        room=message.room,
        thread=message.thread,
        message_id=message.id,
    )
