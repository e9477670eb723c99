"""A small chat model in this process, behind litellm as `local/NAME`."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from litellm.llms.custom_llm import CustomLLM, CustomLLMError
from litellm.types.utils import GenericStreamingChunk, ModelResponse

from denizen.core.models import hub

_MOST_TOKENS = 160


class _Interrupted(Exception):
    pass


@cache
def load(name: str) -> tuple[Any, Any]:
    with hub.IMPORTING:
        from transformers import AutoModelForCausalLM, AutoTokenizer

    try:
        tokenizer = hub.load(AutoTokenizer.from_pretrained, name)
        return tokenizer, hub.load(AutoModelForCausalLM.from_pretrained, name, dtype="float32")
    except (OSError, ValueError) as error:
        problem = "cannot be fetched from Hugging Face; check the name and the network"
        raise CustomLLMError(503, f"{problem} ({type(error).__name__})") from None


class LocalModel(CustomLLM):
    """Writes one answer at a time, and stops writing when its call is cancelled."""

    def __init__(self) -> None:
        super().__init__()
        self._thread = ThreadPoolExecutor(1, "denizen-model")

    async def acompletion(self, *_: Any, **call: Any) -> ModelResponse:
        text, usage = await self._answer(call, lambda piece: None)
        message = {"role": "assistant", "content": text}
        return ModelResponse(model=call["model"], choices=[{"message": message}], usage=usage)

    async def astreaming(self, *_: Any, **call: Any) -> AsyncIterator[GenericStreamingChunk]:  # type: ignore[override]
        loop = asyncio.get_running_loop()
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        answer = asyncio.ensure_future(
            self._answer(call, lambda piece: loop.call_soon_threadsafe(pieces.put_nowait, piece))
        )
        answer.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            while (piece := await pieces.get()) is not None:
                yield {"text": piece, "is_finished": False, "finish_reason": "", "usage": None}
            usage = answer.result()[1]
            yield {"text": "", "is_finished": True, "finish_reason": "stop", "usage": usage}
        finally:
            answer.cancel()

    async def _answer(self, call: dict[str, Any], emit: Callable[[str], object]) -> tuple[str, Any]:
        abandoned = threading.Event()

        def on_text(piece: str) -> None:
            if abandoned.is_set():
                raise _Interrupted
            emit(piece)

        try:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._thread, _generate, call, on_text)
        finally:
            abandoned.set()


def _generate(call: dict[str, Any], on_text: Callable[[str], None]) -> tuple[str, dict[str, int]]:
    on_text("")
    tokenizer, model = load(call["model"])
    from transformers import TextStreamer

    class Streamer(TextStreamer):
        def on_finalized_text(self, text: str, stream_end: bool = False) -> None:
            on_text(text)

    options = call["optional_params"]
    prompt = tokenizer.apply_chat_template(
        call["messages"], add_generation_prompt=True, return_tensors="pt", return_dict=True
    )
    temperature = options.get("temperature")
    output = model.generate(
        **prompt,
        max_new_tokens=options.get("max_tokens") or _MOST_TOKENS,
        streamer=Streamer(tokenizer, skip_prompt=True, skip_special_tokens=True),
        **(
            {"do_sample": True, "temperature": temperature} if temperature else {"do_sample": False}
        ),
    )
    read, total = prompt["input_ids"].shape[1], output.shape[1]
    usage = {"prompt_tokens": read, "completion_tokens": total - read, "total_tokens": total}
    return tokenizer.decode(output[0, read:], skip_special_tokens=True), usage
