"""Who is heard, and when a message gets no turn."""

import logging
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import pairwise

from sqlmodel import Session, col, func, select

from denizen.core.audience import audience_of
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory import history, people
from denizen.core.store import queue
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.sql import ALL, one_of
from denizen.core.store.tables import Conversation, Job, Turn, now
from denizen.core.work import notices
from denizen.core.work.notices import HOUR

log = logging.getLogger(__name__)

_MORE_IN_A_DM = 5
_TAKEN = Prepared(
    select(func.count()).where(
        Turn.bot == given("bot"),
        one_of(Turn.account, given("accounts")),
        Turn.kind == "reply",
        Turn.time > given("since"),
    )
)
_IN_HAND = Prepared(
    select(func.count(col(Job.id)))
    .join(Conversation)
    .where(Job.state == "waiting", Job.id < given("id"), Job.kind == "reply")
    .where(Job.bot == given("bot"), Job.via == given("via"), one_of(Job.account, given("accounts")))
    .where(~col(Conversation.paused))
)
_REPLY_TIMES = Prepared(
    select(Turn.time)
    .where(Turn.conversation_id == given("conversation"), Turn.account == given("account"))
    .where(Turn.kind == "reply")
    .order_by(col(Turn.time).desc())
    .limit(given("most"))
)


@dataclass(frozen=True)
class Objection:
    topic: str = ""
    to_person: str = ""
    to_owners: str = ""
    keep: bool = True
    """Whether the message still joins the history."""


SILENT = Objection()


def is_heard(bot: Bot, message: Message) -> bool:
    def listed(patterns: list[str]) -> bool:
        return any(fnmatchcase(message.account, pattern) for pattern in patterns)

    limits = bot.settings.limits
    if message.author == "self" or bot.is_owner(message.account):
        return True
    allowed = not limits.allow or listed(limits.allow) or message.platform == "terminal"
    return allowed and not listed(limits.block)


def too_long(bot: Bot, message: Message) -> Objection:
    if not message.addressed:
        return Objection(keep=False)
    most = bot.settings.limits.message_characters
    return Objection(
        "size",
        f"That is too long for me: I read up to {most:,} characters at a time.",
        f"{message.account} sent a message over limits.message_characters.",
        keep=False,
    )


def objection(session: Session, bot: Bot, job: Job, message: Message) -> Objection | None:
    if not is_heard(bot, message):  # blocked since it arrived
        return Objection(keep=False)
    if bot.surfaces[job.via].mode != "live" or bot.is_owner(message.account):
        return None
    limits, who = bot.settings.limits, message.account
    if message.author == "bot" and _replies_to_bots(session, job) >= limits.bot_exchanges:
        return Objection("bots", "", f"Stopped answering the bot {who} (limits.bot_exchanges).")
    if _turns_this_hour(session, job, who) >= limits.turns_per_hour:
        return Objection(
            "rate",
            "That is more than I can answer in an hour. Write again a bit later.",
            f"{who} reached limits.turns_per_hour.",
        )
    most = limits.exchanges * (_MORE_IN_A_DM if audience_of(message) == "private" else 1)
    if _has_gone_on(session, job, who, most):
        return Objection(
            "exchanges",
            "We have been at this a good while, so I am taking an hour off from it.",
            f"{who} reached limits.exchanges, and may be a bot.",
        )
    return None


def decline(session: Session, bot: Bot, job: Job, message: Message, why: Objection) -> None:
    if not queue.is_unchanged(session, job):
        return
    if why.keep and people.find(session, bot.name, message.account).remember:
        history.record(session, session.get_one(Conversation, job.conversation_id), message)
    queue.finish(session, job.id, why.topic or None)
    if why.to_person:
        notices.tell(session, bot, job, message, why.topic, why.to_person)
    # The log names each account, and the owners hear of the first, so a crowd is one alert.
    if why.to_owners and notices.is_news(session, bot, f"met:{why.topic}:{message.account}"):
        log.warning("%s: %s", bot.name, why.to_owners, extra={"bot": bot.name, "job": job.id})
        notices.alert(session, bot, why.topic, why.to_owners)


def _turns_this_hour(session: Session, job: Job, account: str) -> int:
    """A person's earlier messages that are still in hand count, or a burst would all get in."""
    accounts = people.find(session, job.bot, account).accounts
    theirs = {"bot": job.bot, "accounts": accounts}
    taken: int = _TAKEN.value(session, **theirs, since=now() - HOUR)
    return taken + int(_IN_HAND.value(session, **theirs, via=job.via, id=job.id))


def _has_gone_on(session: Session, job: Job, account: str, most: int) -> bool:
    """Whether the account has had this many replies here, with no break of an hour."""
    here = {"conversation": job.conversation_id, "account": account, "most": min(most, ALL)}
    times = [now(), *_REPLY_TIMES.column(session, **here)]
    return len(times) > most and all(later - earlier < HOUR for later, earlier in pairwise(times))


def _replies_to_bots(session: Session, job: Job) -> int:
    """In this conversation, in the last day, since a person last got one."""
    here = [Turn.conversation_id == job.conversation_id, Turn.kind == "reply"]
    last_person = select(func.max(Turn.id)).where(*here, ~col(Turn.from_bot)).scalar_subquery()
    since = [col(Turn.id) > func.coalesce(last_person, 0), col(Turn.time) > now() - 24 * HOUR]
    return session.exec(select(func.count(col(Turn.id))).where(*here, *since)).one()
