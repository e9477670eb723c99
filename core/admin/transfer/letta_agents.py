"""Agents as Letta has them. Each is a bot file, with its name and tags from there in the store."""

import re
from itertools import count
from typing import Annotated, Any

from pydantic import ConfigDict, Field
from sqlmodel import Session

from denizen.core.abilities.tools.toolbox import Toolbox
from denizen.core.admin import items
from denizen.core.admin.transfer import bot_files, caller, letta_blocks, letta_import
from denizen.core.admin.transfer.agent_file import AgentFile, Part
from denizen.core.admin.transfer.letta_blocks import Metadata, NewBlock, Tags
from denizen.core.admin.transfer.letta_files import Files, Keys, Unsupported
from denizen.core.agent.memory_tools import memory_tools
from denizen.core.agent.tools import Tool
from denizen.core.base.message import Text
from denizen.core.bot import Bot
from denizen.core.store import state

OWN_TOOLS = (
    "pass the tool as `client_tools` and run it in your own process, or put it in a Python file "
    "under `tools` in the bot's file"
)
_LETTAS_NAME = {ours: theirs for theirs, ours in caller.BUILT_IN_TOOLS.items()}
_REFUSED = (
    *("tool_ids", "tool_rules", "source_ids", "folder_ids", "identity_ids", "from_template"),
    *("secrets", "tool_exec_environment_variables", "initial_message_sequence", "message_ids"),
)


class Body(Part):
    """A request's body. Letta's other settings are ignored, or refused if that would mislead."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    def refuse(self, *fields: str) -> None:
        for field in fields:
            if (self.model_extra or {}).get(field):
                raise Unsupported(f"`{field}`", *[OWN_TOOLS] * (field == "tool_ids"))


class AgentChanges(Body):
    name: Text | None = None
    description: Text | None = None
    tags: Tags | None = None
    metadata: Metadata | None = None
    system: Text | None = None
    enable_sleeptime: bool | None = None
    block_ids: Annotated[list[Text], Field(max_length=100)] | None = None


class NewAgent(AgentChanges):
    memory_blocks: list[NewBlock] = Field(default_factory=list, max_length=100)
    tools: Tags = Field(default_factory=list)


def about(session: Session, bot: Bot) -> dict[str, Any]:
    """Return an agent's name, description, tags and metadata, and the tools it was asked for."""
    found: Keys = {"name": bot.name, "description": None, "tags": [], "metadata": {}}
    saved = state.load(session, bot.name, caller.ABOUT) or {}
    built_in = [_LETTAS_NAME[x.use] for x in bot.settings.tool_entries if x.use in _LETTAS_NAME]
    told = {key: value for key, value in saved.items() if value}
    return found | told | {"tools": [*saved.get("tools", []), *built_in]}


async def tools_of(bot: Bot) -> dict[str, Tool]:
    """Return an agent's memory tools and those under its `tools`, by Letta's names for them."""
    found = list(memory_tools(bot.settings.memory_tools))
    for toolbox in (one for one in bot.abilities if isinstance(one, Toolbox)):
        found += await toolbox.listed()
    return {_LETTAS_NAME.get(one.name, one.name): one for one in found}


def create(files: Files, new: NewAgent) -> str:
    """Make an agent, and return its bot's name."""
    session, name, wanted = files.session, _free_name(files, new.name), dict.fromkeys(new.tools)
    keys = files.new(name, letta_import.first_keys(name))
    for tool in wanted:
        if tool in caller.BUILT_IN_TOOLS:
            keys.setdefault("tools", []).append(caller.BUILT_IN_TOOLS[tool])
        elif tool not in caller.MEMORY_TOOLS:
            raise Unsupported(f"the tool {tool[:100]!r}", OWN_TOOLS)
    told = {"name": name, "tools": [one for one in wanted if one in caller.MEMORY_TOOLS]}
    state.save(session, name, caller.ABOUT, told)
    caller.meet(session, name)
    for block in new.memory_blocks:
        letta_blocks.create(session, block, name).put_in(keys)
    _apply(session, keys, name, new)
    return name


def import_file(files: Files, found: AgentFile) -> tuple[str, list[str]]:
    """Make an agent from a `.af`, and return its bot's name and the report."""
    name = _free_name(files, found.main.name)
    keys, report = letta_import.store(files.session, files.config, name, found, caller.CALLER, None)
    files.new(name, keys)
    return name, report


def update(files: Files, bot: Bot, changes: AgentChanges) -> None:
    keys = files.of(bot)
    if changes.block_ids is not None:
        attached = letta_blocks.of_agent(files.session, bot)
        for key, block in attached.items():
            if key not in changes.block_ids:
                letta_blocks.take_out(keys, bot, block.spec.label)
        changes.block_ids = [key for key in changes.block_ids if key not in attached]
    _apply(files.session, keys, bot.name, changes)


def delete(files: Files, bot: Bot) -> None:
    """Erase an agent and its own blocks. Its rows stay, empty, so its id is never used again."""
    session, path = files.session, files.path_of(bot)
    for one in letta_blocks.definitions(session):
        if one.made_with == bot.name and letta_blocks.having(files.bots, one.id) == [bot]:
            letta_blocks.erase(session, one)
    state.save(session, bot.name, caller.ABOUT, None)
    # What it learned for the caller in a shared block is the other agents' too.
    items.erase_all(session, bot.name, keeping=letta_blocks.PRIVATE)
    path.unlink()


def _free_name(files: Files, wanted: str | None) -> str:
    stem = re.sub(r"[^a-z0-9]+", "-", (wanted or "").lower())[:40].strip("-")
    stem = "agent" if stem in ("", "readme") else stem
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(one for one in names if bot_files.is_free(files.session, files.config, one))


def _apply(session: Session, keys: Keys, name: str, changes: AgentChanges) -> None:
    changes.refuse(*_REFUSED)
    for key in changes.block_ids or []:
        letta_blocks.attach(session, keys, key)
    if changes.system is not None:
        keys["policies"] = bot_files.literal(changes.system)
    if changes.enable_sleeptime is not None:
        if not isinstance(keys.get("sleep"), dict):  # else the operator's own settings stay
            keys["sleep"] = {"every": letta_import.SLEEP_EVERY}
        keys["sleep"]["enabled"] = changes.enable_sleeptime
    told = changes.model_dump(include={"name", "description", "tags", "metadata"})
    told = {key: value for key, value in told.items() if value is not None}
    state.save(session, name, caller.ABOUT, state.load(session, name, caller.ABOUT) | told)
