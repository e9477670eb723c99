"""Find the server that hosts an account, so that its password goes to no other."""

# The SDK ships no py.typed.
# mypy: disable-error-code="import-untyped"

import asyncio
import re
from urllib.parse import unquote

from atproto_identity.handle.resolver import AsyncHandleResolver
from yarl import URL

from denizen.adapters.bluesky.decoding import DID, decode, dig, items, string
from denizen.core.base.errors import Gone, OperatorError, Refused, TryLater
from denizen.core.platform import downloads

WELL_KNOWN = "https://{host}/.well-known/{name}"
_HANDLE = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)+")
_ENTRYWAY = "https://bsky.social"
_ADVICE = "check platforms.bluesky.handle, or set platforms.bluesky.service to the account's server"
_DNS_SECONDS = 5
_MOST_BYTES = 100_000


async def server_of(handle: str, plc_directory: str) -> str:
    """Return the address that takes the logins of the account with this handle or DID."""
    handle = handle if DID.fullmatch(handle) else handle.lower()
    if not (DID.fullmatch(handle) or _HANDLE.fullmatch(handle)):
        raise OperatorError(f"Bluesky: {handle} is not a whole handle; {_ADVICE}")
    try:
        did = handle if DID.fullmatch(handle) else await _did_of(handle)
        document = decode(await _fetch(_document_address(did, plc_directory)))
        services = items(dig(document, "service"))
        found = (one for one in services if string(one, "id").endswith("#atproto_pds"))
        server = URL(string(next(found, None), "serviceEndpoint"))
    except (Gone, Refused, TryLater, ValueError) as error:
        # A name that does not exist looks the same as a network that is down.
        raise TryLater(
            f"Bluesky: cannot find the server of {handle} ({error}); {_ADVICE}"
        ) from None
    names = [str(name).lower() for name in items(dig(document, "alsoKnownAs"))]
    if did != handle and f"at://{handle}" not in names:
        raise OperatorError(
            f"Bluesky: {handle} points to an account with another handle; {_ADVICE}"
        )
    if server.scheme != "https" and server.host not in ("localhost", "127.0.0.1"):
        raise OperatorError(f"Bluesky: the account {handle} names no https server; {_ADVICE}")
    # Bluesky's own hosts share one server for logins.
    return _ENTRYWAY if str(server.host).endswith(".host.bsky.network") else str(server).rstrip("/")


async def _did_of(handle: str) -> str:
    resolver = await asyncio.to_thread(AsyncHandleResolver, _DNS_SECONDS)  # it reads certificates
    did: str | None = await resolver.resolve_dns(handle)
    did = did or (await _fetch(WELL_KNOWN.format(host=handle, name="atproto-did"))).decode().strip()
    if not DID.fullmatch(did):
        raise ValueError("the handle names no account")
    return did


def _document_address(did: str, plc_directory: str) -> str:
    if did.startswith("did:web:"):
        return WELL_KNOWN.format(host=unquote(did.removeprefix("did:web:")), name="did.json")
    return f"{plc_directory}/{did}"


async def _fetch(address: str) -> bytes:
    def is_trusted(url: URL) -> bool:
        return url.scheme == "https" or downloads.same_server(url, URL(address))

    return (await downloads.download(address, _MOST_BYTES, is_trusted)).data
