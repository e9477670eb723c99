"""Take a rating of a reply from a program that talks to the bot."""

from typing import Literal

from sqlmodel import Session

from denizen.core.admin import NotFound
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot
from denizen.core.memory import history
from denizen.core.store import signals
from denizen.core.work import feedback, reactions

Rating = Literal["good", "bad"]
_KINDS = {"good": signals.LIKED, "bad": signals.DISLIKED, None: None}


def rate(
    session: Session, bot: Bot, platform: str, message_id: str, user: str, rating: Rating | None
) -> None:
    """Set or remove one person's rating of the reply to a message."""
    if rating not in list(_KINDS):
        raise OperatorError(f"{rating!r} is not a rating; give 'good', 'bad' or None")
    asked = history.find(session, bot.name, platform, message_id)
    reply = feedback.said_in(session, asked.turn_id, own=True) if asked and asked.turn_id else None
    if reply is None:
        raise NotFound(
            f"{bot.name} has no reply on record to the message '{message_id}' on {platform}; "
            "give the id and platform that the message was sent with"
        )
    reactions.vote(session, bot, reply, platform, user, "rating", _KINDS[rating])
