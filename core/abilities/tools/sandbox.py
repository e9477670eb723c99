"""The built-in `run_code`: one Python process under bubblewrap, which sees only the system."""

import errno
import math
import mmap
import os
import platform
import shutil
import struct
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from denizen.core.base import processes
from denizen.core.base.errors import ToolError

_MOST_OUTPUT = 100_000
_DISK_BYTES = 32 * 2**20
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache")
_MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}  # as seccomp names them
_MMAP = (9, 222)
# The limits bind one process, and a limit on how many there are would not bind root. So these
# system calls, numbered for each machine, are refused.
_REFUSED_CALLS = (
    *((56, 220), (435, 435), (57, None), (58, None)),  # clone, clone3, fork, vfork
    *((272, 97), (101, 117), (311, 271)),  # unshare, ptrace, process_vm_writev
    *((319, 279), (447, 447), (425, 425)),  # memfd_create, memfd_secret, io_uring_setup
    *((29, 194), (64, 190), (68, 186)),  # shmget, semget, msgget
    *((248, 217), (249, 218), (250, 219)),  # add_key, request_key, keyctl
)
_STARTED = b"started\n"
_INSIDE = """
import resource, sys
memory, seconds = map(int, sys.argv[1:])
for name, most in {"AS": memory, "CPU": seconds, "NOFILE": 64, "CORE": 0}.items():
    resource.setrlimit(getattr(resource, "RLIMIT_" + name), (most, most))
print("started")
exec(compile(sys.stdin.buffer.read(), "program", "exec"), {"__name__": "__main__"})
"""


@dataclass(frozen=True)
class Sandbox:
    memory_mb: int
    seconds: float
    hidden: tuple[Path, ...]
    """The operator's folders, in case they lie among the system's."""


def missing() -> str | None:
    if sys.platform != "linux" or platform.machine() not in _MACHINES:
        return "run_code needs Linux on x86-64 or ARM64, with bubblewrap installed"
    if not shutil.which("bwrap"):
        return "run_code needs a sandbox: install bubblewrap (`apt install bubblewrap`)"
    return None


async def run_code(turn: Sandbox, code: str) -> str:
    """Run a Python program and get what it prints. It has only the standard library: no network,
    threads or subprocesses, and nothing is kept between runs."""
    if problem := missing():
        raise ToolError(f"{problem}.")
    reading, writing = os.pipe()
    try:
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(_system_call_filter())
        output, status = await processes.output_of(
            _command(turn, reading),
            code.encode(),
            _MOST_OUTPUT,
            stderr=subprocess.STDOUT,
            env={},
            pass_fds=[reading],
        )
    finally:
        os.close(reading)
    before, started, printed = output.partition(_STARTED)
    if not started:
        said = " ".join(before.decode(errors="replace").split())[:200]
        raise ToolError(
            f"the sandbox cannot start ({said}): install bubblewrap 0.7 or newer, and allow it "
            "user namespaces."
        )
    text = printed.decode(errors="replace")
    if status is None:
        return f"{text}\n[Stopped: it printed too much.]"
    return f"{text}\n[Exit status {status}.]" if status else text or "It printed nothing."


def _command(sandbox: Sandbox, filter_fd: int) -> list[str]:
    python = Path(sys.executable).resolve()
    if not python.is_relative_to(base := Path(sys.base_prefix).resolve()):  # a copy in a venv
        python = base / f"bin/python{sysconfig.get_python_version()}"
    shown = [Path(path) for path in (*_SYSTEM, base)]
    words = [shutil.which("bwrap"), "--unshare-all", "--die-with-parent", "--new-session"]
    words += ["--cap-drop", "ALL", "--hostname", "sandbox", "--seccomp", str(filter_fd)]
    words += ["--size", str(_DISK_BYTES), "--tmpfs", "/tmp", "--chdir", "/tmp", "--dev", "/dev"]
    for path in shown:
        words += ["--ro-bind-try", str(path), str(path)]
    folders = {folder.resolve() for folder in sandbox.hidden if folder.exists()}
    for folder in sorted(folders, reverse=True):  # a folder after those inside it
        if any(path in folder.parents for path in shown) and folder not in python.parents:
            words += ["--tmpfs", str(folder), "--remount-ro", str(folder)]
    words += ["--remount-ro", "/dev", "--remount-ro", "/"]
    limits = [sandbox.memory_mb * 2**20, math.ceil(sandbox.seconds) + 1]
    return list(map(str, [*words, python, "-I", "-u", "-X", "utf8", "-c", _INSIDE, *limits]))


def _system_call_filter() -> bytes:
    """Build a classic BPF program. A jump counts the instructions that it skips."""
    column = list(_MACHINES).index(platform.machine())
    calls = [number for row in _REFUSED_CALLS if (number := row[column])]
    load, if_equal, if_at_least, if_set, give = 0x20, 0x15, 0x35, 0x45, 0x06
    program = [
        (load, 0, 0, 4),
        (if_equal, 0, len(calls) + 6, _MACHINES[platform.machine()]),
        (load, 0, 0, 0),
        (if_at_least, len(calls) + 4, 0, 0x40000000),  # x32 has other numbers for the same calls
        *((if_equal, len(calls) + 3 - index, 0, call) for index, call in enumerate(calls)),
        (if_equal, 0, 2, _MMAP[column]),
        (load, 0, 0, 40),  # its flags
        (if_set, 1, 0, mmap.MAP_SHARED),  # shared pages outlast the mapping that is counted
        (give, 0, 0, 0x7FFF0000),
        (give, 0, 0, 0x00050000 | errno.EPERM),
    ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)
