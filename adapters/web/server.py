"""The console and the API, for the holder of the operator's token, and health, for anyone."""

import asyncio
import json
import logging
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from secrets import token_urlsafe
from urllib.parse import quote

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import SecretStr
from starlette.exceptions import HTTPException

from denizen.adapters.web import console, events, letta, messages, status
from denizen.adapters.web.guard import Guard
from denizen.core.admin import Conflict, NotFound
from denizen.core.app.service import Service
from denizen.core.base import secrets
from denizen.core.base.errors import OperatorError, TryLater
from denizen.core.base.message import storable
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
        token, path = operator_token(service)
    except (OSError, UnicodeError) as error:
        return log.error("web: cannot keep a token in data_dir (%s); set web.token", _cause(error))
    app = build_app(service, token)
    try:
        listener = socket.create_server((web.host, web.port), family=family)
    except (OSError, TypeError) as error:  # the second is for a host that is no host name
        where = f"{web.host}:{web.port} ({_cause(error)})"
        return log.error("web: cannot serve on %s; change web.port or web.host", where)
    host = f"[{web.host}]" if family == socket.AF_INET6 else web.host
    host = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)  # browsers refuse the first
    service.address = f"http://{host}:{listener.getsockname()[1]}"
    _announce(service, token, path)
    server = _Server(
        uvicorn.Config(
            app,
            log_config=None,
            access_log=False,  # the link's query holds the token
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=1,
        )
    )
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        await serving
        listener.close()


def build_app(service: Service, token: str) -> FastAPI:
    app = FastAPI(title="Denizen", version=version("denizen"), docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token)
    for kind in (HTTPException, RequestValidationError, OperatorError, TryLater):
        app.add_exception_handler(kind, _explain)

    @app.get("/health", tags=["status"])
    @app.head("/health", include_in_schema=False)
    async def health() -> JSONResponse:
        report = await status.health(service)
        return JSONResponse(report, 503 if report["status"] == "down" else 200)

    bearer = [Depends(HTTPBearer(auto_error=False))]  # for the document; the guard does the check

    @app.get("/metrics", tags=["status"], dependencies=bearer, response_class=PlainTextResponse)
    async def metrics() -> Response:
        return Response(await status.metrics(service), media_type=CONTENT_TYPE_LATEST)

    for part in (messages, events, console, letta):
        app.include_router(part.router(service), dependencies=bearer)
    app.include_router(console.pages(), include_in_schema=False)
    return app


async def _explain(request: Request, error: Exception) -> Response:
    """No input is echoed, since it may be large, or hold what JSON cannot."""
    detail: object = secrets.redact(storable(str(error)))
    code, headers = 503 if isinstance(error, StoreError | TryLater) else 400, None
    if isinstance(error, NotFound | Conflict):
        code = 404 if isinstance(error, NotFound) else 409
    elif isinstance(error, HTTPException):
        code, detail, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        problems = error.errors()[:20]
        code, detail = 422, [{key: p[key] for key in ("loc", "msg", "type")} for p in problems]
    return Response(json.dumps({"detail": detail}), code, headers, "application/json")


def operator_token(service: Service) -> tuple[str, Path | None]:
    """The token, and its file if it is one that we made."""
    given = service.runtime.config.settings.web.token
    if given and given.get_secret_value().strip():
        return given.get_secret_value().strip(), None
    path = service.runtime.db.folder / "web-token"
    if not path.exists() or not path.read_text().strip():
        path.touch(mode=0o600)
        path.write_text(token_urlsafe(24))
    token = path.read_text().strip()
    secrets.register(SecretStr(token))
    return token, path


def _announce(service: Service, token: str, path: Path | None) -> None:
    log.info("Health is at %s/health", service.address)
    if path and service.runtime.config.settings.log.format == "text":
        with suppress(OSError):  # past the log, whose handlers may send it anywhere
            link = f"{service.address}/?token={quote(token, safe='')}"
            print(f"The console is at {link}", file=sys.stderr, flush=True)
    else:
        where = path or "web.token"
        log.info("The console is at %s/?token=TOKEN (the token is in %s)", service.address, where)


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).partition(" (while")[0]
