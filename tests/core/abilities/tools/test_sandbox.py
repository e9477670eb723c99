import json
from pathlib import Path

import pytest
from aiohttp import web

from denizen.core.abilities.tools import sandbox
from tests.standins.model import call
from tests.support import missing


def run(code):
    return call("run_code", code=code)


@pytest.fixture
def boxed(site):
    if problem := sandbox.missing():
        missing(problem)
    brief = {"use": "run_code", "prefix": "brief_", "seconds": 1}
    site.write_bot(tools=[{"use": "run_code", "seconds": 300}, brief])
    return site


async def test_a_program_runs_and_sees_nothing_of_ours(boxed, use, serve, monkeypatch):
    reached = []

    async def answer(request):
        reached.append(request)
        return web.Response()

    monkeypatch.setenv("OURS", "visible")
    host = await serve(answer)
    async with boxed.open() as moss:
        results = await use(
            moss,
            run("import statistics; open('f', 'w').write('é'); print(statistics.mean([40, 44]))"),
            run(f"import os; print(os.listdir(), os.path.exists({str(boxed.data)!r}))"),
            run("import os; print(os.environ.get('OURS'))"),
            run(f"import urllib.request; urllib.request.urlopen('http://{host}/')"),
            run("open('/new', 'w')"),
            run("1 +"),
        )
    expected = ("42", "[] False", "None", "Connection refused", "Read-only", "SyntaxError")
    for result, words in zip(results, expected, strict=True):
        assert words in result
    assert reached == []


async def test_a_folder_of_ours_among_the_systems_is_hidden(boxed):
    folder = Path(json.__file__).resolve().parent
    code = f"import os; print(len(os.listdir({str(folder)!r})))"
    assert int((await sandbox.run_code(sandbox.Sandbox(256, 300, ()), code)).text) > 0
    assert int((await sandbox.run_code(sandbox.Sandbox(256, 300, (folder,)), code)).text) == 0


async def test_each_limit_costs_one_call(boxed, use):
    cases = {
        "bytearray(300 * 2**20)": "MemoryError",
        "import os; os.fork()": "PermissionError",
        "import subprocess; subprocess.run('true')": "PermissionError",
        "import os; os.memfd_create('more')": "PermissionError",
        "import mmap; mmap.mmap(-1, 4096)": "PermissionError",
        "open('f', 'wb').write(bytes(40 * 2**20))": "No space left",
        "while True: print('x' * 999)": "of 100",
    }
    async with boxed.open() as moss:
        sleeper = call("brief_run_code", code="import time; time.sleep(3600)")
        results = await use(moss, *map(run, cases), sleeper)
    for result, words in zip(results, [*cases.values(), "took over 1 seconds"], strict=True):
        assert words in result


@pytest.mark.parametrize("installed", [False, True])
async def test_with_no_working_sandbox_it_says_what_to_install(
    site, use, tmp_path, monkeypatch, installed
):
    if installed:
        (tmp_path / "bwrap").write_text("#!/bin/sh\necho bwrap: no namespaces >&2; exit 1")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    site.write_bot(tools=["run_code"])
    async with site.open() as moss:
        [result] = await use(moss, run(f"open({str(tmp_path / 'ran')!r}, 'w')"))
    assert "install bubblewrap" in result and not (tmp_path / "ran").exists()
