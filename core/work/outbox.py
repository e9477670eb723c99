"""Replies wait here, split into posts, each under a key that is fixed when the turn commits."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, col, select

from denizen.core.bot import Bot
from denizen.core.errors import Gone, TryLater
from denizen.core.message import Message
from denizen.core.platform import Adapter, Post, Receipt
from denizen.core.secrets import redact
from denizen.core.splitting import split_reply
from denizen.core.store.tables import Job, Outgoing, now
from denizen.core.work import queue

log = logging.getLogger(__name__)

RETRACTED = "retracted"
_LONGEST_REPLY = 100_000


@dataclass(frozen=True)
class Address:
    """Where a post goes."""

    via: str
    platform: str
    route: dict[str, Any]
    conversation_id: int | None
    room: str
    account: str | None
    """The person whose forgetting erases the post while it waits."""

    @classmethod
    def of(cls, job: Job, message: Message) -> "Address":
        route = dict(message.route)
        return cls(job.via, message.platform, route, job.conversation_id, job.room, message.account)


def stage(
    session: Session,
    bot: Bot,
    to: Address,
    text: str,
    kind: str = "post",
    turn_id: int | None = None,
) -> Job:
    """A `notice` is a post that goes out even while the bot is paused."""
    job = Job(
        bot=bot.name,
        kind=kind,
        key=f"post:{secrets.token_hex(12)}",
        lane=f"{kind}:{to.conversation_id}:{to.via}",
        via=to.via,
        room=to.room,
        account=to.account,
        conversation_id=to.conversation_id,
        payload={"route": to.route},
    )
    queue.add(session, job)
    for part in _parts(bot, to.via, redact(text)[:_LONGEST_REPLY]):
        key = secrets.token_hex(12)
        session.add(
            Outgoing(
                bot=bot.name,
                job_id=job.id,
                turn_id=turn_id,
                key=key,
                platform=to.platform,
                text=part,
            )
        )
    return job


def parts_of(session: Session, job_id: int) -> list[Outgoing]:
    query = select(Outgoing).where(Outgoing.job_id == job_id)
    return list(session.exec(query.order_by(col(Outgoing.id))))


async def deliver(bot: Bot, job: Job) -> None:
    while found := await bot.db.write(_next_post, job):
        part_id, post = found
        try:
            with _connected(bot, job) as adapter:
                receipt = await adapter.send(post)
        except Gone as gone:
            log.info("%s: a reply was dropped: %s", bot.name, gone)
            return await bot.db.write(queue.finish, job.id, str(gone))
        if await bot.db.write(_record_receipt, job, part_id, receipt):
            return


def stage_deletion(session: Session, post: Job) -> None:
    key = f"delete:{secrets.token_hex(12)}"
    payload = {"post": post.id}
    queue.add(
        session, Job(bot=post.bot, kind="delete", key=key, lane=key, via=post.via, payload=payload)
    )


async def delete(bot: Bot, job: Job) -> None:
    for part in reversed(await bot.db.read(parts_of, job.payload["post"])):
        if part.receipt_id is not None:
            with _connected(bot, job) as adapter:
                await adapter.delete(Receipt(part.receipt_id, part.receipt))
    await bot.db.write(queue.finish, job.id)


def _parts(bot: Bot, via: str, text: str) -> list[str]:
    if via not in bot.surfaces:
        raise TryLater(f"{via} is not running")
    fits, most = bot.surfaces[via].platform.fits, bot.settings.limits.reply_posts
    parts = split_reply(text, fits, most + 1)
    if len(parts) > most and fits(f"{parts[most - 1]} …") and not parts[most - 1].endswith("```"):
        parts[most - 1] += " …"
    return parts[:most]


@contextmanager
def _connected(bot: Bot, job: Job) -> Iterator[Adapter]:
    surface = bot.surfaces.get(job.via)
    if surface is None or surface.adapter is None:
        raise TryLater(f"{job.via} is not connected")
    adapter = surface.adapter
    try:
        yield adapter
    except Exception:  # the edge of a connection: an SDK that is closed mid-call raises anything
        if surface.adapter is adapter:
            raise
        raise TryLater(f"the connection to {job.via} closed") from None


def _next_post(session: Session, job: Job) -> tuple[int, Post] | None:
    """The attempt is on disk before it is made, so a restart knows to look first."""
    if not queue.is_unchanged(session, job):
        return None
    previous = None
    for part in parts_of(session, job.id):
        if part.receipt_id is None:
            maybe_sent, part.maybe_sent = part.maybe_sent, True
            part.created = part.created if maybe_sent else now()
            route = job.payload["route"]
            return part.id, Post(
                part.key, part.created, part.text or "", route, previous, maybe_sent
            )
        previous = Receipt(part.receipt_id, part.receipt)
    queue.finish(session, job.id)
    return None


def _record_receipt(session: Session, job: Job, part_id: int, receipt: Receipt) -> bool:
    """True when there is no more to send."""
    part, current = session.get_one(Outgoing, part_id), session.get_one(Job, job.id)
    part.receipt_id, part.receipt = receipt.id, dict(receipt.details)
    current.attempts = current.failures = 0
    if current.reason == RETRACTED:  # while this part was on its way
        stage_deletion(session, current)
    elif all(part.receipt_id is not None for part in parts_of(session, job.id)):
        queue.finish(session, job.id)
    return current.state == "done"
