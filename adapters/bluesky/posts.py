"""The parts of Bluesky's posts that we read, and how a post becomes a `Message`.

Anyone's server can write a record, so a malformed part is ignored rather than trusted.
"""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    Field,
    JsonValue,
    ValidationError,
)

from denizen.adapters.bluesky import embeds
from denizen.adapters.bluesky.decoding import dig, items, string
from denizen.adapters.bluesky.labels import Verdict, active
from denizen.adapters.bluesky.tid import tid_time
from denizen.core.base.message import Attachment, Id, Message, in_utc

POST = "app.bsky.feed.post"
FEED = "feed"
"""The one room of all public posts. They have the same readers, and are learned from together."""
_MOST_TAGS = 8
_CLOCK_SKEW = timedelta(minutes=1)


def author_of(uri: str) -> str:
    return uri.removeprefix("at://").partition("/")[0]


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
    tags: Any = None


class Author(BaseModel):
    did: Id
    handle: str
    display_name: str | None = Field(None, alias="displayName")
    labels: Any = None
    viewer: Any = None

    @property
    def name(self) -> str:
        shown = " ".join((self.display_name or "").split())
        return f"{shown} (@{self.handle})" if shown else self.handle

    @property
    def is_bot(self) -> bool:
        return self.has_label("bot")

    @property
    def is_shunned(self) -> bool:
        """Tell whether the bot's account mutes or blocks this one, or is blocked by it."""
        return any(dig(self.viewer, key) for key in ("muted", "blocking", "blockedBy"))

    def has_label(self, value: str) -> bool:
        return any(label.value == value for label in active(self.labels))


class PostView(_Ref):
    """A post as a notification, a thread or a quote shows it. Get one from `Moderation.post`."""

    author: Author
    record: _Record = Field(validation_alias=AliasChoices("record", "value"))
    listed_at: Annotated[datetime, AfterValidator(in_utc)] = Field(alias="indexedAt")
    labels: Any = None
    viewer: Any = None
    first_of_embeds: Any = Field(None, validation_alias=AliasPath("embeds", 0))
    """The view of its embed, where a quote has it."""

    verdict: Verdict = Verdict()
    """What the labels on it and on its author's account come to."""
    own_verdict: Verdict = Verdict()
    """The same, for the labels on this post alone."""
    dismissed: bool = False
    """The bot's account hides it, or has a mute or a block with its author."""
    shared: "PostView | str | None" = None
    """The post that it quotes, or a line on whatever other record it embeds."""
    remark: str = ""

    @classmethod
    def parse(cls, view: Any) -> "PostView | None":
        """Return None for what is no readable post, such as the stub of a deleted one."""
        try:
            post = cls.model_validate(view)
        except ValidationError:
            return None
        return post if f"/{POST}/" in post.uri else None

    @property
    def is_hidden(self) -> bool:
        return self.dismissed or self.verdict.hides

    @property
    def quoted(self) -> "PostView | None":
        return self.shared if isinstance(self.shared, PostView) else None

    @property
    def link(self) -> str:
        return f"https://bsky.app/profile/{self.author.did}/post/{self.uri.rpartition('/')[2]}"

    @property
    def images(self) -> tuple[Attachment, ...]:
        return () if self.verdict.covers_media else embeds.attachments(self.uri, self.record.embed)

    def text(self, *, images: bool = True, quote_shown: bool = False) -> str:
        """Return its words, with a line for all else that a person would see there.

        The images get none if they go as attachments, nor the quote if it is shown beside this.
        """
        record, covered = self.record, self.verdict.covers_media
        text = embeds.with_links(record.text, record.facets)
        tags = [tag for tag in items(record.tags)[:_MOST_TAGS] if isinstance(tag, str)]
        lines = [text, " ".join(f"#{''.join(tag.split())}" for tag in tags)]
        lines += embeds.notes(record.embed, text, images=images, covered=covered)
        if isinstance(self.shared, str):
            lines.append(self.shared)
        elif self.shares_a_record and not (quote_shown and self.quoted):
            lines.append(embeds.record_note({"uri": self._shared_uri}))
        lines += [self.remark, *embeds.warning_note(self.verdict.warnings)]
        return "\n".join(filter(None, lines))

    @property
    def time(self) -> datetime:
        """Return when it was written. It is listed at the date it claims, but its key holds one."""
        keyed = tid_time(self.uri.rpartition("/")[2])
        if keyed is None or keyed > datetime.now(UTC) + _CLOCK_SKEW:
            return self.listed_at
        return max(keyed, self.listed_at)

    @property
    def parent_uri(self) -> str:
        return self.record.reply.parent.uri if self.record.reply else ""

    @property
    def _shared_uri(self) -> str:
        return string(embeds.record_view(self.record.embed), "uri")

    @property
    def shares_a_record(self) -> bool:
        return bool(self._shared_uri)

    @property
    def refers_to(self) -> tuple[str, ...]:
        return tuple(uri for uri in (self.parent_uri, self._shared_uri) if f"/{POST}/" in uri)

    def addresses(self, did: str) -> bool:
        """Tell whether it mentions an account, or replies to or quotes one of its posts."""
        tagged = [*embeds.mentions(self.record.facets), *map(author_of, self.refers_to)]
        return did in tagged and self.author.did != did

    @property
    def ref(self) -> dict[str, JsonValue]:
        return {"uri": self.uri, "cid": self.cid}

    @property
    def route(self) -> dict[str, JsonValue]:
        """Return the route of a reply to it."""
        root = self.record.reply.root.model_dump() if self.record.reply else self.ref
        author = self.author
        return {"root": root, "parent": self.ref, "did": author.did, "handle": author.handle}

    def message(self, own_did: str, *, addressed: bool, quote_shown: bool = False) -> Message:
        author = self.author
        return Message(
            id=self.uri,
            platform="bluesky",
            user=author.did,
            name=author.name,
            text=self.text(images=not addressed, quote_shown=quote_shown),
            attachments=self.images if addressed else (),
            link=self.link,
            room=FEED,
            thread=self.record.reply.root.uri if self.record.reply else self.uri,
            audience="public",
            time=self.time,
            addressed=addressed,
            author="self" if author.did == own_did else "bot" if author.is_bot else "person",
            refers_to=self.refers_to,
            mentions=embeds.others_mentioned(self.record.facets, own_did),
            route=self.route,
        )
