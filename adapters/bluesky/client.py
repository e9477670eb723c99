"""The SDK's client, with failures in the core's terms, and a session that is kept by the host.

Every process of a bot shares that session. A refresh ends the old token two hours later, and
logins are rationed, so each request starts from whatever was last saved.
"""

# The SDK ships no py.typed.
# mypy: disable-error-code="import-untyped"

import asyncio
import hashlib
import json
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import httpx
from atproto_client import AsyncClient, Session, SessionEvent
from atproto_client.exceptions import ModelError, RateLimitExceededError, RequestErrorBase
from atproto_client.models.dot_dict import DotDict
from atproto_client.request import AsyncRequest

from denizen.adapters.bluesky import Bluesky, identity
from denizen.adapters.bluesky.decoding import DID, decode, string
from denizen.core.base.errors import OperatorError, Refused, TryLater
from denizen.core.platform.interface import Host

BLUESKY_APPVIEW = "did:web:api.bsky.app"
_MOST_LABELERS = 19  # beside Bluesky's own
_TIMEOUT_SECONDS = 30
_DEAD_SESSION = ("ExpiredToken", "InvalidToken")
_CLOSED_ACCOUNT = ("AccountTakedown", "AccountDeactivated")

_tls = cache(httpx.create_ssl_context)  # reading the certificates blocks the loop


class Unavailable(TryLater):
    """Bluesky is down or busy, as opposed to the host."""


class Unsupported(Unavailable):
    """The server has no such method."""


class Rejected(Refused):
    """Bluesky understood the request and said no. `code` is the protocol's name for the reason."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(f"Bluesky refused the request ({status} {code}): {detail}")
        self.status, self.code, self.detail = status, code, detail


class NoChatAccess(Refused):
    """The settings or the app password rule out DMs."""


class Client:
    def __init__(self, settings: Bluesky, host: Host) -> None:
        self.did = self.handle = ""
        self.labelers: Sequence[str] = ()
        """Those that the account subscribes to. With none, the AppView applies its own."""
        self._settings, self._host = settings, host
        self._service = settings.service or ""
        self._appview, self._appview_is_settled = settings.appview, settings.appview is not None
        hooks = {"response": [_leave_undecoded]}
        http = AsyncRequest(timeout=_TIMEOUT_SECONDS, verify=_tls(), event_hooks=hooks)
        self._sdk = AsyncClient(settings.service, http)
        self._sdk.on_session_change(self._save_session)
        self._credentials = self._tokens = ""
        self._logging_in = asyncio.Lock()

    async def connect(self) -> str:
        """Return the account's handle."""
        self._credentials = await asyncio.to_thread(_fingerprint, self._settings)
        if not await self._load_session():
            await self._log_in()
        try:
            account = await self.query("com.atproto.server.getSession")
        except Unsupported:
            account = vars(Session.decode(self._tokens))
        if account.get("active") is False:
            raise await self._closed_account()
        self.did, self.handle = str(account["did"]), str(account["handle"])
        return self.handle

    @property
    def server(self) -> str:
        """Return where the account is hosted, which may be behind the server of the login."""
        endpoint = Session.decode(self._tokens).pds_endpoint if self._tokens else None
        return str(endpoint or self._service).rstrip("/").removesuffix("/xrpc")

    async def close(self) -> None:
        await self._sdk.request.close()

    async def query(self, method: str, **params: object) -> dict[str, Any]:
        """Return plain JSON: with the SDK's models, one odd record would fail a whole page."""
        return await self._call(
            self._request(self._sdk.invoke_query, method, params=DotDict(params))
        )

    async def procedure(self, method: str, **data: object) -> dict[str, Any]:
        """Send plain JSON: the SDK's models drop nulls, and `swapRecord: null` has a meaning."""
        return await self._call(self._request(self._sdk.invoke_procedure, method, **_body(data)))

    async def upload(self, data: bytes, media_type: str) -> Any:
        """Store a blob, and return the reference to it that a record takes."""
        method, body = "com.atproto.repo.uploadBlob", {"input_encoding": media_type}
        request = self._request(self._sdk.invoke_procedure, method, content=data, **body)
        return (await self._call(request)).get("blob")

    async def preferences(self) -> Any:
        """Return the account's settings in the app. Its own server keeps them, or keeps none."""
        try:
            answer = await self._aside(
                lambda: self._sdk.invoke_query("app.bsky.actor.getPreferences")
            )
        except (Rejected, Unsupported):
            return []
        return answer.get("preferences")

    async def read(self, method: str, **params: object) -> dict[str, Any]:
        """Ask about others. A failure says nothing of the bot's own account or session."""
        return await self._aside(
            self._request(self._sdk.invoke_query, method, params=DotDict(params))
        )

    def _request(
        self, invoke: Callable[..., Awaitable[Any]], method: str, **options: object
    ) -> Callable[[], Awaitable[Any]]:
        """Prepare a request. The account's server passes those of `app.bsky` on to an AppView."""

        def by_way_of(appview: str | None) -> Awaitable[Any]:
            proxy = {"atproto-proxy": f"{appview}#bsky_appview"} if appview else {}
            return invoke(method, headers=proxy | self._labeler_header(), **options)

        async def to_appview() -> Any:
            appview = self._appview
            try:
                answer = await by_way_of(appview)
            except RequestErrorBase as error:
                status = getattr(error.response, "status_code", None)
                if self._appview_is_settled or status not in (400, 404, 501):
                    raise
                appview = BLUESKY_APPVIEW  # the server may have none of its own
                answer = await by_way_of(appview)
            self._appview, self._appview_is_settled = appview, True
            return answer

        return to_appview if method.startswith("app.bsky.") else lambda: invoke(method, **options)

    def _labeler_header(self) -> dict[str, str]:
        own = self._sdk.BSKY_LABELER_DID
        more = [did for did in self.labelers if did != own and DID.fullmatch(did)][:_MOST_LABELERS]
        return {"atproto-accept-labelers": ",".join([f"{own};redact", *more])} if more else {}

    async def chat_query(self, method: str, **params: object) -> dict[str, Any]:
        return await self._chat(self._sdk.invoke_query, method, params=DotDict(params))

    async def chat_procedure(self, method: str, **data: object) -> dict[str, Any]:
        return await self._chat(self._sdk.invoke_procedure, method, **_body(data))

    async def _chat(
        self, invoke: Callable[..., Awaitable[Any]], method: str, **options: object
    ) -> dict[str, Any]:
        """Call the chat service, by way of the account's server."""
        if not self._settings.dms:
            raise NoChatAccess("Bluesky: DMs are off; set platforms.bluesky.dms to true")
        headers = {"atproto-proxy": f"{self._settings.chat_service}#bsky_chat"}
        headers |= self._labeler_header()
        return await self._aside(
            lambda: invoke(f"chat.bsky.convo.{method}", headers=headers, **options), chat=True
        )

    async def _aside(
        self, request: Callable[[], Awaitable[Any]], *, chat: bool = False
    ) -> dict[str, Any]:
        """Make a request with the saved session.

        It never logs in: the next poll renews a dead session, in whichever process listens.
        """
        await self._load_session()
        try:
            return await self._attempt(request, own=False)
        except Rejected as error:
            if error.code not in _DEAD_SESSION:
                raise
            if chat and error.detail.startswith("Bad token"):
                raise NoChatAccess(
                    f"Bluesky: the app password of {self.handle} has no access to DMs; make one "
                    "that allows direct messages, or set platforms.bluesky.dms to false"
                ) from None
            raise Unavailable(str(error)) from None

    async def _call(self, request: Callable[[], Awaitable[Any]]) -> dict[str, Any]:
        tokens = await self._load_session()
        try:
            return await self._attempt(request)
        except Rejected as error:
            if error.code not in _DEAD_SESSION:
                raise
        async with self._logging_in:
            if await self._load_session() == tokens:  # or someone else has just logged in
                await self._log_in()
        try:
            return await self._attempt(request)
        except Rejected as error:
            if error.code in _DEAD_SESSION:
                raise Unavailable("Bluesky refused a new session", after=300) from None
            raise

    async def _attempt(
        self, request: Callable[[], Awaitable[Any]], *, own: bool = True
    ) -> dict[str, Any]:
        try:
            with self._translated_errors():
                content = (await request()).content
                if isinstance(content, bytes):
                    content = decode(content or b"{}")  # some procedures answer nothing
        except Rejected as error:
            if own and error.code in _CLOSED_ACCOUNT:
                raise await self._closed_account() from None
            if error.status in (404, 405, 501) or error.code == "MethodNotImplemented":
                raise Unsupported(str(error)) from None
            if error.status not in (400, 413) and error.code not in _DEAD_SESSION:
                raise Unavailable(str(error)) from None  # about the way there, not this request
            raise
        if not isinstance(content, dict):
            raise Unavailable(f"Bluesky: {self.server} did not answer in JSON")
        return content

    async def _load_session(self) -> str:
        """Take up the saved session, if these settings made it. Returns the tokens now in use."""
        before, saved = self._tokens, await self._host.load("session")
        ours = isinstance(saved, dict) and saved.get("credentials") == self._credentials
        tokens = string(saved, "tokens")
        if ours and tokens != before == self._tokens:  # unless ours changed during the read
            with suppress(ValueError):
                await self._sdk.login(session_string=tokens, fetch_bsky_profile=False)
                self._tokens = tokens
        return self._tokens

    async def _log_in(self) -> None:
        settings = self._settings
        self._service = settings.service or await _server_of(settings)
        self._sdk.update_base_url(self._service)
        try:
            with self._translated_errors():
                password = settings.password.get_secret_value()
                await self._sdk.login(settings.handle, password, fetch_bsky_profile=False)
        except Rejected as error:
            if error.code in _CLOSED_ACCOUNT:
                raise await self._closed_account() from None
            raise OperatorError(_login_advice(settings, self._service, error)) from None

    async def _save_session(self, event: SessionEvent, session: Session) -> None:
        if event is not SessionEvent.IMPORT:
            tokens = session.export()
            await self._host.save("session", {"credentials": self._credentials, "tokens": tokens})
            self._tokens = tokens

    async def _closed_account(self) -> OperatorError:
        await self._host.save("session", None)  # the account may have moved to another server
        return OperatorError(
            f"Bluesky: the account {self._settings.handle} is deactivated or suspended; "
            "sign in to it in the app, or correct platforms.bluesky.service if it has moved"
        )

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        """Turn the SDK's errors into ours, without their causes, which hold tokens."""
        service = self._settings.service or self.server
        try:
            yield
        except RateLimitExceededError as error:
            raise Unavailable("Bluesky's rate limit was reached", _wait(error)) from None
        except (RequestErrorBase, httpx.HTTPError, ModelError, ValueError) as error:
            response = getattr(error, "response", None)
            if response is None:
                raise Unavailable(
                    f"Bluesky: no usable answer from {service} ({type(error).__name__}); "
                    "check the network and platforms.bluesky.service"
                ) from None
            status = response.status_code
            if (status >= 500 and status != 501) or status in (408, 409):
                raise Unavailable(f"Bluesky: {service} answered with status {status}") from None
            code, detail = (getattr(response.content, key, "") for key in ("error", "message"))
            raise Rejected(status, str(code), " ".join(str(detail).split())[:200]) from None


async def _server_of(settings: Bluesky) -> str:
    try:
        return await identity.server_of(settings.handle, settings.plc_directory)
    except TryLater as error:
        raise Unavailable(str(error)) from None


def _body(data: dict[str, object]) -> dict[str, str]:
    return {"content": json.dumps(data), "input_encoding": "application/json"}


async def _leave_undecoded(response: httpx.Response) -> None:
    """Make the SDK pass on the bytes of an answer that holds other people's records."""
    if ".bsky." in response.url.path:
        response.headers.pop("content-type", None)


def _fingerprint(settings: Bluesky) -> str:
    """Return a hash that ties a saved session to its settings, and hides the password."""
    salt = f"{settings.service} {settings.handle}".encode()
    password = settings.password.get_secret_value().encode()
    return hashlib.pbkdf2_hmac("sha256", password, salt, 50_000).hex()


def _wait(error: RateLimitExceededError) -> float:
    if error.retry_after is not None:
        return max(float(error.retry_after), 1)
    if error.reset_at is not None:
        return max(float(error.reset_at.timestamp()) - time.time(), 1)
    return 60


def _login_advice(settings: Bluesky, service: str, error: Rejected) -> str:
    if error.status in (400, 401):
        return (
            f"Bluesky: {service} refused the login of {settings.handle} ({error.code}); "
            "check platforms.bluesky.handle, and set platforms.bluesky.password to an app "
            "password from https://bsky.app/settings/app-passwords"
        )
    return (
        f"Bluesky: {service} takes no logins (status {error.status}); set "
        "platforms.bluesky.service to the server that hosts the account"
    )
