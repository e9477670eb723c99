import pytest

from denizen.adapters.slack.content import mentioned, words
from denizen.adapters.slack.markup import to_text


def plain(text):
    return {"type": "plain_text", "text": text}


def rich(kind, *elements, **fields):
    return {"type": f"rich_text{kind}", "elements": list(elements), **fields}


SAID = rich("_section", {"type": "text", "text": "a < b "}, {"type": "user", "user_id": "U2"})


@pytest.mark.parametrize(
    ("block", "shown"),
    [
        ({"type": "header", "text": plain("<!here> & co")}, "<!here> & co"),
        (
            {
                "type": "section",
                "text": {"type": "mrkdwn", "text": "*db-1* is <https://a.test|down>"},
                "fields": [plain("Disk: 98%")],
                "accessory": {"type": "button", "text": plain("Ack"), "value": "unseen"},
            },
            "*db-1* is [down](https://a.test)\nDisk: 98%\n[Button: Ack]",
        ),
        ({"type": "context", "elements": [plain("a"), plain("b")]}, "a\nb"),
        ({"type": "image", "alt_text": "Load", "image_url": "x"}, "[Image, not read: Load]"),
        ({"type": "markdown", "text": "**hi**"}, "**hi**"),
        (rich("", rich("_list", SAID, style="ordered")), "1. a < b @U2"),
        (rich("", rich("_preformatted", {"type": "text", "text": "x"})), "```\nx\n```"),
        (
            {
                "type": "table",
                "rows": [[{"type": "raw_text", "text": "n"}, {"type": "raw_number", "value": 0}]],
            },
            "n | 0",
        ),
        (
            {
                "type": "actions",
                "elements": [{"type": "overflow", "options": [{"text": plain("Mute")}]}],
            },
            "[Input: Mute]",
        ),
        ({"type": "carousel", "elements": [{"type": "card", "title": plain("One")}]}, "One"),
        ({"type": "plan", "title": "Do", "tasks": [{"task_id": "1", "title": "it"}]}, "Do\nit"),
        ({"type": "call", "call_id": "R1"}, "[Slack call, not read]"),
        ({"type": "data_visualization", "title": "Q3"}, "[Slack data visualization, not read: Q3]"),
        ({"type": "divider"}, "the notification"),
    ],
)
def test_a_block_is_read_or_named(block, shown):
    raw = {"bot_id": "B1", "text": "the notification", "blocks": [block]}
    assert to_text(words(raw), {}) == shown


def test_what_a_person_typed_is_read_once_with_the_table_that_they_pasted():
    table = {"blocks": [{"type": "table", "rows": [[{"type": "raw_text", "text": "cell"}]]}]}
    raw = {"text": "*hi* <@U2>", "blocks": [rich("", SAID)], "attachments": [table]}
    assert words(raw) == "*hi* <@U2>\n\ncell"


def test_a_mention_counts_in_a_block_and_not_in_a_forward():
    forward = {"is_share": True, "text": "<@U3>"}
    assert mentioned({"bot_id": "B", "blocks": [rich("", SAID)], "attachments": [forward]}) == [
        "U2"
    ]


async def test_a_mention_under_an_alert_brings_the_alert(stage, bot):
    space, field = stage.workspace, {"title": "Host", "value": "db-1"}
    attachments = [{"title": "Disk full", "fields": [field], "fallback": "x"}, {"fallback": "Oh"}]
    fields = {"subtype": "bot_message", "bot_id": "B3", "attachments": attachments}
    alert = space.say(stage.channel, None, "", **fields)
    await bot.hear(stage.channel, stage.person("Ada"), f"<@{space.bot}> why?", alert)
    assert bot.host.messages[f"{stage.channel}:{alert}"].text == "Disk full\nHost: db-1\n\nOh"


async def test_a_mention_takes_the_latest_file_since_the_bot_spoke(stage, bot):
    space, ada, bob, ask = stage.workspace, *map(stage.person, "AB"), f"<@{stage.workspace.bot}> ?"

    def share(name, thread=None):
        files = [stage.upload(name, b"boom", "text/plain")]
        return space.say(stage.channel, bob, "", thread, subtype="file_share", files=files)

    async def files():
        message = await bot.hear(stage.channel, ada, ask, root)
        assert all(file.message_id in bot.host.messages for file in message.attachments)
        return [(file.name, file.message_id.partition(":")[2]) for file in message.attachments]

    root = share("one.log")
    assert await files() == [("one.log", root)]
    space.say(stage.channel, space.bot, "It broke.", root)
    assert await files() == []
    later = share("two.log", root)
    assert await files() == [("two.log", later)]


async def test_people_behind_a_bridge_are_told_apart(stage, bot):
    bridge = {"subtype": "bot_message", "bot_id": "B3", "bot_profile": {"name": "irc"}}
    text = f"<@{stage.workspace.bot}> hi"
    said = [await bot.hear(stage.channel, None, text, username=n, **bridge) for n in "ABA"]
    assert said[0].user == said[2].user != said[1].user
    assert [(m.name, m.author) for m in said] == [(name, "person") for name in "ABA"]


@pytest.mark.parametrize("sender", ["USLACK", "USLACKBOT"])
async def test_a_notice_from_slack_is_ignored(stage, bot, sender):
    space = stage.workspace
    space.users[sender] = {"id": sender, "team_id": "T1", "name": "slack"}
    dm = space.add_channel("", "im")
    space.say(dm, sender, "You were removed from #help")
    last = await bot.hear(dm, stage.person("Ada"), "hi")
    assert list(bot.host.messages) == [last.id]
