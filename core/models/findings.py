"""What `denizen check --online` found that each model can do, kept in the data folder."""

import logging
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from denizen.config.models import SingleModel
from denizen.core.models import servers

log = logging.getLogger(__name__)

FILE = "models.json"


class Finding(BaseModel):
    tools: bool | None
    """Whether it called a tool when it was asked to. None if it was not asked."""
    takes_schema: bool
    """Whether its server accepts a JSON Schema for the answer."""


_FINDINGS = TypeAdapter(dict[str, Finding])


def load(data_dir: Path, model: SingleModel) -> Finding | None:
    return _read(data_dir).get(_key(model))


def save(data_dir: Path, model: SingleModel, finding: Finding) -> None:
    draft = data_dir / f"{FILE}.new"
    draft.touch(mode=0o600)
    draft.write_bytes(_FINDINGS.dump_json(_read(data_dir) | {_key(model): finding}, indent=2))
    draft.replace(data_dir / FILE)


def _read(data_dir: Path) -> dict[str, Finding]:
    try:
        return _FINDINGS.validate_json((data_dir / FILE).read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValidationError):
        log.warning("%s cannot be read; run `denizen check --online` again", data_dir / FILE)
        return {}


def _key(model: SingleModel) -> str:
    return f"{model.name} at {servers.key_of(model)}"
