"""The keys of `denizen.yaml`."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator

from denizen.config.bot import BUILT_IN_LABELS, Blocks
from denizen.config.models import EmbedderOrName, EmbedderSettings, ModelOrName, ModelSettings, Url
from denizen.config.section import Section


def _expanded(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError("there is no such home folder; write the whole path") from None


def _postgres_url(value: object) -> object:
    """Normalize a Postgres address. An empty one, as from a blank variable, becomes None."""
    if not isinstance(value, str) or not value:
        return value or None
    if not (scheme := re.match(r"postgres(ql)?(\+\w+)?://", value)):
        raise ValueError("only Postgres is supported; write postgresql://USER:PASSWORD@HOST/NAME")
    return f"postgresql://{value[scheme.end() :]}"


def _chroma_url(value: object) -> object:
    if isinstance(value, str) and "@" in value:
        raise ValueError("Chroma takes no login; write http://HOST:PORT")
    return value or None


Folder = Annotated[Path, AfterValidator(_expanded)]


class WebSettings(Section):
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(default=8300, ge=0, le=65535)
    """The port; 0 picks a free one."""
    token: SecretStr | None = None
    """The Bearer token for every route but health. By default one is made on first start."""


class LogSettings(Section):
    level: Literal["debug", "info", "warning", "error"] = "info"
    """The least that is logged."""
    format: Literal["text", "json"] = "text"
    """`json` writes one object a line."""


class Settings(Section):
    """The operator's config. Paths are relative to this file."""

    data_dir: Folder = Path("data")
    """Where SQLite and Chroma keep their files."""
    database_url: Annotated[SecretStr | None, BeforeValidator(_postgres_url)] = None
    """`postgresql://USER:PASSWORD@HOST/NAME` keeps all in Postgres, for several machines."""
    chroma_url: Annotated[Url | None, BeforeValidator(_chroma_url)] = None
    """`http://HOST:PORT` keeps the index of vectors on a Chroma server."""
    bots: Folder = Path("bots")
    """The folder of bot files."""
    model: ModelOrName = ModelSettings()
    """Every bot's default model. A bare string is its name."""
    embedder: EmbedderOrName = EmbedderSettings()
    """The model that indexes history and archive. A bare string is its name."""
    blocks: Blocks = Field(default_factory=list)
    """Blocks that several bots share, by naming them under `shared_blocks`."""
    concurrency: int = Field(default=64, ge=1)
    """The most turns that one process has in hand at once."""
    trace_days: float = Field(default=30, ge=0, le=36_500)
    """How long model requests are kept for `denizen trace`."""
    web: WebSettings = WebSettings()
    """The HTTP server of `denizen run`."""
    log: LogSettings = LogSettings()
    """What goes to stderr."""

    @field_validator("blocks")
    @classmethod
    def _not_built_in(cls, blocks: Blocks) -> Blocks:
        for block in blocks:
            if block.label in BUILT_IN_LABELS:
                raise ValueError(f"each bot has its own '{block.label}'; choose another label")
        return blocks
