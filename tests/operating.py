"""What tests of guards, brakes and backups share: a live bot, its owner, and time passing."""

import asyncio
import json
import logging
import re
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime, timedelta

from sqlalchemy import DateTime
from typer.testing import CliRunner

from denizen.adapters.terminal import operations_cli
from denizen.adapters.terminal.surface import Printer
from denizen.core.store.log_tables import LogEntry
from denizen.core.store.tables import Table

OWNER = "olga"


class Wall(Printer):
    """A platform whose posts stay up until they are deleted."""

    def __init__(self, show):
        super().__init__(show)
        self.up = {}

    async def send(self, post):
        receipt = await super().send(post)
        self.up[receipt.id] = post.text
        return receipt

    async def delete(self, receipt):
        self.up.pop(receipt.id, None)


@asynccontextmanager
async def live(site, **keys):
    """An owned bot with the guards on. It recalls nothing unless asked to, which is quicker."""
    site.write_bot(**{"owners": [f"slack:{OWNER}"], "recall": 0, "batching": False} | keys)
    async with site.open(mode="live") as moss:
        moss.wall = moss.surface.adapter = Wall(moss.posts.append)
        yield moss


async def owners_dm(moss):
    """Have the owner write once. The function that is returned lists the alerts since."""
    hello = await moss.send("!whoami", OWNER)
    await moss.settle()
    since = len(moss.posts)
    return lambda: [post.text for post in moss.posts[since:] if post.route["id"] == hello.id]


def answers(moss, *messages):
    ids = {message.id for message in messages}
    return [post.text for post in moss.posts if post.route["id"] in ids]


@contextmanager
def logging_kept():
    """A command sets up logging for its process, which here is the tests' own."""
    root, ours = logging.getLogger(), logging.getLogger("denizen")
    handlers, levels = root.handlers[:], (root.level, ours.level)
    try:
        yield
    finally:
        logging.captureWarnings(False)
        root.handlers[:] = handlers
        root.setLevel(levels[0])
        ours.setLevel(levels[1])


async def cli(site, *words):
    """An operations command, in a thread and not a process. Bad input raises its error."""
    arguments = [*map(str, words), "--config", str(site.config)]
    with logging_kept():
        done = await asyncio.to_thread(
            CliRunner().invoke, operations_cli.app, arguments, catch_exceptions=False
        )
    assert done.exit_code == 0, done.output
    return done


async def queued(site):
    return json.loads((await cli(site, "queue", "--json")).stdout)


def let_pass(site, **span):
    """Move every time in the store back, which is all that time passing does to a bot."""
    back = timedelta(**span)
    earlier = "strftime('%Y-%m-%d %H:%M:%f000', {}, '-{} seconds')"
    earlier = "{} - interval '{} seconds'" if site.servers else earlier
    for table in set(Table.metadata.sorted_tables) - {LogEntry.__table__}:  # append-only
        times = [c.name for c in table.c if isinstance(getattr(c.type, "impl", None), DateTime)]
        if moves := [f"{name} = {earlier.format(name, back.total_seconds())}" for name in times]:
            site.sql(f"UPDATE {table.name} SET {', '.join(moves)}")
    for bot, key, value in site.sql("SELECT * FROM state"):
        if re.fullmatch(r'"\d{4}-\d\d-\d\d.*"', str(value)):
            moved = json.dumps(str(datetime.fromisoformat(json.loads(value)) - back))
            site.sql("UPDATE state SET value = ? WHERE bot = ? AND key = ?", moved, bot, key)
