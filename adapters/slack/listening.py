"""Keep a socket open, and send each of its events where it belongs."""

import asyncio
import logging
import re
import time
from collections.abc import Coroutine

from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult

from denizen.adapters.slack import Slack, reactions
from denizen.adapters.slack.api import Api, Identity, Json, sdk_logger
from denizen.adapters.slack.commands import as_message
from denizen.adapters.slack.connection import Connection
from denizen.adapters.slack.intake import Intake
from denizen.adapters.slack.manifest import REACTION_EVENTS, ROOM_EVENTS
from denizen.adapters.slack.people import People
from denizen.adapters.slack.posting import Poster
from denizen.adapters.slack.reading import MessageParser
from denizen.core.base.backoff import backoff
from denizen.core.platform.interface import Host

log = logging.getLogger(__name__)

_STEADY_AFTER = 5


class Listener:
    def __init__(self, api: Api, me: Identity, poster: Poster, host: Host, settings: Slack) -> None:
        self._api = api
        self._me = me
        self._poster = poster
        self._host = host
        self._people = People(api, me, settings.staff, watched=True)
        self._reader = MessageParser(api, me, host, self._people)
        self._rooms = self._reader.rooms
        self._intake = Intake(api, me, self._reader, poster, host, settings.listen, self._start)
        self._tasks: set[asyncio.Task[object]] = set()
        self._sweep: asyncio.Task[None] | None = None
        self._failures: asyncio.Queue[Exception] = asyncio.Queue()

    async def run(self) -> None:
        """Listen until cancelled, or raise the first failure of any task."""
        self._start(self._stay_connected())
        self._start(self._poster.remove_doubles())
        try:
            raise await self._failures.get()
        finally:
            await self.stop()

    async def stop(self) -> None:
        self._intake.halt()
        while running := [task for task in self._tasks if not task.done()]:
            for task in running:
                task.cancel()
            await asyncio.wait(running, timeout=3)  # the SDK may swallow one cancellation

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                self._failures.put_nowait(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finished)
        return task

    async def _stay_connected(self) -> None:
        app, failures = self._bolt_app(), 0
        while True:
            url, opened = await self._api.socket_url(insist=True), time.monotonic()
            await Connection(self._api, app, self._on_hello, self._tasks).serve(url)
            self._poster.watching_since = float("inf")
            steady = time.monotonic() - opened > _STEADY_AFTER
            failures = 0 if steady else failures + 1
            log.info("Slack's socket closed; opening another")
            await asyncio.sleep(backoff(failures, first=0.2) if failures else 0)

    def _bolt_app(self) -> AsyncApp:
        async def authorize() -> AuthorizeResult:
            return AuthorizeResult(
                enterprise_id=None, team_id=self._me.team, bot_token=self._api.client.token
            )

        app = AsyncApp(
            name=sdk_logger().name,  # Bolt sets the level of the logger that has this name
            client=self._api.client,
            logger=sdk_logger(),
            authorize=authorize,
            process_before_response=True,  # acknowledge only what is stored
            ignoring_self_events_enabled=False,  # our own posts reveal doubles
            attaching_conversation_kwargs_enabled=False,
        )
        app.event("app_mention")(self._on_message)
        app.event("message")(self._on_message)
        app.event("user_change")(self._on_user_change)
        for event in ROOM_EVENTS:
            app.event(event)(self._on_room_change)
        for event in REACTION_EVENTS:
            app.event(event)(self._on_reaction)
        app.command(re.compile(".*"))(self._on_command)  # the operator may rename it
        app.error(self._on_error)
        return app

    def _on_hello(self) -> None:
        self._poster.watching_since = time.time()
        self._rooms.expire()
        self._intake.mark_gap()
        if self._sweep:
            self._sweep.cancel()
        self._sweep = self._start(self._intake.sweep())

    async def _on_message(self, event: Json, body: Json) -> None:
        if channel := event.get("channel"):
            self._rooms.notice(
                channel, event.get("channel_type"), body.get("is_ext_shared_channel")
            )
            await self._intake.live(channel, event)

    async def _on_command(self, command: Json, ack: AsyncAck) -> None:
        await self._host.receive(await as_message(self._reader, command))
        await ack()

    async def _on_reaction(self, event: Json) -> None:
        await reactions.report(self._host, self._me, self._people, event)

    async def _on_user_change(self, event: Json) -> None:
        self._people.learn(event["user"])
        self._rooms.expire()

    async def _on_room_change(self, event: Json) -> None:
        self._rooms.doubt(event["channel"])

    async def _on_error(self, error: Exception) -> None:
        self._failures.put_nowait(error)
