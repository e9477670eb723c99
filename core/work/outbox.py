"""Posts and actions wait here, each under a key that is fixed when the turn commits."""

import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import JsonValue
from sqlmodel import Session, col, select

from denizen.config.places import Destination
from denizen.core.base.errors import TryLater
from denizen.core.base.files import File, dump_file, load_file
from denizen.core.base.message import Message
from denizen.core.base.secrets import redact
from denizen.core.base.via import AT, Via
from denizen.core.bot import Bot
from denizen.core.memory.withdrawal import ABOUT_HELD
from denizen.core.platform.interface import Platform, Receipt
from denizen.core.platform.splitting import split_reply
from denizen.core.store import prepared, queue, state
from denizen.core.store.prepared import Rows, given
from denizen.core.store.tables import Job, Outgoing

RETRACTED = "retracted"
BACK_BY = "denizen:back-by"
"""A route's key for the surface of the one process in which a caller waits for the answer."""
_PARTS = Rows(Outgoing, Outgoing.job_id == given("job"), order=Outgoing.id)
_LONGEST_REPLY = 100_000


@dataclass(frozen=True)
class Address:
    """The place that a post goes to."""

    via: Via
    platform: str
    route: dict[str, Any] | Destination
    """A destination is located when the post is delivered."""
    conversation_id: int | None
    room: str
    account: str | None
    """The person whose forgetting erases the post while it waits."""

    @classmethod
    def of(cls, job: Job, message: Message) -> "Address":
        route = dict(message.route)
        via = Via(route.get(BACK_BY, job.via))
        return cls(via, message.platform, route, job.conversation_id, job.room, message.account)


def stage(
    session: Session,
    bot: Bot,
    to: Address,
    text: str,
    kind: str = "post",
    turn_id: int | None = None,
    *,
    mention: str | None = None,
    files: Sequence[File] = (),
) -> Job:
    """Put a post in the outbox. A `notice` is one that goes out even while the bot is paused.

    Its first part notifies `mention` and its last carries the `files`. Both need a route. Files
    wait in the job's payload, which is emptied when the post is sent or erased.
    """
    payload: dict[str, Any]
    parts = [redact(text)[:_LONGEST_REPLY]]
    if isinstance(to.route, Destination):  # its platform may not be running yet, so it stays whole
        lane, payload = to.route.room or to.route.person, {"to": to.route.model_dump()}
    else:
        lane, payload = str(to.conversation_id), {"route": to.route}
        parts = split(bot, to.via, to.route, parts[0], mention)
        payload |= {"mention": mention} if mention else {}
        platform = _platform(bot, to.via, to.route)
        if taken := platform.postable(files):
            payload["files"] = [dump_file(file) for file in taken]
        if left := [file for file in files if file not in taken]:
            line = unposted(left)
            joined = f"{parts[-1]}\n\n{line}"
            fits = _fits(platform, mention)
            parts = [*parts[:-1], joined] if fits(joined) else parts + split_reply(line, fits, 1)
    job = Job(
        bot=bot.name,
        kind=kind,
        key=f"post:{secrets.token_hex(12)}",
        lane=f"{kind}:{bot.name}:{lane}:{to.via}",
        via=to.via,
        room=to.room,
        account=to.account,
        conversation_id=to.conversation_id,
        payload=payload,
    )
    queue.add(session, job)
    for part in parts:
        add_part(session, job, to.platform, part, turn_id)
    return job


def stage_reply(
    session: Session,
    bot: Bot,
    job: Job,
    message: Message,
    text: str,
    turn_id: int,
    files: Sequence[File] = (),
) -> Job:
    post = stage(session, bot, Address.of(job, message), text, turn_id=turn_id, files=files)
    return _hold(session, bot, post, f"A reply to {post.account}", text)


def stage_post(
    session: Session,
    bot: Bot,
    job: Job,
    platform: str,
    route: Mapping[str, JsonValue],
    text: str,
    turn_id: int | None = None,
    *,
    mention: str | None = None,
    files: Sequence[File] = (),
) -> Job:
    """Stage a post of the turn of `job` besides its reply. The caller checks the audience."""
    via = bot.via(platform, job.via)
    address = Address(via, platform, dict(route), job.conversation_id, job.room, job.account)
    post = stage(session, bot, address, text, turn_id=turn_id, mention=mention, files=files)
    return _hold(session, bot, post, f"A post on {platform}", text)


def stage_to(
    session: Session, bot: Bot, job: Job, to: Destination, text: str, turn_id: int | None = None
) -> Job:
    """Put a post to a destination in the outbox. It is parked if that can never be reached."""
    via = bot.via(to.platform, job.via)
    address = Address(via, to.platform, to, job.conversation_id, job.room, job.account)
    post = stage(session, bot, address, text, turn_id=turn_id)
    return _hold(session, bot, post, f"A post to {to.room or to.person}", text)


def stage_action(
    session: Session,
    bot: Bot,
    job: Job,
    platform: str,
    name: str,
    arguments: Mapping[str, JsonValue],
) -> Job:
    via = bot.via(platform, job.via)
    action = Job(
        bot=bot.name,
        kind="action",
        key=f"action:{secrets.token_hex(12)}",
        lane=f"action:{bot.name}:{job.conversation_id}:{via}",
        via=via,
        room=job.room,
        account=job.account,
        conversation_id=job.conversation_id,
        payload={"name": name, "arguments": dict(arguments)},
    )
    queue.add(session, action)
    told = f"{name} {json.dumps(dict(arguments), ensure_ascii=False)}"
    return _hold(session, bot, action, f"An action on {platform}", told)


def stage_deletion(session: Session, post: Job, only: Receipt | None = None) -> None:
    key = f"delete:{secrets.token_hex(12)}"
    payload = {"post": post.id, "only": only and {"id": only.id, "details": dict(only.details)}}
    queue.add(
        session, Job(bot=post.bot, kind="delete", key=key, lane=key, via=post.via, payload=payload)
    )


def write_to_owners(session: Session, bot: Bot, text: str, held: Job | None = None) -> None:
    """Write to each owner in a DM. A notice that quotes `held` work goes if that is erased."""
    for address in owners_rooms(session, bot).values():
        notice = stage(
            session, bot, replace(address, account=held.account if held else None), text, "notice"
        )
        if held:
            notice.payload = {**notice.payload, ABOUT_HELD: held.id}


def owners_rooms(session: Session, bot: Bot) -> dict[str, Address]:
    """Return each reachable owner's address: where they last wrote, or else a new DM."""
    rooms = {}
    for owner in bot.settings.owners:
        to = Destination(person=owner)
        known = state.load(session, bot.name, f"owner-room:{owner}")
        surface = bot.surfaces.get(Via(to.platform))
        if known and known["via"] in bot.surfaces:
            rooms[owner] = Address(**known | {"via": Via(known["via"])})
        elif surface and surface.mode == "live":
            rooms[owner] = Address(surface.via, to.platform, to, None, owner, None)
    return rooms


def add_part(session: Session, job: Job, platform: str, text: str, turn_id: int | None) -> None:
    key = secrets.token_hex(12)
    prepared.add(
        session,
        Outgoing(
            bot=job.bot, job_id=job.id, turn_id=turn_id, key=key, platform=platform, text=text
        ),
    )


def parts_of(session: Session, job_id: int) -> list[Outgoing]:
    return _PARTS.all(session, job=job_id)


def awaited_slots(session: Session) -> set[str]:
    return {job.via.slot for job in _bound(session)}


def free_from(session: Session, slot: str) -> None:
    for job in _bound(session):
        if job.via.slot == slot:
            job.via = job.via.anywhere


def _bound(session: Session) -> Sequence[Job]:
    return session.exec(select(Job).where(Job.state == "waiting", col(Job.via).contains(AT))).all()


def files_of(job: Job) -> list[File]:
    return [load_file(stored) for stored in job.payload.get("files", ())]


def unposted(files: Sequence[File]) -> str:
    """Write the line that stands in for files which a platform cannot or will not take."""
    return f"I could not attach {', '.join(f'`{file.name}`' for file in files)} here."


def _platform(bot: Bot, via: Via, route: Mapping[str, JsonValue]) -> Platform:
    via = via if via in bot.surfaces else via.anywhere
    if via not in bot.surfaces:
        raise TryLater(f"{via} is not running")
    return bot.surfaces[via].platform.for_route(route)


def _fits(platform: Platform, mention: str | None) -> Callable[[str], bool]:
    markup = platform.mention(mention) if mention else ""
    return (lambda text: platform.fits(f"{markup}\n\n{text}")) if markup else platform.fits


def split(
    bot: Bot, via: Via, route: Mapping[str, JsonValue], text: str, mention: str | None = None
) -> list[str]:
    """Split a text into as many posts as a reply may have, each with room for the mention."""
    fits, most = _fits(_platform(bot, via, route), mention), bot.settings.limits.reply_posts
    parts = split_reply(text, fits, most + 1)
    if len(parts) > most and fits(f"{parts[most - 1]} …") and not parts[most - 1].endswith("```"):
        parts[most - 1] += " …"
    return parts[:most]


def _hold(session: Session, bot: Bot, job: Job, what: str, text: str) -> Job:
    surface = bot.surfaces.get(job.via)
    if bot.settings.approval and not (surface and surface.mode == "chat"):
        job.state, job.reason = "held", "waits for approval"
        ask = f"{what} waits for !approve {job.id} or !reject {job.id}:"
        files = "".join(f"\n[Attached: {file['name']}]" for file in job.payload.get("files", ()))
        write_to_owners(session, bot, f"{ask}\n\n{text}{files}", held=job)
    return job
