"""Fetch a post's image. No request carries a token, or goes to a host that its author chose."""

import httpx

from denizen.adapters.bluesky.client import Client, Unavailable
from denizen.adapters.bluesky.decoding import dig
from denizen.adapters.bluesky.embeds import full_size
from denizen.adapters.bluesky.posts import author_of
from denizen.adapters.bluesky.records import view_of
from denizen.core.errors import Gone, Refused
from denizen.core.message import Attachment

_TIMEOUT_SECONDS = 30


async def download(client: Client, attachment: Attachment, most_bytes: int) -> bytes:
    """The bot's own server has the images of the accounts on it; the AppView has everyone's."""
    post, cid = str(attachment.source["post"]), str(attachment.source["cid"])
    if not cid:
        raise Refused("the post names no file")
    blob = httpx.URL(
        f"{client.server}/xrpc/com.atproto.sync.getBlob",
        params={"did": author_of(post), "cid": cid},
    )
    async with httpx.AsyncClient(timeout=_TIMEOUT_SECONDS) as http:
        found = await _fetch(http, blob, most_bytes)
        if found is None and (address := full_size(dig(await view_of(client, post), "embed"), cid)):
            found = await _fetch(http, httpx.URL(address), most_bytes)
    if found is None:
        raise Gone("Bluesky no longer has it")
    return found


async def _fetch(http: httpx.AsyncClient, url: httpx.URL, most_bytes: int) -> bytes | None:
    content = bytearray()
    try:
        async with http.stream("GET", url) as answer:
            status = answer.status_code
            if status == 429 or (status >= 500 and status != 501):
                raise Unavailable(f"Bluesky: {url.host} answered with status {status}")
            if status != 200:
                return None
            async for chunk in answer.aiter_bytes():
                content += chunk
                if len(content) > most_bytes:
                    break
    except httpx.HTTPError as error:
        raise Unavailable(f"Bluesky: no image from {url.host} ({type(error).__name__})") from None
    return bytes(content[: most_bytes + 1])
