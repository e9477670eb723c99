"""The parts of Bluesky's posts that we read, and how a post becomes a `Message`.

Anyone's server can write a record, so a malformed part is ignored rather than trusted.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, ValidationError

from denizen.adapters.bluesky import embeds
from denizen.adapters.bluesky.decoding import dig, items
from denizen.adapters.bluesky.tid import tid_time
from denizen.core.base.message import Attachment, Id, Message, in_utc

POST = "app.bsky.feed.post"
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

    def has_label(self, label: str) -> bool:
        return any(dig(x, "val") == label and not dig(x, "neg") for x in items(self.labels))


class PostView(_Ref):
    """A post as a notification, a thread or a quote shows it."""

    author: Author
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

    @classmethod
    def quoted_in(cls, view: Any) -> "PostView | None":
        quoted = dig(view, "embed", "record")
        return cls.parse(dig(quoted, "record") or quoted)

    @property
    def link(self) -> str:
        return f"https://bsky.app/profile/{self.author.did}/post/{self.uri.rpartition('/')[2]}"

    @property
    def images(self) -> tuple[Attachment, ...]:
        return embeds.attachments(self.uri, self.record.embed)

    def text(self, *, images: bool = True) -> str:
        """With a line for a card, a video and, unless they go as attachments, each image."""
        text = embeds.with_links(self.record.text, self.record.facets)
        notes = embeds.notes(self.record.embed, text, images=images)
        return "\n".join(filter(None, [text, *notes]))

    @property
    def time(self) -> datetime:
        """When it was written. It is listed at the date it claims, but its key also holds one."""
        keyed = tid_time(self.uri.rpartition("/")[2])
        if keyed is None or keyed > datetime.now(UTC) + _CLOCK_SKEW:
            return self.listed_at
        return max(keyed, self.listed_at)

    @property
    def refers_to(self) -> tuple[str, ...]:
        embed = self.record.embed
        quoted = dig(embed, "record", "uri") or dig(embed, "record", "record", "uri")
        uris = (self._parent, quoted)
        return tuple(uri for uri in uris if isinstance(uri, str) and f"/{POST}/" in uri)

    @property
    def _parent(self) -> str | None:
        return self.record.reply.parent.uri if self.record.reply else None

    def _borrow(self, post: "PostView") -> Iterator[Attachment]:
        """The alt text stays with its author's post, and so is forgotten with them."""
        which = "post above" if post.uri == self._parent else "quoted post"
        for image in post.images:
            yield image.model_copy(
                update={"name": f"{image.name} of the {which}", "description": ""}
            )

    def addresses(self, did: str) -> bool:
        """Bluesky also says `reply` for what others tell each other further down a thread."""
        if self.author.did == did:
            return False
        if self.reason == "reply" and self.record.reply:
            return self.record.reply.parent.uri.startswith(f"at://{did}/")
        return self.reason in ("mention", "quote")

    def message(
        self, own_did: str, *, addressed: bool, about: Sequence["PostView"] = ()
    ) -> Message:
        """One with no image of its own brings those of the posts that it is `about`."""
        borrowed = tuple(image for post in about for image in self._borrow(post))
        author = self.author
        parent = _Ref(uri=self.uri, cid=self.cid)
        root = self.record.reply.root if self.record.reply else parent
        return Message(
            id=self.uri,
            platform="bluesky",
            user=author.did,
            name=author.name,
            text=self.text(images=not addressed),
            attachments=(self.images or borrowed) if addressed else (),
            link=self.link,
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
