"""Who can read a room, and which servers a person is in."""

import asyncio
import logging
import time
from dataclasses import dataclass

import discord
from discord.abc import GuildChannel

from denizen.adapters.discord.client import Client
from denizen.adapters.discord.failures import calling_discord
from denizen.core.base.errors import Gone, Refused, TryLater
from denizen.core.base.message import Audience
from denizen.core.platform.interface import Host

log = logging.getLogger(__name__)

_STAFF = discord.Permissions(
    administrator=True,
    manage_guild=True,
    manage_roles=True,
    manage_messages=True,
    kick_members=True,
    ban_members=True,
    moderate_members=True,
)
_UNKNOWN_MEMBER = (10004, 10007, 10013)
_MOST_SERVERS_ASKED = 20
_MEMBERSHIP_LASTS = 10


@dataclass(frozen=True)
class Place:
    audience: Audience
    room: str
    community: str | None = None
    thread: str | None = None
    room_name: str | None = None
    parent_room: str | None = None


class Audiences:
    def __init__(self, client: Client, host: Host, member_role: str | None) -> None:
        self._client = client
        self._host = host
        self._member_role = member_role
        self._ungated: set[int] = set()
        self._memberships: dict[str, tuple[float, tuple[str, ...] | None]] = {}

    async def place(self, channel_id: int, guild: discord.Guild | None) -> Place:
        """Work out a channel's audience. One that cannot be looked up is restricted."""
        channel = await self.channel(channel_id, guild)
        parent = channel.parent if isinstance(channel, discord.Thread) else channel
        if channel is None or parent is None:
            return Place("restricted", str(channel_id))
        gate = self._gate(parent.guild)
        community = None if gate and _outsiders_read(parent, gate) else str(parent.guild.id)
        if isinstance(channel, discord.Thread) and channel.is_private():
            return Place(
                "restricted", str(channel_id), community, None, channel.name, str(parent.id)
            )
        is_open = community and _all_read(parent, gate or parent.guild.default_role)
        thread = None if channel is parent else str(channel_id)
        audience: Audience = "community" if is_open else "restricted"
        return Place(audience, str(parent.id), community, thread, parent.name)

    async def channel(
        self, channel_id: int, guild: discord.Guild | None
    ) -> GuildChannel | discord.Thread | None:
        if guild is None:
            return None
        return guild.get_channel_or_thread(channel_id) or await self._ask(channel_id)

    async def met(self, user: str, guild_id: int) -> None:
        """Note where a person spoke, for a bot in too many servers to ask them all."""
        servers = await self._met_in(user)
        if str(guild_id) not in servers:
            latest = [str(guild_id), *servers][:_MOST_SERVERS_ASKED]
            await self._host.save(f"met:{user}", [*latest])
        self._memberships.pop(user, None)

    async def member_of(self, user: str) -> tuple[str, ...] | None:
        """Return the servers that Discord confirms a user is in, or None if it cannot be asked."""
        now = time.monotonic()
        self._memberships = {who: kept for who, kept in self._memberships.items() if kept[0] > now}
        if user not in self._memberships:
            servers = [str(guild.id) for guild in self._client.guilds]
            if len(servers) > _MOST_SERVERS_ASKED:
                servers = [server for server in await self._met_in(user) if server in servers]
            answers = await asyncio.gather(*(self._is_member(user, int(s)) for s in servers))
            confirmed = tuple(s for s, answer in zip(servers, answers, strict=True) if answer)
            unanswerable = set(answers) == {None}
            self._memberships[user] = (now + _MEMBERSHIP_LASTS, None if unanswerable else confirmed)
        return self._memberships[user][1]

    async def _met_in(self, user: str) -> list[str]:
        saved = await self._host.load(f"met:{user}")
        return [str(server) for server in saved] if isinstance(saved, list) else []

    async def _is_member(self, user: str, guild_id: int) -> bool | None:
        try:
            async with calling_discord(patience=10):
                try:
                    member = await self._client.http.get_member(guild_id, user)
                except discord.NotFound as error:
                    return False if error.code in _UNKNOWN_MEMBER else None
        except (TryLater, Refused, Gone):
            return False
        if member.get("pending"):
            return False
        if self._member_role is None:
            return True
        guild = await self._client.guild(guild_id)
        if guild is None or guild.unavailable:
            return False
        gate = self._gate(guild)
        return gate is None or gate.id in map(int, member["roles"])

    async def _ask(self, channel_id: int) -> GuildChannel | discord.Thread | None:
        try:
            async with calling_discord(patience=10):
                channel = await self._client.fetch_channel(channel_id)
        except (TryLater, Refused, Gone, discord.InvalidData, KeyError, TypeError):
            return None
        return channel if isinstance(channel, GuildChannel | discord.Thread) else None

    def _gate(self, guild: discord.Guild) -> discord.Role | None:
        """Return the role that makes someone a member of this server, if it has one."""
        if self._member_role is None:
            return None
        for role in guild.roles:
            if self._member_role in (str(role.id), role.name):
                return None if role.is_default() else role
        if guild.id not in self._ungated:
            self._ungated.add(guild.id)
            log.warning(
                "Discord server %s has no role %r (platforms.discord.member_role), "
                "so everyone in it counts as a member",
                guild.id,
                self._member_role,
            )
        return None


def may_read(channel: GuildChannel, who: discord.Role | discord.Member) -> bool:
    """Tell whether a role or member can read a channel. In a voice channel, they must connect."""
    permissions = channel.permissions_for(who)
    is_voice = isinstance(channel, discord.VoiceChannel | discord.StageChannel)
    return permissions.view_channel and (permissions.connect or not is_voice)


def _all_read(channel: GuildChannel, role: discord.Role | None) -> bool:
    """Tell whether every holder of a role can read a channel, whatever else they hold."""
    if role is None or getattr(channel, "nsfw", False):
        return False
    if not may_read(channel, role):
        return False
    # Among roles an allow beats a deny, but a deny beats what @everyone is allowed.
    beats_roles = not role.is_default() and channel.overwrites_for(role).view_channel
    return not any(
        overwrite.view_channel is False
        and not (isinstance(target, discord.Role) and _harmless(target, beats_roles))
        for target, overwrite in channel.overwrites.items()
    )


def _harmless(denied: discord.Role, outranked: bool | None) -> bool:
    return bool(outranked) or denied.is_default() or denied.is_bot_managed()


def _outsiders_read(channel: GuildChannel, gate: discord.Role) -> bool:
    """Tell whether someone without the role, other than staff and bots, might read a channel."""
    for role in channel.guild.roles:
        inside = role == gate or role.is_bot_managed() or role.permissions.value & _STAFF.value
        if (role.is_default() or not inside) and channel.permissions_for(role).view_channel:
            return True
    return any(
        overwrite.view_channel and not isinstance(target, discord.Role)
        for target, overwrite in channel.overwrites.items()
        if target != channel.guild.me
    )
