"""Slack's Web API, with its failures sorted by who can act."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from yarl import URL

from denizen.adapters.slack import Slack
from denizen.adapters.slack.manifest import AGENT_SCOPE, OPTIONAL_SCOPES, SCOPES
from denizen.core.base.errors import OperatorError, Refused, TryLater
from denizen.core.platform.downloads import proxy_for

log = logging.getLogger(__name__)

Json = dict[str, Any]

_OPEN_SOCKET = "apps.connections.open"
_ESSENTIAL = {"auth.test", _OPEN_SOCKET, "chat.postMessage", "chat.delete"}
_BAD_TOKEN = {
    "account_inactive",
    "invalid_auth",
    "not_authed",
    "token_expired",
    "token_revoked",
}
_BUSY = {"message_limit_exceeded", "ratelimited", "rate_limited"}
_PASSING = {
    "external_channel_migrating",
    "fatal_error",
    "fetch_members_failed",
    "internal_error",
    "org_login_required",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
}
_PAUSES = (0.5, 1, 2)


class Denied(Refused):
    """Slack understood the call and said no. `code` is its word for why."""

    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack refused {method}: {code}")
        self.code = code


@dataclass(frozen=True)
class Identity:
    """The bot's own account."""

    name: str
    team: str
    user: str
    bot: str | None
    url: str
    """The workspace's own address."""
    is_agent: bool
    """The app has the agent view, in which each question in a DM starts a thread."""

    def wrote(self, raw: Json) -> bool:
        return raw.get("user") == self.user or (bool(self.bot) and raw.get("bot_id") == self.bot)


def message_id(channel: str, ts: str) -> str:
    """Return a message's id. It includes the channel, since a `ts` is unique only there."""
    return f"{channel}:{ts}"


def sdk_logger() -> logging.Logger:
    """Return a silent logger, since the SDKs would log messages and the socket's ticket."""
    logger = logging.getLogger(f"{__package__}.sdk")
    logger.setLevel(logging.CRITICAL)
    return logger


class Api:
    def __init__(self, settings: Slack) -> None:
        self.app_token = settings.app_token.get_secret_value().strip()
        self.client = AsyncWebClient(
            token=settings.bot_token.get_secret_value(),
            base_url=settings.api_base,
            logger=sdk_logger(),
            retry_handlers=[],  # the default one posts again after a lost response
        )
        self._host = URL(settings.api_base).host
        self.client.proxy = proxy_for(URL(settings.api_base))  # the SDK does not read NO_PROXY
        self._barred_until: dict[tuple[str, str], float] = {}

    async def log_in(self) -> Identity:
        for key, token in (("bot_token", self.client.token), ("app_token", self.app_token)):
            if not (token and token.isascii() and token.isprintable()):
                raise _bad_token(key, "empty or malformed")
        self.client.session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30))
        try:
            answer = await self._request("auth.test", {})
        except Denied as error:
            raise OperatorError(f"{error}. Check platforms.slack.bot_token and api_base.") from None
        if held := set(answer.headers.get("x-oauth-scopes", "").replace(",", " ").split()):
            if lacking := set(SCOPES) - held:
                raise _missing_scope(", ".join(sorted(lacking)))
            if wanted := [
                f"{s} (for {use})" for s, use in OPTIONAL_SCOPES.items() if s not in held
            ]:
                log.warning("%s", _missing_scope(", ".join(wanted)))
        if not (answer.get("user_id") and answer.get("team_id")):
            raise _bad_token("bot_token", "not a bot's token")
        name = answer.get("user") or answer["user_id"]
        url = str(answer.get("url") or "https://slack.com").rstrip("/")
        team, user, bot = answer["team_id"], answer["user_id"], answer.get("bot_id")
        return Identity(name, team, user, bot, url, is_agent=AGENT_SCOPE in held)

    async def socket_url(self, *, insist: bool) -> str:
        try:
            answer = await self.call(_OPEN_SOCKET, insist=insist, app_token=self.app_token)
        except Denied as error:
            raise _bad_token("app_token", error.code) from None
        return str(answer["url"])

    async def close(self) -> None:
        if self.client.session:
            await self.client.session.close()

    async def call(self, method: str, *, insist: bool = False, **arguments: Any) -> Json:
        """Call a Web API method. It may raise `TryLater`, `Denied` or `OperatorError`.

        To `insist` is to sit out rate limits and a few passing errors, in place of one attempt.
        """
        pauses = iter(_PAUSES)
        while True:
            try:
                data = (await self._request(method, arguments)).data
                return data if isinstance(data, dict) else {}
            except TryLater as error:
                pause = error.after or next(pauses, 0)
                if not (insist and pause):
                    raise
                await asyncio.sleep(pause)

    async def pages(self, method: str, field: str, **arguments: Any) -> AsyncIterator[list[Any]]:
        arguments.setdefault("limit", 200)
        while True:
            page = await self.call(method, **arguments)
            yield page.get(field) or []
            arguments["cursor"] = (page.get("response_metadata") or {}).get("next_cursor")
            if not arguments["cursor"]:
                return

    async def collect(self, method: str, field: str, **arguments: Any) -> list[Any]:
        return [item async for page in self.pages(method, field, **arguments) for item in page]

    async def _request(self, method: str, arguments: Json) -> AsyncSlackResponse:
        # Posts are limited for each channel, and other methods for the whole workspace.
        bucket = (method, arguments["channel"] if method == "chat.postMessage" else "")
        if (wait := self._barred_until.get(bucket, 0) - time.monotonic()) > 0:
            raise TryLater(f"Slack is rate limiting {method}", after=wait)
        ask = getattr(self.client, method.replace(".", "_"))
        try:
            answer: AsyncSlackResponse = await ask(**arguments)
        except SlackApiError as error:
            failure = _sorted(method, error.response)
            if isinstance(failure, TryLater):
                self._barred_until[bucket] = time.monotonic() + failure.after
            raise failure from None
        except (aiohttp.ClientError, OSError) as error:
            reason = f"Slack at {self._host} did not answer {method} ({type(error).__name__})"
            raise TryLater(reason) from None
        except AttributeError as error:
            # The SDK calls `.get` on the body of a 200, even one that is plain text.
            if error.name != "get":
                raise
            raise TryLater(f"Slack's answer to {method} was not JSON") from None
        return answer


def _sorted(method: str, response: AsyncSlackResponse | aiohttp.ClientResponse) -> Exception:
    if isinstance(response, aiohttp.ClientResponse):  # what the SDK gives for broken JSON
        status, body = response.status, {}
    else:
        status = response.status_code
        body = response.data if isinstance(response.data, dict) else {}
    code = str(body.get("error") or f"HTTP {status}")
    if status == 429 or code in _BUSY:
        return TryLater(f"Slack is rate limiting {method}", after=_retry_after(response.headers))
    if status >= 500 or status == 408 or code in _PASSING or (status == 200 and not body):
        return TryLater(f"Slack failed at {method} ({code})")
    if code in _BAD_TOKEN or (code == "not_allowed_token_type" and method in _ESSENTIAL):
        return _bad_token("app_token" if method == _OPEN_SOCKET else "bot_token", code)
    if code == "missing_scope" and method in _ESSENTIAL:
        if method == _OPEN_SOCKET:
            return _bad_token("app_token", code)
        return _missing_scope(body.get("needed") or "chat:write")
    return Denied(method, code)


def _retry_after(headers: Mapping[str, str]) -> float:
    try:
        return min(3600, max(0.1, float(headers["Retry-After"])))
    except (KeyError, ValueError):
        return 5


def _bad_token(key: str, why: str) -> OperatorError:
    fix = {
        "bot_token": "Copy the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions",
        "app_token": "Turn on Socket Mode, and generate an app-level token (xapp-…) with "
        "connections:write under the app's Basic Information",
    }[key]
    return OperatorError(f"Slack rejects platforms.slack.{key} ({why}). {fix}.")


def _missing_scope(scopes: str) -> OperatorError:
    return OperatorError(
        f"Slack says that platforms.slack.bot_token lacks {scopes}. "
        "Add each under the app's OAuth & Permissions, then reinstall the app."
    )
