"""Health, for anyone, and metrics and the webhook, for the holder of the operator's token."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from secrets import compare_digest, token_urlsafe
from typing import Annotated

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST

from denizen.adapters.web import events, status
from denizen.core.service import Service
from denizen.core.store.database import StoreError

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they belong to `denizen run`


async def serve(service: Service) -> None:
    """A port that is taken costs the server, and not the bots."""
    web = service.runtime.config.settings.web
    family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
    try:
        app = build_app(service, _token(service))
    except (OSError, UnicodeError) as error:
        return log.error("web: cannot keep a token in data_dir (%s); set web.token", _cause(error))
    try:
        listener = socket.create_server((web.host, web.port), family=family)
    except (OSError, TypeError) as error:  # the second is for a host that is no host name
        where = f"{web.host}:{web.port} ({_cause(error)})"
        return log.error("web: cannot serve on %s; change web.port or web.host", where)
    host = f"[{web.host}]" if family == socket.AF_INET6 else web.host
    log.info("Health is at http://%s:%d/health", host, listener.getsockname()[1])
    server = _Server(
        uvicorn.Config(app, log_config=None, lifespan="off", ws="none", timeout_graceful_shutdown=1)
    )
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        await serving
        listener.close()


def build_app(service: Service, token: str) -> FastAPI:
    app = FastAPI(title="Denizen", docs_url=None, redoc_url=None, openapi_url=None)
    bearer = HTTPBearer(auto_error=False)

    async def operator(
        given: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)],
    ) -> None:
        sent = given.credentials.encode("latin-1") if given else b""  # the header's own bytes
        if not compare_digest(sent, token.encode()):
            raise HTTPException(
                401, "send web.token as a Bearer header", {"WWW-Authenticate": "Bearer"}
            )

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> JSONResponse:
        report = await status.health(service)
        return JSONResponse(report, 503 if report["status"] == "down" else 200)

    @app.get("/metrics", dependencies=[Depends(operator)])
    async def metrics() -> Response:
        try:
            return Response(await status.metrics(service), media_type=CONTENT_TYPE_LATEST)
        except StoreError as error:
            raise HTTPException(503, str(error)) from None

    app.include_router(events.router(service), dependencies=[Depends(operator)])
    return app


def _token(service: Service) -> str:
    given = service.runtime.config.settings.web.token
    if given and given.get_secret_value().strip():
        return given.get_secret_value().strip()
    path = service.runtime.db.folder / "web-token"
    if not path.exists() or not path.read_text().strip():
        path.touch(mode=0o600)
        path.write_text(token_urlsafe(24))
    return path.read_text().strip()


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).partition(" (while")[0]
