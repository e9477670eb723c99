"""Keep the gateway connected: resume where possible, and back off.

`Client.connect` reconnects without a pause, and knows only the process-wide address.
"""

import asyncio
import logging
import time
from contextlib import suppress

import discord
from discord.gateway import DiscordWebSocket, ReconnectWebSocket
from yarl import URL

from denizen.adapters.discord.client import Client
from denizen.adapters.discord.failures import BAD_TOKEN, NETWORK, NO_INTENT
from denizen.core.base.backoff import backoff
from denizen.core.base.errors import OperatorError, TryLater
from denizen.core.platform.interface import Host

log = logging.getLogger(__name__)

_FATAL = {
    4004: BAD_TOKEN,
    4011: "Discord requires sharding from 2,500 servers on, which Denizen does not do: "
    "take the bot of platforms.discord.token out of some servers.",
    4014: NO_INTENT,
}
_SESSION_OVER = (4003, 4007, 4009)  # the SDK would try to resume after these too
_STEADY = 5
"""Seconds that a connection must last for the backoff to start over."""

# Discord resets the token at 1,000 new sessions a day. These allow 970 in any 24 hours.
_SESSION_BURST = 250
_SESSION_INTERVAL = 120


async def stay_connected(client: Client, url: URL, host: Host) -> None:
    """Keep the gateway connected until cancelled.

    A connection that cannot be made at all is left to the core.
    """
    previous: DiscordWebSocket | None = None
    failures = 0
    while True:
        if previous is None:
            await _budget_session(host)
        started = time.monotonic()
        socket = await _open(client, url, previous)
        previous = socket if await _read(socket) and socket.session_id else None
        failures = 1 if time.monotonic() - started > _STEADY else failures + 1
        log.info("Discord closed the connection; %s", "resuming" if previous else "starting anew")
        await asyncio.sleep(backoff(failures, first=0.25, longest=50) + (0 if previous else 1))


async def _budget_session(host: Host) -> None:
    """Count a new session, or raise `TryLater` if there have been too many.

    The count is a leaky bucket that outlives the process, since a crash loop is what fills it.
    """
    now = time.time()
    saved = await host.load("sessions_drain_at")
    backlog = max(saved - now, 0) if isinstance(saved, int | float) else 0
    wait = backlog - _SESSION_BURST * _SESSION_INTERVAL
    if wait > 0:
        raise TryLater("Discord: waiting, since 1,000 connections a day reset the token", wait)
    await host.save("sessions_drain_at", now + backlog + _SESSION_INTERVAL)


async def _open(client: Client, url: URL, previous: DiscordWebSocket | None) -> DiscordWebSocket:
    try:
        async with asyncio.timeout(60):
            client.ws = await DiscordWebSocket.from_client(
                client,
                initial=True,  # skips the SDK's fixed pause
                gateway=previous.gateway if previous else url,
                resume=previous is not None,
                session=previous.session_id if previous else None,
                sequence=previous.sequence if previous else None,
            )
    except discord.ConnectionClosed as closed:
        raise _closed_for_good(closed.code) from None
    except (*NETWORK, ReconnectWebSocket) as error:
        raise TryLater(f"Discord's gateway did not answer ({type(error).__name__})") from error
    return client.ws


async def _read(socket: DiscordWebSocket) -> bool:
    """Feed the client until the connection ends. Returns whether the session may be resumed."""
    try:
        while True:
            try:
                await socket.poll_event()
            except (KeyError, TypeError, ValueError):
                log.exception("Discord sent an event that discord.py could not read")
    except ReconnectWebSocket as request:
        return request.resume and socket.socket.close_code not in _SESSION_OVER
    except discord.ConnectionClosed as closed:
        raise _closed_for_good(closed.code) from None
    except NETWORK:
        return True
    finally:
        with suppress(*NETWORK):
            await socket.close(4000)  # stops the heartbeat thread; 1000 would end the session


def _closed_for_good(code: int) -> Exception:
    if code in _FATAL:
        return OperatorError(_FATAL[code])
    return TryLater(f"Discord closed the gateway with code {code}")
