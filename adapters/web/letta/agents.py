"""Agents: create, import, retrieve, list, update and delete, and list their tools."""

import asyncio
from typing import Annotated

from fastapi import Form, Query, UploadFile

from denizen.adapters.web.letta import shapes
from denizen.adapters.web.letta.roster import Roster
from denizen.adapters.web.letta.wire import Json, Paged, Routes, TaggedPage
from denizen.core.admin import Session
from denizen.core.admin.transfer import agent_file, letta_agents
from denizen.core.admin.transfer.letta_agents import OWN_TOOLS, AgentChanges, Body, NewAgent
from denizen.core.admin.transfer.letta_files import Unsupported
from denizen.core.base.message import Text
from denizen.core.bot import Bot


class AgentPage(TaggedPage):
    name: Text | None = None
    query_text: Text = ""

    def keeps(self, about: Json) -> bool:
        name = about["name"]
        named = self.name in (None, name) and self.query_text.casefold() in name.casefold()
        return named and self.has_tags(about)


class Upload(Body):
    file: UploadFile
    name: Text = ""
    override_name: Text = ""
    append_copy_suffix: bool = False
    strip_messages: bool = False


def add_routes(routes: Routes, roster: Roster) -> None:
    @routes.on("POST", "/agents")
    async def create_agent(new: NewAgent) -> Json:
        return await roster.shown(await roster.change(lambda f: letta_agents.create(f, new)))

    @routes.on("POST", "/agents/import")
    async def import_agent(upload: Annotated[Upload, Form()]) -> Json:
        upload.refuse("secrets", "env_vars_json")
        found = await asyncio.to_thread(agent_file.parse, await upload.file.read(), "the file")
        agent, suffix = found.main, "_copy" * upload.append_copy_suffix
        agent.name = upload.name or upload.override_name or agent.name + suffix
        if upload.strip_messages:
            agent.messages = []
        name, report = await roster.change(lambda files: letta_agents.import_file(files, found))
        return {"agent_ids": [f"agent-{name}"], "report": report}

    @routes.on("GET", "/agents")
    async def list_agents(page: Annotated[AgentPage, Query()]) -> list[Json]:
        return await roster.db.read(_listed, roster.bots(), page)

    @routes.on("GET", "/agents/{agent_id}")
    async def retrieve_agent(agent_id: str) -> Json:
        return await roster.shown(roster.bot(agent_id).name)

    @routes.on("PATCH", "/agents/{agent_id}")
    async def update_agent(agent_id: str, changes: AgentChanges) -> Json:
        bot = roster.bot(agent_id)
        await roster.change(lambda files: letta_agents.update(files, bot, changes))
        return await roster.shown(bot.name)

    @routes.on("DELETE", "/agents/{agent_id}")
    async def delete_agent(agent_id: str) -> Json:
        bot = roster.bot(agent_id)
        await roster.change(lambda files: letta_agents.delete(files, bot), closing=bot)
        return {"message": f"{agent_id} was deleted"}

    @routes.on("GET", "/agents/{agent_id}/tools")
    async def list_agent_tools(agent_id: str, page: Paged) -> list[Json]:
        found = await letta_agents.tools_of(roster.bot(agent_id))
        return page.of([shapes.tool(name, tool) for name, tool in found.items()])

    @routes.on("POST", "/tools")
    @routes.on("PUT", "/tools")
    async def upload_tool() -> None:
        raise Unsupported("uploading a tool's code", OWN_TOOLS)


def _listed(session: Session, bots: list[Bot], page: AgentPage) -> list[Json]:
    kept = [bot for bot in bots if page.keeps(letta_agents.about(session, bot))]
    chosen = page.of([{"id": f"agent-{bot.name}", "bot": bot} for bot in kept])
    return [shapes.agent(session, item["bot"]) for item in chosen]
