"""An operator's folder, and two ways to use it: the real command, or a bot in this process."""

import asyncio
import json
import sqlite3
import sys
import tempfile
from contextlib import asynccontextmanager, closing
from functools import cache
from itertools import count
from pathlib import Path

import psycopg
from psycopg.types.string import TextLoader

from denizen.adapters.terminal.surface import Printer
from denizen.config.loader import load_config
from denizen.core.app.runtime import Runtime
from denizen.core.base.message import Message
from denizen.core.base.via import Via
from denizen.core.bot import Surface
from denizen.core.models.library import load_litellm
from denizen.core.platform.local import LocalPlatform
from denizen.core.store.database import Database
from denizen.core.work import inbox
from tests.launcher import FORKED, clean_env
from tests.standins.model import EMBEDDER, KEY

DENIZEN = str(Path(sys.executable).with_name("denizen"))
PUBLIC = {"audience": "public", "room": "square"}
CHANNEL = {"audience": "community", "community": "T1", "room": "general"}
BACK_ROOM = {"audience": "restricted", "community": "T1", "room": "back"}
_ids = count(1)


@cache
def _empty_store():
    """What the migrations make of nothing. Running them is a fifth of a short test."""
    with tempfile.TemporaryDirectory() as folder:
        Database(Path(folder)).close()
        return Path(folder, "denizen.db").read_bytes()


class Site:
    def __init__(self, folder, model, **servers):
        """`servers` are keys that every `denizen.yaml` here gets, such as `database_url`."""
        self.folder, self.model, self.servers = folder, model, servers
        self.config, self.data = folder / "denizen.yaml", folder / "data"
        (folder / "bots").mkdir(parents=True)
        self.configure()
        self.write_bot()

    def configure(self, model=None, **keys):
        """Write `denizen.yaml`. `model` adds to the stand-in's settings."""
        server = {"api_base": self.model.url, "api_key": KEY}
        settings = {
            "model": {
                "name": "openai/stand-in",
                "context_window": 16000,
                **server,
                **(model or {}),
            },
            # Real vectors, from the test's process, so that a command need not load torch.
            "embedder": {"name": f"openai/{EMBEDDER}", **server},
            "web": {"port": 0},
        }
        self.config.write_text(json.dumps(settings | self.servers | keys, indent=1))

    def write_bot(self, name="moss", **keys):
        keys = {"persona": f"I am {name.title()}.", "sleep": False} | keys
        (self.folder / "bots" / f"{name}.yaml").write_text(json.dumps(keys, indent=1))

    def command(self, *words):
        return [DENIZEN, *map(str, words), "--config", str(self.config)]

    def run(self, *words, stdin="", status=0, env=None, cwd=None, launcher=FORKED):
        """Run the real command. `stdin` is text, or a list of message lines."""
        text = stdin if isinstance(stdin, str) else "".join(f"{json.dumps(x)}\n" for x in stdin)
        done = launcher.run(self.command(*words), text, clean_env(**(env or {})), cwd)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def lines(self, *words, **options):
        return [json.loads(line) for line in self.run(*words, **options).stdout.splitlines()]

    def sql(self, statement, *values):
        if url := self.servers.get("database_url"):
            with psycopg.connect(url) as db:
                db.adapters.register_loader("json", TextLoader)  # as SQLite gives it
                done = db.execute(statement.replace("%", "%%").replace("?", "%s"), values)
                return done.fetchall() if done.description else []
        with closing(sqlite3.connect(self.data / "denizen.db", timeout=120)) as db, db:
            return db.execute(statement, values).fetchall()

    def files_holding(self, text):
        """In Postgres, the tables that do."""
        wanted = text.lower().encode()
        return [where for where, data in self.stored_bytes().items() if wanted in data.lower()]

    def stored_bytes(self):
        held = {path: path.read_bytes() for path in self.data.rglob("*") if path.is_file()}
        if "database_url" in self.servers:
            rows = "query_to_xml(format('SELECT * FROM %I', tablename), true, false, '')::text"
            dumps = self.sql(f"SELECT tablename, {rows} FROM pg_tables WHERE schemaname = 'public'")
            held |= {table: dump.encode() for table, dump in dumps}
            held["piece"] = b"".join(data for (data,) in self.sql("SELECT data FROM piece"))
        return held

    def runtime(self):
        """For this process. A command, in contrast, makes its own store from nothing."""
        config = load_config(self.config)
        if not self.servers and config.data_dir == self.data and not self.data.exists():
            self.data.mkdir(mode=0o700)
            (self.data / "denizen.db").touch(mode=0o600)
            (self.data / "denizen.db").write_bytes(_empty_store())
        return Runtime(config)

    @asynccontextmanager
    async def open(self, *names, mode="simulated"):
        """Leaving the block and opening again is a restart. In `live` mode the guards apply."""
        await asyncio.to_thread(load_litellm)  # or a slow import passes for an outage
        runtime = self.runtime()
        try:
            bots = [await Talk.to(runtime, name, mode) for name in names or ["moss"]]
            async with runtime.working():
                yield bots if len(bots) > 1 else bots[0]
        finally:
            await asyncio.to_thread(runtime.close)


class Talk:
    """One bot, through the real inbox, turn and outbox."""

    def __init__(self, runtime, bot, mode):
        self.runtime, self.bot, self.posts = runtime, bot, []
        self.surface = Surface(Via("slack"), LocalPlatform(), mode, Printer(self.posts.append))

    @classmethod
    async def to(cls, runtime, name, mode):
        talk = cls(runtime, await runtime.open_bot(name), mode)
        await runtime.attach(talk.bot, talk.surface)
        return talk

    async def send(self, text, user="ada", **fields):
        """Put a message in the inbox; by default a DM."""
        fields = {"id": f"m{next(_ids)}", "platform": "slack", "name": user.title()} | fields
        message = Message(user=user, text=text, route={"id": fields["id"]}, **fields)
        await inbox.receive(self.bot, self.surface.via, message)
        return message

    async def say(self, text, user="ada", **fields):
        """Send, and return the reply; None if there is none."""
        before = len(self.posts)
        message = await self.send(text, user, **fields)
        await self.settle()
        replies = [post.text for post in self.posts[before:] if post.route["id"] == message.id]
        return "\n".join(replies) or None

    async def settle(self):
        await self.runtime.worker.settle()

    async def rest(self):
        """Let every conversation go quiet, and the background work finish."""
        await self.runtime.worker.settle(background=True)
