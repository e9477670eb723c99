"""A throwaway Postgres cluster on loopback."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support import missing


@contextmanager
def tethered(command, signal, **options):
    """A server that is stopped when its input closes, so that even a killed run leaves none."""
    script = f'"$@" & read -r _; kill -{signal} $!; wait'
    with subprocess.Popen(
        ["sh", "-c", script, "sh", *command],
        stdin=subprocess.PIPE,
        start_new_session=True,
        **options,
    ):
        yield


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _binaries():
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(debian, key=lambda path: float(path.parts[-3]), default=None)
    if newest is None:
        missing("Postgres is not installed: run .ci/install-atproto, or install it yourself")
    return newest.parent


def _owner(folder):
    """Arguments for `subprocess`. Postgres refuses to run as root, so root hands it to nobody."""
    if os.geteuid() != 0:
        return {"cwd": folder}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"cwd": folder, "user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _wait_until_ready(binaries, port, log):
    deadline = time.monotonic() + 120
    probe = [binaries / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "postgres"]
    while subprocess.run(probe).returncode:
        if time.monotonic() > deadline:
            raise RuntimeError(f"Postgres did not start:\n{log.read_text()}")
        time.sleep(0.1)


class Cluster(ExitStack):
    """`url` is that of an empty database. Its server and its files are gone afterwards."""

    def __init__(self, durable=False):
        super().__init__()
        self._binaries, self._port, self._durable = _binaries(), free_port(), durable
        self._running = ExitStack()

    def __enter__(self):
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="denizen-postgres-")))
        self._owner, self._log, password = _owner(folder), folder / "log", secrets.token_hex(16)
        (folder / "password").write_text(password)
        (folder / "password").chmod(0o644)  # the folder keeps others out
        initdb = [self._binaries / "initdb", "-D", "data", "-U", "postgres", "--pwfile=password"]
        initdb += ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self._owner)
        self.url = f"postgresql://postgres:{password}@127.0.0.1:{self._port}/postgres"
        self.callback(self.stop)
        self.start()
        return self

    def start(self):
        command = [self._binaries / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", self._port]
        command += ["-c", "unix_socket_directories=", "-c", f"fsync={self._durable}"]
        output = self._running.enter_context(self._log.open("a"))
        self._running.enter_context(
            tethered(map(str, command), "QUIT", stdout=output, stderr=output, **self._owner)
        )
        _wait_until_ready(self._binaries, self._port, self._log)

    def stop(self):
        """As a crash does: the next start recovers from the log."""
        self._running.close()


@contextmanager
def postgres():
    with Cluster() as cluster:
        yield cluster.url
