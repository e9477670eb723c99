"""Hand what waits in the outbox to its adapter, so that a retry does nothing twice."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from sqlmodel import Session

from denizen.config.places import Destination
from denizen.core.base.errors import Gone, Refused, TryLater
from denizen.core.base.files import File
from denizen.core.bot import Bot
from denizen.core.memory import erasure
from denizen.core.memory.withdrawal import ERASED
from denizen.core.platform.interface import Action, Adapter, Place, Post, Receipt
from denizen.core.store import queue
from denizen.core.store.tables import Job, now
from denizen.core.work import outbox
from denizen.core.work.outbox import RETRACTED, parts_of, stage_deletion

log = logging.getLogger(__name__)


async def deliver(bot: Bot, job: Job) -> None:
    if "route" not in job.payload and not await _locate(bot, job):
        return
    while found := await bot.db.write_inline(_next_post, job):
        part_id, post = found
        try:
            with connected(bot, job) as adapter:
                receipt, refused = await _send(bot, adapter, post)
        except Gone as gone:
            log.info("%s: a reply was dropped: %s", bot.name, gone)
            return await bot.db.write(erasure.drop_work, job.id, str(gone))
        if await bot.db.write_inline(_record_receipt, job, part_id, receipt, refused):
            return


async def _send(bot: Bot, adapter: Adapter, post: Post) -> tuple[Receipt, Sequence[File]]:
    """Send a post, without its files if they are refused. Return its receipt and those files."""
    try:
        return await adapter.send(post), ()
    except Refused as error:
        if not post.files:
            raise
        log.warning("%s: a reply's files were not posted: %s", bot.name, error)
    return await adapter.send(replace(post, files=(), maybe_sent=True)), post.files


async def act(bot: Bot, job: Job) -> None:
    key, reason = job.key.partition(":")[2], None
    try:
        with connected(bot, job) as adapter:
            await adapter.act(Action(key, job.created, **job.payload))
    except Gone as gone:
        reason = str(gone)
    await bot.db.write(queue.finish, job.id, reason)


async def delete(bot: Bot, job: Job) -> None:
    parts = await bot.db.read(parts_of, job.payload["post"])
    receipts = [Receipt(part.receipt_id, part.receipt) for part in parts if part.receipt_id]
    for receipt in [Receipt(**only)] if (only := job.payload.get("only")) else reversed(receipts):
        # A double that cannot be removed is no reason to ask anything of the operator.
        with suppress(*[Refused] * bool(only)), connected(bot, job) as adapter:
            await adapter.delete(receipt)
    await bot.db.write(queue.finish, job.id)


async def _locate(bot: Bot, job: Job) -> bool:
    """Find a destination's route once, so that every attempt looks in the same place."""
    to = Destination.model_validate(job.payload["to"])
    try:
        with connected(bot, job) as adapter:
            place = await adapter.locate(to)
    except (Refused, Gone) as error:
        problem = f"cannot post to {to.room or to.person}: {error}"
        if job.kind != "notice":
            raise Refused(problem) from None
        log.warning("%s %s", bot.name, problem)  # the log has the notice's news already
        await bot.db.write(queue.finish, job.id, problem)
        return False
    await bot.db.write(_record_route, bot, job, place)
    return True


def _record_route(session: Session, bot: Bot, job: Job, place: Place) -> None:
    if "route" in (stored := session.get_one(Job, job.id).payload):  # by another process
        job.payload = stored
    elif queue.is_unchanged(session, job):
        job.payload = {**job.payload, "route": dict(place.route)}
        session.get_one(Job, job.id).payload = job.payload
        (whole,) = parts_of(session, job.id)
        session.delete(whole)
        for part in outbox.split(bot, job.via, place.route, whole.text or ""):
            outbox.add_part(session, job, whole.platform, part, whole.turn_id)


@contextmanager
def connected(bot: Bot, job: Job) -> Iterator[Adapter]:
    surface = bot.surfaces.get(job.via)
    if surface is None or surface.adapter is None or not surface.leads():
        raise TryLater(f"{job.via} is not connected")
    adapter = surface.adapter
    try:
        yield adapter
    except Exception:  # the edge of a connection: an SDK that is closed mid-call raises anything
        if surface.adapter is adapter:
            raise
        raise TryLater(f"the connection to {job.via} closed") from None


def _next_post(session: Session, job: Job) -> tuple[int, Post] | None:
    """Return the job's next unsent part, if any, and mark it as possibly sent.

    The mark is on disk before the attempt, so that a restart knows to look for the post first.
    """
    if not queue.is_unchanged(session, job):
        return None
    previous, parts = None, parts_of(session, job.id)
    for part in parts:
        if part.receipt_id is None:
            maybe_sent, part.maybe_sent = part.maybe_sent, True
            part.created = part.created if maybe_sent else now()
            route = job.payload["route"]
            post = Post(part.key, part.created, part.text or "", route, previous, maybe_sent)
            mention = None if previous else job.payload.get("mention")
            files = outbox.files_of(queue.get(session, job.id)) if part is parts[-1] else ()
            return part.id, replace(post, mention=mention, files=tuple(files))
        previous = Receipt(part.receipt_id, part.receipt)
    queue.finish(session, job.id)
    return None


def _record_receipt(
    session: Session, job: Job, part_id: int, receipt: Receipt, refused: Sequence[File]
) -> bool:
    """Store the receipt of a part, and tell whether there is no more to send."""
    parts, current = parts_of(session, job.id), queue.get(session, job.id)
    part = next(part for part in parts if part.id == part_id)
    if part.receipt_id not in (None, receipt.id):  # this process was paused, and another took over
        stage_deletion(session, current, only=receipt)
        return True
    part.receipt_id, part.receipt = receipt.id, dict(receipt.details)
    current.attempts = current.failures = 0
    if current.reason in (RETRACTED, ERASED):  # while this part was on its way
        stage_deletion(session, current)
    elif refused and current.state != "done":
        current.payload = {**current.payload, "files": []}
        outbox.add_part(session, current, part.platform, outbox.unposted(refused), part.turn_id)
    elif all(part.receipt_id is not None for part in parts):
        queue.finish(session, job.id)
    return current.state == "done"
