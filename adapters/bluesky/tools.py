"""What a model may do on Bluesky, and in which turns.

Bluesky's guide for bots lets one post on its own feed, and interact only with people who have
tagged it. So each tool acts on the person being answered, or on a post that tagged the bot.
"""

from datetime import UTC, datetime, timedelta

from pydantic import JsonValue

from denizen.adapters.bluesky.decoding import dig, items, string
from denizen.adapters.bluesky.posts import POST, PostView
from denizen.adapters.bluesky.reading_tools import (
    asker,
    bluesky_feed,
    bluesky_profile,
    bluesky_search,
    is_withheld,
    read,
    uri_of,
)
from denizen.core.base.errors import ToolError
from denizen.core.base.message import Message
from denizen.core.platform.interface import PlatformTool, PlatformTurn

_INVITATION_LASTS = timedelta(days=7)
_MOST_REPLIES = 2  # the answer, and one follow-up


async def bluesky_like(turn: PlatformTurn) -> str:
    """Like the post that you are answering."""
    _required_asker(turn)
    turn.act("like", {"subject": string(turn.message.route, "parent", "uri")})
    return "The post will be liked."


async def bluesky_follow(turn: PlatformTurn) -> str:
    """Follow the person you are answering, so that their posts join your timeline."""
    turn.act("follow", {"subject": _required_asker(turn)})
    return "They will be followed."


async def bluesky_mute(turn: PlatformTurn) -> str:
    """Stop hearing from the person you are answering. Only your operator can undo it."""
    turn.act("mute", {"subject": _required_asker(turn)})
    return "They will be muted."


async def bluesky_post(turn: PlatformTurn, text: str) -> str:
    """Publish a new post on your own feed; a long text becomes a thread. To reply, just answer:
    do not use this."""
    turn.post(_mentioning_the_asker(turn), _required(text))
    return "It will be posted."


async def bluesky_reply(turn: PlatformTurn, link: str, text: str) -> str:
    """Follow up under a recent post that tagged you, or add to a thread of your own. `link` is
    the post's link."""
    post, replies = await _open_to_the_bot(turn, link)
    if dig(post.viewer, "replyDisabled"):
        raise ToolError("its author has closed that thread to you.")
    if replies >= _MOST_REPLIES:
        raise ToolError("you have followed up on that post already.")
    turn.post(post.route | {"follow_up": True}, _required(text))
    return "The reply will be posted."


async def bluesky_quote(turn: PlatformTurn, text: str, link: str = "") -> str:
    """Quote, on your own feed, a recent post that tagged you or one of your own. `link` is the
    post's link; leave it out for the post that you are answering."""
    answered = string(turn.message.route, "parent", "uri") if _was_asked(turn.message) else ""
    post, _ = await _open_to_the_bot(turn, link or answered)
    if dig(post.viewer, "embeddingDisabled"):
        raise ToolError("its author does not allow quotes of that post.")
    quotes = await read(turn, "app.bsky.feed.getQuotes", uri=post.uri, limit=100)
    if any(dig(one, "author", "did") == turn.adapter.did for one in items(quotes.get("posts"))):
        raise ToolError("you have quoted that post already.")
    turn.post(_mentioning_the_asker(turn) | {"quote": post.ref}, _required(text))
    return "The quote will be posted."


async def _open_to_the_bot(turn: PlatformTurn, link: str) -> tuple[PostView, int]:
    """Return a post that the bot may reply to or quote, and how often it has replied to it."""
    uri, own = await uri_of(turn, link, POST), turn.adapter.did
    if uri is None:
        raise ToolError("`link` must be the link of a Bluesky post.")
    answer = await read(turn, "app.bsky.feed.getPostThread", uri=uri, depth=1, parentHeight=0)
    post: PostView | None = await turn.adapter.moderation.post(dig(answer, "thread", "post"))
    if post is None or post.is_hidden:
        raise ToolError("that post is blocked, or hidden by moderation.")
    if (author := post.author.did) != own:
        if not (post.addresses(own) and turn.hears(author)) or is_withheld(post.author, turn):
            raise ToolError("you may reply to or quote only a post that tagged you.")
        if post.time < datetime.now(UTC) - _INVITATION_LASTS:
            raise ToolError(f"that post is over {_INVITATION_LASTS.days} days old; leave it be.")
        if turn.message.person and author != asker(turn.message):  # nobody may aim it at another
            raise ToolError("here you may quote only the person whom you are answering.")
    replies = items(dig(answer, "thread", "replies"))
    return post, sum(dig(one, "post", "author", "did") == own for one in replies)


def _was_asked(message: Message) -> bool:
    """Tell whether someone has just addressed the bot, which is never so in an event's turn."""
    return bool(asker(message)) and not message.trigger


def _answers_elsewhere(message: Message) -> bool:
    """Tell whether a turn's answer stays off the feed, where it would double a tool's post."""
    return not (message.trigger and message.trigger.posts and not message.route)


def _is_unprompted(message: Message) -> bool:
    return message.trigger is not None and not message.person and _answers_elsewhere(message)


def _may_quote(message: Message) -> bool:
    return _was_asked(message) or _is_unprompted(message)


def _required_asker(turn: PlatformTurn) -> str:
    if not _was_asked(turn.message):
        raise ToolError("this works only on someone who has just addressed you on Bluesky.")
    return asker(turn.message)


def _mentioning_the_asker(turn: PlatformTurn) -> dict[str, JsonValue]:
    """Return the route of a post on the feed, which may mention the person being answered."""
    route = turn.message.route
    return {key: route[key] for key in ("did", "handle")} if _was_asked(turn.message) else {}


def _required(text: str) -> str:
    if not text.strip():
        raise ToolError("`text` is empty.")
    return text


TOOLS = (
    *(PlatformTool(function) for function in (bluesky_profile, bluesky_search, bluesky_feed)),
    PlatformTool(bluesky_like, public=True, when=_was_asked),
    PlatformTool(bluesky_follow, public=True, when=_was_asked),
    PlatformTool(bluesky_mute, here=True, when=_was_asked),
    PlatformTool(bluesky_post, public=True, when=_answers_elsewhere),
    PlatformTool(bluesky_reply, public=True, when=_is_unprompted),
    PlatformTool(bluesky_quote, public=True, when=_may_quote),
)
