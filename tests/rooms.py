"""What tests of rooms share: a live bot on a platform that notes all that it is asked to do."""

from contextlib import asynccontextmanager

from denizen.adapters.terminal.surface import Printer
from denizen.core.admin import brakes
from denizen.core.work import inbox
from tests.site import CHANNEL
from tests.support import eventually

OVERHEARD = {**CHANNEL, "addressed": False, "overheard": True}


class Noting(Printer):
    def __init__(self, show):
        super().__init__(show)
        self.files, self.downloads, self.signs = {}, [], []

    async def download(self, attachment, most_bytes):
        self.downloads.append(attachment.name)
        found = self.files[attachment.name]
        if isinstance(found, Exception):
            raise found
        return found[: most_bytes + 1]

    @asynccontextmanager
    async def working(self, route):
        self.signs.append("on")
        try:
            yield
        finally:
            self.signs.append("off")


@asynccontextmanager
async def live(site, **keys):
    site.write_bot(**{"recall": 0} | keys)
    async with site.open(mode="live") as moss:
        moss.platform = moss.surface.adapter = Noting(moss.posts.append)
        yield moss


@asynccontextmanager
async def piling_up(moss, settle=True):
    """What is sent within the block is all waiting when the bot first looks."""
    await moss.bot.db.write(brakes.set_paused, "moss", True)
    yield
    await moss.bot.db.write(brakes.set_paused, "moss", False)
    if settle:
        await moss.settle()


class Slow:
    """A model's answer that is not given until the test lets it go."""

    def __init__(self, answer):
        self.answer, self.asked, self.free = answer, 0, False

    async def __call__(self, request):
        self.asked += 1
        await eventually(lambda: self.free)
        return self.answer


async def delete(moss, message):
    await moss.bot.db.write(inbox.delete, moss.bot, message.platform, message.id)


async def edit(moss, message, text):
    await moss.bot.db.write(inbox.edit, moss.bot, message.platform, message.id, text)


def history(site):
    return [text for (text,) in site.sql(_HISTORY)]


def texts(moss):
    return [post.text for post in moss.posts]


_HISTORY = "SELECT text FROM entry WHERE kind = 'message' AND text IS NOT NULL ORDER BY id"
