"""One Socket Mode connection, whose events Bolt dispatches before they are acknowledged."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import aiohttp
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from denizen.adapters.slack.api import Api, Json, sdk_logger
from denizen.core.base.errors import TryLater

_OPEN_TIMEOUT = 20
_PING_INTERVAL = 10
_WATCH_INTERVAL = 0.25


class Connection(SocketModeClient):
    """The SDK's client, but it ends where that one would reconnect, with no backoff."""

    def __init__(
        self,
        api: Api,
        app: AsyncApp,
        on_hello: Callable[[], None],
        in_hand: set[asyncio.Task[object]],
    ) -> None:
        super().__init__(api.app_token, sdk_logger(), api.client, ping_interval=_PING_INTERVAL)
        self.proxy = api.client.proxy
        self._app = app
        self._on_hello = on_hello
        self._in_hand = in_hand
        self._ended = False

    async def serve(self, url: str) -> None:
        """Return once the socket is lost, or Slack asks for a new one."""
        self.wss_uri = url
        try:
            async with asyncio.timeout(_OPEN_TIMEOUT):
                await self.connect()  # type: ignore[no-untyped-call]
            while not self._ended and await self.is_connected():
                await asyncio.sleep(_WATCH_INTERVAL)
        except TimeoutError:
            raise TryLater("Slack's socket did not open") from None
        finally:
            await self._release()

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        self._ended = True

    async def run_message_listeners(self, message: Json, raw_message: str) -> None:
        """Handle one frame. The SDK starts a task here for each, in order of arrival."""
        if self.closed:
            return
        if message.get("type") == "hello":
            self._on_hello()
        elif message.get("type") == "disconnect":
            self._ended = True
        elif (request := SocketModeRequest.from_dict(message)) and (task := asyncio.current_task()):
            self._in_hand.add(task)
            task.add_done_callback(self._in_hand.discard)
            event = AsyncBoltRequest(mode="socket_mode", body=request.payload)
            response = await self._app.async_dispatch(event)
            if response.status < 500:  # 404 is an event that we have no use for
                with suppress(OSError, aiohttp.ClientError):  # then Slack sends it again
                    await self.send_socket_mode_response({"envelope_id": request.envelope_id})

    async def _release(self) -> None:
        self.closed = True
        tasks = [self.message_processor, self.current_session_monitor, self.message_receiver]
        try:
            with suppress(TimeoutError):  # a dead peer never answers the closing handshake
                async with asyncio.timeout(2):
                    await self.disconnect()  # type: ignore[no-untyped-call]
        finally:
            for task in filter(None, tasks):
                task.cancel()
            await self.aiohttp_client_session.close()
            await asyncio.gather(*filter(None, tasks), return_exceptions=True)
