"""Discord's gateway: sessions, sequence numbers, RESUME and intents, in plain JSON frames."""

import asyncio
import secrets
from contextlib import suppress

from aiohttp import WSMsgType, web

from tests.standins.discord.world import VIEW

GUILDS, GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = 1, 1 << 9, 1 << 12, 1 << 15
GUILD_REACTIONS, DIRECT_REACTIONS = 1 << 10, 1 << 13
OTHER_PRIVILEGED = 1 << 1 | 1 << 8


class Session:
    """Events pile up while no socket is attached, and RESUME replays them."""

    def __init__(self, bot, intents):
        self.id = secrets.token_hex(8)
        self.bot = bot
        self.intents = intents
        self.frames = []
        self.outbox = None

    def dispatch(self, name, data):
        frame = {"op": 0, "t": name, "s": len(self.frames) + 1, "d": data}
        self.frames.append(frame)
        if self.outbox:
            self.outbox.put_nowait(frame)


class Gateway:
    def __init__(self, world):
        self.world = world
        self.url = None
        self.sessions = {}
        self.identifies = 0
        self.resumes = self.failed_resumes = 0
        self.listening = asyncio.Event()
        self._sockets = {}

    def publish(self, name, channel, data):
        """`data` is a payload, or a function from a session to one."""
        intent = GUILD_MESSAGES if channel.guild else DIRECT_MESSAGES
        if name.startswith("MESSAGE_REACTION"):
            intent = GUILD_REACTIONS if channel.guild else DIRECT_REACTIONS
        for session in self.sessions.values():
            if name.startswith("MESSAGE"):
                hears = session.intents & intent and channel.permissions(session.bot) & VIEW
            else:
                hears = session.intents & GUILDS and session.bot in channel.guild.members
            if hears:
                session.dispatch(name, data(session) if callable(data) else data)

    def publish_message(self, name, said):
        def view(session):
            return said.json(session.bot, sees_all=session.intents & MESSAGE_CONTENT, live=True)

        self.publish(name, said.channel, view)

    def cut(self):
        for transport in list(self._sockets):
            transport.abort()

    async def close(self, code):
        for socket in list(self._sockets.values()):
            await socket.close(code=code)

    async def handle(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        outbox, transport = asyncio.Queue(), request.transport
        outbox.put_nowait({"op": 10, "d": {"heartbeat_interval": 41250}})
        writer = asyncio.create_task(self._write(socket, outbox))
        self._sockets[transport] = socket
        try:
            async for frame in socket:
                if frame.type is WSMsgType.TEXT and (code := self._answer(frame.json(), outbox)):
                    await socket.close(code=code)
        finally:
            writer.cancel()
            del self._sockets[transport]
            for session in self.sessions.values():
                if session.outbox is outbox:
                    session.outbox = None
        return socket

    async def _write(self, socket, outbox):
        with suppress(ConnectionError):
            while True:
                await socket.send_json(await outbox.get())

    def _answer(self, frame, outbox):
        """Returns a close code, if the frame earns one."""
        if frame["op"] == 1:
            return outbox.put_nowait({"op": 11})
        bot = self.world.by_token(frame["d"].get("token"))
        if bot is None:
            return 4004
        if frame["op"] == 2:
            return self._identify(bot, frame["d"]["intents"], outbox)
        if frame["op"] == 6:
            return self._resume(bot, frame["d"], outbox)
        return 4001

    def _identify(self, bot, intents, outbox):
        if intents & OTHER_PRIVILEGED or (intents & MESSAGE_CONTENT and not bot.content_intent):
            return 4014
        self.identifies += 1
        session = self.sessions[bot] = Session(bot, intents)
        session.outbox = outbox
        guilds = [guild for guild in self.world.guilds.values() if bot in guild.members]
        ready = {
            "v": 10,
            "user": bot.json(),
            "session_id": session.id,
            "resume_gateway_url": self.url,
            "guilds": [{"id": guild.id, "unavailable": True} for guild in guilds],
            "application": {"id": bot.id, "flags": 0},
        }
        session.dispatch("READY", ready)
        for guild in guilds:
            session.dispatch("GUILD_CREATE", self.world.guild_json(guild, bot))
        return self.listening.set()

    def _resume(self, bot, data, outbox):
        session = self.sessions.get(bot)
        if session is None or session.id != data["session_id"]:
            self.failed_resumes += 1
            return outbox.put_nowait({"op": 9, "d": False})
        if data["seq"] > len(session.frames):
            return 4007
        self.resumes += 1
        session.outbox = outbox
        for frame in session.frames[data["seq"] :]:
            outbox.put_nowait(frame)
        session.dispatch("RESUMED", {})
        return self.listening.set()
