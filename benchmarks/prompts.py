"""How much of a prompt is people's words, and how large is the part that every request carries?

    python -m benchmarks.prompts [--show]

Twelve people write 120 short lines in a channel that a bot with default settings listens to, and
address it in every tenth. The share is the length of their lines that the last request holds, over
the length of all its messages but the system message. The fixed part is the whole of a new bot's
request for a greeting: its messages and tools, as JSON. Its persona is one short line.
"""

import argparse
import asyncio
import json
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.talk import NAMES, Words
from tests.site import CHANNEL, Site
from tests.standins.model import ModelServer, Request

_PEOPLE, _LINES, _ADDRESSED_EVERY = NAMES[:12], 120, 10


async def busy_channel(site: Site) -> list[str]:
    """Play the channel, and return what people said there."""
    words, said = Words("channel"), list[str]()
    site.model.always["reply"] = lambda _: words.chat_reply()
    start = datetime(2026, 1, 5, 9, tzinfo=UTC)
    async with site.open() as moss:
        while len(said) < _LINES:
            text, name = words.chat_line(_PEOPLE), words.random.choice(_PEOPLE)
            if any(text in earlier or earlier in text for earlier in said if len(earlier) > 20):
                continue
            said.append(text)
            fields = {"name": name, "time": start + timedelta(seconds=40 * len(said))}
            fields |= {"addressed": len(said) % _ADDRESSED_EVERY == 0}
            await moss.say(text, f"U0{_PEOPLE.index(name):02}7K3M9Q", **CHANNEL, **fields)
    return said


def past_system(request: Request) -> str:
    return "\n".join(message["content"] or "" for message in request.messages[1:])


def characters_of(said: list[str], prompt: str) -> int:
    """Count the characters of these lines that a prompt holds, each line at most once."""
    found = 0
    for text in sorted(said, key=len, reverse=True):
        found += len(text) * (text in prompt)
        prompt = prompt.replace(text, "\0", 1)
    return found


async def measure(folder: Path, model: ModelServer, *, show: bool) -> None:
    site = Site(folder, model)
    site.write_bot(sleep={})
    async with site.open() as moss:
        await moss.say("Hello!", "U0997K3M9Q", name="Zoe", **CHANNEL | {"room": "lobby"})
    first = model.last
    said = await busy_channel(site)
    system, tools = first.messages[0]["content"], first.body["tools"]
    prompt = past_system(model.last)
    if show:
        print(system, *map(json.dumps, tools), prompt, sep="\n\n", end="\n\n")
    words = characters_of(said, prompt)
    print(f"people's words: {words:,} of {len(prompt):,} characters, {words / len(prompt):.2f}")
    print(f"fixed part: {len(json.dumps(first.messages)) + len(json.dumps(tools)):,} characters")
    sizes = [f"{tool['function']['name']} {len(json.dumps(tool))}" for tool in tools]
    print(f"  the whole request for a greeting: {len(first.raw):,} bytes")
    print(f"  system message {len(system):,}, {', '.join(sizes)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="print the requests that are measured")
    show = parser.parse_args().show
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        asyncio.run(measure(Path(folder), model, show=show))


if __name__ == "__main__":
    main()
