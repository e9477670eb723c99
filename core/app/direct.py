"""The surface of a program that hands in a message, and waits for the reply or is called back."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Literal
from weakref import WeakValueDictionary

import httpx
from pydantic import JsonValue
from sqlmodel import Session, col, or_, select

from denizen.core.app.runtime import Runtime
from denizen.core.base.errors import Gone, Refused, TryLater
from denizen.core.base.message import Message
from denizen.core.base.secrets import redact
from denizen.core.base.via import INTERNAL, Via
from denizen.core.bot import Bot, Surface, Watcher
from denizen.core.memory import history
from denizen.core.platform.dry_run import DryRun
from denizen.core.platform.interface import Post, Receipt
from denizen.core.platform.local import LocalAdapter, LocalPlatform
from denizen.core.store import queue, tool_calls
from denizen.core.store.tables import Entry, Job, Outgoing
from denizen.core.work import inbox, outbox
from denizen.core.work.attempts import PATIENCE

Status = Literal["done", "waiting", "held", "parked"]
_CALLBACK_SECONDS = 10
_LONGEST_POLL = 0.25
_PAUSED = "the bot is paused; see `denizen resume`"
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@dataclass(frozen=True)
class Outcome:
    status: Status
    text: str | None = None
    reason: str | None = None
    job: int | None = None
    """The job that is not done."""
    is_stuck: bool = False


@dataclass(eq=False)
class _Caller:
    key: str
    watcher: Watcher | None
    heard: list[str] = field(default_factory=list)


class _Answers(LocalAdapter):
    """Gives each post to the callers that wait for it, and to its callback."""

    def __init__(self, dry_run: bool) -> None:
        self.dry_run = dry_run
        self.callers: list[_Caller] = []

    async def send(self, post: Post) -> Receipt:
        if url := post.route.get("callback"):
            line = {"reply_to": post.route["id"], "room": post.route["room"], "text": post.text}
            if self.dry_run:
                print(json.dumps({"would_post": post.text, "to": post.route}), flush=True)
            else:
                await _call_back(httpx.URL(str(url)), line, post.key)
        for caller in self._waiting_for(post.route):
            caller.heard.append(post.text)
        return Receipt(_receipt_id(str(post.route.get("key", post.key))))

    @asynccontextmanager
    async def working(self, route: Mapping[str, JsonValue]) -> AsyncIterator[None]:
        """Give the caller's watcher to this turn and no other; it runs in the turn's own task."""
        token = _watcher.set(next((c.watcher for c in self._waiting_for(route)), None))
        try:
            yield
        finally:
            _watcher.reset(token)

    def is_awaited(self, route: Mapping[str, JsonValue]) -> bool:
        return bool(self._waiting_for(route))

    def _waiting_for(self, route: Mapping[str, JsonValue]) -> list[_Caller]:
        return [caller for caller in self.callers if caller.key == route.get("key")]


class Direct(Surface):
    """A live surface, with the usual guards, for messages that come by no platform."""

    def __init__(self, name: str, *, dry_run: bool = False) -> None:
        self._answers = self.adapter = _Answers(dry_run)
        self._speaking: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()
        self.via = Via.of(INTERNAL, caller=name, dry_run=dry_run)
        self.platform = DryRun(platform=LocalPlatform()) if dry_run else LocalPlatform()
        self.leads = lambda: True
        self._back_by: dict[str, Via] = {}

    def way_back(self, slot: str) -> Surface:
        """Return the surface by which only this process answers, where several share one."""
        self._back_by = {outbox.BACK_BY: self.via.at(slot)}
        return Surface(self._back_by[outbox.BACK_BY], self.platform, adapter=self.adapter)

    @property
    def watcher(self) -> Watcher | None:  # type: ignore[override]
        return _watcher.get()

    async def submit(self, bot: Bot, message: Message, callback: str | None = None) -> Outcome:
        """Store a message in the inbox, and return once it is on disk."""
        route = {key: value for key, value in message.route.items() if key == tool_calls.CLIENT}
        route.update(key=_key(message), id=message.id, room=message.room, callback=callback)
        route |= self._back_by if self._answers.is_awaited(route) else {}
        await inbox.receive(bot, self.via, message.model_copy(update={"route": route}))
        return await bot.db.read_inline(_outcome, bot.name, message)

    async def ask(
        self,
        runtime: Runtime,
        bot: Bot,
        message: Message,
        watcher: Watcher | None = None,
        seconds: float = float("inf"),
    ) -> Outcome:
        """Wait until it is answered, cannot be for now, or the time is up. The work goes on."""
        caller, deadline = _Caller(_key(message), watcher), time.monotonic() + seconds
        speaker = (message.account, message.room, message.thread)
        self._answers.callers.append(caller)
        try:
            # One at a time for a speaker, or a batch would leave all callers but one unanswered.
            async with self._speaking.setdefault(speaker, asyncio.Lock()):
                outcome, pause = await self.submit(bot, message), 0.01
                while outcome.status == "waiting" and time.monotonic() < deadline:
                    if outcome.is_stuck or outcome.job in runtime.worker.stuck:
                        break
                    await asyncio.sleep(pause := min(pause * 1.3, _LONGEST_POLL))
                    outcome = await bot.db.read_inline(_outcome, bot.name, message)
        finally:
            self._answers.callers.remove(caller)
        # History keeps no notice, no command's answer, and nothing of a person who opted out.
        return replace(outcome, text=outcome.text or next(reversed(caller.heard), None))

    async def reply(
        self, runtime: Runtime, bot: Bot, message: Message, watcher: Watcher | None = None
    ) -> str | None:
        """Ask, and return the answer: None for silence, or if it waits for approval."""
        outcome = await self.ask(runtime, bot, message, watcher)
        if outcome.status in ("waiting", "parked"):
            why = outcome.reason or runtime.worker.stuck.get(outcome.job or 0)
            raise TryLater(f"{why} (the message is kept: job {outcome.job} is {outcome.status})")
        return outcome.text


def _key(message: Message) -> str:
    return queue.message_key(message.platform, message.id, addressed=message.addressed)


def _receipt_id(key: str) -> str:
    return f"answer to {key}"


def _outcome(session: Session, bot: str, message: Message) -> Outcome:
    """Read how a message stands. The text comes from history, so forgetting covers it."""
    key = _key(message)
    job = queue.find(session, bot, key)
    if job is None:
        return Outcome("done")
    if one := job if job.state != "done" else _unsent_answer(session, job):
        heads = queue.heads_of(session, one.lane) if one.state == "waiting" else []
        paused = any(head.paused for head in heads if head.via == one.via)
        reason, stuck = _PAUSED if paused else one.reason, paused or one.attempts >= PATIENCE
        return Outcome(one.state, None, reason, one.id, stuck)  # type: ignore[arg-type]
    said = history.find(session, bot, message.platform, message.id)
    if said is None or said.turn_id is None or said.account != message.account:
        return Outcome("done", reason=job.reason)
    sent = select(Outgoing.turn_id).where(
        Outgoing.bot == bot, Outgoing.receipt_id == _receipt_id(key)
    )
    reply = select(Entry.text).where(
        col(Entry.turn_id).in_(sent), Entry.author == "self", Entry.kind == "message"
    )
    text = session.exec(reply).first()
    return Outcome("done", text and redact(text), job.reason)


def _unsent_answer(session: Session, job: Job) -> Job | None:
    posts = select(Job).where(
        col(Job.state).in_(["waiting", "held", "parked"]),
        or_(*(col(Job.lane).startswith(f"{kind}:") for kind in ("post", "notice"))),
        Job.conversation_id == job.conversation_id,
    )
    found = session.exec(posts.order_by(col(Job.id) + 0))
    return next((one for one in found if one.payload.get("route", {}).get("key") == job.key), None)


async def _call_back(url: httpx.URL, line: Mapping[str, JsonValue], key: str) -> None:
    """Post an answer to a callback. Errors name only the host, as the rest may be secret."""
    who = f"the callback at {url.host}"
    try:
        async with (
            httpx.AsyncClient(trust_env=False, timeout=None) as client,
            asyncio.timeout(_CALLBACK_SECONDS),
            client.stream("POST", url, json=line, headers={"Idempotency-Key": key}) as response,
        ):
            status = response.status_code
    except (httpx.HTTPError, TimeoutError) as error:
        raise TryLater(f"{who} cannot be reached ({type(error).__name__})") from None
    if status >= 500 or status in (408, 429):
        raise TryLater(f"{who} answered {status}")
    if status >= 300:
        raise (Gone if status == 410 else Refused)(f"{who} answered {status}")
