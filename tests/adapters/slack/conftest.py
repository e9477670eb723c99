import pytest

from denizen.adapters.slack import api
from tests.adapters.slack.kit import running
from tests.standins.slack import Stage


@pytest.fixture
async def stage(monkeypatch):
    monkeypatch.setattr(api, "_PAUSES", [pause / 100 for pause in api._PAUSES])
    async with Stage() as stage:
        yield stage


@pytest.fixture
async def bot(stage):
    async with running(stage) as bot:
        yield bot
