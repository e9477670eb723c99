"""Read message lines from the file or the pipe that a command was given."""

import sys
from pathlib import Path

from denizen.adapters.terminal.printing import note
from denizen.config.text_files import open_binary
from denizen.core.work.message_lines import LineReader


class MessageLines(LineReader):
    """Read a file, or stdin for None and `-`. Bad lines are reported on stderr."""

    def __init__(self, path: Path | None, *, ids_from_content: bool = False) -> None:
        if path is None or str(path) == "-":
            source = (sys.stdin.buffer, "stdin", Path())
        else:
            source = (open_binary(path), str(path), path.parent)
        super().__init__(*source, note, ids_from_content=ids_from_content)
