"""The form that creates and edits a bot."""

import asyncio

from fastapi import APIRouter

from denizen.adapters.web.console import bot_files
from denizen.adapters.web.console.bot_files import Form
from denizen.core.admin import bot_editing
from denizen.core.app.service import Service


def router(service: Service) -> APIRouter:
    routes, config = APIRouter(prefix="/bots/{bot}"), service.runtime.config

    @routes.get("/form")
    async def read(bot: str) -> Form:
        return await asyncio.to_thread(bot_files.read, config, bot)

    @routes.put("/form")
    async def save(bot: str, form: Form) -> Form:
        """With no `version`, it creates the bot. `denizen run` loads the file within seconds."""
        if renamed := await asyncio.to_thread(bot_files.save, config, bot, form):
            await service.runtime.db.write(bot_editing.move_lines, bot, renamed)
            if bot in service.runtime.bots:  # or its next turns would find the block empty
                await service.runtime.open_bot(bot)
        return await read(bot)

    return routes
