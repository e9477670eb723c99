"""The keys that give a bot tools."""

import ipaddress
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from denizen.config.places import account_key
from denizen.config.section import Section

_ADDRESS = r"^https?://\S+$"
_OWN_KEYS = {
    "searxng": "web_search",
    "brave_key": "web_search",
    "brave_url": "web_search",
    "allow": "fetch_page",
    "memory_mb": "run_code",
}


def _person(value: str) -> str:
    try:
        return value if value in ("owners", "staff") else account_key(value)
    except ValueError:
        raise ValueError("write owners, staff, or an account as PLATFORM:ID") from None


def _host(value: str) -> str:
    try:
        ipaddress.ip_network(value, strict=False)
    except ValueError:
        if not re.fullmatch(r"[\w.-]+(:\d+)?", value):
            raise ValueError("write a host, HOST:PORT, or a network such as 10.0.0.0/8") from None
    return value.lower()


class McpSettings(Section):
    command: list[str] | None = Field(default=None, min_length=1)
    """A server over stdio: the program and its arguments. It runs beside `denizen.yaml`."""
    env: dict[str, SecretStr] = Field(default_factory=dict)
    """Variables for the program, which inherits only the likes of `PATH` and `HOME`."""
    url: SecretStr | None = None
    """A server over streamable HTTP."""
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    """Headers for each request to `url`, such as `Authorization`."""

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either command or url")
        if self.url is not None and not re.match(_ADDRESS, self.url.get_secret_value()):
            raise ValueError("url should start with http(s)://")
        if self.headers if self.command else self.env:
            raise ValueError("env goes with command, and headers with url")
        return self


class ToolSettings(Section):
    use: str | None = Field(default=None, pattern=r"\S")
    """A Python file, relative to `denizen.yaml`, or the name of a built-in or platform tool."""
    mcp: McpSettings | None = None
    """An MCP server, in place of `use`."""
    only: list[str] | None = Field(default=None, min_length=1)
    """The tools to take from the file or server. A server needs this list."""
    prefix: str = Field(default="", pattern=r"^[A-Za-z0-9_-]*$")
    """Goes before each tool's name, to tell apart two that have the same."""
    audiences: list[Literal["public", "community", "restricted", "private"]] | None = Field(
        default=None, min_length=1
    )
    """The kinds of room in which it may be used. By default all."""
    people: list[Annotated[str, AfterValidator(_person)]] | None = Field(default=None, min_length=1)
    """Whose turns may use it: `owners`, `staff`, `PLATFORM:ID` or `slack:*`. By default all."""
    approval: bool = False
    """Hold each call until an owner approves it."""
    read_only: bool | None = None
    """It changes nothing outside, so a retry or a dry run may call it. Built-ins are."""
    seconds: float = Field(default=30, gt=0, le=3600)
    """The time limit of one call."""
    page_characters: int = Field(default=8000, ge=100)
    """The most of a result that the model sees at once. It can ask for the rest."""
    searxng: str | None = Field(default=None, pattern=_ADDRESS)
    """For `web_search`: the address of a SearXNG server. By default `$SEARXNG_URL`."""
    brave_key: SecretStr | None = None
    """For `web_search`: a key for the Brave Search API. By default `$BRAVE_API_KEY`."""
    brave_url: str = Field(default="https://api.search.brave.com", pattern=_ADDRESS)
    """For `web_search`: where the Brave Search API is."""
    allow: list[Annotated[str, AfterValidator(_host)]] = Field(default_factory=list)
    """For `fetch_page`: private hosts, `HOST:PORT`s or networks that it may read."""
    memory_mb: int = Field(default=256, ge=64, le=1_000_000)
    """For `run_code`: the most memory that a program may take."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.use is None) == (self.mcp is None):
            raise ValueError("give either use (a file or a tool's name) or mcp")
        if self.mcp and not self.only:
            raise ValueError("list the server's tools that the bot may use, as only: [NAME, ...]")
        if self.only and not (self.mcp or self.is_file):
            raise ValueError("only picks tools from a file or a server; drop it here")
        for key in sorted(self.model_fields_set & set(_OWN_KEYS)):
            if self.use != _OWN_KEYS[key]:
                raise ValueError(f"{key} is a key of {_OWN_KEYS[key]}; drop it here")
        if self.searxng and self.brave_key:
            raise ValueError("give either searxng or brave_key")
        return self

    @property
    def is_file(self) -> bool:
        return bool(self.use and (self.use.endswith(".py") or "/" in self.use))


def _entry(value: Any) -> Any:
    """Checked here, since a union would report the failure of each of its forms."""
    if isinstance(value, str):
        ToolSettings(use=value)
        return value
    return ToolSettings.model_validate(value)


class ToolKeys(Section):
    tools: list[Annotated[str | ToolSettings, BeforeValidator(_entry)]] = Field(
        default_factory=list
    )
    """Python files, relative to `denizen.yaml`, built-in and platform tools, and MCP servers."""

    @property
    def tool_entries(self) -> list[ToolSettings]:
        return [ToolSettings(use=item) if isinstance(item, str) else item for item in self.tools]
