"""What pip installs works away from the checkout. pip fetches the build backend from its index."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

from tests.site import clean_env
from tests.support import missing

ROOT = Path(__file__).parents[1]
FOLDERS = ["adapters", "bots", "config", "core"]


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(root):
    paths = [path for name in FOLDERS for path in (root / name).rglob("*") if path.is_file()]
    return {path.relative_to(root) for path in paths if "__pycache__" not in path.parts}


def wheel(source):
    installer = "uv" if find_spec("uv") else "pip"  # of the build backend
    run(sys.executable, "-m", "build", "--installer", installer, source)  # by way of the sdist
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    if not shutil.which("git"):
        missing("install git")
    git = ["git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *words)
    return f"git+{source.as_uri()}"


def install(target, home):
    """Into a new environment, which then borrows this one's packages, all but Denizen."""
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", python]
    run(*pip, "install", "--no-deps", "--no-compile", target)
    (packages,) = home.glob("lib/python*/site-packages")
    (home / "borrowed").mkdir()
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "denizen" not in path.name:
            (home / "borrowed" / path.name).symlink_to(path)
    (packages / "borrowed.pth").write_text(str(home / "borrowed"))
    return packages / "denizen"


def contents(home):
    """The package, and what declares its command, its plugins and its needs."""
    (packages,) = home.glob("lib/python*/site-packages")
    paths = [*packages.glob("denizen/**/*"), *packages.glob("denizen-*/entry_points.txt")]
    paths += packages.glob("denizen-*/METADATA")
    return {path.relative_to(packages): path.read_bytes() for path in paths if path.is_file()}


def test_a_wheel_and_a_git_url_install_the_same_and_it_works_outside_the_checkout(tmp_path, site):
    source, home, desk = tmp_path / "source", tmp_path / "venv", tmp_path / "desk"
    for name in [*FOLDERS, "src"]:
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=skipped)
    for name in ["pyproject.toml", "README.md", "LICENSE", ".gitignore"]:
        shutil.copy(ROOT / name, source)
    install(git_url(source), tmp_path / "from-git")
    installed = install(wheel(source), home)
    assert contents(home) == contents(tmp_path / "from-git")
    assert files_in(installed) == files_in(source)
    assert (installed / "py.typed").exists()
    shutil.rmtree(source)

    desk.mkdir()
    (desk / "config.py").write_text("raise SystemExit('a user file shadowed ours')")
    there = {"cwd": desk, "env": clean_env(PYTHONPATH=str(desk))}
    where = run(home / "bin/python", "-c", "import denizen; print(*denizen.__path__)", **there)
    assert Path(where.strip()).resolve() == installed.resolve()
    denizen = home / "bin/denizen"
    run(denizen, "init", **there)
    assert re.findall(r"ok: (\w+)", run(denizen, "check", **there)) == ["moss", "quill"]
    (other := tmp_path / "other").mkdir()
    steps = run(denizen, "init", "--platform", "discord", **there | {"cwd": other})
    assert "discord.com/oauth2" in steps
    shutil.copy(site.config, desk)
    line = json.dumps({"id": "m1", "user": "ada", "text": "hello"})
    assert json.loads(run(denizen, "simulate", "quill", input=line, **there))["text"] == "Noted."
    assert "I am Quill" in site.model.last.text
