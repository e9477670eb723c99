"""Real Postgres and a real Chroma server on loopback, with an empty store for each test."""

import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
from pydantic import SecretStr

from denizen.core.store.database import Database
from tests.launcher import clean_env
from tests.standins.postgres import Cluster, free_port, tethered


@contextmanager
def chroma_server(port=None):
    port = port or free_port()
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory(prefix="denizen-chroma-") as folder:
        command = [Path(sys.executable).with_name("chroma"), "run", "--path", folder]
        command += ["--host", "127.0.0.1", "--port", str(port)]
        env = clean_env(ANONYMIZED_TELEMETRY="False")
        with tethered(command, "KILL", stdout=subprocess.DEVNULL, env=env):
            deadline = time.monotonic() + 120
            while not _answers(url):
                assert time.monotonic() < deadline, "Chroma did not start"
                time.sleep(0.1)
            yield url


def _answers(url):
    with suppress(httpx.HTTPError):
        return httpx.get(f"{url}/api/v2/heartbeat", trust_env=False).is_success


class Servers(ExitStack):
    def __init__(self, durable=False):
        super().__init__()
        self._durable = durable

    def __enter__(self):
        with ExitStack() as starting:
            self.postgres = starting.enter_context(Cluster(self._durable))
            self.chroma_url = starting.enter_context(chroma_server())
            self._made = self.empty_database()
            with tempfile.TemporaryDirectory() as folder:
                Database(Path(folder), SecretStr(self._made)).close()
            self.push(starting.pop_all())
        return self

    def empty_database(self, options=None):
        """By default it sorts as English does, which most servers do and SQLite does not."""
        name = f"test_{uuid.uuid4().hex}"
        with closing(psycopg.connect(self.postgres.url, autocommit=True)) as connection:
            english = "LOCALE_PROVIDER icu ICU_LOCALE 'en'" * (
                connection.info.server_version > 15e4
            )
            connection.execute(
                f"CREATE DATABASE {name} {options or f'TEMPLATE template0 {english}'}"
            )
        return f"{self.postgres.url.rpartition('/')[0]}/{name}"

    @contextmanager
    def store(self):
        """The keys for `denizen.yaml`. The tables are copied, which is quicker than making them."""
        url = self.empty_database(f"TEMPLATE {self._made.rpartition('/')[2]}")
        with psycopg.connect(url) as connection:
            connection.execute("UPDATE state SET value = %s", [f'"{uuid.uuid4().hex}"'])
        yield {"database_url": url, "chroma_url": self.chroma_url}
        with closing(psycopg.connect(self.postgres.url, autocommit=True)) as connection:
            connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
