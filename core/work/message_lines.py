"""Read message lines: one JSON object each."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError

from denizen.config.text_files import numbered_lines
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import NOBODY, Message, storable
from denizen.core.bot import Bot

PLATFORM = "terminal"
_KEYS = frozenset(Message.model_fields) - {"route", "overheard", "trigger"}
_NAMES = ("id", "platform", "user", "community", "room", "room_name", "parent_room", "thread")
_LONGEST_NAME = 500  # databases index them
_YEARS = range(1980, 2200)  # 20260105 and 20260105100000 are read as times since 1970
_FILE_KEYS = ("name", "media_type", "description")
_EXAMPLE = '{"user": "U1", "text": "hello"}'
_TIME_ADVICE = "write it like 2026-01-05T10:00:00Z"
_MOST_REPORTED = 20
_MOST_UNKNOWN = 200
# Numbers stay as written, since they are ids; NaN is how pandas writes an empty cell.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_CANONICAL = json.JSONEncoder(sort_keys=True, check_circular=False)


class LineReader:
    """Yield the messages in a stream. A bad line is reported, counted and skipped."""

    def __init__(
        self,
        stream: BinaryIO,
        name: object,
        folder: Path,
        report: Callable[[str], None],
        *,
        ids_from_content: bool = False,
    ) -> None:
        self.name, self.bad = name, 0
        self._stream, self._folder, self._report = stream, folder, report
        self._repeats: dict[bytes, int] | None = {} if ids_from_content else None
        self._ignored: set[str] = set()

    def __iter__(self) -> Iterator[Message]:
        for number, line in numbered_lines(self._stream):
            try:
                if isinstance(line, OperatorError):
                    raise line
                if line := line.strip():
                    fields = self._fields(line, number)
                    yield to_message(fields, self._folder, self._made_up_id)
            except OperatorError as error:
                self.bad += 1
                if self.bad <= _MOST_REPORTED:
                    self._report(f"error: {self.name}:{number}: {error}")

    def raise_if_any_bad(self) -> None:
        if self.bad:
            lines = "1 bad line was" if self.bad == 1 else f"{self.bad:,} bad lines were"
            raise OperatorError(f"{self.name}: {lines} skipped; any others were taken")

    def _fields(self, line: str, number: int) -> dict[str, Any]:
        try:
            data, end = _DECODER.raw_decode(line)
        except (ValueError, RecursionError):
            data, end = None, 0
        if not isinstance(data, dict) or end < len(line):
            raise OperatorError(f"not a JSON object; write one on each line, such as {_EXAMPLE}")
        if not _KEYS.issuperset(data):
            data = self._without_unknown(data, number)
        return {k: v for k, v in data.items() if v or (v is not None and (v != "" or k == "text"))}

    def _without_unknown(self, data: dict[str, Any], number: int) -> dict[str, Any]:
        """Drop the fields that exports add. Refuse a near miss: it is a typing mistake,
        and one in `audience` or `community` would change who may read the message."""
        unknown = sorted(data.keys() - _KEYS)
        if len(unknown) > _MOST_UNKNOWN:
            raise OperatorError(f"over {_MOST_UNKNOWN} unknown keys; keep those of a message line")
        for key in unknown:
            if (near := _near_miss(key[:50])) and near not in data:
                raise OperatorError(f"unknown key {key[:50]!r}; did you mean '{near}'?")
            if key not in self._ignored and len(self._ignored) < _MOST_REPORTED:
                self._ignored.add(key)
                where = f"{self.name}:{number}"
                self._report(f"warning: {where}: the key {key[:50]!r} is unknown, and ignored")
        return {key: value for key, value in data.items() if key in _KEYS}

    def _made_up_id(self, given: dict[str, Any]) -> str:
        """Make an id. An import that is run again must give each line the one that it had."""
        if self._repeats is None:
            return _random_id(given)
        try:
            digest = hashlib.blake2b(_CANONICAL.encode(given).encode(), digest_size=8).digest()
        except RecursionError:
            raise OperatorError("it is nested too deep; flatten it") from None
        count = self._repeats[digest] = self._repeats.get(digest, 0) + 1
        return f"{digest.hex()}-{count}"


def as_heard_by(bot: Bot, message: Message) -> Message:
    """Send an unaddressed line to the bot's gate, if its file has a `listening` section."""
    listens = "listening" in bot.settings.model_fields_set
    return message.model_copy(update={"overheard": listens and not message.addressed})


def _random_id(_: object) -> str:
    return os.urandom(8).hex()


def to_message(
    given: dict[str, Any], folder: Path, make_id: Callable[[dict[str, Any]], str] = _random_id
) -> Message:
    """Make a message of a line's keys. Its attachments' paths are relative to `folder`."""
    if isinstance(platform := given.get("platform"), str):
        given["platform"] = platform.strip().lower()  # or one person would have two accounts
        if ":" in platform:
            raise OperatorError("platform: a colon ends it in PLATFORM:USER; leave that out")
    if "id" not in given:
        given["id"] = make_id(given)
    given.setdefault("platform", PLATFORM)
    if "attachments" in given:
        given["attachments"] = _attachments(given["attachments"], folder)
    try:
        message = Message.model_validate(given)
    except ValidationError as error:
        raise OperatorError(_problem(error)) from None
    _refuse_unlikely(message)
    message.route.update(id=message.id, room=message.room)
    return message


def _attachments(given: object, folder: Path) -> list[dict[str, Any]]:
    """Read a line's attachments. One without a path, as in an export, is only named."""
    if not isinstance(given, list) or not all(isinstance(item, dict) for item in given):
        raise OperatorError('attachments: write a list, such as [{"path": "notes.pdf"}]')
    files = []
    for item in given:
        file = {key: item[key] for key in _FILE_KEYS if item.get(key)}
        if path := item.get("path"):
            source = {"path": storable(str((folder / str(path)).absolute()))}
            file = {"name": Path(str(path)).name, "source": source} | file
        files.append(file)
    return files


def _problem(error: ValidationError) -> str:
    first = error.errors()[0]
    problem = re.sub("^(Value error, |Input )", "", first["msg"])
    problem = "is required; add it" if first["type"] == "missing" else problem
    advice = f"; {_TIME_ADVICE}" if first["loc"] == ("time",) else ""
    return f"{first['loc'][0]}: {problem}{advice}"


def _refuse_unlikely(message: Message) -> None:
    fields = vars(message)
    for key in _NAMES:
        if (name := fields[key]) and len(name) > _LONGEST_NAME:
            raise OperatorError(f"{key}: is over {_LONGEST_NAME} characters; shorten it")
    if message.user == NOBODY:
        raise OperatorError("user: that id is reserved; choose another")
    if message.author == "event":
        raise OperatorError("author: should be 'person', 'bot' or 'self'")
    if message.time.year not in _YEARS:
        raise OperatorError(f"time: this reads as {message.time.date()}; {_TIME_ADVICE}")


@lru_cache(maxsize=1000)
def _near_miss(key: str) -> str | None:
    return next(iter(get_close_matches(key.strip().lower(), sorted(_KEYS), 1, 0.8)), None)
