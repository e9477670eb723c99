"""A model for benchmarks, in a process of its own. It costs next to nothing, and keeps nothing.

It answers each message with a sentence, and each learning pass with one note.

The first part of the path is how many seconds it takes: `http://127.0.0.1:PORT/1/v1`.
"""

import asyncio
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from itertools import count

from aiohttp import web

_numbers = count()


@contextmanager
def quick_model():
    """Yields a function from a delay in seconds to an `api_base`."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-P", __file__], **pipes) as process:
        port = int(process.stdout.readline())
        yield lambda seconds=0: f"http://127.0.0.1:{port}/{seconds}/v1"


async def _complete(request):
    body = await request.read()
    size = len(body) // 4
    await asyncio.sleep(float(request.match_info["seconds"]))
    text = f"That is good to hear, and I will keep it in mind. It makes {next(_numbers)} today."
    if b'"response_format"' in body:
        text = _one_note(json.loads(body)["messages"][-1]["content"])
    choice = {"index": 0, "message": {"role": "assistant", "content": text}}
    usage = {"prompt_tokens": size, "completion_tokens": 20, "total_tokens": size + 20}
    answer = {"id": "c", "created": 1, "model": "stand-in", "usage": usage}
    return web.json_response(answer | {"choices": [choice | {"finish_reason": "stop"}]})


def _one_note(task):
    said = re.findall(r"^\[(\d+)\] (\w+): (.*\.)$", task, re.MULTILINE)[:1]
    notes = [{"line": [int(n)], "about": who, "note": f"{who}: {text}"} for n, who, text in said]
    return json.dumps({"notes": notes, "lines": []})


async def _serve():
    app = web.Application()
    app.router.add_post("/{seconds}/v1/chat/completions", _complete)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(_serve())
