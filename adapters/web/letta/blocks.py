"""Blocks, alone and as an agent's core memory."""

from typing import Annotated

from fastapi import Query

from denizen.adapters.web.letta import shapes
from denizen.adapters.web.letta.roster import Roster
from denizen.adapters.web.letta.wire import Json, Paged, Routes, TaggedPage
from denizen.core.admin import Session
from denizen.core.admin.transfer import letta_blocks
from denizen.core.admin.transfer.letta_blocks import BlockChanges, NewBlock
from denizen.core.base.message import Text
from denizen.core.bot import Bot

_CORE = "/agents/{agent_id}/core-memory/blocks"


class BlockPage(TaggedPage):
    label: Text | None = None
    label_search: Text = ""
    value_search: Text = ""
    description_search: Text = ""

    def keeps(self, block: Json) -> bool:
        searched = ("label", "value", "description")
        found = all(getattr(self, f"{x}_search").lower() in block[x].lower() for x in searched)
        return self.label in (None, block["label"]) and found and self.has_tags(block)


def add_routes(routes: Routes, roster: Roster) -> None:
    @routes.on("POST", "/blocks")
    async def create_block(new: NewBlock) -> Json:
        made = await roster.change(lambda files: letta_blocks.create(files.session, new))
        return await retrieve_block(made.id)

    @routes.on("GET", "/blocks")
    async def list_blocks(page: Annotated[BlockPage, Query()]) -> list[Json]:
        return page.of(list(filter(page.keeps, await roster.db.read(_every, roster.bots()))))

    @routes.on("GET", "/blocks/{block_id}")
    async def retrieve_block(block_id: Text) -> Json:
        return await roster.db.read(_one, roster.bots(), block_id)

    @routes.on("PATCH", "/blocks/{block_id}")
    async def update_block(block_id: Text, changes: BlockChanges) -> Json:
        await roster.change(lambda files: letta_blocks.update(files, block_id, changes))
        return await retrieve_block(block_id)

    @routes.on("DELETE", "/blocks/{block_id}")
    async def delete_block(block_id: Text) -> Json:
        await roster.change(lambda files: letta_blocks.delete(files, block_id))
        return {"message": f"{block_id} was deleted"}

    _add_core_memory(routes, roster)


def _add_core_memory(routes: Routes, roster: Roster) -> None:
    @routes.on("GET", _CORE)
    async def list_agent_blocks(agent_id: str, page: Paged) -> list[Json]:
        return page.of((await roster.shown(roster.bot(agent_id).name))["blocks"])

    @routes.on("PATCH", _CORE + "/attach/{block_id}")
    async def attach_block(agent_id: str, block_id: Text) -> Json:
        bot = roster.bot(agent_id)
        await roster.change(lambda f: letta_blocks.attach(f.session, f.of(bot), block_id))
        return await roster.shown(bot.name)

    @routes.on("PATCH", _CORE + "/detach/{block_id}")
    async def detach_block(agent_id: str, block_id: Text) -> Json:
        bot = roster.bot(agent_id)
        await roster.change(lambda files: letta_blocks.detach(files, bot, block_id))
        return await roster.shown(bot.name)

    # These come last, since a label may hold slashes and so matches any path.
    @routes.on("GET", _CORE + "/{label:path}")
    async def retrieve_agent_block(agent_id: str, label: str) -> Json:
        blocks: list[Json] = (await roster.shown(roster.bot(agent_id).name))["blocks"]
        for block in blocks:
            if block["label"] == label.removesuffix("/"):
                return block
        raise letta_blocks.absent(label)

    @routes.on("PATCH", _CORE + "/{label:path}")
    async def update_agent_block(agent_id: str, label: str, changes: BlockChanges) -> Json:
        key = (await retrieve_agent_block(agent_id, label))["id"]
        await roster.change(lambda files: letta_blocks.update(files, key, changes))
        return await retrieve_agent_block(agent_id, label)


def _every(session: Session, bots: list[Bot]) -> list[Json]:
    return [shapes.block(session, *pair) for pair in letta_blocks.every(session, bots).items()]


def _one(session: Session, bots: list[Bot], key: str) -> Json:
    return shapes.block(session, key, letta_blocks.find(session, bots, key)[0])
