"""The keys that give a bot tools."""

import ipaddress
import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from denizen.config.places import account_key
from denizen.config.section import Section

_ADDRESS = r"^https?://\S+$"
_SECRET_FLAG = re.compile(r"(?i)-[\w-]*(key|token|secret|pass|auth|header)[\w-]*")
_SECRET = re.compile(r"(?<==).+|(?<=://)[^/]*(?=@)|(?=[\w-]*\d)[\w-]{16,}")
_OWN_KEYS = {
    "searxng": "web_search",
    "brave_key": "web_search",
    "brave_url": "web_search",
    "allow": "fetch_page",
    "memory_mb": "run_code",
}


def _person(value: str) -> str:
    try:
        return value if value in ("owners", "staff", "schedules") else account_key(value)
    except ValueError:
        raise ValueError("write owners, staff, schedules, or an account as PLATFORM:ID") from None


def _host(value: str) -> str:
    try:
        ipaddress.ip_network(value, strict=False)
    except ValueError:
        if not re.fullmatch(r"[\w.-]+(:\d+)?", value):
            raise ValueError("write a host, HOST:PORT, or a network such as 10.0.0.0/8") from None
    return value.lower()


def _as_ours(server: dict[str, Any]) -> dict[str, Any]:
    """Rewrite a server's keys from the form that other MCP clients and READMEs use."""
    server = {"url" if key in ("serverUrl", "httpUrl") else key: v for key, v in server.items()}
    if "sse" in (server.pop("type", None), server.pop("transport", None)):
        raise ValueError("the older SSE transport is not supported; use the streamable HTTP url")
    if isinstance(program := server.get("command"), str):
        arguments = server.pop("args", None)
        if arguments is None and " " in program:
            raise ValueError("write command as a list: [PROGRAM, ARGUMENT, ...]")
        rest = arguments if isinstance(arguments, list) else [arguments] if arguments else []
        server["command"] = [program, *rest]
    return server


def _pasted_servers(value: Any, depth: int = 0) -> list[dict[str, Any]]:
    """Find the servers in an `mcpServers` block, or in any part of one."""
    if not isinstance(value, dict) or depth > 3:
        return []
    if value.keys() & {"command", "url", "serverUrl", "httpUrl"}:
        return [value]
    return [server for item in value.values() for server in _pasted_servers(item, depth + 1)]


def _refuse_pasted(value: Any) -> None:
    """Show pasted servers as entries of `tools`. They cannot be taken, since they lack `only`."""
    entries = []
    for server in map(_as_ours, _pasted_servers(value)):
        ours = {key: item for key, item in server.items() if key in McpSettings.model_fields}
        written = json.dumps(_without_secrets(ours), ensure_ascii=False)
        entries.append(f"  - mcp: {written}\n    only: [TOOL, ...]")
    if entries:
        advice = "write each MCP server like this, and name the tools that the bot may use:"
        raise ValueError("\n".join([advice, "tools:", *entries]))


def _without_secrets(server: dict[str, Any]) -> dict[str, Any]:
    """Put placeholders for whatever may be a secret, since errors are logged."""
    for key in server.keys() & {"env", "headers"}:
        names = server[key] if isinstance(server[key], dict) else ()
        server[key] = {name: f"${{{str(name).upper().replace('-', '_')}}}" for name in names}
    if "url" in server:
        server["url"] = _SECRET.sub("...", str(server["url"]))
    if isinstance(words := server.get("command"), list):
        server["command"] = [
            "..." if _SECRET_FLAG.fullmatch(str(before)) else _SECRET.sub("...", str(word))
            for before, word in zip(["", *words], words, strict=False)
        ]
    return server


class McpSettings(Section):
    command: list[str] | None = Field(default=None, min_length=1)
    """A server over stdio: the program and its arguments. It runs beside `denizen.yaml`."""
    env: dict[str, SecretStr] = Field(default_factory=dict)
    """Variables for the program, which inherits only the likes of `PATH` and `HOME`."""
    url: SecretStr | None = None
    """A server over streamable HTTP."""
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    """Headers for each request to `url`, such as `Authorization`."""

    @model_validator(mode="before")
    @classmethod
    def _from_other_clients(cls, data: Any) -> Any:
        return _as_ours(data) if isinstance(data, dict) else data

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
    """Whose turns may use it: `owners`, `staff`, `schedules`, `PLATFORM:ID` or `slack:*`."""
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
    """Validate an entry here, since a union would report the failure of each of its forms."""
    if isinstance(value, str):
        ToolSettings(use=value)
        return value
    if isinstance(value, dict) and "use" not in value:
        server = value.get("mcp", value)
        if _pasted_servers(server) != [value.get("mcp")]:
            _refuse_pasted(server)
    return ToolSettings.model_validate(value)


class ToolKeys(Section):
    tools: list[Annotated[str | ToolSettings, BeforeValidator(_entry)]] = Field(
        default_factory=list
    )
    """Python files, relative to `denizen.yaml`, built-in and platform tools, and MCP servers."""

    @model_validator(mode="before")
    @classmethod
    def _has_no_pasted_servers(cls, data: Any) -> Any:
        if isinstance(data, dict):
            for key in ("mcpServers", "mcp_servers", "servers", "mcp", "tools"):
                _refuse_pasted(data.get(key))
        return data

    @property
    def tool_entries(self) -> list[ToolSettings]:
        return [ToolSettings(use=item) if isinstance(item, str) else item for item in self.tools]
