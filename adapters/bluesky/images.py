"""Fetch a post's image. No request carries a token, or goes to a host that its author chose."""

from contextlib import suppress
from functools import partial

from yarl import URL

from denizen.adapters.bluesky.client import Client
from denizen.adapters.bluesky.decoding import dig
from denizen.adapters.bluesky.embeds import full_size
from denizen.adapters.bluesky.posts import author_of
from denizen.adapters.bluesky.records import view_of
from denizen.core.base.errors import Gone, Refused
from denizen.core.base.message import Attachment
from denizen.core.platform import downloads


async def download(client: Client, attachment: Attachment, most_bytes: int) -> bytes:
    """Download a post's image, from the bot's own server or else from the AppView.

    The bot's own server has the images of the accounts on it; the AppView has everyone's.
    """
    post, cid = str(attachment.source["post"]), str(attachment.source["cid"])
    if not cid:
        raise Refused("the post names no file")
    blob = URL(f"{client.server}/xrpc/com.atproto.sync.getBlob")
    with suppress(Gone, Refused):
        return await _fetch(blob.with_query(did=author_of(post), cid=cid), most_bytes)
    if address := full_size(dig(await view_of(client, post), "embed"), cid):
        return await _fetch(URL(address), most_bytes)
    raise Gone("Bluesky no longer has it")


async def _fetch(url: URL, most_bytes: int) -> bytes:
    return (await downloads.download(url, most_bytes, partial(downloads.same_server, url))).data
