"""What was said in the channels that the bot listens to, read without the gateway."""

from collections.abc import AsyncIterator
from datetime import datetime

import discord
from discord.abc import GuildChannel

from denizen.adapters.discord import Discord
from denizen.adapters.discord.audience import Audiences
from denizen.adapters.discord.client import PAGE, Client
from denizen.adapters.discord.failures import calling_discord
from denizen.adapters.discord.reading import MessageParser
from denizen.adapters.discord.staff import Staff
from denizen.core.base.errors import Gone, Refused
from denizen.core.base.message import Message


async def past(
    client: Client, audiences: Audiences, settings: Discord, since: datetime | None
) -> AsyncIterator[Message]:
    staff = Staff(client, settings.staff)
    start = max(discord.utils.time_snowflake(since) - 1, 0) if since else 0
    for listed in settings.listen:
        try:
            async for room in _rooms(client, await client.room(int(listed)), since):
                reader = MessageParser(client.me, room.guild, direct=False, sees_all=True)
                place, after = await audiences.place(room.id, room.guild), start
                while page := await client.page_after(room.id, after):
                    for data in filter(reader.is_speech, page):
                        by_staff = await staff.wrote(data, room.guild)
                        yield reader.message(data, place, "overheard", staff=by_staff)
                    if len(page) < PAGE:
                        break
                    after = int(page[-1]["id"])
        except (Refused, Gone) as error:
            raise Refused(
                f"cannot read channel {listed} of platforms.discord.listen ({error}); "
                "check the id, and give the bot View Channel and Read Message History there"
            ) from None


async def _rooms(
    client: Client, channel: GuildChannel | discord.Thread, since: datetime | None
) -> AsyncIterator[GuildChannel | discord.Thread]:
    """Yield the channel, unless it is a forum, and then its open threads."""
    if isinstance(channel, discord.CategoryChannel):
        raise Refused("it is a category")
    me = channel.guild.me
    if me and not channel.permissions_for(me).read_message_history:
        raise Refused("its history is hidden")  # Discord would answer with an empty one
    if not isinstance(channel, discord.ForumChannel):
        yield channel
    if not isinstance(channel, discord.TextChannel | discord.ForumChannel):
        return
    async with calling_discord():
        threads = [t for t in await channel.guild.active_threads() if t.parent_id == channel.id]
    async with calling_discord(patience=3600):
        async for thread in channel.archived_threads(limit=None):  # the latest archived first
            if since and thread.archive_timestamp < since:
                break
            threads.append(thread)
    for thread in sorted(threads, key=lambda thread: thread.id):
        if not thread.is_private():
            yield client.keep(thread)
