"""An OpenAI-style model server on loopback, whose answers the test writes.

It refuses what providers refuse: a wrong key, a prompt past the window, a tool call parted from
its result. Its embeddings are real ones.
"""

import asyncio
import inspect
import json
import os
import re
import threading
from collections import deque
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import count

import numpy as np
from aiohttp import web

KEY = "sk-stand-in-key-4f9a"
EMBEDDER = "all-MiniLM-L6-v2"
_OPENINGS = {
    "You decide whether": "gate",
    "You keep the minutes": "fold",
    "You keep notes": "learn",
    "You write the digest": "digest",
    "You look back": "reflect",
}
_USUAL = {
    "reply": "Noted.",
    "fold": "Facts:\n- They talked.",
    "gate": "NO",
    "learn": '{"notes": []}',
    "digest": "- They talked.",
    "reflect": '{"lines": []}',
}
_call_ids = count()


def call(name, arguments=None, /, **named):
    """An answer that calls a tool. `arguments` may be raw text. Add two to call both."""
    raw = arguments if isinstance(arguments, str) else json.dumps(arguments or named)
    return [{"type": "function", "function": {"name": name, "arguments": raw}}]


@dataclass
class Failure:
    status: int
    message: str = "failed"
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    body: dict
    raw: bytes = b""
    """The body as it came off the socket."""

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def kind(self):
        """What the request is for: one of the keys of `ModelServer.always`."""
        system = _text(self.messages[0])
        return next((k for start, k in _OPENINGS.items() if system.startswith(start)), "reply")

    @property
    def text(self):
        """The whole prompt."""
        return "\n".join(map(_text, self.messages))

    @property
    def said(self):
        """The newest message in the prompt, as it is escaped there."""
        found = re.findall(r"<message [^>]*>\n?(.*?)\n?</message>", self._asked, re.DOTALL)
        return found[-1] if found else ""

    @property
    def results(self):
        """What this turn's tool calls have returned so far."""
        return [_text(message) for message in self.messages if message["role"] == "tool"]

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def tokens(self):
        rest = [self.body.get("tools"), *(m.get("tool_calls") for m in self.messages)]
        text = self.text + "".join(json.dumps(item) for item in rest if item)
        return len(_tokenizer().encode_ordinary(text)) + 4 * len(self.messages)

    @property
    def _asked(self):
        users = [_text(message) for message in self.messages if message["role"] == "user"]
        return next((text for text in reversed(users) if "<message " in text), "")


class ModelServer:
    """An answer is text, a `call`, a whole message, a `Failure`, or a function of the request.

    Each kind of request takes its scripted answers first, then `always[kind]`.
    """

    def __init__(self):
        self.requests = []
        self.always = dict(_USUAL)
        self.window = None
        self.too_long = 0
        self._scripts = {kind: deque() for kind in self.always}

    def script(self, *answers, kind="reply"):
        self._scripts[kind].extend(answers)

    def of(self, kind):
        return [request for request in self.requests if request.kind == kind]

    @property
    def last(self):
        return self.of("reply")[-1]

    def __enter__(self):
        """It has its own thread, so that it serves while a test waits for a subprocess."""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=50_000_000)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_post("/v1/embeddings", self._embed)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _complete(self, http):
        request = Request(await http.json(), await http.read())
        answer = self._refusal(http, request)
        if answer is None:
            self.requests.append(request)
            script = self._scripts[request.kind]
            answer = script.popleft() if script else self.always[request.kind]
        answer = answer(request) if callable(answer) else answer
        answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, Failure):
            error = {"error": {"message": answer.message, "type": "error"}}
            return web.json_response(error, status=answer.status, headers=answer.headers)
        message, used = _as_message(answer), request.tokens
        usage = {"prompt_tokens": used, "completion_tokens": 10, "total_tokens": used + 10}
        head = {"id": "c", "created": 1, "model": request.body["model"]}
        if request.body.get("stream"):
            return await _stream(http, head, message, usage)
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return web.json_response(head | {"choices": [choice], "usage": usage})

    def _refusal(self, http, request):
        if http.headers.get("Authorization") != f"Bearer {KEY}":
            given = http.headers.get("Authorization", "").removeprefix("Bearer ")
            return Failure(401, f"Incorrect API key provided: {given}")
        if self.window and request.tokens > self.window:
            self.too_long += 1
            return Failure(400, f"This model's maximum context length is {self.window} tokens.")
        waiting = set()
        for message in [*request.messages, {"role": "end"}]:
            if message["role"] == "tool" and message["tool_call_id"] in waiting:
                waiting.remove(message["tool_call_id"])
            elif message["role"] == "tool" or waiting:
                return Failure(400, "Each tool call must be followed by its result.")
            else:
                waiting = {made["id"] for made in message.get("tool_calls") or []}
        return None

    async def _embed(self, http):
        texts = (await http.json())["input"]
        rows = await asyncio.to_thread(lambda: [_vector(text) for text in texts])
        data = [{"object": "embedding", "index": i, "embedding": r} for i, r in enumerate(rows)]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        return web.json_response({"object": "list", "model": "mini", "data": data, "usage": usage})


def _as_message(answer):
    if isinstance(answer, list):
        answer = {"tool_calls": answer}
    message = {"role": "assistant", "content": None}
    message |= answer if isinstance(answer, dict) else {"content": answer}
    if "tool_calls" in message:
        message["tool_calls"] = [{"id": f"c{next(_call_ids)}", **c} for c in message["tool_calls"]]
    return message


async def _stream(http, head, message, usage):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(http)
    deltas = [{"content": piece} for piece in re.findall(r".{1,4}", message["content"] or "", re.S)]
    calls = enumerate(message.get("tool_calls", []))
    deltas += [{"tool_calls": [{"index": index, **made}]} for index, made in calls]
    chunks = [{"choices": [{"index": 0, "delta": {"role": "assistant", **d}}]} for d in deltas]
    chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}]
    for chunk in [*chunks, {"choices": [], "usage": usage}]:
        body = json.dumps(head | {"object": "chat.completion.chunk"} | chunk)
        await response.write(f"data: {body}\n\n".encode())
    await response.write(b"data: [DONE]\n\n")
    return response


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


@cache
def _tokenizer():
    from denizen.core.models.library import load_litellm

    return load_litellm().encoding


@cache
def _embedder():
    """Through ONNX, which loads in a moment where torch takes many seconds."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    def fetch(name):
        try:
            return hf_hub_download(f"Xenova/{EMBEDDER}", name, local_files_only=True)
        except OSError:
            return hf_hub_download(f"Xenova/{EMBEDDER}", name)

    tokenizer, options = Tokenizer.from_file(fetch("tokenizer.json")), onnxruntime.SessionOptions()
    tokenizer.no_padding()
    tokenizer.enable_truncation(128)
    options.intra_op_num_threads = 1
    return tokenizer, onnxruntime.InferenceSession(fetch("onnx/model.onnx"), options)


@lru_cache(maxsize=10_000)
def _vector(text):
    tokenizer, session = _embedder()
    ids = np.array([tokenizer.encode(text).ids])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return session.run(None, inputs)[0][0].mean(axis=0).tolist()
