"""Attachments. Their addresses are signed, so they need no token, and they expire."""

from yarl import URL

from denizen.adapters.discord.client import Client
from denizen.adapters.discord.failures import calling_discord
from denizen.core.base.errors import Gone
from denizen.core.base.message import Attachment
from denizen.core.platform import downloads

_HOSTS = ("cdn.discordapp.com", "media.discordapp.net")


async def download(client: Client, api_base: str | None, file: Attachment, most: int) -> bytes:
    def trusted(url: URL) -> bool:
        own = api_base is not None and url.host == URL(api_base).host
        return own or (url.scheme == "https" and url.host in _HOSTS)

    source = file.source
    try:
        return (await downloads.download(str(source["url"]), most, trusted)).data
    except Gone:
        async with calling_discord():
            data = await client.http.get_message(str(source["channel"]), str(source["message"]))
        for fresh in data["attachments"]:
            if str(fresh["id"]) == source["id"]:
                return (await downloads.download(fresh["url"], most, trusted)).data
        raise
