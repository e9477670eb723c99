"""A prompt that grows by steps, and never past the window."""

from dataclasses import dataclass, field
from typing import Any

from denizen.core.base.errors import OperatorError
from denizen.core.models import tokens
from denizen.core.models.client import Request
from denizen.core.models.wire import ENDS_PREFIX

ChatMessage = dict[str, Any]
MEMORY_READ = "I will answer in my own words."


def chat(role: str, content: str) -> ChatMessage:
    return {"role": role, "content": content}


@dataclass
class Prompt:
    system: str
    last: str
    """The final user message."""
    earlier: list[ChatMessage] = field(default_factory=list)
    steps: list[list[ChatMessage]] = field(default_factory=list)
    """Each is an assistant message with what answered it. They are kept or dropped together."""
    images: list[str] = field(default_factory=list)
    """Data URLs, which go with the final user message."""
    memory: str = ""
    """What the bot remembers for this turn. It goes ahead of `last`."""
    is_primed: bool = False
    """Whether `memory` is an exchange of its own, in which the model resolves to use words."""

    def request(self, window: int, tools: list[dict[str, Any]], **options: Any) -> Request:
        """Steps that outgrow their room push out the oldest history, then the oldest steps."""
        while (request := Request(self._messages(), tools, **options)).size > window:
            if self.earlier:
                del self.earlier[: 1 + len(self.earlier) // 4]
            elif self.steps:
                self.steps.pop(0)
            else:
                raise OperatorError(
                    f"the persona, blocks and tools alone take {request.size} tokens, and the "
                    f"window is {window}; raise model.context_window, or shorten the bot file"
                )
            self._drop_signed_thoughts()
        return request

    @property
    def text(self) -> str:
        """All that the model is shown by us and by tools."""
        given = (one for one in self._messages() if one["role"] != "assistant")
        return "\n".join(one["content"] for one in given)

    def add_instruction(self, text: str) -> None:
        """End the system message with a standing rule, which a model does not apologize for."""
        if not self.system.endswith(text):
            self.system += f"\n\n{text}"
            self._drop_signed_thoughts()

    def add_note(self, text: str) -> None:
        """Put a note of ours ahead of the new message, so the person still has the last word."""
        self.last = f"<note>{text}</note>\n{self.last}"
        self._drop_signed_thoughts()

    def _drop_signed_thoughts(self) -> None:
        """Remove signed thoughts, which providers refuse once what precedes them has changed."""
        for step in self.steps:
            step[0].pop("thinking_blocks", None)

    def _messages(self) -> list[ChatMessage]:
        """Roles alternate, starting with the user's, as strict chat templates demand."""
        messages = [chat("system", self.system) | {ENDS_PREFIX: True}]
        changing = [chat("user", "\n".join(filter(None, [self.memory, self.last])))]
        if self.memory and self.is_primed:
            changing = [
                chat("user", self.memory),
                chat("assistant", MEMORY_READ),
                chat("user", self.last),
            ]
        for message in [*self.earlier, *changing]:
            if message["role"] == messages[-1]["role"]:
                joined = f"{messages[-1]['content']}\n{message['content']}"
                messages[-1] = chat(message["role"], joined)
                continue
            if message["role"] == "assistant" and len(messages) == 1:
                messages.append(chat("user", "[earlier messages]"))
            messages.append(message)
        steady = len(messages) - len(changing) - 1
        messages[steady] = messages[steady] | {ENDS_PREFIX: True}
        if self.images:
            messages[-1] = messages[-1] | {tokens.IMAGES: self.images}
        return [*messages, *(message for step in self.steps for message in step)]


def newest_that_fit(messages: list[ChatMessage], budget: int) -> list[ChatMessage]:
    kept = 0
    for message in reversed(messages):
        budget -= tokens.count_json(message)
        if budget < 0:
            break
        kept += 1
    return messages[len(messages) - kept :]
