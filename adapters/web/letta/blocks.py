"""Blocks, alone and as an agent's core memory."""

from dataclasses import replace
from typing import Annotated

from fastapi import Query
from pydantic import Field

from denizen.adapters.web.letta import definitions
from denizen.adapters.web.letta.agents import detach
from denizen.adapters.web.letta.definitions import MOST_CHARACTERS, NewBlock
from denizen.adapters.web.letta.roster import Files, Roster
from denizen.adapters.web.letta.wire import (
    Body,
    Json,
    Metadata,
    Page,
    Paged,
    Routes,
    Tags,
    has_tags,
    not_supported,
)
from denizen.core.admin import Session
from denizen.core.admin.transfer.bot_files import literal
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Text
from denizen.core.bot import Bot
from denizen.core.memory.blocks import Block

_CORE = "/agents/{agent_id}/core-memory/blocks"


class BlockChanges(Body):
    label: Text | None = None
    value: Text | None = None
    description: Text | None = None
    limit: int | None = Field(default=None, ge=1, le=MOST_CHARACTERS)
    read_only: bool | None = None
    metadata: Metadata | None = None
    tags: Tags | None = None


class BlockPage(Page):
    label: Text | None = None
    label_search: Text = ""
    value_search: Text = ""
    description_search: Text = ""
    tags: Tags = Field(default_factory=list)
    match_all_tags: bool = False

    def keeps(self, block: Json) -> bool:
        searched = ("label", "value", "description")
        return (
            self.label in (None, block["label"])
            and all(
                getattr(self, f"{key}_search").lower() in block[key].lower() for key in searched
            )
            and has_tags(block, self.tags, self.match_all_tags)
        )


def add_routes(routes: Routes, roster: Roster) -> None:
    @routes.on("POST", "/blocks")
    async def create_block(new: NewBlock) -> Json:
        made = await roster.change(lambda session, _: definitions.create(session, new))
        return await retrieve_block(made.id)

    @routes.on("GET", "/blocks")
    async def list_blocks(page: Annotated[BlockPage, Query()]) -> list[Json]:
        return page.of(list(filter(page.keeps, await roster.db.read(_every, roster.bots()))))

    @routes.on("GET", "/blocks/{block_id}")
    async def retrieve_block(block_id: Text) -> Json:
        bots = roster.bots()
        return await roster.db.read(
            lambda session: definitions.shown(session, block_id, _find(session, bots, block_id)[0])
        )

    @routes.on("PATCH", "/blocks/{block_id}")
    async def update_block(block_id: Text, changes: BlockChanges) -> Json:
        await roster.change(lambda s, files: _update(s, files, roster.bots(), block_id, changes))
        return await retrieve_block(block_id)

    @routes.on("DELETE", "/blocks/{block_id}")
    async def delete_block(block_id: Text) -> Json:
        await roster.change(lambda session, files: _delete(session, files, roster.bots(), block_id))
        return {"message": f"{block_id} was deleted"}

    _add_core_memory(routes, roster)


def _add_core_memory(routes: Routes, roster: Roster) -> None:
    async def attached(agent_id: str) -> list[Json]:
        blocks: list[Json] = (await roster.shown(roster.bot(agent_id).name))["blocks"]
        return blocks

    @routes.on("GET", _CORE)
    async def list_agent_blocks(agent_id: str, page: Paged) -> list[Json]:
        return page.of(await attached(agent_id))

    @routes.on("GET", _CORE + "/{label}")
    async def retrieve_agent_block(agent_id: str, label: str) -> Json:
        for block in await attached(agent_id):
            if block["label"] == label:
                return block
        raise definitions.absent(label)

    @routes.on("PATCH", _CORE + "/{label}")
    async def update_agent_block(agent_id: str, label: str, changes: BlockChanges) -> Json:
        key = (await retrieve_agent_block(agent_id, label))["id"]
        await roster.change(lambda s, files: _update(s, files, roster.bots(), key, changes))
        return await retrieve_agent_block(agent_id, label)

    @routes.on("PATCH", _CORE + "/attach/{block_id}")
    async def attach_block(agent_id: str, block_id: Text) -> Json:
        bot = roster.bot(agent_id)
        await roster.change(lambda s, f: definitions.to_attach(s, block_id).put_in(f.of(bot)))
        return await roster.shown(bot.name)

    @routes.on("PATCH", _CORE + "/detach/{block_id}")
    async def detach_block(agent_id: str, block_id: Text) -> Json:
        bot = roster.bot(agent_id)

        def remove(session: Session, files: Files) -> None:
            if (block := definitions.of_agent(session, bot).get(block_id)) is None:
                raise definitions.absent(block_id)
            if block.spec.label not in _declared(bot):
                raise not_supported("detaching a block that the bot's file does not name", 400)
            detach(files.of(bot), bot, block.spec.label)

        await roster.change(remove)
        return await roster.shown(bot.name)


def _declared(bot: Bot) -> list[str]:
    return [*(block.label for block in bot.settings.blocks), *bot.settings.shared_blocks]


def _every(session: Session, bots: list[Bot]) -> list[Json]:
    found = {key: one for bot in bots for key, one in definitions.of_agent(session, bot).items()}
    found |= {one.id: definitions.alone(session, one) for one in definitions.every(session)}
    return [definitions.shown(session, key, block) for key, block in found.items()]


def _find(session: Session, bots: list[Bot], key: str) -> tuple[Block, list[Bot]]:
    """The block, and the bots that have it."""
    having = [bot for bot in bots if definitions.has(bot, key)]
    if definition := definitions.find(session, key):
        return definitions.alone(session, definition, having), having
    for bot in having or [bot for bot in bots if key.startswith(f"block-{bot.name}.")]:
        if block := definitions.of_agent(session, bot).get(key):
            return block, [bot]
    raise definitions.absent(key)


def _update(
    session: Session, files: Files, bots: list[Bot], key: str, changes: BlockChanges
) -> None:
    block, having = _find(session, bots, key)
    if changes.label not in (None, block.spec.label):
        raise not_supported("changing a block's label", 400)
    block = replace(block, spec=replace(block.spec, limit=changes.limit or block.spec.limit))
    if changes.value is not None:
        definitions.set_value(session, block, changes.value)
    elif changes.limit:
        definitions.require_room(block.text, changes.limit)
    fields = changes.model_dump(include=set(BlockChanges.model_fields) - {"label", "value"})
    if not (fields := {name: value for name, value in fields.items() if value is not None}):
        return
    if definition := definitions.find(session, key):
        definition = definition.model_copy(update=fields)
        if len(definition.value) > definition.limit:
            least = len(definition.value)
            raise OperatorError(f"it began with {least} characters; keep the limit at least that")
        definitions.save(session, definition)
        for bot in having:
            definition.put_in(files.of(bot))
        return
    entries = files.of(having[0]).get("blocks") or []
    entry = next((one for one in entries if one["label"] == block.spec.label), None)
    if entry is None or changes.tags or changes.metadata:
        raise not_supported("changing that in a block which was not made by these routes", 400)
    for name in fields.keys() - {"tags", "metadata"}:
        entry[name] = literal(fields[name]) if name == "description" else fields[name]


def _delete(session: Session, files: Files, bots: list[Bot], key: str) -> None:
    block, having = _find(session, bots, key)
    if (definition := definitions.find(session, key)) is None:
        raise not_supported("deleting a block which was not made by these routes", 400)
    for bot in having:
        detach(files.of(bot), bot, block.spec.label)
    definitions.delete(session, definition)
