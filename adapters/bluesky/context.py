"""Load what a person sees around a post: the thread above it, and what it quotes."""

from dataclasses import dataclass, field

from denizen.adapters.bluesky.client import Client, Rejected, Unavailable, Unsupported
from denizen.adapters.bluesky.decoding import dig
from denizen.adapters.bluesky.moderation import Moderation
from denizen.adapters.bluesky.posts import PostView
from denizen.core.base.message import Attachment

MAX_PARENTS = 20


@dataclass(frozen=True)
class Context:
    post: PostView
    above: list[PostView] = field(default_factory=list)
    """The readable posts of the thread, from the top down."""

    @property
    def parent(self) -> PostView | None:
        return next((one for one in self.above[-1:] if one.uri == self.post.parent_uri), None)

    @property
    def quoted(self) -> list[PostView]:
        """Return what it and its parent quote: people often ask beneath a post that only quotes."""
        return [one.quoted for one in (self.post, self.parent) if one and one.quoted]

    def images(self, own_did: str) -> list[Attachment]:
        """Return the images of other posts that this one may be asking about.

        Those are its parent's and its quote's. If none of the three has any, they are the
        nearest ones further off, unless the bot has spoken since.
        """
        near = [one for one in (self.parent, self.post.quoted) if one and one.images]
        if not (near or self.post.images):
            for one in (*self.quoted, *reversed(self.above)):
                if one.author.did == own_did:
                    break
                if one.images:
                    near = [one]
                    break
        return [image for one in near for image in self._borrowed(one)]

    def _borrowed(self, post: PostView) -> list[Attachment]:
        """Return a post's images without their alt text, which is forgotten with its author."""
        is_above = any(one.uri == post.uri for one in self.above)
        which = "post above" if is_above else "quoted post"
        # A quoted post is stored in its own thread's order, so perhaps not yet.
        owned = {"message_id": post.uri if is_above else None, "description": ""}
        return [
            image.model_copy(update={"name": f"{image.name} of the {which}", **owned})
            for image in post.images
        ]


class Contexts:
    def __init__(self, client: Client, moderation: Moderation) -> None:
        self._client, self._moderation = client, moderation
        self._failed = ""

    async def around(self, post: PostView) -> Context:
        """Load the context of a post that is not hidden itself."""
        if not (post.parent_uri or post.shares_a_record):
            return Context(post)
        try:
            answer = await self._client.query(
                "app.bsky.feed.getPostThread", uri=post.uri, depth=0, parentHeight=MAX_PARENTS
            )
        except (Rejected, Unsupported):
            answer = {}
        except Unavailable as error:
            if error.after or self._failed != post.uri:
                self._failed = post.uri
                raise
            answer = {}  # it failed twice, and must not hold up every later message
        node = answer.get("thread")
        # A notification has only the record, and not the view of what that embeds.
        if viewed := await self._moderation.post(dig(node, "post")):
            post = post.model_copy(update={"shared": viewed.shared})
        chain: list[PostView | None] = [post]
        while (node := dig(node, "parent")) and len(chain) <= MAX_PARENTS:
            chain.append(await self._moderation.post(dig(node, "post")))
        marked = [
            _with_gap_named(one, parent, at < MAX_PARENTS)
            for at, (one, parent) in enumerate(zip(chain, [*chain[1:], None], strict=True))
            if one and not one.is_hidden
        ]
        return Context(marked[0], marked[:0:-1])


def _with_gap_named(post: PostView, parent: PostView | None, was_asked_for: bool) -> PostView:
    """Return the post with a line that says so, if its parent is left out."""
    if not (post.parent_uri and was_asked_for) or (parent and not parent.is_hidden):
        return post
    why = "moderation hides" if parent else "cannot be read"
    return post.model_copy(update={"remark": f"[replies to a post that {why}]"})
