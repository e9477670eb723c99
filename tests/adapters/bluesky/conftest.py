import pytest

from tests.adapters.bluesky.kit import connected, hear
from tests.standins.bluesky import Stage
from tests.standins.host import MemoryHost


@pytest.fixture
def dms():
    return False


@pytest.fixture
async def stage(dms):
    async with Stage(dms=dms, regulars=("ada", "bob")) as stage:
        yield stage
        assert stage.network.outside_hosts() == []


@pytest.fixture
def host(stage):
    """Made after the servers have started, since it catches up from now."""
    return MemoryHost()


@pytest.fixture
async def ada(stage):
    """All tests share her account. One that changes a profile makes a person of its own."""
    return await stage.person("ada")


@pytest.fixture
async def bot(stage, host):
    async with connected(stage.settings, host) as adapter:
        yield adapter


@pytest.fixture
async def asked(stage, host, bot):
    return await hear(bot, host, await stage.mention("ada", "hello"))
