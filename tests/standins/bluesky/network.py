"""Bluesky's own PLC directory, PDS and AppView, started once for all the workers of a run."""

import atexit
import fcntl
import json
import os
import secrets
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from tests.standins.postgres import postgres
from tests.support import missing

_starting = threading.Lock()


@dataclass(frozen=True)
class Network:
    pds: str
    other_pds: str
    """It has no default AppView, and its handles end in `.other.test`."""
    appview: str
    plc: str
    appview_did: str
    moderator_did: str
    """The AppView's default labeler, which defines the values that Bluesky's own does."""
    database: str
    unlimited_key: str
    """Exempts a request from the PDS's rate limits, for the traffic that sets a scene."""
    folder: str

    def label(self, uri, value, by=None, *, lifted=False):
        """Label a post or an account. The AppView here follows no labeler, so this is its table."""
        import psycopg

        row = (by or self.moderator_did, uri, value)
        with psycopg.connect(self.database) as db:
            table = "appview_denizen.label"
            db.execute(f"DELETE FROM {table} WHERE src = %s AND uri = %s AND val = %s", row)
            values = "VALUES (%s, %s, %s, '', %s, '2026-01-01T00:00:00.000Z')"
            db.execute(
                f"INSERT INTO {table} (src, uri, val, cid, neg, cts) {values}", (*row, lifted)
            )

    def outside_hosts(self):
        """The hosts off loopback that the servers tried to reach. Each attempt was stopped."""
        record = Path(self.folder, "outside")
        return record.read_text().split() if record.exists() else []


def network():
    with _starting:
        return _shared()


@cache
def _shared():
    """The first worker starts them. pytest-xdist ends no worker before the whole run is over."""
    run = os.environ.get("PYTEST_XDIST_TESTRUNUID")
    if run is None:
        return _start()
    path = Path(tempfile.gettempdir()) / f"denizen-atproto-{run}.json"
    with path.open("a+") as note:
        fcntl.flock(note, fcntl.LOCK_EX)
        if not path.read_text():
            atexit.register(path.unlink, missing_ok=True)
            json.dump(asdict(_start()), note)
    return Network(**json.loads(path.read_text()))


def _start():
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    servers = cache_home / "denizen-tests" / "atproto"
    if not ((servers / "installed").exists() and (servers / "node").exists()):
        missing("Bluesky's servers are not installed: run .ci/install-atproto")
    with ExitStack() as stack:
        database = stack.enter_context(postgres())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="denizen-atproto-")))
        key, log = secrets.token_hex(16), stack.enter_context((folder / "log").open("w"))
        node = subprocess.Popen(
            [servers / "node", Path(__file__).with_name("launch.mjs")],
            cwd=servers,
            env={
                "DB_POSTGRES_URL": database,
                "REDIS_HOST": "127.0.0.1",  # required, but never used
                "TMPDIR": str(folder),
                "UNLIMITED_KEY": key,
            },
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        stack.enter_context(node)  # leaving closes its input, and waits
        ready = _wait_until_ready(node, folder)
        atexit.register(stack.pop_all().close)
    servers = {name: f"http://127.0.0.1:{port}" for name, port in ready["ports"].items()}
    return Network(
        **servers, **ready["dids"], database=database, unlimited_key=key, folder=str(folder)
    )


def _wait_until_ready(node, folder):
    deadline = time.monotonic() + 400
    while not (folder / "ready").exists():
        if node.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"Bluesky's servers did not start:\n{(folder / 'log').read_text()}")
        time.sleep(0.1)
    return json.loads((folder / "ready").read_text())
