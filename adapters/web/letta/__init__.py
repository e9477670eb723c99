"""The part of Letta's REST API that its official client needs for everyday work."""

from importlib.metadata import version

from fastapi import APIRouter

from denizen.adapters.web.letta import agents, blocks, messages, passages
from denizen.adapters.web.letta.roster import Roster
from denizen.adapters.web.letta.wire import Json, Routes, no_route
from denizen.core.app.service import Service


def router(service: Service) -> APIRouter:
    routes, roster = Routes(), Roster(service)

    @routes.on("GET", "/health")
    async def letta_health() -> Json:
        return {"status": "ok", "version": version("denizen")}

    for part in (agents, blocks, passages, messages):
        part.add_routes(routes, roster)

    methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]

    @routes.router.api_route("/{path:path}", methods=methods, include_in_schema=False)
    async def anything_else() -> None:
        raise no_route("this route")

    return routes.router
