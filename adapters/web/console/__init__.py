"""The operator's console: static pages, and the JSON routes under /api that they call."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

from denizen.adapters.web.console import (
    bots,
    chat,
    memory,
    overview,
    people,
    review,
    stories,
    traces,
    work,
)
from denizen.core.app.service import Service

_STATIC = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def router(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/api", tags=["console"])
    for part in (overview, review, chat, memory, people, traces, work, stories, bots):
        routes.include_router(part.router(service))
    return routes


def pages() -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    files = {
        path.name: (path.read_bytes(), _TYPES[path.suffix])
        for path in _STATIC.iterdir()
        if path.suffix in _TYPES
    }

    @routes.get("/console/{name}")
    async def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404, "the console has no such file")
        content, media_type = files[name]
        return Response(content, media_type=media_type, headers=_HEADERS)

    @routes.get("/")
    async def index() -> Response:
        return await static("index.html")

    return routes
