"""The real adapter, on a stage."""

import json

from denizen.adapters.bluesky import Bluesky
from denizen.core.base.message import NOBODY, Message, Trigger
from denizen.core.platform.interface import PlatformTurn
from tests.adapters.kit import connect, listen
from tests.media import png
from tests.standins.bluesky.account import ref
from tests.support import eventually

PROFILE = "app.bsky.actor.profile"


def connected(settings, host):
    return connect(Bluesky(**settings), host)


async def hear(adapter, host, uri):
    async with listen(adapter):
        await eventually(lambda: host.knows(uri))
    return host.messages[uri]


async def pictured(account, alt):
    image = {"alt": alt, "image": await account.upload(png())}
    return {"$type": "app.bsky.embed.images", "images": [image]}


def quoting(record):
    return {"$type": "app.bsky.embed.record", "record": ref(record)}


def scheduled(adapter, posts=None, **fields):
    """The turn of a schedule that posts nothing itself."""
    trigger = Trigger(kind="schedule", origin=1)
    message = Message(id="e", platform="internal", user=NOBODY, text="", trigger=trigger)
    return PlatformTurn(message, adapter, None, lambda *post: posts.append(post), **fields)


def texts(result):
    return [json.loads(line).get("text") for line in result.splitlines()]


def self_labels(*values):
    return {"$type": "com.atproto.label.defs#selfLabels", "values": [{"val": v} for v in values]}
