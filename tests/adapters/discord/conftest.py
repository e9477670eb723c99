import pytest

from tests.standins.discord import Stage
from tests.standins.host import MemoryHost


@pytest.fixture
async def stage():
    async with Stage() as stage:
        stage.bot.content_intent = True  # granted, though the settings must still ask for it
        yield stage


@pytest.fixture
def host():
    return MemoryHost()
