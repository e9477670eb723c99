"""The tools with which a model reads profiles, searches and feeds."""

import json
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field

from denizen.adapters.bluesky.decoding import dig, items, string
from denizen.adapters.bluesky.moderation import Moderation
from denizen.adapters.bluesky.posts import POST, Author
from denizen.core.base.errors import Refused, ToolError, TryLater
from denizen.core.base.message import Message
from denizen.core.platform.interface import PlatformTurn

_Limit = Annotated[int, Field(ge=1, le=50)]
_DISCOVER = "at://did:plc:z72i7hdynmk6r22z27h6tvur/app.bsky.feed.generator/whats-hot"
_FEED, _LIST = "app.bsky.feed.generator", "app.bsky.graph.list"
_IN_LINKS = {"feed": _FEED, "lists": _LIST, "post": POST}
_ADDRESS = re.compile(r"(?:at://|https://[^/]+/profile/)([^/?#]+)(?:/([^/?#]+)/([^/?#]+))?")


async def bluesky_profile(turn: PlatformTurn, person: str = "", limit: _Limit = 15) -> str:
    """Read a Bluesky profile and its latest posts. `person` is a handle; leave it out for the
    person you are answering."""
    address = _ADDRESS.match(person.strip())
    actor = address[1] if address else person.strip().removeprefix("@") or asker(turn.message)
    if not actor:
        raise ToolError("you are not answering a Bluesky account, so give a handle as `person`.")
    profile = await read(turn, "app.bsky.actor.getProfile", actor=actor)
    moderation: Moderation = turn.adapter.moderation
    author = await moderation.named(Author.model_validate(profile))
    if is_withheld(author, turn):
        raise ToolError("that account shows itself only to people who are signed in.")
    on_account, on_profile = await moderation.account(author), await moderation.profile(author)
    if on_account.hides or author.is_shunned:
        raise ToolError("that account is muted, blocked or hidden by moderation.")
    about = {
        "name": author.name,
        "bio": "" if on_profile.hides else string(profile, "description"),
        "moderation labels": [*(on_account | on_profile).warnings, *on_profile.hidden_by],
        **{key: profile.get(f"{key}Count") for key in ("followers", "follows", "posts")},
        "follows you": bool(dig(profile, "viewer", "followedBy")),
        "you follow": bool(dig(profile, "viewer", "following")),
    }
    feed = await read(turn, "app.bsky.feed.getAuthorFeed", actor=author.did, limit=limit)
    return f"{_line(about)}\n{await _feed(feed, turn)}"


async def bluesky_search(
    turn: PlatformTurn, query: str, sort: Literal["latest", "top"] = "latest", limit: _Limit = 15
) -> str:
    """Search everyone's posts on Bluesky by keywords."""
    if not query.strip():
        raise ToolError("give some words as `query`.")
    found = await read(turn, "app.bsky.feed.searchPosts", q=query, sort=sort, limit=limit)
    return await _posts(({"post": view} for view in items(found.get("posts"))), turn)


async def bluesky_feed(turn: PlatformTurn, feed: str = "timeline", limit: _Limit = 25) -> str:
    """See what Bluesky is talking about. `feed` is `timeline` (the people you follow), `discover`
    (the whole network), `mentions` (posts that tagged you), or the address of a feed or a list."""
    name = feed.strip().lower()
    if name in ("", "timeline"):
        return await _feed(await read(turn, "app.bsky.feed.getTimeline", limit=limit), turn)
    if name == "mentions":
        wanted = {"reasons": ["mention", "reply", "quote"], "priority": False, "limit": limit}
        page = await read(turn, "app.bsky.notification.listNotifications", **wanted)
        heard = (
            x for x in items(page.get("notifications")) if turn.hears(string(x, "author", "did"))
        )
        return await _posts(({"post": view} for view in heard), turn)
    uri = await uri_of(turn, _DISCOVER if name == "discover" else feed, _FEED, _LIST)
    if uri is None:
        raise ToolError(
            "`feed` must be timeline, discover, mentions, or a feed's or list's address."
        )
    method, key = ("getFeed", "feed") if f"/{_FEED}/" in uri else ("getListFeed", "list")
    return await _feed(await read(turn, f"app.bsky.feed.{method}", **{key: uri}, limit=limit), turn)


def asker(message: Message) -> str:
    """Return the DID of the account that addressed the bot, if one did."""
    spoke = message.platform == "bluesky" and message.addressed
    return string(message.route, "did") if spoke else ""


async def read(turn: PlatformTurn, method: str, **params: object) -> dict[str, Any]:
    """Run a query. A failure is told to the model, so that it cannot hold up the reply."""
    try:
        answer: dict[str, Any] = await turn.adapter.read(method, **params)
    except (Refused, TryLater) as error:
        raise ToolError(str(error)) from None
    return answer


async def uri_of(turn: PlatformTurn, address: str, *collections: str) -> str | None:
    """Turn a link or an `at://` address into the URI of a record in one of these collections."""
    found = _ADDRESS.match(address.strip())
    if not found or (collection := _IN_LINKS.get(found[2], found[2])) not in collections:
        return None
    owner = found[1]
    if not owner.startswith("did:"):
        owner = string(await read(turn, "app.bsky.actor.getProfile", actor=owner), "did")
    return f"at://{owner}/{collection}/{found[3]}"


def is_withheld(author: Author, turn: PlatformTurn) -> bool:
    """Tell whether an account hides from logged-out readers, who may read what the bot writes."""
    return author.has_label("!no-unauthenticated") and author.did != asker(turn.message)


async def _feed(page: dict[str, Any], turn: PlatformTurn) -> str:
    return await _posts(items(page.get("feed")), turn)


async def _posts(entries: Iterable[Any], turn: PlatformTurn) -> str:
    moderation: Moderation = turn.adapter.moderation
    lines, left_out = [], 0
    for entry in entries:
        post = await moderation.post(dig(entry, "post"))
        if post is None or post.is_hidden or is_withheld(post.author, turn):
            left_out += 1
            continue
        quoted = post.quoted if post.quoted and not is_withheld(post.quoted.author, turn) else None
        about = {
            "by": post.author.name,
            "time": f"{post.listed_at:%Y-%m-%d %H:%M}",
            "text": post.text(quote_shown=quoted is not None),
            "quotes": quoted and f"{quoted.author.name}: {quoted.text()}",
            "is a reply": bool(post.record.reply),
            "tagged you": post.addresses(turn.adapter.did),
            "reposted by": string(entry, "reason", "by", "handle"),
            "likes": dig(entry, "post", "likeCount"),
            "link": post.link,
        }
        lines.append(_line(about))
    return "\n".join(lines) or ("No posts that you may read." if left_out else "No posts.")


def _line(about: dict[str, Any]) -> str:
    """Write one item as JSON, so that nobody's text can pass for another post."""
    return json.dumps({key: value for key, value in about.items() if value}, ensure_ascii=False)
