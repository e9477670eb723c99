"""An Ollama on loopback, with one slot. As the real one does, it drops a call whose client left."""

import asyncio
import inspect

from aiohttp import web
from aiohttp.test_utils import TestServer


class Ollama:
    """`answer` is a function of the request's body, which gives a text or a whole message."""

    def __init__(self):
        info = {"general.architecture": "llama", "llama.context_length": 65536}
        self.models = {"small": {"capabilities": ["completion", "tools"], "model_info": info}}
        self.answer = lambda body: "Hi."
        self.bodies = []
        self._slot = asyncio.Lock()

    @property
    def asked(self):
        return [body["messages"][-1]["content"] for body in self.bodies]

    async def __aenter__(self):
        app = web.Application()
        app.router.add_get("/api/tags", self._tags)
        app.router.add_post("/api/show", self._show)
        app.router.add_post("/api/chat", self._chat)
        app.router.add_get("/v1/models", self._list)
        self._server = TestServer(app, host="127.0.0.1")
        await self._server.start_server()
        self.url = f"http://127.0.0.1:{self._server.port}"
        return self

    async def __aexit__(self, *_):
        await self.close()

    async def close(self):
        await self._server.close()

    async def _tags(self, request):
        return web.json_response({"models": [{"name": name} for name in self.models]})

    async def _list(self, request):
        return web.json_response({"data": [{"id": m, "owned_by": "library"} for m in self.models]})

    async def _show(self, request):
        shown = self.models.get((await request.json())["model"])
        return web.json_response(shown or {"error": "not found"}, status=200 if shown else 404)

    async def _chat(self, request):
        self.bodies.append(body := await request.json())
        if "tools" in body and "tools" not in self.models[body["model"]]["capabilities"]:
            return web.json_response({"error": "small does not support tools"}, status=400)
        async with self._slot:
            answer = self.answer(body)
            answer = await answer if inspect.isawaitable(answer) else answer
        message = {"content": ""} | answer if isinstance(answer, dict) else {"content": answer}
        counts = {"prompt_eval_count": 5, "eval_count": 5}
        return web.json_response(
            {"message": {"role": "assistant", **message}, "done": True} | counts
        )
