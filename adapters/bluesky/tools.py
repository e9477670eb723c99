"""What a model may do on Bluesky. It reads anything, but acts only on whoever it is answering."""

import json
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field

from denizen.adapters.bluesky.decoding import dig, items, string
from denizen.adapters.bluesky.posts import Author, PostView
from denizen.core.base.errors import Refused, ToolError, TryLater
from denizen.core.platform.interface import PlatformTool, PlatformTurn

_Limit = Annotated[int, Field(ge=1, le=50)]
_DISCOVER = "at://did:plc:z72i7hdynmk6r22z27h6tvur/app.bsky.feed.generator/whats-hot"
_FEED, _LIST = "app.bsky.feed.generator", "app.bsky.graph.list"
_COLLECTIONS = {"feed": _FEED, "lists": _LIST, _FEED: _FEED, _LIST: _LIST}
_ADDRESS = re.compile(r"(?:at://|https://[^/]+/profile/)([^/?#]+)(?:/([^/?#]+)/([^/?#]+))?")


async def bluesky_profile(turn: PlatformTurn, person: str = "", limit: _Limit = 15) -> str:
    """Read a Bluesky profile and its latest posts. `person` is a handle; leave it out for the
    person you are answering."""
    address = _ADDRESS.match(person.strip())
    actor = address[1] if address else person.strip().removeprefix("@") or _asker(turn)
    if not actor:
        raise ToolError("you are not answering a Bluesky account, so give a handle as `person`.")
    profile = await _read(turn, "app.bsky.actor.getProfile", actor=actor)
    author = Author.model_validate(profile)
    if _is_withheld(author, turn):
        raise ToolError("that account is muted, or shows itself only to people who are signed in.")
    about = {
        "name": author.name,
        "bio": string(profile, "description"),
        **{key: profile.get(f"{key}Count") for key in ("followers", "follows", "posts")},
        "follows you": bool(dig(profile, "viewer", "followedBy")),
        "you follow": bool(dig(profile, "viewer", "following")),
    }
    feed = await _read(turn, "app.bsky.feed.getAuthorFeed", actor=author.did, limit=limit)
    return f"{_line(about)}\n{_feed(feed, turn)}"


async def bluesky_search(
    turn: PlatformTurn, query: str, sort: Literal["latest", "top"] = "latest", limit: _Limit = 15
) -> str:
    """Search everyone's posts on Bluesky by keywords."""
    if not query.strip():
        raise ToolError("give some words as `query`.")
    found = await _read(turn, "app.bsky.feed.searchPosts", q=query, sort=sort, limit=limit)
    return _posts(({"post": view} for view in items(found.get("posts"))), turn)


async def bluesky_feed(turn: PlatformTurn, feed: str = "timeline", limit: _Limit = 25) -> str:
    """See what Bluesky is talking about. `feed` is `timeline` (the people you follow), `discover`
    (the whole network), or the address of a feed or a list."""
    name = feed.strip().lower()
    if name in ("", "timeline"):
        return _feed(await _read(turn, "app.bsky.feed.getTimeline", limit=limit), turn)
    address = _ADDRESS.match(_DISCOVER if name == "discover" else feed.strip())
    if not address or address[2] not in _COLLECTIONS:
        raise ToolError("`feed` must be timeline, discover, or the address of a feed or a list.")
    owner, collection = address[1], _COLLECTIONS[address[2]]
    if not owner.startswith("did:"):
        owner = string(await _read(turn, "app.bsky.actor.getProfile", actor=owner), "did")
    method, key = ("getFeed", "feed") if collection == _FEED else ("getListFeed", "list")
    which = {key: f"at://{owner}/{collection}/{address[3]}"}
    return _feed(await _read(turn, f"app.bsky.feed.{method}", **which, limit=limit), turn)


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
    """Publish a new post on your own feed. To reply, just answer: do not use this."""
    if not text.strip():
        raise ToolError("`text` is empty.")
    route = turn.message.route
    may_mention = _asker(turn) and not turn.message.trigger
    turn.post({key: route[key] for key in ("did", "handle")} if may_mention else {}, text)
    return "It will be posted."


TOOLS = (
    *(PlatformTool(function) for function in (bluesky_profile, bluesky_search, bluesky_feed)),
    *(PlatformTool(f, public=True) for f in (bluesky_like, bluesky_follow, bluesky_post)),
    PlatformTool(bluesky_mute, here=True),
)


def _asker(turn: PlatformTurn) -> str:
    """The DID of the account that addressed the bot, if one did."""
    message = turn.message
    spoke = message.platform == "bluesky" and message.addressed
    return string(message.route, "did") if spoke else ""


def _required_asker(turn: PlatformTurn) -> str:
    """An event may be about someone who wrote long ago, or to another bot."""
    if (did := _asker(turn)) and not turn.message.trigger:
        return did
    raise ToolError("this works only on someone who has just addressed you on Bluesky.")


async def _read(turn: PlatformTurn, method: str, **params: object) -> dict[str, Any]:
    """A search or a feed that is down must not hold up the reply."""
    try:
        answer: dict[str, Any] = await turn.adapter.read(method, **params)
    except (Refused, TryLater) as error:
        raise ToolError(str(error)) from None
    return answer


def _is_withheld(author: Author, turn: PlatformTurn) -> bool:
    """The bot is signed in, but those who read its replies need not be."""
    hidden = author.has_label("!no-unauthenticated") or dig(author.viewer, "muted")
    return bool(hidden) and author.did != _asker(turn)


def _feed(page: dict[str, Any], turn: PlatformTurn) -> str:
    return _posts(items(page.get("feed")), turn)


def _posts(entries: Iterable[Any], turn: PlatformTurn) -> str:
    lines = []
    for entry in entries:
        post = PostView.parse(dig(entry, "post"))
        if post is None or _is_withheld(post.author, turn):
            continue
        quoted = PostView.quoted_in(entry["post"])
        if quoted and _is_withheld(quoted.author, turn):
            quoted = None
        about = {
            "by": post.author.name,
            "time": f"{post.listed_at:%Y-%m-%d %H:%M}",
            "text": post.text(),
            "quotes": quoted and f"{quoted.author.name}: {quoted.text()}",
            "is a reply": bool(post.record.reply),
            "reposted by": string(entry, "reason", "by", "handle"),
            "likes": dig(entry, "post", "likeCount"),
            "link": post.link,
        }
        lines.append(_line(about))
    return "\n".join(lines) or "No posts."


def _line(about: dict[str, Any]) -> str:
    """As JSON, so that nobody's text can pass for another post."""
    return json.dumps({key: value for key, value in about.items() if value}, ensure_ascii=False)
