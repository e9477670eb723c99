"""How `make` chooses a Python. Small scripts stand in for other machines and other Pythons."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[1]
SCRIPT = ROOT / "scripts/prepare-venv"


class Machine:
    """A folder to run the script in, with a PATH of its own."""

    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "my programs"
        self.bin.mkdir()
        for name in ("grep", "head", "ln", "mkdir", "rm", "sort"):
            (self.bin / name).symlink_to(shutil.which(name))
        self.describe()

    def program(self, name, text):
        (self.bin / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.bin / name).chmod(0o755)

    def describe(self, system="Linux", processor="x86_64", glibc="2.36", macos="", arm=False):
        self.program("uname", f'[ "$1" = -s ] && echo {system} || echo {processor}')
        self.program("getconf", f"echo glibc {glibc}" if glibc else "exit 1")
        self.program("sw_vers", f"echo {macos}")
        self.program("sysctl", "echo 1" if arm else "exit 1")

    def python(self, name, version, build="cpython", processor="x86_64", has_venv=True):
        path = self.bin / name
        facts = f"{version} {build} {processor} {has_venv} {path}"
        links = "; ".join(f"ln -s '{path}' .venv/bin/{link}" for link in ("python", "pip"))
        self.program(
            name, f"""if [ "$1" = -I ]; then echo '{facts}'; else mkdir -p .venv/bin; {links}; fi"""
        )

    def prepare(self, python="", status=0):
        options = {"cwd": self.folder, "env": {"PATH": str(self.bin)}}
        done = subprocess.run([SCRIPT, python], capture_output=True, text=True, **options)
        assert done.returncode == status, done.stderr
        return done.stderr

    @property
    def chosen(self):
        python = self.folder / ".venv/bin/python"
        return python.resolve().name if python.exists() else None


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize(
    ("default", "chosen"), [("3.11", "python3"), ("3.9", "python3.13"), ("3.15", "python3.13")]
)
def test_it_takes_the_default_python_or_else_the_newest_that_works(machine, default, chosen):
    machine.python("python3", default)
    machine.program("python3.14", "exit 127")  # as a version manager's inactive shim does
    machine.python("python3.13", "3.13")
    machine.python("python3.12", "3.12")
    machine.prepare()
    assert machine.chosen == chosen


@pytest.mark.parametrize("named", ["", "python3"])
@pytest.mark.parametrize(
    ("python", "reason"),
    [
        ({"version": "3.15"}, "python3 is Python 3.15"),
        ({"version": "3.1"}, "python3 is Python 3.1."),
        ({"version": "3.14", "build": "free-threaded"}, "free-threaded"),
        ({"version": "3.11", "build": "pypy"}, "pypy"),
        ({"version": "3.12", "processor": "32-bit"}, "32-bit"),
        ({"version": "3.12", "has_venv": False}, "apt install python3.12-venv"),
    ],
)
def test_it_says_why_a_python_cannot_be_used(machine, python, reason, named):
    machine.python("python3", **python)
    assert reason in machine.prepare(named, status=1)
    assert machine.chosen is None


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ({"system": "Darwin", "macos": "15.1"}, "Intel Mac"),
        ({"system": "Darwin", "macos": "13.7.2", "arm": True}, "macOS 14 or later"),
        ({"glibc": "2.17"}, "glibc 2.28 or later"),
        ({"glibc": "2.5"}, "glibc 2.28 or later"),
        ({"glibc": None}, "Alpine"),
        ({"processor": "armv7l"}, "64-bit"),
        ({"system": "FreeBSD"}, "FreeBSD"),
    ],
)
def test_it_names_a_machine_that_has_no_wheels(machine, kind, reason):
    machine.describe(**kind)
    machine.python("python3", "3.12")
    said = machine.prepare(status=1)
    assert reason in said and "Docker" in said
    assert machine.chosen is None


@pytest.mark.parametrize("macos", ["14.0", "26.1"])
def test_on_apple_silicon_it_passes_over_a_python_for_intel(machine, macos):
    machine.describe("Darwin", "x86_64", macos=macos, arm=True)
    machine.python("python3", "3.12")
    machine.python("python3.11", "3.11", processor="arm64")
    machine.prepare()
    assert machine.chosen == "python3.11"


def test_a_venv_is_kept_until_another_python_that_works_is_named(machine):
    for name, version in [("python3", "3.12"), ("python3.11", "3.11"), ("python3.15", "3.15")]:
        machine.python(name, version)
    machine.prepare("python3.11")
    installed = machine.folder / ".venv/.installed"
    installed.touch()
    machine.prepare()
    machine.prepare("python3.11")
    machine.prepare("python3.15", status=1)
    machine.prepare("no-such-python", status=1)
    assert installed.exists() and machine.chosen == "python3.11"
    assert "Replacing .venv" in machine.prepare("python3")
    assert not installed.exists() and machine.chosen == "python3"


def test_a_venv_whose_python_no_longer_works_is_replaced(machine):
    machine.python("python3", "3.14")
    machine.prepare()
    machine.python("python3", "3.15")
    machine.python("python3.12", "3.12")
    machine.prepare()
    assert machine.chosen == "python3.12"


@pytest.mark.slow
def test_a_real_venv_is_made_once(tmp_path):
    subprocess.run([SCRIPT, sys.executable], cwd=tmp_path, check=True)
    (tmp_path / ".venv/.installed").touch()
    for python in ("", sys.executable, ".venv/bin/python"):
        subprocess.run([SCRIPT, python], cwd=tmp_path, check=True)
    assert (tmp_path / ".venv/.installed").exists()


def test_the_script_and_the_package_accept_the_same_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    accepted = list(SpecifierSet(project["requires-python"]).filter(f"3.{n}" for n in range(30)))
    settings = dict(re.findall(r'^(\w+)="(.*)"$', SCRIPT.read_text(), re.MULTILINE))
    assert settings["VERSIONS"].split() == accepted[::-1]
    assert settings["RANGE"] == f"{accepted[0]} to {accepted[-1]}"
