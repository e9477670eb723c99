"""The floor: one bare litellm call, and one query through plain sentence-transformers.

It runs in a process of its own, so that torch is not in the bot's. For each line of stdin it prints
the seconds that the two took.
"""

import asyncio
import sys
import time

from denizen.config.models import EmbedderSettings
from denizen.core.models.library import load_litellm
from denizen.core.search.embedder import encode


async def main(api_base: str) -> None:
    model = {"model": "openai/stand-in", "api_base": api_base, "api_key": "none"}
    for text in sys.stdin:
        started = time.perf_counter()
        encode(EmbedderSettings().name, [f"query: {text.strip()}"])
        embedded = time.perf_counter()
        await load_litellm().acompletion(messages=[{"role": "user", "content": text}], **model)
        print(embedded - started, time.perf_counter() - embedded, flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
