"""Stand between a story's bots and their models: record requests, script answers, and pay."""

import json
import uuid
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from sqlmodel import Session, col, select

from denizen.config.loader import Config
from denizen.config.models import ModelSettings
from denizen.core.admin.stories.format import ScriptedAnswer
from denizen.core.admin.stories.results import StepResult, ToolCall, Usage
from denizen.core.agent.ability import Offer
from denizen.core.agent.markup import element, escape
from denizen.core.agent.output import SILENCE
from denizen.core.base.errors import OperatorError, TryLater
from denizen.core.base.via import Via
from denizen.core.bot import Bot, Extension
from denizen.core.models.client import Answer, Model, OnText, Request
from denizen.core.store import queue
from denizen.core.store.database import Database
from denizen.core.store.tables import Job, Spend, now
from denizen.core.work import budget, retries
from denizen.core.work.attempts import Handler

VIA = Via("story")
REPLY, GATE = "reply", "gate"
_METERED = ("embedding", "transcription", "unused")
_kind: ContextVar[str] = ContextVar("kind", default=REPLY)


class Abandoned(Exception):
    """The job that asked the model is dropped: it is skipped, or the story cannot go on."""


class Script:
    """Answers each request of the current step, from the story or else from the real model."""

    def __init__(self, usage: Usage, *, no_model: bool) -> None:
        self.usage, self.no_model = usage, no_model
        self.error: str | None = None
        self._ledger: Database | None = None
        self.begin(StepResult(0, ""), {})

    def begin(
        self,
        step: StepResult,
        answers: Mapping[str, Sequence[ScriptedAnswer]],
        *,
        waiting: bool = False,
        skip: Collection[str] = (),
    ) -> None:
        """Start to record a step. Background work is done only while `waiting`."""
        self.step, self._waiting, self._skip = step, waiting, skip
        self.answers = {kind: deque(given) for kind, given in answers.items()}

    def writing(self, text: str) -> None:
        """Ignore partial text: a story checks only what is posted."""

    def used_tool(self, name: str, arguments: dict[str, object], failed: bool) -> None:
        if _kind.get() == REPLY:
            self.step.tool_calls.append(ToolCall(name, arguments, failed))

    def handler(self, real: Handler) -> Handler:
        """Wrap a job's handler, so that its requests are known by their kind of work."""

        async def handle(bot: Bot, job: Job) -> None:
            background = job.kind in queue.BACKGROUND
            if background and not self._waiting:  # or the real clock would decide when it runs
                return await bot.db.write(_put_off, job.id)
            _kind.set(job.kind if background else GATE if job.kind == "listen" else REPLY)
            try:
                await real(bot, job)
            except Abandoned:
                await bot.db.write(queue.finish, job.id)

        return handle

    def scripted(self, model: Model, request: Request) -> Answer | None:
        """Record a request, and answer it unless that is for the real model to do."""
        kind = _kind.get()
        self.step.requests.append(_text_of(request))
        if self.error:
            raise Abandoned
        background = kind in queue.BACKGROUND
        if self.answers.get(kind):
            given = self.answers[kind].popleft()
        elif self.no_model or (background and {kind, "all"} & set(self._skip)):
            self.step.unanswered.append(kind)
            if background:
                raise Abandoned
            given = ScriptedAnswer(text=SILENCE)  # so the message still joins the history
        else:
            return None
        message: dict[str, Any] = {"role": "assistant", "content": given.text or None}
        if given.tool:
            function = {"name": given.tool, "arguments": json.dumps(given.arguments)}
            call = {"id": uuid.uuid4().hex[:9], "type": "function", "function": function}
            message["tool_calls"] = [call]
        sent = {"messages": request.messages, "tools": request.tools}
        return Answer(model.chain[0].name, sent, message, 0, 0, 0, 0.0, 0.0)

    async def pay_for(
        self, payer: Bot, model: Model, request: Request, ask: Callable[[], Awaitable[Answer]]
    ) -> Answer:
        """Make a real call within the bot's real budget, and record it in the real store."""
        try:
            payer.db = self._real_store(payer.config)
            no_job = Job(bot=payer.name, kind=VIA, key="", lane="", via=VIA)
            async with budget.spending(payer, no_job, model, request) as paid:
                await paid(answer := await ask())
        except (TryLater, OperatorError) as error:  # the client has done its retries
            self.error = self.error or retries.reason_for(error)
            raise Abandoned from None
        self.usage.add(answer)
        self.step.answers.append(answer.message["content"] or "")
        return answer

    async def pay_for_the_rest(self, scratch: Database, config: Config, since: datetime) -> None:
        """Record in the real store what embeddings, transcripts and unusable answers cost."""
        priced = select(Spend).where(Spend.time >= since, col(Spend.usd) > 0)
        priced = priced.where(col(Spend.kind).in_(_METERED))
        rows = await scratch.read(
            lambda session: [row.model_dump() for row in session.exec(priced)]
        )
        if rows:
            self.usage.usd += sum(row["usd"] for row in rows)
            apart: dict[str, Any] = {"id": None, "job_id": None, "account": None}
            copies = [Spend(**row | apart) for row in rows]
            await self._real_store(config).write(Session.add_all, copies)

    def _real_store(self, config: Config) -> Database:
        """Open the operator's store on first use, so that a free story leaves it alone."""
        self._ledger = self._ledger or Database(config.data_dir, config.settings.database_url)
        return self._ledger

    def close(self) -> None:
        if self._ledger:
            self._ledger.close()


class ScriptedModel(Model):
    """A bot's model in a story. `payer` has the bot's real config and limits."""

    def __init__(self, script: Script, payer: Bot, settings: ModelSettings) -> None:
        super().__init__(settings, payer.config.data_dir)
        self._script, self._payer = script, payer

    async def ready(self) -> None:
        if not self._script.no_model:
            await super().ready()

    async def ask(self, request: Request, on_text: OnText | None = None, **options: Any) -> Answer:
        return self._script.scripted(self, request) or await self.ask_real(request, **options)

    async def ask_real(self, request: Request, **options: Any) -> Answer:
        ask = partial(super().ask, request, **options)
        return await self._script.pay_for(self._payer, self, request, ask)


class Stubbed:
    """An ability whose named tools return a fixed text in place of running."""

    def __init__(self, ability: Extension, results: Mapping[str, str], offered: set[str]) -> None:
        self._ability, self._results, self._offered = ability, results, offered
        self.tend, self.close = ability.tend, ability.close

    async def offer(self, turn: Any) -> Offer:
        offer: Offer = await self._ability.offer(turn)
        self._offered.update(tool.name for tool in offer.tools)
        tools = [
            replace(tool, run=partial(self._run, tool.name)) if tool.name in self._results else tool
            for tool in offer.tools
        ]
        return replace(offer, tools=tools)

    async def _run(self, name: str, *_: object) -> str:
        return element("result", escape(self._results[name]))


def _put_off(session: Session, job_id: int) -> None:
    queue.get(session, job_id).due = now() + timedelta(days=1)


def _text_of(request: Request) -> str:
    """Join all that a request shows the model: its tools, messages and earlier calls."""
    parts = [json.dumps(tool, ensure_ascii=False) for tool in request.tools]
    for message in request.messages:
        parts.append(f"[{message['role']}]\n{message.get('content') or ''}")
        for call in message.get("tool_calls") or ():
            parts.append(f"{call['function']['name']} {call['function']['arguments']}")
    return "\n".join(parts)
