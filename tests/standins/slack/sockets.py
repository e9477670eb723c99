"""Socket Mode: one-use tickets, envelopes, acknowledgements and retries."""

import asyncio
import copy
import secrets
from collections import deque
from contextlib import suppress

from aiohttp import WSMsgType, web

from tests.standins.slack.workspace import TEAM

MAX_RETRIES = 3


class Sockets:
    def __init__(self):
        self.ack_timeout = 3.0
        self.greeted = asyncio.Event()
        self.connections = 0
        self.recent = deque(maxlen=20)
        self.unacknowledged = {}
        """The payloads of events sent and never acknowledged, by event id."""
        self._tickets = set()
        self._open = {}
        self._envelopes = {}
        self._timers = set()

    @property
    def connected(self):
        return bool(self._open)

    def ticket(self):
        self._tickets.add(ticket := secrets.token_hex(8))
        return ticket

    def publish(self, event, room):
        """An event that finds no socket open is lost."""
        payload = {
            "type": "event_callback",
            "team_id": TEAM,
            "api_app_id": "A1",
            "event_id": f"Ev{secrets.token_hex(6)}",
            "is_ext_shared_channel": bool(room and room.connected),
            "event": copy.deepcopy(event),
        }
        self.recent.append(payload)
        self._send(payload, attempt=0)

    def command(self, fields):
        """Slack never sends a command again."""
        envelope, payload = secrets.token_hex(8), {"command": "/moss", "team_id": TEAM, **fields}
        self._envelopes[envelope] = fields["trigger_id"]
        self.unacknowledged[fields["trigger_id"]] = payload
        frame = {"type": "slash_commands", "envelope_id": envelope, "payload": payload}
        list(self._open.values())[-1].put_nowait(frame | {"accepts_response_payload": True})

    def redeliver(self):
        for payload in self.recent:
            self._send(payload, attempt=1)

    def refresh(self):
        """Ask for a new connection, and send nothing more on the old ones."""
        for frames in self._open.values():
            frames.put_nowait({"type": "disconnect", "reason": "refresh_requested"})
        self._open.clear()

    def drop(self):
        for transport in self._open:
            transport.abort()
        self._open.clear()
        self.greeted.clear()

    def close(self):
        self.drop()
        for timer in self._timers:
            timer.cancel()

    async def serve(self, request):
        if request.query.get("ticket") not in self._tickets:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        socket, transport, frames = web.WebSocketResponse(), request.transport, asyncio.Queue()
        await socket.prepare(request)
        self._open[transport] = frames
        self.connections += 1
        frames.put_nowait({"type": "hello", "num_connections": len(self._open)})
        writer = asyncio.create_task(self._write(socket, frames))
        self.greeted.set()
        try:
            async for frame in socket:
                if frame.type == WSMsgType.TEXT:
                    event_id = self._envelopes.pop(frame.json().get("envelope_id"), None)
                    self.unacknowledged.pop(event_id, None)
        finally:
            writer.cancel()
            self._open.pop(transport, None)
            if not self._open:
                self.greeted.clear()
        return socket

    async def _write(self, socket, frames):
        with suppress(ConnectionError):
            while True:
                await socket.send_json(await frames.get())

    def _send(self, payload, attempt):
        if not self._open:
            return
        envelope = secrets.token_hex(8)
        self._envelopes[envelope] = payload["event_id"]
        self.unacknowledged[payload["event_id"]] = payload
        list(self._open.values())[-1].put_nowait(
            {
                "type": "events_api",
                "envelope_id": envelope,
                "payload": payload,
                "accepts_response_payload": False,
                "retry_attempt": attempt,
                "retry_reason": "timeout" if attempt else "",
            }
        )

        def retry():
            self._timers.discard(timer)
            if payload["event_id"] in self.unacknowledged and attempt < MAX_RETRIES:
                self._send(payload, attempt + 1)

        timer = asyncio.get_running_loop().call_later(self.ack_timeout, retry)
        self._timers.add(timer)
