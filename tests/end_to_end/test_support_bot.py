"""The story of `bots/examples/support.yaml`, through discord.py and Bolt."""

import re
from datetime import UTC, datetime

from denizen.adapters.terminal.backfilling import backfill
from tests.end_to_end.example_bots import idle, install, opened, posted, serving
from tests.standins.model import call
from tests.support import eventually

FIX = "To export, open Settings and choose Export as CSV."
SECRET = "My card ending 4242 was charged twice"


def gate(request):
    return "YES" if "?" in request.said or "500" in request.said else "NO"


def answer(request):
    """A model that does as it is told, and says only what its prompt and tools gave it."""
    said = request.said
    if "export" in said:
        return f"As staff said: {FIX}" if FIX in request.text else "I do not know."
    if "500" in said and not request.results:
        known = re.search(r'<incident id="([^"]+)"', request.text)
        return call("alert_team", summary=said, incident=known and known[1])
    if "500" in said:
        return f"Sorry about that. {request.results[-1]}"
    if "today" in said and not request.results:
        today = f"{datetime.now(UTC):%Y-%m-%d}"
        return call("conversation_search", query="", start_date=today, limit=30)
    if "today" in said:
        return f"Today: {request.results[-1].count('error 500')} mentions of an error."
    return "Noted."


async def test_a_support_bot_helps_stands_down_alerts_and_reports(site, model, discord, slack):
    model.always |= {"gate": gate, "reply": answer}
    server, stages = discord.server, {"discord": discord, "slack": slack}
    ada, bob, mod = map(discord.person, ["ada", "bob", "mod"])
    discord.bot.content_intent, channel = True, discord.channel("help")
    discord.guild.members[mod].append(role := server.add_role(discord.guild, "team"))
    lead = slack.person("Lead")
    team = slack.workspace.add_channel("team", "group", [lead])
    ids = {"SERVER": discord.guild.id, "HELP_CHANNEL": channel.id, "STAFF_ROLE": role}
    variables = {f"DISCORD_{name}": value for name, value in ids.items()}
    install(site, "support.yaml", stages, SLACK_TEAM_CHANNEL=team, **variables)

    async def taken(said):
        await eventually(lambda: site.sql("SELECT 1 FROM entry WHERE ref = ?", said.id))
        await idle(site)

    # What staff answered before the bot came is loaded, and gets no reply.
    server.say(mod, server.add_thread(channel, "exports"), FIX)
    async with opened(site) as runtime:
        await backfill(runtime, await runtime.open_bot("moss"), None)
    assert model.requests == []

    async with serving(site, stages):
        # It lets small talk pass, and answers a question from what staff once said.
        await taken(server.say(bob, channel, "good morning all"))
        server.say(ada, channel, "How do I export my data?")
        await posted(discord, f"As staff said: {FIX}")

        # Once staff are in a thread, it keeps out.
        thread = server.add_thread(channel, "billing")
        server.say(mod, thread, "I will take this one")
        await taken(server.say(bob, thread, "Can you see my invoice?"))
        assert len(await discord.posts()) == 1

        # Two people hit one problem, and the team hears of it once.
        first = server.say(ada, channel, "Login gives error 500")
        await posted(discord, "Sorry about that. The team will be alerted")
        server.say(bob, channel, "cannot sign in, just a 500 page")
        await posted(discord, "Sorry about that. The team knows")
        await idle(site)
        [(room, alert)] = slack.workspace.posts()
        assert room == team and "Login gives error 500" in alert["text"]
        assert f"discord.com/channels/{discord.guild.id}/{channel.id}/{first.id}" in alert["text"]

        # A DM is answered, and can raise no alert.
        await discord.dm("ada", SECRET)
        await posted(discord, "Noted.")
        assert "alert_team" not in model.last.tools

        # The team's room reads the day on Discord, but for the DM.
        slack.workspace.say(team, lead, f"<@{slack.workspace.bot}> what did users run into today?")
        await posted(slack, "Today:")
        [found] = model.last.results
        assert all(words in found for words in ("error 500", "500 page", "invoice", first.id))
        assert "ending 4242" not in model.last.text

        # No other room on Slack does.
        await slack.mention("Lead", "what did users run into today?")
        await posted(slack, "Today: 0")
        assert "invoice" not in model.last.text

        # A person asks what it holds, and only they see the answer.
        await eventually(lambda: server.interactions.registered)
        typed = server.interactions.type(discord.bot, ada, channel, "memory")
        assert "Messages of yours" in await eventually(lambda: typed.original)
    assert len(await discord.posts()) == 4
