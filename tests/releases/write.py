"""Write a small folder as this release stores it: `python -m tests.releases.write`.

Its people and their words are made up. Run this once for each release that changes a format.
"""

import asyncio
import shutil
import tempfile
from importlib.metadata import version
from itertools import count
from pathlib import Path

import tests.site
from denizen.core.work import reactions
from tests.core.agent.learning.kit import HEARD, learn, note, on
from tests.core.memory.probes import archive, create, insert, replace, rethink, use
from tests.core.memory.test_forgetting import fold_all
from tests.site import CHANNEL, PUBLIC, Site
from tests.standins.model import Failure, ModelServer, call

BOT = {
    "reminders": True,
    "accepts": ["note"],
    "schedules": [
        {"name": "yearly", "cron": "0 0 1 1 *", "prompt": "Sum up.", "collects": ["note"]}
    ],
}


async def overhear(site, model):
    """Leave a note with a subject, a promise, a digest and a reaction, in a community apart."""
    there = {**HEARD, "community": "quarry", "room": "pit", **on(5)}
    async with site.open() as moss:
        for number in range(10):
            await moss.send(f"Stone number {number} is cut", "eve", **there)
        await moss.send("Eve is moving to Oban", "fay", **there)
        await moss.say("Ask me on the 21st how the exam went", "fay", **there | {"addressed": True})
        ((post,),) = site.sql("SELECT receipt_id FROM outbox")
        await moss.bot.db.write(reactions.react, moss.bot, "slack", post, "eve", "👎", added=True)
        model.always["digest"] = "- Eve cut stones."
        await learn(
            moss,
            model,
            note("Oban", "Eve", "Eve is moving to Oban."),
            note("21st", "Fay", "Ask Fay how the exam went.", due="2026-01-21"),
        )


async def live_a_little(site, model):
    async with site.open() as moss:
        notes = insert("human", "Has a dog.") + archive("The dog is called Pickle.", "pets")
        await use(moss, model, notes, "I adopted a greyhound", id="secret")
        await use(moss, model, replace("human", "a dog", "a greyhound"))
        await use(moss, model, call("set_reminder", text="Buy a lead", at="2031-07-01T09:00"))
        news = create("lore", "The gnome is Gerald.") + rethink("emotion", "curious 0.7: a gnome")
        await use(moss, model, news, "Meet our gnome", "bo", **PUBLIC)
        await use(
            moss, model, insert("human", "Plays the tuba."), "東京で演奏した", "bo", **CHANNEL
        )
        model.always["fold"] = "Facts:\n- It was a fine spring."
        await fold_all(moss)
        await use(moss, model, insert("human", "Keeps a pangolin."), "A pangolin!", "cy", id="gone")
        model.script(Failure(400, "This request is refused."))
        await moss.say("Is this parked?", "di")
        await asyncio.to_thread(site.run, "forget", "moss", "slack:cy", "--yes")
        await asyncio.to_thread(site.run, "emit", "note", '{"text": "The shed needs paint"}')
        await asyncio.to_thread(site.run, "pause", "moss")
        await moss.send("What is my dog called?", id="waiting")
        await moss.runtime.update_index()


def main():
    tests.site._ids = count(1_000_000)  # which no later test reaches, or its message is a repeat
    target = Path(__file__).with_name(version("denizen"))
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        site = Site(Path(folder) / "site", model)
        site.write_bot(sleep={})
        asyncio.run(overhear(site, model))
        site.write_bot(**BOT)
        asyncio.run(live_a_little(site, model))
        target.mkdir()
        site.run("export", "moss", target / "export.jsonl")
        (target / "trace.json").write_text(site.run("trace", "moss", "secret", "--json").stdout)
        shutil.copytree(site.data, target / "data", ignore=shutil.ignore_patterns("*.lock"))
        shutil.copy(site.folder / "bots" / "moss.yaml", target)


if __name__ == "__main__":
    main()
