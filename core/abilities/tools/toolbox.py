"""The tools that a bot file names, as far as each turn is permitted them."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from denizen.config.loader import BotFile
from denizen.config.section import nearest
from denizen.config.tools import McpSettings, ToolSettings
from denizen.core.abilities.tools import schemas
from denizen.core.abilities.tools.calls import AllowedTool, Calls
from denizen.core.abilities.tools.mcp_server import McpServer
from denizen.core.abilities.tools.outside import Source
from denizen.core.abilities.tools.platform_tools import platform_tool
from denizen.core.abilities.tools.python_file import PythonFile
from denizen.core.abilities.tools.sandbox import Sandbox, run_code
from denizen.core.abilities.tools.settings import (
    BUILT_IN,
    MOST_TOOLS,
    entries_of,
    path_of,
    reserved,
    shown_name,
)
from denizen.core.agent.ability import Ability, Offer
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import Tool, tool
from denizen.core.audience import audience_of
from denizen.core.bot import Bot
from denizen.core.store import tool_calls

log = logging.getLogger(__name__)


class Toolbox(Ability):
    def __init__(self, bot: Bot) -> None:
        super().__init__(bot)
        self._file: BotFile | None = None
        self._entries: dict[str | None, list[ToolSettings]] = {}
        """By room. Those of rooms with no entry in the file are under None."""
        self._sources: list[tuple[McpSettings | str | None, Source]] = []
        self._reported: set[str] = set()

    async def offer(self, turn: TurnState) -> Offer:
        if not (entries := self._current().get(turn.room.key, [])):
            return Offer()
        if not turn.model.calls_tools:
            self._report("these go unused, as the model cannot call tools; name one that can")
        allowed: dict[str, AllowedTool] = {}
        taken = reserved(self.bot.file)
        for entry in entries:
            for found in await self._tools(entry, turn) if _permits(entry, turn) else ():
                if (name := shown_name(entry, found.name)) in allowed or name in taken:
                    self._report(f"two tools are named {name}; leave one out, or add a prefix")
                elif len(allowed) == MOST_TOOLS:
                    self._report(f"{name} is left out, as a turn takes {len(allowed)} at most")
                elif not turn.room.withholds(name):  # nor is a call made that was approved before
                    allowed[name] = AllowedTool(found, entry)
        calls = Calls(turn, allowed)
        return Offer(calls.tools, changing=await calls.resume())

    async def tend(self) -> None:
        """Have files and servers ready before a turn needs them, and stop those no longer named."""
        listed = [entry for entries in self._current().values() for entry in entries]
        entries = [entry for entry in listed if entry.mcp or entry.is_file]
        named = [entry.mcp or entry.use for entry in entries]
        for pair in [pair for pair in self._sources if pair[0] not in named]:
            self._sources.remove(pair)
            await pair[1].close()
        doomed = await self.bot.db.read(
            tool_calls.doomed
        )  # such as those of a job that was dropped
        if doomed:
            await self.bot.db.write(tool_calls.purge)
        if self.bot.surfaces:
            await asyncio.gather(*(source.tools() for source in set(map(self._source, entries))))

    async def listed(self) -> list[Tool]:
        """Return the built-in, file and server tools that the bot has outside its `rooms`."""
        return [
            replace(found, name=shown_name(entry, found.name))
            for entry in self._current()[None]
            for found in await self._own_tools(entry, self.bot.model.window)
        ]

    async def close(self) -> None:
        sources, self._sources = self._sources, []
        await asyncio.gather(*(source.close() for _, source in sources))

    def _current(self) -> dict[str | None, list[ToolSettings]]:
        if self._file is not self.bot.file:
            self._file = file = self.bot.file
            self._entries = {
                room.room if room else None: [entry for _, entry in entries_of(file, room)]
                for room in [None, *file.settings.rooms]
            }
            self._reported.clear()
        return self._entries

    async def _tools(self, entry: ToolSettings, turn: TurnState) -> Sequence[Tool]:
        if entry.mcp or entry.is_file or entry.use in BUILT_IN:
            return await self._own_tools(entry, turn.model.window)
        given = _is_scheduled(turn) and "schedules" in (entry.people or ())
        found = platform_tool(turn, entry.use or "", for_schedule=given)
        return [found] if found else []

    async def _own_tools(self, entry: ToolSettings, window: int) -> Sequence[Tool]:
        """Return an entry's tools, unless they are a platform's, which only a turn has."""
        if not (entry.mcp or entry.is_file):
            found = self._built_in(entry)
            return [found] if found else []
        listed = await self._source(entry).tools()
        return usable_tools(entry, listed, window, self._report) if listed else []

    def _built_in(self, entry: ToolSettings) -> Tool | None:
        if entry.use == "run_code":
            config = self.bot.config
            hidden = (config.folder, config.data_dir, config.bots_dir)
            return tool(run_code).bound_to(Sandbox(entry.memory_mb, entry.seconds, hidden))
        if entry.use not in ("fetch_page", "web_search"):
            return None
        from denizen.core.abilities.tools.fetch_page import fetch_page  # aiohttp is slow to import
        from denizen.core.abilities.tools.web_search import web_search

        return tool(fetch_page if entry.use == "fetch_page" else web_search).bound_to(entry)

    def _source(self, entry: ToolSettings) -> Source:
        """Return the file or server of an entry. Entries that name the same one share it."""
        key, config = entry.mcp or entry.use, self.bot.config
        source = next((source for known, source in self._sources if known == key), None)
        if source is None:
            if entry.mcp:
                source = McpServer(entry.mcp, config.folder)
            else:
                source = PythonFile(path_of(entry, config), config)
            self._sources.append((key, source))
        return source

    def _report(self, problem: str) -> None:
        if problem not in self._reported:
            self._reported.add(problem)
            log.warning("%s", self.bot.file.document.error(["tools"], problem))


def usable_tools(
    entry: ToolSettings, listed: Sequence[Tool], window: int, report: Callable[[str], None]
) -> list[Tool]:
    """Pick an entry's tools, with schemas that providers accept. Report any that is left out."""
    by_name, usable = {found.name: found for found in listed}, []
    home = entry.use or "the MCP server"
    for name in entry.only or by_name:
        if name not in by_name:
            report(f"{home} has no tool '{name}'; {nearest(name, list(by_name))}")
            continue
        try:
            usable.append(schemas.portable(by_name[name], window))
        except schemas.Unusable as error:
            report(f"the tool '{name}' of {home} is left out, as {error}")
    return usable


def _is_scheduled(turn: TurnState) -> bool:
    return turn.message.trigger is not None and turn.message.trigger.kind == "schedule"


def _permits(entry: ToolSettings, turn: TurnState) -> bool:
    message = turn.message
    if entry.audiences and audience_of(message) not in entry.audiences:
        return False
    groups = {"owners": "owners" in turn.draft.roles, "staff": message.staff}
    groups["schedules"] = _is_scheduled(turn)
    return entry.people is None or any(
        groups[who] if who in groups else fnmatchcase(message.account, who) for who in entry.people
    )
