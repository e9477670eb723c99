"""The story of `bots/examples/personality.yaml`, on Bluesky's own servers."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import yaml

from denizen.config.loader import load_config
from denizen.core.app.runtime import Runtime
from denizen.core.app.service import Service
from tests.end_to_end.example_bots import posted
from tests.media import png
from tests.standins.bluesky import Stage
from tests.standins.model import call
from tests.support import eventually

EXAMPLE = files("denizen") / "bots" / "examples" / "personality.yaml"


@asynccontextmanager
async def running(site, stage, owner, **more):
    """The example, pointed at the stage, with an owner and a model that can see."""
    keys, ours = yaml.safe_load(EXAMPLE.read_text("utf-8")), stage.settings
    keys["platforms"]["bluesky"] |= {
        k: ours[k] for k in ("service", "appview", "chat_service", "poll_seconds")
    }
    site.write_bot(**keys | more, owners=[f"bluesky:{owner.did}"], attachments={"vision": True})
    login = f"BLUESKY_HANDLE={ours['handle']}\nBLUESKY_PASSWORD={ours['password']}\n"
    (site.folder / ".env").write_text(login)
    runtime, stop = Runtime(load_config(site.config)), asyncio.Event()
    runtime.keeps_time = False  # so that a schedule runs only when a test says
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(Service(runtime).run(stop))
            await eventually(lambda: stage.chat.calls["getLog"] > 1)
            yield runtime
            stop.set()
    finally:
        await asyncio.to_thread(runtime.close)


async def test_a_personality_learns_a_regular_and_follows_the_network(site, model):
    async with Stage(dms=True) as stage:
        ada, olga = await stage.person("ada"), await stage.person("olga")
        await ada.create("app.bsky.actor.profile", {"description": "Beekeeper"}, rkey="self")
        await ada.post("The hive swarmed today")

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
            await posted(stage, "A fine dog.")
            assert "a terrier asleep" in model.last.text
            assert "data:image/" in str(model.last.messages)
            assert not {"bluesky_post", "bluesky_quote", "bluesky_reply"} & set(model.last.tools)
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
                call("memory_insert", label="storylines", new_string="Swarming season")
                + call("bluesky_post", text=f"Swarms everywhere, says @{ada.handle}"),
                "Posted.",
            )
            await stage.mention("olga", "post about what is going on", "news")
            news = await posted(stage, "Swarms everywhere")
            await posted(stage, "Posted.")
            assert "The hive swarmed today" in model.last.results[0]
            assert news.record.keys() == {"$type", "text", "createdAt"}

        assert dm.said_by(stage.bot) == [long]
        assert len(await stage.posts()) == 5
        [profile] = await stage.bot.records("app.bsky.actor.profile")
        assert profile["labels"]["values"] == [{"val": "bot"}]
        assert stage.network.outside_hosts() == []


async def test_its_schedules_keep_a_journal_follow_up_and_open_a_thread(site, model):
    def at(hour, days):
        return datetime.now(UTC).replace(hour=hour, minute=30) + timedelta(days)

    async with Stage(dms=True) as stage:
        ada, bob = await stage.person("ada"), await stage.person("bob")
        await stage.bot.create("app.bsky.graph.follow", {"subject": bob.did})
        untagged = await bob.post("Swifts are back over the river")
        async with running(site, stage, bob) as runtime:
            model.script("Good luck.")
            tagged = await stage.mention("ada", "off to catch my swarm", "swarm")
            await posted(stage, "Good luck.")
            await runtime.tell_time(at(12, 1))  # the schedules count from here

            model.script(
                call("bluesky_feed") + call("bluesky_feed", feed="mentions"),
                call("memory_insert", label="storylines", new_string="The swifts are back")
                + call("memory_insert", label="regulars", new_string="Ada chases bees")
                + call("archival_memory_insert", content="A day of swifts.", tags=["journal"])
                + call("bluesky_reply", link=untagged["uri"], text="Lovely.")
                + call("bluesky_reply", link=tagged, text="Did you catch them?"),
                "All done.",
            )
            await runtime.tell_time(at(21, 1))
            assert (await posted(stage, "Did you catch them?")).conversation == "swarm"
            timeline, mentions, *_, refused, _ = model.last.results
            assert "Swifts are back" in timeline and "catch my swarm" in mentions
            assert "only a post that tagged you" in refused
            offered = {name[8:] for name in model.last.tools if name.startswith("bluesky_")}
            assert offered == {"profile", "search", "feed", "reply", "quote"}

            model.script("Swifts sleep on the wing. " * 15 + "Imagine.")
            await runtime.tell_time(at(9, 2))
            await eventually(lambda: len(stage.proxy.written) >= 5)  # with the profile's label
            for known in ("The swifts are back", "Ada chases bees"):
                assert known in model.last.text
            assert not {"bluesky_reply", "bluesky_quote"} & set(model.last.tools)
            _, _, top, rest = await stage.posts()
            assert "reply" not in top.record and rest.record["reply"]["root"]["uri"] == top.id

            model.script("They do.")
            opened = next(one for one in await stage.bot.posts() if one["uri"] == top.id)
            await ada.post("Really?", to=stage.bot, under=opened)
            await posted(stage, "They do.")
            assert "Swifts sleep on the wing" in model.last.text
        assert site.sql("SELECT tag FROM tag") == [("journal",)]
        assert len(await stage.posts()) == 5


async def test_many_small_threads_are_learned_from_together(site, model):
    async with Stage(dms=True) as stage:
        async with running(site, stage, await stage.person("ada"), sleep={"enabled": True}):
            for number in range(10):
                await stage.mention(
                    ("ada", "bob")[number % 2], f"I have {number} hives", str(number)
                )
            await eventually(lambda: model.of("learn"))
        [learning] = model.of("learn")
        assert all(f"I have {number} hives" in learning.text for number in range(10))
        assert site.sql("SELECT count(*) FROM job WHERE kind = 'sleep'") == [(1,)]


async def test_a_tools_image_is_posted_once_and_a_reminder_mentions_its_owner(site, model):
    (site.folder / "drawing.py").write_text(
        "from denizen import File\n\n\n"
        'def draw() -> File:\n    """Draw."""\n'
        f"    return File('square.png', {png()!r}, 'A red square.')\n"
    )
    async with Stage(dms=True) as stage:
        ada = await stage.person("ada")
        async with running(site, stage, ada, tools=["drawing.py"], reminders=True) as runtime:
            await eventually(lambda: stage.proxy.written)  # the profile's label
            stage.lose_next_response()
            soon = datetime.now(UTC) + timedelta(hours=1)
            model.script(
                call("draw") + call("set_reminder", text="Tea", in_minutes=60), "Here.", "Tea time."
            )
            await stage.mention("ada", "draw, and remind me of tea")
            [image] = (await posted(stage, "Here.")).record["embed"]["images"]
            await runtime.tell_time(soon + timedelta(hours=1))
            await posted(stage, f"@{ada.handle} Tea time.")
        assert (image["alt"], await stage.files()) == ("A red square.", [png()])
        assert await stage.notified() == [ada.did]
