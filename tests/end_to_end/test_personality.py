"""The story of `bots/examples/personality.yaml`, on Bluesky's own servers."""

import asyncio
from contextlib import asynccontextmanager
from importlib.resources import files

import yaml

from denizen.config.loader import load_config
from denizen.core.app.runtime import Runtime
from denizen.core.app.service import Service
from tests.media import png
from tests.standins.bluesky import Stage
from tests.standins.model import call
from tests.support import eventually

EXAMPLE = files("denizen") / "bots" / "examples" / "personality.yaml"


@asynccontextmanager
async def running(site, stage, owner):
    """The example, pointed at the stage, with an owner and a model that can see."""
    keys, ours = yaml.safe_load(EXAMPLE.read_text("utf-8")), stage.settings
    keys["platforms"]["bluesky"] |= {
        k: ours[k] for k in ("service", "chat_service", "poll_seconds")
    }
    site.write_bot(**keys, owners=[f"bluesky:{owner.did}"], attachments={"vision": True})
    login = f"BLUESKY_HANDLE={ours['handle']}\nBLUESKY_PASSWORD={ours['password']}\n"
    (site.folder / ".env").write_text(login)
    runtime, stop = Runtime(load_config(site.config)), asyncio.Event()
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(Service(runtime).run(stop))
            await eventually(lambda: stage.chat.calls["getLog"] > 1)
            yield
            stop.set()
    finally:
        await asyncio.to_thread(runtime.close)


async def test_a_personality_learns_a_regular_and_follows_the_network(site, model):
    async with Stage(dms=True) as stage:
        ada, olga = await stage.person("ada"), await stage.person("olga")
        await ada.create("app.bsky.actor.profile", {"description": "Beekeeper"}, rkey="self")
        await ada.post("The hive swarmed today")

        async def posted(text):
            async def found():
                return next((p for p in await stage.posts() if p.text.startswith(text)), None)

            return await eventually(found)

        async with running(site, stage, olga):
            # She introduces herself, with a picture, and it takes to her.
            model.script(
                call("memory_insert", label="human", new_string="Has a dog, Biscuit")
                + call("bluesky_like")
                + call("bluesky_follow"),
                "A fine dog.",
            )
            image = {"alt": "a terrier asleep", "image": await ada.upload(png())}
            embed = {"$type": "app.bsky.embed.images", "images": [image]}
            first = await ada.post("meet Biscuit", to=stage.bot, embed=embed)
            await posted("A fine dog.")
            assert "a terrier asleep" in model.last.text
            assert "data:image/" in str(model.last.messages)
            assert "bluesky_post" not in model.last.tools
            [like] = await eventually(lambda: stage.bot.records("app.bsky.feed.like"))
            [follow] = await eventually(lambda: stage.bot.records("app.bsky.graph.follow"))
            assert (like["subject"]["uri"], follow["subject"]) == (first["uri"], ada.did)

            # She tells it a secret. The answer is longer than a post, and its response is lost.
            dm, long = stage.chat.open(ada, stage.bot), "Safe with me. " * 50 + "Truly."
            model.script(call("memory_insert", label="human", new_string="Moving to Oslo"), long)
            stage.proxy.faults["sendMessage"].append("lose")
            stage.chat.say(dm, ada, "between us, I am moving to Oslo")
            await eventually(lambda: stage.chat.calls["getMessages"])
            assert "Biscuit" in model.last.text and "1,000 characters" in model.last.text
            assert "bluesky_like" not in model.last.tools

            # In public it draws on her profile, her posts and its memory, but not on the secret.
            model.script(call("bluesky_profile"), "You keep bees. " * 25 + "And Biscuit.")
            await stage.mention("ada", "what do you know about me?", "asked")
            await eventually(lambda: len(stage.proxy.written) >= 6)
            for known in ("Beekeeper", "The hive swarmed today", "Has a dog, Biscuit"):
                assert known in model.last.text
            assert "Oslo" not in model.last.text
            top, rest = [post for post in await stage.posts() if post.conversation == "asked"]
            assert rest.record["reply"]["parent"]["uri"] == top.id
            assert rest.text.endswith("And Biscuit.")

            # Its owner has it read the timeline and post. Ada is named, but not notified.
            model.script(
                call("bluesky_feed"),
                call("memory_insert", label="network", new_string="Swarming season")
                + call("bluesky_post", text=f"Swarms everywhere, says @{ada.handle}"),
                "Posted.",
            )
            await stage.mention("olga", "post about what is going on", "news")
            news = await posted("Swarms everywhere")
            await posted("Posted.")
            assert "The hive swarmed today" in model.last.results[0]
            assert news.record.keys() == {"$type", "text", "createdAt"}

        assert dm.said_by(stage.bot) == [long]
        assert len(await stage.posts()) == 5
        [profile] = await stage.bot.records("app.bsky.actor.profile")
        assert profile["labels"]["values"] == [{"val": "bot"}]
        assert stage.network.outside_hosts() == []
