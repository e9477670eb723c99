"""The Slack adapter: log in, listen, post."""

from denizen.adapters.slack import Slack
from denizen.adapters.slack.api import Api
from denizen.adapters.slack.listening import Listener
from denizen.adapters.slack.posting import Poster
from denizen.core.platform import Host, Post, Receipt


class SlackAdapter:
    _poster: Poster

    def __init__(self, settings: Slack, host: Host) -> None:
        self._api = Api(settings)
        self._host = host
        self._listener: Listener | None = None

    async def connect(self) -> str:
        me = await self._api.log_in()
        await self._api.socket_url()  # tries the other token, and opens nothing
        self._poster = Poster(self._api, me, self._host)
        self._listener = Listener(self._api, me, self._poster, self._host)
        return me.name

    async def listen(self) -> None:
        assert self._listener, "connect() comes first"
        await self._listener.run()

    async def send(self, post: Post) -> Receipt:
        return await self._poster.send(post)

    async def delete(self, receipt: Receipt) -> None:
        channel, _, ts = receipt.id.partition(":")
        await self._poster.delete(channel, ts)

    async def close(self) -> None:
        try:
            if self._listener:
                await self._listener.stop()
        finally:
            await self._api.close()
