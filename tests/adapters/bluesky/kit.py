"""The real adapter, on a stage."""

from denizen.adapters.bluesky import Bluesky
from tests.adapters.kit import connect, listen
from tests.support import eventually

PROFILE = "app.bsky.actor.profile"


def connected(settings, host):
    return connect(Bluesky(**settings), host)


async def hear(adapter, host, uri):
    async with listen(adapter):
        await eventually(lambda: host.knows(uri))
    return host.messages[uri]


def self_labels(*values):
    return {"$type": "com.atproto.label.defs#selfLabels", "values": [{"val": v} for v in values]}
