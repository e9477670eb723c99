"""Who is heard, and when a message gets no turn."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import pairwise

from sqlmodel import Session, col, func, select

from denizen.core.audience import audience_of
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory import history, people, unlearned
from denizen.core.store import queue
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.sql import ALL, one_of
from denizen.core.store.tables import UNFINISHED, Conversation, Job, Spend, Turn, now
from denizen.core.work import budget, feedback, notices
from denizen.core.work.notices import HOUR

log = logging.getLogger(__name__)

_MORE_IN_A_DM = 5
_SPARE_RUNS = 2  # so that mending a typo costs no answer
_RUNS = Prepared(
    select(func.count()).where(
        Spend.bot == given("bot"),
        one_of(Spend.account, given("accounts")),
        Spend.kind == given("kind"),
        Spend.time > given("since"),
    )
)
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
    # The "+"s keep SQLite on the index of accounts, and off everyone else's waiting jobs.
    .where(UNFINISHED, col(Job.state) + "" == "waiting", col(Job.id) + 0 < given("id"))
    .where(Job.kind == "reply")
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
    """The reason in one word, which stays on the message's job for `denizen why`."""
    to_person: str = ""
    to_owners: str = ""
    keep: bool = True
    """Whether the message still joins the history."""


SILENT = Objection()
TAKEN_OVER = Objection("staff")
"""Staff have joined the thread, so its questions are theirs."""


def is_heard(bot: Bot, message: Message) -> bool:
    return message.author == "self" or hears(bot, message.account)


def hears(bot: Bot, account: str) -> bool:
    """Return whether the allow and block lists let this account be heard."""

    def listed(patterns: list[str]) -> bool:
        return any(fnmatchcase(account, pattern) for pattern in patterns)

    limits = bot.settings.limits
    allowed = not limits.allow or listed(limits.allow) or account.startswith("terminal:")
    return bot.is_owner(account) or (allowed and not listed(limits.block))


def too_long(bot: Bot, message: Message) -> Objection:
    if not message.addressed:
        return Objection("size", keep=False)
    most = bot.settings.limits.message_characters
    return Objection(
        "size",
        f"That is too long for me: I read up to {most:,} characters at a time.",
        f"{message.account} sent a message over limits.message_characters.",
        keep=False,
    )


def objection(session: Session, bot: Bot, job: Job, message: Message) -> Objection | None:
    """Return why this message gets no model call, or None if it may have one."""
    if not is_heard(bot, message):  # blocked since it arrived
        return Objection("blocked", keep=False)
    if bot.surfaces[job.via].mode != "live" or bot.is_owner(message.account):
        return None
    limits, who = bot.settings.limits, message.account
    if message.author == "bot" and _replies_to_bots(session, job) >= limits.bot_exchanges:
        return Objection("bots", "", f"Stopped answering the bot {who} (limits.bot_exchanges).")
    accounts = people.find(session, job.bot, who).accounts
    # A gate call is cheap, and people say far more in a room than they say to the bot.
    most_runs = limits.turns_per_hour * (2 if job.kind == "listen" else 1) + _SPARE_RUNS
    if (
        _turns_this_hour(session, job, accounts) >= limits.turns_per_hour
        or _runs_this_hour(session, job, accounts) >= most_runs
    ):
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
    if budget.has_had_share(session, bot, who):
        return Objection(
            "share",
            "You have had your share of what I can answer today. Write again tomorrow.",
            f"{who} has had a fair share of today's budget; raise it to allow more.",
        )
    return None


def decline(session: Session, bot: Bot, job: Job, message: Message, why: Objection) -> None:
    """End a message's job with no turn, keep the message, and tell whoever should know."""
    if not queue.is_unchanged(session, job):
        return
    if why.keep and people.find(session, bot.name, message.account).remember:
        conversation = session.get_one(Conversation, job.conversation_id)
        entry = history.record(session, conversation, message)
        unlearned.add(session, bot.settings.sleep, conversation, [entry], job.via)
        passed_over = not message.addressed and job.kind != "context" and why is not TAKEN_OVER
        feedback.note_message(session, bot, entry, message, passed_over=passed_over)
    queue.finish(session, job.id, why.topic or None)
    if why.to_person:
        notices.tell(session, bot, job, message, why.topic, why.to_person)
    # The log names each account, and the owners hear of the first, so a crowd is one alert.
    if why.to_owners and notices.is_news(session, bot, f"met:{why.topic}:{message.account}"):
        log.warning("%s: %s", bot.name, why.to_owners, extra={"bot": bot.name, "job": job.id})
        notices.alert(session, bot, why.topic, why.to_owners)


def _runs_this_hour(session: Session, job: Job, accounts: Collection[str]) -> int:
    """Count a person's paid runs of this kind of job, with those that an edit or deletion undid.

    This job's failed attempts are not their doing.
    """
    theirs = {"bot": job.bot, "accounts": accounts, "kind": job.kind}
    return int(_RUNS.value(session, **theirs, since=now() - HOUR)) - job.attempts


def _turns_this_hour(session: Session, job: Job, accounts: Collection[str]) -> int:
    """Count a person's turns, with their earlier messages in hand, or a burst would all get in."""
    theirs = {"bot": job.bot, "accounts": accounts}
    taken: int = _TAKEN.value(session, **theirs, since=now() - HOUR)
    return taken + int(_IN_HAND.value(session, **theirs, via=job.via, id=job.id))


def _has_gone_on(session: Session, job: Job, account: str, most: int) -> bool:
    """Return whether the account has had this many replies here, with no break of an hour."""
    here = {"conversation": job.conversation_id, "account": account, "most": min(most, ALL)}
    times = [now(), *_REPLY_TIMES.column(session, **here)]
    return len(times) > most and all(later - earlier < HOUR for later, earlier in pairwise(times))


def _replies_to_bots(session: Session, job: Job) -> int:
    """Count replies to bots in this conversation, in the last day, since a person got one."""
    here = [Turn.conversation_id == job.conversation_id, Turn.kind == "reply"]
    last_person = select(func.max(Turn.id)).where(*here, ~col(Turn.from_bot)).scalar_subquery()
    since = [col(Turn.id) > func.coalesce(last_person, 0), col(Turn.time) > now() - 24 * HOUR]
    return session.exec(select(func.count(col(Turn.id))).where(*here, *since)).one()
