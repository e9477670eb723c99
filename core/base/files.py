"""A file that a tool returns and a post carries."""

import mimetypes
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field

MOST_FILES = 10
MOST_BYTES = 8_000_000
"""For all the files of one reply. Discord takes 10 MiB."""


@dataclass(frozen=True)
class File:
    """A file or an image to post. `description` is its alt text."""

    name: str
    data: bytes = field(repr=False)
    description: str = ""

    @property
    def media_type(self) -> str:
        extension = self.name.rpartition(".")[2]
        return mimetypes.guess_type(f"a.{extension}")[0] or "application/octet-stream"


def dump_file(file: File) -> dict[str, str]:
    data = b64encode(file.data).decode()
    return {"name": file.name, "data": data, "description": file.description}


def load_file(stored: Mapping[str, str]) -> File:
    return File(str(stored["name"]), b64decode(stored["data"]), str(stored["description"]))
