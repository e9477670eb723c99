"""Read posts and profiles through the account's moderation. All that the model sees comes here."""

import logging
import time
from typing import Any

from denizen.adapters.bluesky import embeds, labels
from denizen.adapters.bluesky.client import Client, Rejected, Unavailable
from denizen.adapters.bluesky.decoding import dig, items, string
from denizen.adapters.bluesky.labels import Definition, Label, Preferences, Verdict
from denizen.adapters.bluesky.posts import Author, PostView, author_of

log = logging.getLogger(__name__)

_FRESH_SECONDS, _RETRY_SECONDS = 600, 30


class Moderation:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._preferences = Preferences()
        self._defined: dict[str, dict[str, Definition] | None] = {}
        self._stale_at: dict[str, float] = {}

    async def refresh(self) -> None:
        """Take up the account's settings, if they are old. Its labelers join later requests."""
        if not self._is_stale("preferences"):
            return
        try:
            answer = await self._client.preferences()
        except Unavailable as error:
            log.warning("%s; the account's moderation settings will be read again", error)
            return self._keep("preferences", _RETRY_SECONDS)
        self._preferences = Preferences.parse(answer)
        self._client.labelers = self._preferences.labelers
        self._keep("preferences", _FRESH_SECONDS)

    async def post(self, view: Any) -> PostView | None:
        """Parse a post, with the verdict on it and on what it embeds. None if it is no post."""
        post = PostView.parse(view)
        if post is None:
            return None
        on_post = await self.verdict(post.labels, post.author.did)
        found = {
            "own_verdict": on_post,
            "verdict": on_post | await self.account(post.author),
            "author": await self.named(post.author),
            "dismissed": post.author.is_shunned or post.uri in self._preferences.hidden_posts,
        }
        if shown := embeds.record_view(dig(view, "embed") or post.first_of_embeds):
            found["shared"] = await self.shared(shown)
        return post.model_copy(update=found)

    async def shared(self, view: Any) -> PostView | str:
        """Return the post that an embed shows, or else a line that names what it is."""
        if quoted := await self.post(view):
            return "[quotes a post that moderation hides]" if quoted.is_hidden else quoted
        owner = author_of(string(view, "uri"))
        verdict = await self.verdict(dig(view, "labels"), owner)
        verdict |= await self.verdict(dig(view, "creator", "labels"), owner, on_profile=False)
        if verdict.hides:
            return "[shares something that moderation hides]"
        return " ".join([embeds.record_note(view), *embeds.warning_note(verdict.warnings)])

    async def account(self, author: Author) -> Verdict:
        """Judge the labels on an account, which hold for all that it writes."""
        return await self.verdict(author.labels, author.did, on_profile=False)

    async def profile(self, author: Author) -> Verdict:
        """Judge the labels on a profile record, which hold only for its name and description."""
        return await self.verdict(author.labels, author.did, on_profile=True)

    async def named(self, author: Author) -> Author:
        """Return the author without their display name, if a label covers it."""
        covered = (await self.profile(author)).covers_text
        return author.model_copy(update={"display_name": None}) if covered else author

    async def verdict(self, given: Any, owner: str, on_profile: bool | None = None) -> Verdict:
        """Judge the labels on something of `owner`'s. The bot's own are never hidden from it."""
        found = [one for one in labels.active(given) if on_profile in (None, one.on_profile)]
        if owner == self._client.did:
            return Verdict()
        for label in found:
            await self._define(label, owner)
        # People can put only the global labels on themselves.
        return labels.judge(found, self._preferences, self._defined | {owner: {}})

    async def _define(self, label: Label, owner: str) -> None:
        """Fetch what a labeler's values mean. An outage leaves the last answer in use."""
        source = label.source
        if source in ("", owner) or label.value.startswith("!") or not self._is_stale(source):
            return
        try:
            answer = await self._client.read(
                "app.bsky.labeler.getServices", dids=[source], detailed=True
            )
        except (Rejected, Unavailable) as error:
            log.debug("%s; the labeler %s will be asked again", error, source)
            answer = {}
        views = items(answer.get("views"))
        if views:
            declared = items(dig(views[0], "policies", "labelValueDefinitions"))
            self._defined[source] = {string(x, "identifier"): Definition.parse(x) for x in declared}
        self._defined.setdefault(source, None)
        self._keep(source, _FRESH_SECONDS if views else _RETRY_SECONDS)

    def _is_stale(self, key: str) -> bool:
        return time.monotonic() >= self._stale_at.get(key, 0)

    def _keep(self, key: str, seconds: float) -> None:
        self._stale_at[key] = time.monotonic() + seconds
