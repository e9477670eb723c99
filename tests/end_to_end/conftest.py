import pytest

from tests.end_to_end.processes import staged


@pytest.fixture
async def stages():
    async with staged() as stages:
        yield stages


@pytest.fixture
async def slack():
    async with staged("slack") as stages:
        yield stages["slack"]


@pytest.fixture
async def discord():
    async with staged("discord") as stages:
        yield stages["discord"]
