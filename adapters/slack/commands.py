"""People's controls as one slash command, answered so that only the person who asked sees it."""

import aiohttp
from yarl import URL

from denizen.adapters.slack.api import Api, Denied, Json, message_id
from denizen.adapters.slack.markup import to_mrkdwn, to_text
from denizen.adapters.slack.reading import MessageParser
from denizen.core.base.errors import Gone, TryLater
from denizen.core.base.message import Message
from denizen.core.platform.interface import Post, Receipt
from denizen.core.work.command_syntax import parse_command

_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
EPHEMERAL = "ephemeral:"


async def as_message(reader: MessageParser, command: Json) -> Message:
    """Turn a slash command into the message of a chat command.

    `/moss forget me` is `!forget me`, and anything that is no control asks for the list.
    """
    channel, user = command["channel_id"], command["user_id"]
    text = "!" + to_text(command.get("text") or "", {}).strip().lstrip("!/")
    author = {"user": user, "team": command.get("team_id"), "username": command.get("user_name")}
    return Message(
        id=message_id(channel, f"command:{command['trigger_id']}"),
        text=text if parse_command(text) else "!help",
        route={"channel": channel, "user": user, "response_url": command.get("response_url")},
        **await reader.who(author),
        **await reader.where(channel, author),
    )


class Answers:
    """An ephemeral message cannot be looked for, so one that may have landed is not sent again."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._turned_away: set[str] = set()

    async def send(self, post: Post) -> Receipt:
        if not post.maybe_sent or post.key in self._turned_away:
            self._turned_away.discard(post.key)
            try:
                await self._respond(post)
            except TryLater:
                self._turned_away.add(post.key)
                raise
        return Receipt(EPHEMERAL + post.key)

    async def _respond(self, post: Post) -> None:
        """Answer a slash command privately.

        The command's own address works even where the bot is not a member, for 30 minutes.
        """
        url, text = URL(str(post.route["response_url"] or "")), to_mrkdwn(post.text)
        client = self._api.client
        assert client.session, "connect() comes first"
        if url.host in (*_HOSTS, URL(client.base_url).host):
            body = {"response_type": "ephemeral", "text": text}
            try:
                async with client.session.post(
                    url, json=body, proxy=client.proxy, allow_redirects=False
                ) as response:
                    status = response.status
            except aiohttp.ClientConnectorError:
                raise TryLater("Slack did not take the answer to a command") from None
            except (aiohttp.ClientError, OSError):
                return
            if status == 200:
                return
            if status == 429 or status >= 500:
                raise TryLater(f"Slack failed at the answer to a command (HTTP {status})")
        try:
            where: Json = {key: post.route[key] for key in ("channel", "user")}
            await self._api.call("chat.postEphemeral", text=text, **where)
        except Denied as error:
            raise Gone(str(error)) from None
