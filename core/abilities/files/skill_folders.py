"""Read skills in the Agent Skills format: a folder with a `SKILL.md`, and any other files."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from denizen.config.document import Document
from denizen.config.loader import FRONT_MATTER
from denizen.core.abilities.files import folders
from denizen.core.agent.readers import Unreadable
from denizen.core.agent.readers.text import decode
from denizen.core.base.errors import OperatorError

MAIN = "SKILL.md"
LONGEST_NAME, LONGEST_DESCRIPTION = 64, 1024
_LARGEST = 1_000_000
_WITH_COLON = re.compile(r"^(description:[ \t]+)([^\s\"'|>].*:(?: .*)?)$", re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: Path | None = None
    """None if the bot wrote it."""


def find(root: Path, report: Callable[[str], None]) -> list[Skill]:
    """Find the skill that a folder is, or those under it. A broken one is reported and skipped."""
    skills, seen, places = [], set[Path](), [root]
    while places:
        place = places.pop()
        if (real := folders.real(place)) in seen:  # links may lead in a circle
            continue
        seen.add(real)
        try:
            if path := _main_file(place):
                skills.append(_read(path, tuple(folders.stamp(path))))
            elif real.is_relative_to(root) or place == root:
                inside = sorted(place.iterdir(), reverse=True)
                places += [one for one in inside if one.name[0] != "." and one.is_dir()]
            else:
                report(f"{place}: skipped, as it links out of its folder; link each skill instead")
        except OSError as error:
            report(f"{place}: cannot be read ({error.strerror}); check the folder")
        except OperatorError as error:
            report(str(error))
    if not skills:
        report(f"{root}: no skills here; give each a folder with a {MAIN}")
    return skills


def _main_file(folder: Path) -> Path | None:
    named = (path for path in sorted(folder.iterdir()) if path.name.lower() == MAIN.lower())
    return next((path for path in named if path.is_file()), None)


@lru_cache(maxsize=1024)
def _read(path: Path, stamp: tuple[int, ...]) -> Skill:
    """Read a SKILL.md as leniently as other programs do, so that their skills load."""
    try:
        text = decode(folders.read_bytes(path, _LARGEST))
    except Unreadable as error:
        raise OperatorError(f"{path}: skipped, as {error}") from None
    match = FRONT_MATTER.match(text)
    if match is None:
        raise OperatorError(f"{path}:1: put name and description between two --- lines at the top")
    front = "\n" * (match[1].count("\n") + 1) + match[2]
    try:
        document = Document.parse(front, path, {})
    except OperatorError:  # "Use when: …" is not YAML, but is often written
        quoted = _WITH_COLON.sub(lambda line: line[1] + json.dumps(line[2]), front)
        document = Document.parse(quoted, path, {})
    name = str(document.data.get("name") or path.parent.name).strip()
    description = document.data.get("description")
    if not isinstance(description, str) or not description.strip():
        raise document.error(["description"], "say what the skill does, and when to use it")
    if len(name) > LONGEST_NAME:
        raise document.error(["name"], f"is over {LONGEST_NAME} characters; shorten it")
    description = " ".join(description.split())[:LONGEST_DESCRIPTION]
    return Skill(name, description, text[match.end() :].strip(), folders.real(path.parent))
