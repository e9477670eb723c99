"""Logs go to stderr, one line each, as text or JSON, with secrets blotted out."""

import json
import logging
import re
import sys
from contextlib import suppress
from datetime import UTC, datetime

from denizen.config.settings import LogSettings
from denizen.core.base.secrets import redact

_FIELDS = ("bot", "job", "kind", "seconds")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Secrets that no config names: a platform's session token, a password in an address.
_CREDENTIAL = re.compile(
    r"(?<=://)[^\s/@]+:[^\s/@]+(?=@)|(?<=Bearer )[\w.~+/=-]{16,}|\beyJ[\w-]+\.[\w-]+\.[\w-]+"
)
# These log what we report better, or what people said.
_SILENCED = ("LiteLLM", "discord", "slack_bolt", "slack_sdk", "py.warnings")


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool, timed: bool) -> None:
        super().__init__()
        self.as_json, self.timed = as_json, timed

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="seconds")
        message, level = _blotted(record.getMessage()), record.levelname.lower()
        trace = _blotted(self.formatException(record.exc_info)) if record.exc_info else None
        if self.as_json:
            fields = {name: getattr(record, name, None) for name in _FIELDS} | {"trace": trace}
            line = {"time": time, "level": level, "logger": record.name, "message": message}
            return json.dumps(
                line | {key: item for key, item in fields.items() if item is not None}
            )
        prefix = f"{time} {level} " if self.timed else "" if level == "info" else f"{level}: "
        # A trace quotes its error, which may quote a person, so none of it starts a line.
        below = [f"  | {line}" for line in trace.split("\n")] if trace else []
        return "\n".join(map(_escaped, [prefix + message, *below]))


def _blotted(text: str) -> str:
    return _CREDENTIAL.sub("[secret]", redact(text))


def _escaped(line: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], line)


class _Stderr(logging.Handler):
    """Logs to the current stderr, so that lines appear above a progress bar and not through it."""

    def emit(self, record: logging.LogRecord) -> None:
        # A full disk, a closed pipe or a library's malformed call must not fail the work.
        with suppress(OSError, ValueError, TypeError):
            sys.stderr.write(f"{self.format(record)}\n")
            sys.stderr.flush()


def configure(settings: LogSettings, *, timed: bool = False) -> None:
    handler = _Stderr()
    handler.setFormatter(_Formatter(settings.format == "json", timed))
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("denizen").setLevel(settings.level.upper())
    for name in _SILENCED:
        logging.getLogger(name).setLevel(logging.CRITICAL)
