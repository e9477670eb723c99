"""`denizen run`, through the real SDKs: Bluesky's own servers, and stand-ins for the other two."""

import asyncio
import json
import re
import signal
import threading
from datetime import timedelta
from functools import partial

import pytest

from tests.end_to_end.processes import Run, staged, unfinished
from tests.launcher import FRESH
from tests.standins.discord.world import Said
from tests.standins.model import KEY, Failure, call

PETS = {"bluesky": "Biscuit", "discord": "Waffle", "slack": "Pickle"}


@pytest.fixture(autouse=True)
def one_reply_a_message(site):
    site.write_bot = partial(site.write_bot, batching=False)


def echo(request):
    return f"re {request.said.split()[-1]}"


def settings_of(stages):
    return {name: stage.settings for name, stage in stages.items()}


async def connected(run, *platforms, bot="moss"):
    await run.says(*(f"{bot} is on {name} as" for name in platforms))


async def texts(stage):
    return [post.text for post in await stage.posts()]


async def posted(run, stage, count):
    """The stage's posts, once there are at least this many."""

    async def enough():
        return posts if len(posts := await stage.posts()) >= count else None

    return await run.until(enough)


async def finished(run):
    assert await run.stop() == 0
    assert "Traceback" not in run.log


def errors(run):
    return [line for line in run.log.splitlines() if line.split()[1:2] == ["error"]]


async def test_a_mention_is_answered_and_remembered_after_a_restart(site, model, stages):
    def answer(request):
        if told := re.search(r"My cat is (\w+)", request.said):
            note = call("memory_insert", label="human", new_string=f"Has a cat, {told[1]}.")
            return "What a name." if request.results else note
        return " and ".join(re.findall(r"Has a cat, (\w+)", request.text)) or "No idea."

    model.always["reply"] = answer
    site.write_bot(platforms=settings_of(stages))
    async with Run(site, launcher=FRESH) as run:
        await connected(run, *stages)
        for name, stage in stages.items():
            await stage.mention("ada", f"My cat is {PETS[name]}")
        for stage in stages.values():
            await posted(run, stage, 1)
        await finished(run)
    async with Run(site, launcher=FRESH) as run:
        await connected(run, *stages)
        for stage in stages.values():
            await stage.mention("ada", "Who is my cat?", conversation="later")
        for stage in stages.values():
            await posted(run, stage, 2)
        await finished(run)
    for name, stage in stages.items():
        posts = [(post.conversation, post.text) for post in await stage.posts()]
        assert posts == [("main", "What a name."), ("later", PETS[name])]
        assert re.search(rf"post \d+ on {name} took", run.log)  # no SDK has silenced the log
    assert stages["bluesky"].proxy.calls["createSession"] == 1


async def test_a_first_start_skips_the_backlog_and_later_ones_catch_up(site, model, stages):
    model.always["reply"] = echo
    site.write_bot(platforms=settings_of(stages))
    for stage in stages.values():
        await stage.mention("ada", "backlog")
    async with Run(site) as run:
        await connected(run, *stages)
        for stage in stages.values():
            await stage.mention("ada", "live")
        for stage in stages.values():
            await posted(run, stage, 1)
        await run.stop(signal.SIGKILL)
    for stage in stages.values():
        await stage.mention("ada", "missed1")
        await stage.mention("bob", "missed2")
    async with Run(site) as run:
        for stage in stages.values():
            await posted(run, stage, 3)
        await finished(run)
    for stage in stages.values():
        assert await texts(stage) == ["re live", "re missed1", "re missed2"]


async def test_a_message_deleted_unseen_gets_no_reply_and_is_forgotten(site, model, stages):
    bluesky, discord, slack = stages.values()
    model.always["reply"] = lambda request: asyncio.Future()
    site.write_bot(platforms=settings_of(stages))
    async with Run(site) as run:
        await connected(run, *stages)
        post, snowflake, stamp = [await s.mention("ada", "regrettable") for s in stages.values()]
        await run.until(lambda: len(model.of("reply")) == 3)
    await (await bluesky.person("ada")).delete({"uri": post})
    discord.server.delete(discord.channel().messages[snowflake])
    slack.workspace.delete(*stamp.split(":"))
    model.always["reply"] = echo
    async with Run(site) as run:
        await run.until(lambda: not unfinished(site))
        await finished(run)
    assert [await texts(stage) for stage in stages.values()] == [[], [], []]
    assert site.sql("SELECT text FROM entry WHERE text NOT NULL") == []


async def test_a_dm_is_one_conversation_and_stays_out_of_channels(site, model):
    model.always["reply"] = echo
    async with staged("discord", "slack") as stages:
        site.write_bot(platforms=settings_of(stages))
        async with Run(site) as run:
            for stage in stages.values():
                await stage.ready()
                await stage.dm("ada", "my password is swordfish")
                await stage.dm("ada", "second")
                await posted(run, stage, 2)
                assert "swordfish" in model.last.text
                await stage.mention("ada", "what is my password")
                posts = await posted(run, stage, 3)
                assert "swordfish" not in model.last.text
                # On Slack, a post in a thread of the DM would be listed as "elsewhere".
                assert [post.conversation for post in posts] == ["dm:ada", "dm:ada", "main"]
            await finished(run)


async def test_what_is_broken_gets_one_line_each_and_stops_nothing_else(site, model, stages):
    model.always["reply"] = echo
    slack = stages["slack"]
    site.write_bot("locked", platforms={name: s.bad_settings for name, s in stages.items()})
    site.write_bot("typo", personna="x")
    unset = stages["discord"].settings | {"token": "${NOT_SET}"}
    site.write_bot(platforms={"slack": slack.settings, "discord": unset})
    async with Run(site) as run:
        await connected(run, "slack")
        await run.says(*(f"locked on {name}:" for name in stages))
        await slack.mention("ada", "hello")
        await posted(run, slack, 1)
        await finished(run)
    fixes = [
        *("platforms.bluesky.password", "platforms.discord.token", "platforms.slack.bot_token"),
        *(r"typo\.yaml:\d+.*persona", r"moss\.yaml:\d+.*NOT_SET"),
    ]
    assert len(errors(run)) == len(fixes)
    for fix in fixes:
        assert any(re.search(fix, line) for line in errors(run)), fix


async def test_it_exits_when_no_login_works(site, slack):
    site.write_bot(platforms={"slack": slack.bad_settings})
    async with Run(site) as run:
        assert await run.status() == 2
    (line,) = errors(run)
    assert "platforms.slack.bot_token" in line


async def test_messages_wait_for_the_model_and_their_author_is_told_once(site, model, slack):
    model.always["reply"] = Failure(503)
    site.configure(model={"retries": 0})
    site.write_bot(platforms={"slack": slack.settings}, limits={"outage_notice_seconds": 0})
    async with Run(site) as run:
        await slack.ready()
        await slack.mention("ada", "one")
        await slack.mention("ada", "two")
        await run.until(lambda: len(model.of("reply")) >= 2)
        model.always["reply"] = echo
        await posted(run, slack, 3)
        await finished(run)
    notice, *replies = await texts(slack)
    assert "I will answer as soon as I can" in notice
    assert replies == ["re one", "re two"]
    assert run.log.count("is unreachable or failing") == 1


@pytest.mark.parametrize("signals", [1, 2])
async def test_sigterm_finishes_the_turns_in_hand_and_a_second_leaves_them(
    site, model, stages, signals
):
    gate = threading.Event()

    async def slowly(request):
        while not gate.is_set():
            await asyncio.sleep(0.05)
        return echo(request)

    model.always["reply"] = slowly
    site.write_bot(platforms=settings_of(stages))
    async with Run(site) as run:
        await connected(run, *stages)
        for stage in stages.values():
            await stage.mention("ada", "first")
            await stage.mention("ada", "second")
        await run.until(lambda: len(model.of("reply")) == 3 and len(unfinished(site)) == 6)
        run.send_signal(signal.SIGTERM)
        await run.says("Stopping")
        if signals == 2:
            await run.stop()
        gate.set()
        assert await run.status() == 0
        assert "Traceback" not in run.log
    for stage in stages.values():
        assert await texts(stage) == (["re first"] if signals == 1 else [])
    async with Run(site) as run:
        await run.until(lambda: not unfinished(site))
        await finished(run)
    for stage in stages.values():
        assert await texts(stage) == ["re first", "re second"]


async def test_a_dry_run_posts_nothing_then_or_later(site, model, stages):
    model.always["reply"] = lambda r: Failure(503) if "unfinished" in r.said else echo(r)
    site.write_bot(platforms=settings_of(stages))
    async with Run(site, "run", "--dry-run") as run:
        await connected(run, *stages)
        for stage in stages.values():
            await stage.mention("ada", "rehearsal")
            await stage.mention("ada", "unfinished")
        await run.until(lambda: run.out.count("\n") == 3 and len(unfinished(site)) == 3)
        await finished(run)
    assert [json.loads(line)["would_post"] for line in run.out.splitlines()] == ["re rehearsal"] * 3
    model.always["reply"] = echo
    async with Run(site) as run:
        for stage in stages.values():
            await stage.mention("ada", "real")
        for stage in stages.values():
            await posted(run, stage, 1)
        await finished(run)
    for stage in stages.values():
        assert await texts(stage) == ["re real"]


async def test_bot_files_are_followed_and_a_broken_edit_changes_nothing(
    site, model, slack, discord
):
    model.always["reply"] = lambda request: re.search(r"I am (\w+)\.", request.text)[1]
    on_slack, on_discord = {"slack": slack.settings}, {"discord": discord.settings}
    site.write_bot(platforms=on_slack)
    async with Run(site) as run:
        await slack.ready()
        await slack.mention("ada", "Who are you?")
        await posted(run, slack, 1)

        site.write_bot(persona="I am Fern.", platforms=on_slack)
        await run.says("moss was reloaded")
        await slack.mention("ada", "And now?")
        await posted(run, slack, 2)

        (site.folder / "bots" / "moss.yaml").write_text("persona: [I am Broken.")
        await run.says("The last good version goes on")
        await slack.mention("ada", "And now?")
        await posted(run, slack, 3)
        assert slack.sockets.connections == 1

        site.write_bot("quill", platforms=on_discord)
        (site.folder / "bots" / "moss.yaml").unlink()
        await discord.ready()
        await discord.mention("ada", "Who are you?")
        await posted(run, discord, 1)
        await run.until(lambda: not slack.sockets.connected)
        await finished(run)
    assert await texts(slack) + await texts(discord) == ["Moss", "Fern", "Fern", "Quill"]


async def test_a_token_fixed_in_the_env_file_needs_no_restart(site, slack, discord):
    env = site.folder / ".env"
    env.write_text("DISCORD_TOKEN=not.the.token\n")
    from_env = discord.settings | {"token": "${DISCORD_TOKEN}"}
    site.write_bot(platforms={"slack": slack.settings, "discord": from_env})
    async with Run(site) as run:
        await run.says("Discord refused the token")
        env.write_text(f"DISCORD_TOKEN={discord.settings['token']}\n")
        await discord.ready()
        await discord.mention("ada", "hello")
        await posted(run, discord, 1)
        await finished(run)
    assert await texts(discord) == ["Noted."]


async def test_no_secret_reaches_a_log_a_post_or_the_store(site, model, stages):
    keys = ("password", "token", "bot_token", "app_token")
    every = [settings for s in stages.values() for settings in (s.settings, s.bad_settings)]
    secrets = {KEY, *(settings[key] for settings in every for key in keys if key in settings)}
    model.script(*[Failure(401, f"Incorrect API key provided: {KEY}")] * 3)
    site.configure(log={"level": "debug"})
    site.write_bot(platforms=settings_of(stages))
    site.write_bot("locked", platforms={name: s.bad_settings for name, s in stages.items()})
    async with Run(site) as run:
        await connected(run, *stages)
        for stage in stages.values():
            stage.fail_next(500)
            await stage.mention("ada", "hello")
        for stage in stages.values():
            await posted(run, stage, 1)
        await finished(run)
    assert "Incorrect API key provided: [secret]" in run.log
    assert len(site.sql("SELECT 1 FROM trace")) == 6  # each reply's, and its failed attempt's
    assert "eyJ" not in run.log  # how the tokens of a Bluesky session begin
    for secret in secrets:
        assert secret not in run.log + run.out
        assert site.files_holding(secret) == []


async def test_a_server_with_few_routes_and_old_ids_is_enough(site, model, stages):
    """As a proxy or a compatible server may be. A live event is new, whatever its id says."""
    bluesky, discord, slack = stages.values()
    for method in ("getSession", "getPostThread", "getRecord"):
        bluesky.proxy.faults[method].extend([404] * 10 if method == "getRecord" else [501] * 10)
    discord.server.rest.missing |= {"history", "channel", "member"}
    for method in ("history", "replies", "info", "members"):
        slack.broken[f"conversations.{method}"] = 404
    slack.broken |= {"users.info": "unknown_method", "users.conversations": "unknown_method"}
    site.write_bot(platforms=settings_of(stages))
    async with Run(site) as run:
        await connected(run, *stages)
        bluesky.lose_next_response()
        await bluesky.mention("ada", "hello")
        await discord.ready()
        old = Said("1001", discord.channel(), discord.person("ada"), "hi", users=[discord.bot])
        old.channel.messages[old.id] = old
        discord.server.gateway.publish_message("MESSAGE_CREATE", old)
        await slack.ready()
        year = int(timedelta(days=365).total_seconds())
        greeting = f"<@{slack.workspace.bot}> hi"
        slack.workspace.say(slack.channel, slack.person("ada"), greeting, age=year)
        for stage in stages.values():
            await posted(run, stage, 1)
        await run.until(lambda: not unfinished(site))
        await finished(run)
    for stage in stages.values():
        assert await texts(stage) == ["Noted."]


def heard(site, bot, message_id):
    key = f"message:%:{message_id}"
    return site.sql("SELECT 1 FROM job WHERE bot = ? AND key LIKE ?", bot, key)


async def test_two_bots_that_are_flagged_as_bots_stop_by_themselves(site, discord):
    server = discord.server
    users = {"moss": discord.bot, "quill": server.add_user("Quill", bot=True)}
    server.join(discord.guild, users["quill"])
    for name, user in users.items():
        user.content_intent = True
        settings = server.settings(user) | {"message_content": True}
        site.write_bot(name, platforms={"discord": settings})
    channel = discord.channel()
    async with Run(site) as run:
        await run.until(lambda: server.gateway.identifies == 2)
        server.say(users["quill"], channel, f"<@{discord.bot.id}> hello")

        def over():
            last = channel.messages[channel.last_message_id]
            listener = "moss" if last.author is users["quill"] else "quill"
            quiet = heard(site, listener, last.id) and not unfinished(site)
            return quiet and last.id == channel.last_message_id

        await run.until(over)
        await finished(run)
    assert len(channel.messages) == 1 + 2 * 4
    assert "limits.bot_exchanges" in run.log


async def test_two_bots_that_are_not_flagged_stop_by_themselves(site):
    async with staged("bluesky") as one, staged("bluesky") as other:
        bots = {"moss": one["bluesky"], "quill": other["bluesky"]}
        for name, stage in bots.items():
            site.write_bot(name, platforms={"bluesky": stage.settings}, limits={"exchanges": 3})
        async with Run(site) as run:
            await run.says("moss is on bluesky", "quill is on bluesky")
            await bots["quill"].bot.post("hello", to=bots["moss"].bot)

            async def over():
                said = [await stage.posts() for stage in bots.values()]
                pairs = zip(reversed(bots), said, strict=True)
                all_heard = all(heard(site, bot, post.id) for bot, posts in pairs for post in posts)
                quiet = all_heard and not unfinished(site)
                return quiet and said == [await stage.posts() for stage in bots.values()] and said

            moss, quill = await run.until(over)
            await finished(run)
    assert [post.text for post in moss][:3] == ["Noted."] * 3
    assert len(moss) == 4 and len(quill) == 5  # each says once that it stops; quill also began
    assert "limits.exchanges" in run.log
