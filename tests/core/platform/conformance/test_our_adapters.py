"""Our own adapters keep the promises that we ask of a stranger's."""

from contextlib import asynccontextmanager

import pytest

from denizen import Destination, testing
from denizen.core.platform.interface import installed_platforms
from tests.standins import bluesky, discord, slack


class Ours(testing.Stage):
    patience = 120

    def __init__(self, name, stand_in, room):
        kind = installed_platforms()[name]
        self.name, self._stand_in = name, stand_in
        self.platform = kind(**stand_in.settings)
        self.wrong_platform = kind(**stand_in.bad_settings)
        self.destination = Destination(room=f"{name}:{room}")

    async def say(self, person, text):
        return await self._stand_in.mention(person, text)

    async def posts(self):
        return {post.id: post.text for post in await self._stand_in.posts()}

    async def files(self):
        return await self._stand_in.files() if hasattr(self._stand_in, "files") else None

    async def notified(self):
        return await self._stand_in.notified() if hasattr(self._stand_in, "notified") else None

    async def lose_next_answer(self):
        self._stand_in.lose_next_response()


@asynccontextmanager
async def on_slack():
    async with slack.Stage() as stand_in:
        yield Ours("slack", stand_in, stand_in.channel)


@asynccontextmanager
async def on_discord():
    async with discord.Stage() as stand_in:
        yield Ours("discord", stand_in, stand_in.channel().id)


@asynccontextmanager
async def on_bluesky():
    async with bluesky.Stage() as stand_in:
        yield Ours("bluesky", stand_in, "feed")


@pytest.mark.parametrize("check", testing.CHECKS)
@pytest.mark.parametrize("platform", [on_slack, on_discord, on_bluesky])
async def test_it_conforms(platform, check):
    async with platform() as stage:
        await check(stage)
