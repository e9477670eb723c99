"""What every request passes before a route sees it: its origin, the token, and its size."""

import hmac
from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from denizen.adapters.web import sign_in
from denizen.core.admin.transfer import agent_file

MOST_BYTES = 1_000_000
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_NO_TOKEN = "send web.token as a Bearer header, or open /?token=TOKEN in a browser"


class Guard:
    """It wraps the whole app, so that a new route cannot be left open by mistake."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()
        # Cookies ignore ports, so each token has its own name, and two servers do not clash.
        self._cookie = f"denizen-{hmac.digest(self._token, b'name', 'sha256').hex()[:4]}"
        self._session = hmac.digest(self._token, b"session", "sha256").hex()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope, receive)
        found = self._answer(request) or await _body(request)
        if isinstance(found, Response):
            return await found(scope, receive, send_with_headers)
        unread: list[Message] = [{"type": "http.request", "body": found}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, receive_again, send_with_headers)

    def _answer(self, request: Request) -> Response | None:
        """Return the guard's own answer to a request, or None to let it in."""
        path = request.scope["path"]
        if _is_foreign(request):
            return _refusal(403, "requests from another origin are refused; call from a server")
        if path == "/health":
            return None
        is_home = (request.method, path) == ("GET", "/")
        if is_home and "token" in request.query_params:
            return self._sign_in(request)
        if self._is_operator(request):
            return None
        if not _wants_page(request):
            return _refusal(401, _NO_TOKEN)
        from_elsewhere = request.headers.get("sec-fetch-site") == "cross-site"
        return sign_in.onward() if is_home and from_elsewhere else sign_in.form()

    def _sign_in(self, request: Request) -> Response:
        """Swap the token in a link for a cookie."""
        if not compare_digest(request.query_params["token"].strip().encode(), self._token):
            if _wants_page(request):
                return sign_in.form(wrong_token=True)
            return _refusal(401, "that is not the token; see web.token, or data/web-token")
        response = sign_in.onward() if _wants_page(request) else RedirectResponse("/", 303)
        secure = request.scope["scheme"] == "https"
        response.set_cookie(
            self._cookie, self._session, secure=secure, httponly=True, samesite="strict"
        )
        return response

    def _is_operator(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":  # compared as the header's own bytes
            return compare_digest(given.encode("latin-1").strip(), self._token)
        cookie = request.cookies.get(self._cookie, "")
        return compare_digest(cookie.encode(), self._session.encode())


def _wants_page(request: Request) -> bool:
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")


def _is_foreign(request: Request) -> bool:
    """Tell whether another origin asks. SameSite is not enough, since it ignores the port."""
    headers = request.headers
    if "origin" in headers:
        return headers["origin"].partition("://")[2].lower() != headers.get("host", "?").lower()
    followed_link = headers.get("sec-fetch-mode") == "navigate" and request.scope["path"] == "/"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not followed_link


async def _body(request: Request) -> bytes | Response:
    """Read a request's body, or refuse one that is too large."""
    has_agent_file = request.scope["path"].rstrip("/") == "/v1/agents/import"
    most = MOST_BYTES + agent_file.MOST_BYTES * has_agent_file
    too_large = _refusal(413, f"the body may have up to {most:,} bytes")
    if int(request.headers.get("content-length", 0)) > most:
        return too_large
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            if len(body) > most:
                return too_large
    except ClientDisconnect:
        return _refusal(400, "the body was cut off")
    return bytes(body)


def _refusal(status: int, why: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"detail": why}, status, headers)
