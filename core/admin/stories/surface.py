"""The surface that a story is played on. It keeps what the bot would post, and posts nothing."""

import json
from pathlib import Path

from denizen.config.places import Destination
from denizen.core.base.errors import Gone
from denizen.core.base.message import Attachment
from denizen.core.platform.interface import Action, Place, Post, Receipt
from denizen.core.platform.local import LocalAdapter


class Recorder(LocalAdapter):
    def __init__(self) -> None:
        self.posts: list[Post] = []

    async def send(self, post: Post) -> Receipt:
        self.posts.append(post)
        return Receipt(post.key)

    async def act(self, action: Action) -> None:
        text = f"[{action.name} {json.dumps(dict(action.arguments), ensure_ascii=False)}]"
        self.posts.append(Post(action.key, action.created, text, {}))

    async def locate(self, to: Destination) -> Place:
        return Place({}, "restricted" if to.room else "private", room=to.id)

    async def download(self, attachment: Attachment, most_bytes: int) -> bytes:
        path = Path(str(attachment.source.get("path")))
        if not path.is_file():
            raise Gone("there is no such file")
        with path.open("rb") as file:
            return file.read(most_bytes + 1)
