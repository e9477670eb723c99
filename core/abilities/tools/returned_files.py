"""Keep the files that tools return, to be posted with the turn's reply."""

from collections.abc import Sequence
from dataclasses import replace

import regex

from denizen.core.agent.state import TurnState
from denizen.core.base.files import MOST_BYTES, MOST_FILES, File
from denizen.core.base.message import storable
from denizen.core.base.secrets import redact

_NOT_IN_A_NAME = regex.compile(r"[^\w.()+, -]+")
_LONGEST_NAME, _LONGEST_DESCRIPTION = 100, 1000


def attach(turn: TurnState, files: Sequence[File]) -> list[str]:
    """Add files to the reply, replacing any of the same name. Return what to tell the model."""
    kept, lines = turn.progress.files, []
    for file in map(_cleaned, files):
        if problem := _problem(file, [other for other in kept.values() if other.name != file.name]):
            lines.append(f"[The file {file.name} is not posted: {problem}.]")
        else:
            kept[file.name] = file
            lines.append(f"[The file {file.name} goes with your reply. Do not link to it.]")
    return lines


def _cleaned(file: File) -> File:
    name = redact(file.name).replace("\\", "/").rpartition("/")[2]
    name = _NOT_IN_A_NAME.sub("_", name)[-_LONGEST_NAME:].strip(". ") or "file"
    description = redact(storable(file.description))[:_LONGEST_DESCRIPTION]
    return replace(file, name=name, description=description)


def _problem(file: File, others: Sequence[File]) -> str | None:
    if not file.data:
        return "it is empty"
    if len(others) >= MOST_FILES or sum(len(one.data) for one in [file, *others]) > MOST_BYTES:
        return f"a reply takes {MOST_FILES} files and {MOST_BYTES // 10**6} MB at most"
    text = file.data.decode(errors="replace")
    return "it holds one of the bot's secrets" if redact(text) != text else None
