"""The real adapter, on a stage."""

from contextlib import asynccontextmanager

from denizen.adapters.discord import Discord
from tests.adapters.kit import connect, listen
from tests.support import eventually


def connected(stage, host, **settings):
    return connect(Discord(**stage.settings | settings), host)


@asynccontextmanager
async def listening(stage, host, **settings):
    async with connected(stage, host, **settings) as adapter, listen(adapter):
        await stage.ready()
        yield adapter


async def heard(host, said):
    """The message that the host gets for something said, or for its id."""
    return await eventually(lambda: host.messages.get(getattr(said, "id", said)))
