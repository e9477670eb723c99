"""What a bot file's `tools` come to, and all that can be found wrong without the network."""

import logging
import re
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import SecretStr

from denizen.config.loader import BotFile, Config
from denizen.config.lost_text import KeyPath
from denizen.config.rooms import RoomSettings
from denizen.config.section import nearest
from denizen.config.tools import ToolKeys, ToolSettings
from denizen.core.base import secrets
from denizen.core.base.errors import OperatorError
from denizen.core.platform.interface import installed_platforms

log = logging.getLogger(__name__)

MOST_TOOLS = 100  # OpenAI takes 128 in a request, and the bot's own tools need the rest
BUILT_IN = ("web_search", "fetch_page", "run_code")
_ALWAYS = (
    *("memory_insert", "memory_replace", "memory_rethink", "memory_create"),
    *("archival_memory_insert", "archival_memory_search", "conversation_search", "read_result"),
    *("look_up_person", "forget"),
)
_SKILLS = ("load_skill", "read_skill_file", "close_skill")
_BY_KEY = {
    "files": ("search_files", "grep_files", "list_files", "open_file", "close_file"),
    "skills": _SKILLS,
    "write_skills": (*_SKILLS, "write_skill"),
    "reminders": ("set_reminder", "list_reminders", "cancel_reminder"),
    "alerts": ("alert_team",),
    "team": ("message_bot",),
}
NO_PROVIDER = "web_search has no provider: set SEARXNG_URL or BRAVE_API_KEY in .env"
# Not every variable: blotting out the value of LOG_LEVEL would garble replies.
_SECRET_NAME = re.compile(r"key|token|secret|pass|auth|credential|cookie|dsn|ur[li]", re.IGNORECASE)


def entries_of(
    file: BotFile, room: RoomSettings | None = None
) -> list[tuple[KeyPath, ToolSettings]]:
    """Return the tool entries that hold in a room, each with its place in the file.

    A room's entry takes the place of the bot's for the same tool, file or server.
    """
    shared = _listed(file, file.settings, ["tools"])
    if room is None:
        return shared
    own = _listed(file, room, ["rooms", file.settings.rooms.index(room), "tools"])
    replaced = [(entry.use, entry.mcp) for _, entry in own]
    return [*((at, x) for at, x in shared if (x.use, x.mcp) not in replaced), *own]


def every_entry(file: BotFile) -> list[tuple[KeyPath, ToolSettings]]:
    """Return the bot's tool entries and those of all its rooms, each once."""
    rooms = [None, *file.settings.rooms]
    return list({tuple(at): x for room in rooms for at, x in entries_of(file, room)}.items())


def _listed(file: BotFile, keys: ToolKeys, at: KeyPath) -> list[tuple[KeyPath, ToolSettings]]:
    """Return a list's entries with the environment's defaults, and register their secrets."""
    entries: list[tuple[KeyPath, ToolSettings]] = []
    for index, entry in enumerate(keys.tool_entries):
        if entry.use == "web_search" and not (entry.searxng or entry.brave_key):
            url, key = map(file.document.env.get, ("SEARXNG_URL", "BRAVE_API_KEY"))
            entry = entry.model_copy(update={"searxng": url, "brave_key": key and SecretStr(key)})
        secrets.register([entry.brave_key, entry.mcp and entry.mcp.url])
        for name, value in (entry.mcp.env | entry.mcp.headers).items() if entry.mcp else ():
            if _SECRET_NAME.search(name):
                token = re.sub(r"(?i)^(bearer|basic|token) ", "", value.get_secret_value())
                secrets.register(SecretStr(token))
        entries.append(([*at, index], entry))
    return entries


def reserved(file: BotFile) -> set[str]:
    """Return the names of the tools that the bot's other keys give it."""
    given = (
        name for key, names in _BY_KEY.items() if getattr(file.settings, key) for name in names
    )
    return {*_ALWAYS, *given, *(f"emit_{one.event}" for one in file.settings.returns)}


def path_of(entry: ToolSettings, config: Config) -> Path:
    return (config.folder / (entry.use or "")).absolute()


def shown_name(entry: ToolSettings, name: str) -> str:
    """Return a tool's name in a form that every provider accepts."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", entry.prefix + name)
    return re.sub(r"^(?![A-Za-z_])", "_", name)[:64]  # Gemini refuses a digit or a dash first


def tool_problems(file: BotFile, config: Config) -> list[str]:
    """List the errors in `tools`, loading each Python file. Lesser problems are logged."""
    problems, names = [], {}
    for at, entry in every_entry(file):
        try:
            names[tuple(at)] = [shown_name(entry, x) for x in _names(entry, file, config, at)]
        except OperatorError as error:
            problems.append(secrets.redact(str(error)))
            continue
        if warning := _warning(entry, file):
            log.warning("%s", file.document.error(at, warning))
    is_whole = not problems
    for index, room in enumerate([None, *file.settings.rooms], -1):
        taken = reserved(file)
        for at, _ in entries_of(file, room):
            for name in names.get(tuple(at), ()):
                if name in taken:
                    problem = f"there is already a tool '{name}'; leave one out, or add a prefix"
                    problems.append(str(file.document.error(at, problem)))
                taken.add(name)
        if len(taken - reserved(file)) > MOST_TOOLS:
            crowded = f"a turn gets only the first {MOST_TOOLS} tools, as providers limit them"
            log.warning("%s", file.document.error(["rooms", index] if room else ["tools"], crowded))
        known = sorted(taken)
        for number, pattern in enumerate(room.without_tools if room and is_whole else ()):
            if not any(fnmatchcase(name, pattern) for name in known):  # or a typo withholds nothing
                problem = f"no tool here is named '{pattern}'; {nearest(pattern, known)}"
                where: KeyPath = ["rooms", index, "without_tools", number]
                problems.append(str(file.document.error(where, problem)))
    return list(dict.fromkeys(problems))


def check_tools(file: BotFile, config: Config) -> None:
    """Raise the first error in `tools`. It blocks, so give it a thread."""
    if problems := tool_problems(file, config):
        raise OperatorError(problems[0])


def _names(entry: ToolSettings, file: BotFile, config: Config, at: KeyPath) -> list[str]:
    if entry.mcp:
        if program := (entry.mcp.command or [""])[0]:
            path = entry.mcp.env["PATH"].get_secret_value() if "PATH" in entry.mcp.env else None
            wanted = (config.folder / program).absolute() if "/" in program else program
            if not shutil.which(wanted, path=path):
                raise file.document.error(at, f"cannot run {program}; install it, or fix the path")
        return entry.only or []
    if not entry.is_file:
        if problem := _unknown_name(entry.use or "", file):
            raise file.document.error(at, problem)
        return [entry.use or ""]
    if not path_of(entry, config).is_file():
        problem = f"there is no file {path_of(entry, config)}; paths start beside denizen.yaml"
        raise file.document.error(at, problem)
    from denizen.core.abilities.tools.python_file import (
        inspect_file,  # `denizen check` must be quick
    )

    names, skipped = inspect_file(path_of(entry, config), config)
    for reason in skipped:
        log.warning("%s", reason)
    for name in entry.only or []:
        if name not in names:
            raise file.document.error(
                at, f"{entry.use} has no tool '{name}'; {nearest(name, names)}"
            )
    return entry.only or names


def _unknown_name(name: str, file: BotFile) -> str | None:
    if name in BUILT_IN:
        return None
    homes: dict[str, list[str]] = {}
    for key, platform in installed_platforms().items():
        for tool in platform.tools():
            homes.setdefault(tool.function.__name__, []).append(key)
    if name not in homes:
        return f"no tool is named '{name}'; {nearest(name, [*BUILT_IN, *homes])}"
    if not set(homes[name]) & set(file.settings.platforms):
        return f"{name} needs {' or '.join(homes[name])}; add that to platforms, or drop the tool"
    return None


def _warning(entry: ToolSettings, file: BotFile) -> str | None:
    if entry.use == "web_search" and not (entry.searxng or entry.brave_key):
        return NO_PROVIDER
    if entry.use == "run_code":
        from denizen.core.abilities.tools import sandbox

        if problem := sandbox.missing():
            return problem
    if entry.approval and not file.settings.owners:
        return "with no owners, nobody is told of a call that waits; watch `denizen queue`"
    return None
