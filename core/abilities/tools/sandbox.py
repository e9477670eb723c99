"""The built-in `run_code`: one Python process under bubblewrap, which sees only the system."""

import asyncio
import errno
import json
import math
import mmap
import os
import platform
import shutil
import struct
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from denizen.core.agent.tools import Output
from denizen.core.base import processes
from denizen.core.base.errors import ToolError
from denizen.core.base.files import MOST_BYTES, File, load_file

_MOST_OUTPUT = 100_000
_MOST_ATTACHED = 100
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
memory, seconds, files = map(int, sys.argv[1:])
def attach(name, data, description=""):
    import base64, json
    data = base64.b64encode(data.encode() if isinstance(data, str) else data).decode()
    with open(files, "w", closefd=False) as pipe:
        print(json.dumps({"name": name, "data": data, "description": description}), file=pipe)
for name, most in {"AS": memory, "CPU": seconds, "NOFILE": 64, "CORE": 0}.items():
    resource.setrlimit(getattr(resource, "RLIMIT_" + name), (most, most))
print("started")
names = {"__name__": "__main__", "attach": attach}
exec(compile(sys.stdin.buffer.read(), "program", "exec"), names)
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


async def run_code(turn: Sandbox, code: str) -> Output:
    """Run a Python program and get what it prints. It has only the standard library: no network,
    threads or subprocesses, and nothing is kept between runs. To post a file with your reply, the
    program calls attach(name, data, description)."""
    if problem := missing():
        raise ToolError(f"{problem}.")
    reading, writing = os.pipe()
    from_program, attaching = os.pipe()
    reader = ThreadPoolExecutor(1)  # its own, or long programs would fill the shared pool
    attached = asyncio.wrap_future(reader.submit(_read_files, from_program))
    reader.shutdown(wait=False)
    try:
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(_system_call_filter())
        output, status = await processes.output_of(
            _command(turn, reading, attaching),
            code.encode(),
            _MOST_OUTPUT,
            stderr=subprocess.STDOUT,
            env={},
            pass_fds=[reading, attaching],
        )
    finally:
        os.close(reading)
        os.close(attaching)
    before, started, printed = output.partition(_STARTED)
    if not started:
        said = " ".join(before.decode(errors="replace").split())[:200]
        raise ToolError(
            f"the sandbox cannot start ({said}): install bubblewrap 0.7 or newer, and allow it "
            "user namespaces."
        )
    text = printed.decode(errors="replace")
    files, all_read = await attached
    if not all_read:
        text += f"\n[A file was dropped: it is damaged, or they are over {MOST_BYTES // 10**6} MB.]"
    if status is None:
        text += "\n[Stopped: it printed too much.]"
    elif status:
        text += f"\n[Exit status {status}.]"
    return Output(text or "It printed nothing.", files)


def _read_files(descriptor: int) -> tuple[list[File], bool]:
    """Read what a program attaches until it ends, and tell whether that was all of it."""
    with os.fdopen(descriptor, "rb") as pipe:
        lines = pipe.read(2 * MOST_BYTES).splitlines()
    files = []
    try:
        for line in lines[:_MOST_ATTACHED]:
            files.append(load_file(json.loads(line)))
    except (ValueError, TypeError, KeyError, RecursionError):
        return files, False
    return files, len(lines) <= _MOST_ATTACHED


def _command(sandbox: Sandbox, filter_fd: int, files_fd: int) -> list[str]:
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
    limits = [sandbox.memory_mb * 2**20, math.ceil(sandbox.seconds) + 1, files_fd]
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
