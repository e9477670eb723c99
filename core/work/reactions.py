"""Record people's reactions to the bot's posts."""

import re

from sqlmodel import Session, select

from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory import people
from denizen.core.store import signals
from denizen.core.store.signals import Signal
from denizen.core.store.tables import Entry
from denizen.core.work import feedback, guards

_UP = """
    👍 ❤ ♥ 🙏 🙌 👏 👌 💯 ✅ ✔ ☑ 🎉 ⭐ 🌟 🔥 😍 🥰 💚 💙 💜 🧡 💛 💖
    like +1 thumbsup thumbs_up heart pray raised_hands clap ok_hand 100 white_check_mark
    heavy_check_mark tada star fire heart_eyes upvote thanks thankyou thank_you helpful
"""
_DOWN = """
    👎 ❌ ✖ ❎ 🚫 ⛔ 😕 😠 😡 😞 🙁 ☹ 🤦 💩 🤥
    -1 thumbsdown thumbs_down x no_entry no_entry_sign confused angry rage disappointed facepalm
    face_palm hankey poop downvote wrong unhelpful
"""
_KINDS = dict.fromkeys(_UP.split(), signals.LIKED) | dict.fromkeys(_DOWN.split(), signals.DISLIKED)
_VARIANT = re.compile("[\U0001f3fb-\U0001f3ff\ufe0f]|\u200d.*|:*skin-tone-\\d")


def react(
    session: Session, bot: Bot, platform: str, post_id: str, user: str, emoji: str, *, added: bool
) -> None:
    """Record a reaction to a post of the bot's, or its removal. A neutral emoji is ignored."""
    emoji = _VARIANT.sub("", emoji).strip(":").lower()
    kind = _KINDS.get(emoji)
    if kind and (reply := feedback.reply_in(session, bot, platform, post_id)):
        vote(session, bot, reply, platform, user, emoji, kind if added else None)


def vote(
    session: Session, bot: Bot, reply: Entry, platform: str, user: str, value: str, kind: str | None
) -> None:
    """Record what one person thinks of a reply by one emoji or rating; None removes that."""
    account = f"{platform}:{user}"
    theirs = [Signal.reply_id == reply.id, Signal.account == account, Signal.value == value]
    if earlier := session.exec(select(Signal).where(*theirs)).first():
        if earlier.kind == kind:  # a repeat must not open again what the operator has dealt with
            return
        session.delete(earlier)
    if kind and guards.hears(bot, account) and people.find(session, bot.name, account).remember:
        # So that someone who only ever reacted can be found, and forgotten.
        people.meet(session, bot.name, Message(id="-", platform=platform, user=user, text=""))
        feedback.add_to_reply(session, reply, kind, account=account, value=value)
