"""The parts of Bluesky's posts that we read, and how a post becomes a `Message`.

Anyone's server can write a record, so a malformed part is ignored rather than trusted.
"""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, ValidationError

from denizen.adapters.bluesky.tid import tid_time
from denizen.core.message import Id, Message, in_utc

POST = "app.bsky.feed.post"
_CLOCK_SKEW = timedelta(minutes=1)


def dig(value: Any, *path: str) -> Any:
    """The value at a path of keys in JSON of any shape, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


class _Ref(BaseModel):
    uri: Id
    cid: str


class _Reply(BaseModel):
    root: _Ref
    parent: _Ref


class _Record(BaseModel):
    text: str
    reply: _Reply | None = None
    facets: Any = None
    embed: Any = None


class _Author(BaseModel):
    did: Id
    handle: str
    display_name: str | None = Field(None, alias="displayName")
    labels: Any = None

    @property
    def name(self) -> str:
        shown = " ".join((self.display_name or "").split())
        return f"{shown} (@{self.handle})" if shown else self.handle

    @property
    def is_bot(self) -> bool:
        return any(dig(x, "val") == "bot" and not dig(x, "neg") for x in _items(self.labels))


class PostView(_Ref):
    """A post as a notification, a thread or a quote shows it."""

    author: _Author
    record: _Record = Field(validation_alias=AliasChoices("record", "value"))
    listed_at: Annotated[datetime, AfterValidator(in_utc)] = Field(alias="indexedAt")
    reason: str = ""

    @classmethod
    def parse(cls, view: Any) -> "PostView | None":
        """None for what is no readable post, such as the stub of a deleted or blocked one."""
        try:
            post = cls.model_validate(view)
        except ValidationError:
            return None
        return post if f"/{POST}/" in post.uri else None

    @property
    def time(self) -> datetime:
        """When it was written. It is listed at the date it claims, but its key also holds one."""
        keyed = tid_time(self.uri.rpartition("/")[2])
        if keyed is None or keyed > datetime.now(UTC) + _CLOCK_SKEW:
            return self.listed_at
        return max(keyed, self.listed_at)

    @property
    def refers_to(self) -> tuple[str, ...]:
        reply, embed = self.record.reply, self.record.embed
        quoted = dig(embed, "record", "uri") or dig(embed, "record", "record", "uri")
        uris = (reply.parent.uri if reply else None, quoted)
        return tuple(uri for uri in uris if isinstance(uri, str) and f"/{POST}/" in uri)

    def addresses(self, did: str) -> bool:
        """Bluesky also says `reply` for what others tell each other further down a thread."""
        if self.author.did == did:
            return False
        if self.reason == "reply" and self.record.reply:
            return self.record.reply.parent.uri.startswith(f"at://{did}/")
        return self.reason in ("mention", "quote")

    def message(self, own_did: str, *, addressed: bool) -> Message:
        author = self.author
        parent = _Ref(uri=self.uri, cid=self.cid)
        root = self.record.reply.root if self.record.reply else parent
        return Message(
            id=self.uri,
            platform="bluesky",
            user=author.did,
            name=author.name,
            text=_readable(self.record),
            room=root.uri,
            audience="public",
            time=self.time,
            addressed=addressed,
            author="self" if author.did == own_did else "bot" if author.is_bot else "person",
            refers_to=self.refers_to,
            route={
                "root": root.model_dump(),
                "parent": parent.model_dump(),
                "did": author.did,
                "handle": author.handle,
            },
        )


def _readable(record: _Record) -> str:
    """The text with its links in full: apps cut them short, or move them to a card."""
    source, text, done = record.text.encode(errors="replace"), "", 0
    for start, end, uri in sorted(_links(record.facets)):
        if not done <= start < end <= len(source):
            continue
        try:
            before, label = source[done:start].decode(), source[start:end].decode()
        except UnicodeDecodeError:
            continue
        text += before + (uri if _is_short_for(label, uri) else f"{label} ({uri})")
        done = end
    text += source[done:].decode()
    card = dig(record.embed, "external", "uri") or dig(record.embed, "media", "external", "uri")
    return f"{text}\n{card}".lstrip() if isinstance(card, str) and card not in text else text


def _is_short_for(label: str, uri: str) -> bool:
    start = label.rstrip(".…")
    return "." in start and any(form.startswith(start) for form in (uri, uri.partition("://")[2]))


def _links(facets: Any) -> list[tuple[int, int, str]]:
    links = []
    for facet in _items(facets):
        start, end = dig(facet, "index", "byteStart"), dig(facet, "index", "byteEnd")
        for feature in _items(dig(facet, "features")):
            uri = dig(feature, "uri")
            if isinstance(start, int) and isinstance(end, int) and isinstance(uri, str):
                links.append((start, end, uri))
    return links
