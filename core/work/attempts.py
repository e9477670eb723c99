"""Run one job, and deal with how it went."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

from denizen.core.base.errors import AwaitingCaller, OperatorError
from denizen.core.bot import Bot
from denizen.core.models.client import Model, Request
from denizen.core.store.database import StoreError
from denizen.core.store.queue import ASK, EVENT, OUTGOING
from denizen.core.store.tables import Job
from denizen.core.work import budget, retries
from denizen.core.work.budget import OverBudget

log = logging.getLogger(__name__)

Handler = Callable[[Bot, Job], Awaitable[None]]
PATIENCE = 5


class _Streak(NamedTuple):
    """A job's failures in a row."""

    failures: int
    last: float
    judged_until: float
    """Successes up to this time have been held against the job, or came before it failed."""


class Attempts:
    def __init__(self, handlers: Mapping[str, Handler]) -> None:
        self.handlers = handlers
        self.outcomes: Counter[tuple[str, str, str]] = Counter()
        """Runs since the start, by bot, kind and outcome."""
        self.seconds: dict[tuple[str, str], float] = defaultdict(float)
        self.stuck: dict[int, str] = {}
        """Jobs that someone at a keyboard should stop waiting for, and why."""
        self._delivered: dict[tuple[str, str], float] = {}
        self._failed: dict[int, _Streak] = {}
        self._probed: WeakKeyDictionary[Model, float] = WeakKeyDictionary()

    async def make(self, bot: Bot, job: Job) -> None:
        started = time.monotonic()
        try:
            bot.db.require_space()  # or a model is paid for an answer that cannot be kept
            await self.handlers[job.kind](bot, job)
        except StoreError:
            raise
        except AwaitingCaller:
            self.outcomes[job.bot, job.kind, "held"] += 1
            self._failed.pop(job.id, None)
            self.stuck.pop(job.id, None)
        except Exception as error:  # the edge of a turn
            failed = time.monotonic()
            count, last, judged = self._failed.get(job.id, _Streak(0, failed, failed))
            if count >= PATIENCE - 1 and retries.is_unexplained(error):
                await self._probe(bot, job, last)
            # Not since the last failure: a post may begin before that, and succeed after it.
            success = await self._last_success(bot, job)
            others_work = success > judged
            self._failed[job.id] = _Streak(count + 1, time.monotonic(), max(success, judged))
            job = await bot.db.write(retries.record_failure, bot, job.id, error, others_work)
            self.outcomes[job.bot, job.kind, "held" if job.state == "held" else "failed"] += 1
            if job.state != "waiting":
                del self._failed[job.id]
            self._report(bot, job, error, count + 1)
        else:
            self.outcomes[job.bot, job.kind, "done"] += 1
            if job.kind in OUTGOING:
                # By its start, or a post that was under way as an outage began would hide that.
                key = job.bot, job.via
                self._delivered[key] = max(started, self._delivered.get(key, 0))
            self._failed.pop(job.id, None)
            self.stuck.pop(job.id, None)
            seconds = round(time.monotonic() - started, 3)
            live = job.via in bot.surfaces and bot.surfaces[job.via].mode == "live"
            log.log(
                logging.INFO if live and job.kind in ("reply", "post") else logging.DEBUG,
                *("%s: %s %d on %s took %.2f s", bot.name, job.kind, job.id, job.via, seconds),
                extra={"bot": bot.name, "job": job.id, "kind": job.kind, "seconds": seconds},
            )
        self.seconds[job.bot, job.kind] += time.monotonic() - started

    async def _last_success(self, bot: Bot, job: Job) -> float:
        """Return when the service that this job needs last worked for any job."""
        if job.kind in OUTGOING:
            return self._delivered.get((job.bot, job.via), 0)
        return (await bot.model_for(job)).answered_at

    async def _probe(self, bot: Bot, job: Job, since: float) -> None:
        """Ask the model a test question, to tell an outage from a message that always fails."""
        if job.kind not in ("reply", EVENT, ASK) or await self._last_success(bot, job) > since:
            return
        model = await bot.model_for(job)
        if self._probed.get(model, 0) > since:  # one answer serves all that are failing
            return
        self._probed[model] = time.monotonic()
        request = Request([{"role": "user", "content": "Answer with the word OK."}], quick=True)
        with suppress(*retries.EXPECTED):
            async with budget.spending(bot, job, model, request, accounts={}) as paid:
                await paid(await model.ask(request))

    def _report(self, bot: Bot, job: Job, error: Exception, attempts: int) -> None:
        reason = retries.reason_for(error)
        hopeless = isinstance(error, OperatorError | OverBudget) or attempts >= PATIENCE
        if job.state == "parked" or (job.state == "waiting" and hopeless):
            self.stuck[job.id] = reason
        surface = bot.surfaces.get(job.via)
        unexpected = not isinstance(error, retries.EXPECTED)
        news = attempts == 1 or job.state == "parked"
        if unexpected or (news and (surface is None or surface.mode == "live")):
            log.warning(
                "%s: %s (job %d is %s)",
                *(bot.name, reason, job.id, job.state),
                exc_info=error if unexpected else None,
                extra={"bot": bot.name, "job": job.id, "kind": job.kind},
            )
