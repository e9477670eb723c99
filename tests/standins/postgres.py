"""A throwaway Postgres cluster on loopback."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support import missing

# Stops the server when its input closes, so that even a killed test run leaves nothing running.
_TETHER = '"$@" & read -r _; kill -QUIT $!; wait'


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


@contextmanager
def postgres():
    """Yield the URL of an empty database. Its server and its files are gone afterwards."""
    binaries, password = _binaries(), secrets.token_hex(16)
    with tempfile.TemporaryDirectory(prefix="denizen-postgres-") as name:
        folder = Path(name)
        owner, log = _owner(folder), folder / "log"
        (folder / "password").write_text(password)
        (folder / "password").chmod(0o644)  # the folder keeps others out
        initdb = [binaries / "initdb", "-D", "data", "-U", "postgres", "--pwfile=password"]
        initdb += ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **owner)
        port = free_port()
        command = [binaries / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port)]
        command += ["-c", "unix_socket_directories=", "-c", "fsync=off"]
        with (
            log.open("w") as output,
            subprocess.Popen(
                ["sh", "-c", _TETHER, "sh", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **owner,
            ),
        ):
            _wait_until_ready(binaries, port, log)
            yield f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres"
