"""Make the bot use a tool, and read its blocks back out of the next prompt."""

import asyncio
import re
from collections import defaultdict

from denizen.core.memory import scrubbing
from tests.standins.model import call


def insert(label, text, **more):
    return call("memory_insert", label=label, new_string=text, **more)


def replace(label, old, new):
    return call("memory_replace", label=label, old_string=old, new_string=new)


def rethink(label, text):
    return call("memory_rethink", label=label, new_memory=text)


def create(label, value="", description="Kept in view"):
    return call("memory_create", label=label, description=description, value=value)


def archive(text, *tags):
    return call("archival_memory_insert", content=text, tags=list(tags))


async def use(talk, model, calls, text="hello", user="ada", reply="Noted.", **where):
    """Returns the tools' results."""
    model.script(calls, reply)
    assert await talk.say(text, user, **where) == reply
    return model.last.results


def blocks_in(request):
    """Each block's lines, without their dates. An empty built-in block is not in the prompt."""
    found = re.findall(r'<block label="([^"]*)"[^>]*>\n?(.*?)\n?</block>', request.text, re.DOTALL)
    blocks = defaultdict(list)
    for label, body in found:
        blocks[label] += [re.sub(r"^\[\d{4}-.*?\] ", "", line) for line in body.splitlines()]
    return blocks


async def view(talk, model, user="ada", **where):
    """The blocks that a turn there is shown."""
    await talk.say("hello", user, **where)
    return blocks_in(model.last)


async def prompt(talk, model, text="hello", user="ada", **where):
    await talk.say(text, user, **where)
    return model.last.text


async def scrub(talk):
    """What a running bot does within moments of an erasure."""
    await scrubbing.scrub(talk.runtime.index, at_once=True)


class Pause:
    """A scripted answer that keeps its turn in flight until it is released."""

    def __init__(self, answer):
        self._answer, self.reached, self.released = answer, False, False

    async def __call__(self, request):
        self.reached = True
        while not self.released:
            await asyncio.sleep(0.05)
        return self._answer
