"""From a thumbs-down to a story that keeps the correction, on the support example."""

from tests.adapters.web.console.browser import chromium, lacks, press, shows, visit
from tests.adapters.web.serving import serving
from tests.end_to_end.example_bots import idle, install, posted
from tests.end_to_end.processes import staged

RIGHT = "To export your data, open Settings and choose Export as CSV."
WRONG = "There is no export; write to support."


def answer(request):
    """A model that is right only if its prompt holds the answer."""
    if "refund" in request.said:
        return "I don't know."
    return RIGHT if RIGHT in request.text else WRONG


async def test_a_disliked_answer_is_corrected_and_its_story_goes_from_failing_to_passing(
    site, model
):
    model.always |= {"gate": "YES", "reply": answer}
    async with staged("discord", "slack") as stages:
        discord, workspace = stages["discord"], stages["slack"].workspace
        server, ada, channel = discord.server, discord.person("ada"), discord.channel("help")
        discord.bot.content_intent = True
        install(
            site,
            "support.yaml",
            stages,
            SLACK_TEAM_CHANNEL=workspace.add_channel("team", "group", []),
            DISCORD_SERVER=discord.guild.id,
            DISCORD_HELP_CHANNEL=channel.id,
            DISCORD_STAFF_ROLE=server.add_role(discord.guild, "team"),
        )
        async with serving(site) as (url, token, _), chromium(url, token) as page:
            for stage in stages.values():
                await stage.ready()
            server.say(ada, channel, "How do I export my data?")
            await posted(discord, WRONG)
            await idle(site)
            server.react(
                ada, next(m for m in channel.messages.values() if m.content == WRONG), "👎"
            )
            await shows(page, "discord: connected", "Disliked1", "1 needs your eye")

            await visit(page, "review")
            await shows(page, "disliked", "How do I export my data?", WRONG, "in help")
            await page.get_by_role("link", name="Open").click()
            await page.get_by_label("A good reply has").fill("Export as CSV")
            await press(page, "Draft the story")
            await shows(page, "holds real people's words", within="dialog")
            await page.get_by_label("Name", exact=True).fill("export")
            await press(page, "Save the story")
            await press(page, "Run")
            await shows(page, "stories/export.yamlfailed", WRONG)
            assert str(ada.id) not in (site.folder / "stories/export.yaml").read_text()

            await page.go_back()
            await page.get_by_label("The right answer").fill(RIGHT)
            await press(page, "Teach it")
            await shows(page, f"Your answer: {RIGHT}", "handled")
            await press(page, "Try again")
            await shows(page, "changed in substance", RIGHT, within="main [role=status]")

            await visit(page, "stories")
            await press(page, "Run all")
            await shows(page, "stories/export.yamlpassed", RIGHT)
            await visit(page, "review")
            await lacks(page, WRONG)
            server.say(ada, channel, "Can I get a refund?")
            await shows(page, "Can I get a refund?", "Asked 1 time", within=".split > :last-child")
        assert [post.text for post in await discord.posts()] == [WRONG, "I don't know."]
