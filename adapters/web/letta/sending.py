"""The body of a request that sends an agent a message, or the results of its calls."""

import asyncio
import uuid
from typing import Annotated, Literal

from fastapi import HTTPException
from pydantic import AliasChoices, Discriminator, Field, Tag

from denizen.adapters.web.letta.wire import Json
from denizen.core.abilities.tools.client_tools import ClientTool
from denizen.core.abilities.tools.settings import MOST_TOOLS
from denizen.core.admin.transfer import caller, letta_calls
from denizen.core.admin.transfer.agent_file import Content, Part
from denizen.core.admin.transfer.letta_agents import Body
from denizen.core.admin.transfer.letta_files import Unsupported
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Message, Text
from denizen.core.bot import Bot

NO_RETRY = {"x-should-retry": "false"}


class Sent(Part):
    type: Literal["message"] = "message"
    role: Literal["user", "system"]
    content: Text | list[Content]


class Returned(Part):
    type: Literal["tool"] = "tool"
    tool_call_id: Text
    tool_return: Text | list[Content]
    status: Literal["success", "error"]
    stdout: list[Text] = Field(default_factory=list)
    stderr: list[Text] = Field(default_factory=list)

    @property
    def outcome(self) -> tuple[str, bool]:
        """Return what the model is told, and whether the call failed."""
        text = _text(self.tool_return) or "\n".join([*self.stdout, *self.stderr])
        return text, self.status == "error"


class Decided(Part):
    type: Literal["approval"] = "approval"
    tool_call_id: Text
    approve: bool
    reason: Text = ""

    @property
    def outcome(self) -> tuple[str, bool]:
        if self.approve:
            raise OperatorError("only you can run that tool; send its `tool_return`, or deny it")
        return f"not run: the caller denied this call. {self.reason}".strip(), True


class Answers(Part):
    type: Literal["approval", "tool_return"] = "approval"
    results: list[Returned | Decided] = Field(
        min_length=1, validation_alias=AliasChoices("approvals", "tool_returns")
    )


def _kind(item: object) -> str:
    """Tell a message from answers first, so that an error is about the one that was meant."""
    return "message" if not isinstance(item, dict) or "role" in item else "answers"


def _text(content: str | list[Content]) -> str:
    parts = [Content(text=content)] if isinstance(content, str) else content
    if any(part.type != "text" for part in parts):
        raise Unsupported("content other than text")
    return "\n\n".join(part.text for part in parts if part.text.strip())


Item = Annotated[
    Annotated[Sent, Tag("message")] | Annotated[Answers, Tag("answers")], Discriminator(_kind)
]


class Request(Body):
    input: Text | list[Content] = ""
    messages: list[Item] = Field(default_factory=list)
    client_tools: list[ClientTool] = Field(default_factory=list, max_length=MOST_TOOLS)
    streaming: bool = False
    stream_tokens: bool = False
    include_return_message_types: list[str] | None = None

    async def take(self, bot: Bot) -> Message:
        """Return the message to wait for: a new one, or the one whose turn these results resume.

        All that one request says is one message, which gets one reply.
        """
        self.refuse("client_skills", "override_system", "background")
        await asyncio.to_thread(letta_calls.check_tools, bot, self.client_tools)
        said = [one.content for one in self.messages if isinstance(one, Sent)]
        text = "\n\n".join(filter(None, map(_text, [*said, self.input])))
        answers = [x for one in self.messages if isinstance(one, Answers) for x in one.results]
        if answers and text:
            raise OperatorError("send the tools' results first, and the message in its own request")
        if answers:
            results = {one.tool_call_id: one.outcome for one in answers}
            return await bot.db.write(letta_calls.take_results, bot, results, self.client_tools)
        if not text:
            raise OperatorError("there is no text to send; give `input` or `messages`")
        if waiting := await bot.db.read(letta_calls.pending, bot):
            # Clients know this refusal by its words "waiting for approval".
            detail = "the agent is waiting for approval or results of its calls; send those for "
            raise HTTPException(409, detail + ", ".join(waiting[0].calls), NO_RETRY)
        return letta_calls.with_tools(caller.said(text, uuid.uuid4().hex), self.client_tools)

    def wants(self, event: Json) -> bool:
        return event["message_type"] in (
            self.include_return_message_types or [event["message_type"]]
        )
