"""Agents: create, retrieve, list, update and delete."""

import re
from itertools import count
from typing import Annotated

from fastapi import Query
from pydantic import Field

from denizen.adapters.web.letta import definitions
from denizen.adapters.web.letta.definitions import NewBlock
from denizen.adapters.web.letta.roster import Files, Roster, shown
from denizen.adapters.web.letta.wire import Body, Json, Metadata, Page, Routes, Tags, has_tags
from denizen.config.loader import Config
from denizen.core.admin import Session, items
from denizen.core.admin.transfer import bot_files, caller
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Text
from denizen.core.bot import Bot
from denizen.core.store import state

_REFUSED = (
    *("tool_ids", "tool_rules", "source_ids", "folder_ids", "identity_ids", "from_template"),
    *("secrets", "tool_exec_environment_variables", "initial_message_sequence", "message_ids"),
)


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


class AgentPage(Page):
    name: Text | None = None
    query_text: Text = ""
    tags: Tags = Field(default_factory=list)
    match_all_tags: bool = False


def add_routes(routes: Routes, roster: Roster) -> None:
    @routes.on("POST", "/agents")
    async def create_agent(new: NewAgent) -> Json:
        new.refuse(*_REFUSED)
        config = roster.runtime.config
        return await roster.shown(await roster.change(lambda s, f: _create(s, f, config, new)))

    @routes.on("GET", "/agents")
    async def list_agents(page: Annotated[AgentPage, Query()]) -> list[Json]:
        return await roster.db.read(_listed, roster.bots(), page)

    @routes.on("GET", "/agents/{agent_id}")
    async def retrieve_agent(agent_id: str) -> Json:
        return await roster.shown(roster.bot(agent_id).name)

    @routes.on("PATCH", "/agents/{agent_id}")
    async def update_agent(agent_id: str, changes: AgentChanges) -> Json:
        changes.refuse(*_REFUSED)
        bot = roster.bot(agent_id)
        await roster.change(lambda session, files: _update(session, files.of(bot), bot, changes))
        return await roster.shown(bot.name)

    @routes.on("DELETE", "/agents/{agent_id}")
    async def delete_agent(agent_id: str) -> Json:
        async with roster.lock:
            bot = roster.bot(agent_id)
            await roster.db.write(_delete, bot, roster.bots())
            await roster.runtime.close_bot(bot.name)
        return {"message": f"{agent_id} was deleted"}


def _listed(session: Session, bots: list[Bot], page: AgentPage) -> list[Json]:
    matching = []
    for bot in bots:
        about = {"name": bot.name, "tags": []} | (state.load(session, bot.name, caller.ABOUT) or {})
        name = str(about["name"])
        named = page.name in (None, name) and page.query_text.casefold() in name.casefold()
        if named and has_tags(about, page.tags, page.match_all_tags):
            matching.append({"id": f"agent-{bot.name}", "bot": bot})
    return [shown(session, item["bot"]) for item in page.of(matching)]


def _create(session: Session, files: Files, config: Config, new: NewAgent) -> str:
    stem = re.sub(r"[^a-z0-9]+", "-", (new.name or "").lower())[:40].strip("-")
    stem = "agent" if stem in ("", "readme") else stem
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    name = next(one for one in names if bot_files.is_free(session, config, one))
    keys = files.new(name, {"persona": f"I am {name}.", "owners": [caller.CALLER], "sleep": False})
    for tool in new.tools:
        if tool not in caller.MEMORY_TOOLS and tool not in caller.BUILT_IN_TOOLS:
            raise OperatorError(
                f"the tool {tool[:100]!r} is not supported; add your own under `tools` in the "
                f"bot's file, or use: {', '.join(caller.BUILT_IN_TOOLS)}"
            )
    wanted = list(dict.fromkeys(new.tools))
    if tools := [caller.BUILT_IN_TOOLS[one] for one in wanted if one in caller.BUILT_IN_TOOLS]:
        keys["tools"] = tools
    about = {"name": name, "tools": [one for one in wanted if one in caller.MEMORY_TOOLS]}
    state.save(session, name, caller.ABOUT, about)
    caller.meet(session, name)
    for block in new.memory_blocks:
        definitions.create(session, block, name).put_in(keys)
    _apply(session, keys, name, new)
    return name


def _update(session: Session, keys: Json, bot: Bot, changes: AgentChanges) -> None:
    if changes.block_ids is not None:
        attached = definitions.of_agent(session, bot)
        for key, block in attached.items():
            if key not in changes.block_ids:
                detach(keys, bot, block.spec.label)
        changes.block_ids = [key for key in changes.block_ids if key not in attached]
    _apply(session, keys, bot.name, changes)


def _apply(session: Session, keys: Json, name: str, changes: AgentChanges) -> None:
    for key in changes.block_ids or []:
        definitions.to_attach(session, key).put_in(keys)
    if changes.system is not None:
        keys["policies"] = bot_files.literal(changes.system)
    if changes.enable_sleeptime is not None:
        keys["sleep"] = changes.enable_sleeptime
    told = changes.model_dump(include={"name", "description", "tags", "metadata"})
    told = {key: value for key, value in told.items() if value is not None}
    state.save(session, name, caller.ABOUT, state.load(session, name, caller.ABOUT) | told)


def detach(keys: Json, bot: Bot, label: str) -> None:
    blocks = keys.get("blocks") or []
    for index in reversed(range(len(blocks))):
        if blocks[index]["label"] == label:
            del blocks[index]
    if label in bot.settings.shared_blocks:
        keys["shared_blocks"].remove(label)
    if label == "persona":
        keys["persona"] = f"I am {bot.name}."


def _delete(session: Session, bot: Bot, bots: list[Bot]) -> None:
    """Its rows stay, empty, so its name and id are never used again."""
    Files(session, bot.config).of(bot)
    others = [other for other in bots if other is not bot]
    for one in definitions.every(session):
        its_own = one.made_with == bot.name and definitions.has(bot, one.id)
        if its_own and not any(definitions.has(other, one.id) for other in others):
            definitions.delete(session, one)
    state.save(session, bot.name, caller.ABOUT, None)
    # What it learned for the caller in a shared block is the other agents' too.
    items.erase_all(session, bot.name, keeping=definitions.PRIVATE)
    bot.file.document.path.unlink()
