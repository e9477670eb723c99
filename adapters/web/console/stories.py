"""List a bot's stories, and play them."""

from fastapi import APIRouter, BackgroundTasks
from pydantic import Field

from denizen.adapters.web.console.shapes import Body, Data, Short
from denizen.adapters.web.surface import running_bot
from denizen.core.admin.stories.playing import Options
from denizen.core.admin.story_runs import StoryRuns
from denizen.core.app.runtime import Runtime
from denizen.core.app.service import Service


class Run(Body):
    names: list[Short] = Field(max_length=1000)


def router(service: Service) -> APIRouter:
    routes, runs = APIRouter(prefix="/bots/{bot}"), StoryRuns(service.runtime.config, Runtime)

    @routes.get("/stories")
    async def list_stories(bot: str) -> list[Data]:
        return await runs.describe(running_bot(service, bot).name)

    @routes.post("/stories/run", status_code=204)
    async def run_stories(bot: str, body: Run, later: BackgroundTasks) -> None:
        """It answers at once. The list has each result when its story has been played."""
        stories = await runs.queue(running_bot(service, bot).name, body.names)
        later.add_task(runs.play, stories, Options())

    return routes
