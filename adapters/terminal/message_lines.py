"""Read message lines: one JSON object each."""

import hashlib
import json
import sys
import uuid
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from denizen.adapters.terminal.printing import note
from denizen.config.text_files import open_binary, text_lines
from denizen.core.errors import OperatorError
from denizen.core.message import Message

PLATFORM = "terminal"
_KEYS = set(Message.model_fields) - {"route", "addressed"}
_EXAMPLE = '{"user": "U1", "text": "hello"}'
_MOST_REPORTED = 20


class MessageLines:
    """A bad line is reported and skipped, and `raise_if_any_bad` ends the command."""

    def __init__(self, path: Path | None, *, ids_from_content: bool = False) -> None:
        piped = path is None or str(path) == "-"
        self.name = "stdin" if piped else path
        self.bad = 0
        self._stream = sys.stdin.buffer if path is None or piped else open_binary(path)
        self._repeats: Counter[bytes] | None = Counter() if ids_from_content else None

    def __iter__(self) -> Iterator[Message]:
        for number, line in enumerate(text_lines(self._stream, self.name), start=1):
            try:
                if line.strip():
                    yield self._parse(line.strip())
            except OperatorError as error:
                self.bad += 1
                if self.bad <= _MOST_REPORTED:
                    note(f"error: {self.name}:{number}: {error}")

    def raise_if_any_bad(self) -> None:
        if self.bad:
            lines = "1 line was" if self.bad == 1 else f"{self.bad} lines were"
            raise OperatorError(f"{self.name}: {lines} skipped, and the rest were taken")

    def _parse(self, line: str) -> Message:
        try:
            data = json.loads(line)
        except (ValueError, RecursionError):
            data = None
        if not isinstance(data, dict):
            raise OperatorError(f"not a JSON object; write one on each line, such as {_EXAMPLE}")
        # Exports carry fields of their own, which are let by; a near miss is a typing mistake.
        for key in data.keys() - _KEYS:
            if near := get_close_matches(key.lower(), sorted(_KEYS - data.keys()), 1, 0.8):
                raise OperatorError(f"unknown key '{key}'; did you mean '{near[0]}'?")
        given = {
            key: value
            for key, value in data.items()
            if key in _KEYS and value is not None and (value != "" or key == "text")
        }
        try:
            message = Message.model_validate({"platform": PLATFORM, "id": self._id(given)} | given)
        except ValidationError as error:
            first = error.errors()[0]
            problem = "is required" if first["type"] == "missing" else first["msg"]
            advice = "; write it like 2026-01-05T10:00:00Z" if first["loc"] == ("time",) else ""
            raise OperatorError(f"{first['loc'][0]}: {problem}{advice}") from None
        return message.model_copy(update={"route": {"id": message.id, "room": message.room}})

    def _id(self, given: dict[str, Any]) -> str:
        """An import that is run again must give each line the id that it had."""
        if self._repeats is None or "id" in given:
            return uuid.uuid4().hex[:16]
        digest = hashlib.blake2b(json.dumps(given, sort_keys=True).encode(), digest_size=8).digest()
        self._repeats[digest] += 1
        return f"{digest.hex()}-{self._repeats[digest]}"
