"""The form that creates and edits a bot."""

import asyncio

from fastapi import APIRouter

from denizen.adapters.web.console import bot_files
from denizen.adapters.web.console.bot_files import Form
from denizen.core.app.service import Service


def router(service: Service) -> APIRouter:
    routes, config = APIRouter(prefix="/bots/{bot}"), service.runtime.config

    @routes.get("/form")
    async def read(bot: str) -> Form:
        return await asyncio.to_thread(bot_files.read, config, bot)

    @routes.put("/form")
    async def save(bot: str, form: Form) -> Form:
        """With no `version`, it creates the bot. `denizen run` loads the file within seconds."""
        await asyncio.to_thread(bot_files.save, config, bot, form)
        return await read(bot)

    return routes
