"""`POST /events/TYPE`: an event from outside. The body is its data."""

from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import ValidationError

from denizen.adapters.web.surface import require_loaded
from denizen.config.events import Readers
from denizen.core.abilities.events import dispatch, schemas
from denizen.core.app.service import Service
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import storable

MOST_BYTES = 100_000
_STATUS: dict[type, int] = {dispatch.Unwanted: 404, dispatch.Reused: 409}


def router(service: Service) -> APIRouter:
    """Return the route for events. Whoever includes it checks the token, before the body."""
    routes, runtime = APIRouter(), service.runtime

    @routes.post("/events/{name}")
    async def emit(
        name: str, request: Request, idempotency_key: Annotated[str | None, Header()] = None
    ) -> JSONResponse:
        require_loaded(service)
        readers, body = _readers(request), await request.body()
        if len(body) > MOST_BYTES:
            raise HTTPException(413, f"the body may have up to {MOST_BYTES:,} bytes")
        try:
            runtime.db.require_space()
            bots = await runtime.db.write(
                dispatch.from_outside,
                runtime.config,
                name,
                schemas.parse(body),
                readers,
                sender="the webhook",
                key=idempotency_key,
                via=dispatch.inside(service.dry_run).via,
            )
        except schemas.Invalid as error:
            raise HTTPException(_STATUS.get(type(error), 422), storable(str(error))) from None
        except OperatorError as error:
            raise HTTPException(503, str(error)) from None
        runtime.worker.wake()
        return JSONResponse({"repeat": bots is None, "bots": bots or []}, 202)

    return routes


def _readers(request: Request) -> Readers:
    """Parse an event's readers from the query.

    A misspelt parameter is refused, or a private event would be taken for a public one.
    """
    try:
        return Readers.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise HTTPException(422, error.errors()[0]["msg"].removeprefix("Value error, ")) from None
