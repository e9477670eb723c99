from dataclasses import replace

import pytest

from denizen import File, Refused, TryLater
from denizen.adapters.discord import Discord
from denizen.adapters.discord.content import extras
from denizen.adapters.discord.markup import to_discord
from denizen.adapters.discord.reading import HIDDEN_PARENT
from denizen.core.platform.splitting import split_reply
from tests.adapters.discord.kit import connected, heard, listening
from tests.adapters.kit import post
from tests.standins.discord.rest import too_many
from tests.standins.discord.world import ATTACH
from tests.support import eventually

EMBED = {"type": "rich", "title": "Build failed", "fields": [{"name": "Job", "value": "lint"}]}
SHOWN = "Embed:\n> Build failed\n> Job: lint"
POLL = {
    "question": {"text": "Tea?"},
    "answers": [{"answer_id": n, "poll_media": {"text": t}} for n, t in enumerate(["Yes", "No"])],
}
BUTTON = {"type": 2, "label": "Docs", "url": "https://a.test"}
SECTION = {"type": 9, "components": [{"type": 10, "content": "Hi"}], "accessory": BUTTON}


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        ({"embeds": [{"image": {"url": "x"}}]}, ["Embed:\n> [Image, not read]"]),
        ({"embeds": [{"type": "article", "title": "A page"}]}, []),
        ({"poll": POLL}, ["Poll: Tea?\n- Yes\n- No"]),
        (
            {
                "poll": POLL
                | {"results": {"is_finalized": True, "answer_counts": [{"id": 1, "count": 3}]}}
            },
            ["Closed poll: Tea?\n- Yes (votes: 0)\n- No (votes: 3)"],
        ),
        ({"sticker_items": [{"name": "Wave"}]}, ["[Sticker: Wave]"]),
        (
            {"components": [{"type": 17, "components": [SECTION]}]},
            ["Hi\n[Button: [Docs](https://a.test)]"],
        ),
        ({"components": [{"type": 3, "options": [{"label": "Red"}]}]}, ["[Menu: Red]"]),
        ({"components": [{"type": 13, "name": "a.zip"}]}, ["[Discord file, not read: a.zip]"]),
        ({"components": [{"type": 99}]}, ["[Discord unknown 99, not read]"]),
    ],
)
def test_each_thing_is_read_or_named(data, shown):
    assert extras(data, previews=False) == shown


async def test_a_reply_or_a_forward_brings_what_it_points_to(stage, host):
    server, ada, channel, ask = (
        stage.server,
        stage.person("ada"),
        stage.channel(),
        f"<@{stage.bot.id}>",
    )
    alert = server.relay("7", "CI", channel, "", extra={"embeds": [EMBED]})
    log = server.say(stage.person("bob"), channel, "", files=[server.upload("a.log", b"x", "")])
    pin = server.say(ada, channel, "", type=6)
    async with listening(stage, host, message_content=True) as adapter:
        asked = [
            await heard(host, server.say(ada, channel, ask, reply_to=s)) for s in (alert, pin, log)
        ]
        forward = {"message_snapshots": [{"message": {"content": "", "embeds": [EMBED]}}]}
        forwarded = await heard(
            host, server.say(ada, server.dm_channel(ada, stage.bot), "", extra=forward)
        )
        (file,) = asked[2].attachments
        assert (file.message_id, await adapter.download(file, 9)) == (log.id, b"x")
    assert (host.messages[alert.id].text, host.messages[alert.id].author) == (SHOWN, "bot")
    assert host.messages[pin.id].text == "[A notice from Discord: pins add]"
    assert forwarded.text == "Forwarded:\n> " + SHOWN.replace("\n", "\n> ")


async def test_the_model_is_told_of_a_message_that_discord_hid(stage, host):
    stage.bot.content_intent = False
    say, ada, channel = stage.server.say, stage.person("ada"), stage.channel()
    poll = say(ada, channel, "", extra={"poll": POLL})
    async with listening(stage, host):
        asked = await heard(host, say(ada, channel, f"<@{stage.bot.id}> well?", reply_to=poll))
    assert asked.text == f"@Moss well?\n\n{HIDDEN_PARENT}"


async def test_people_behind_a_webhook_are_told_apart(stage, host):
    channel, text = stage.channel(), f"<@{stage.bot.id}> hi"
    writers = [("Ada", "a1"), ("Bob", None), ("Ada", "b2"), ("Ada", "a1")]
    async with listening(stage, host):
        said = [
            await heard(host, stage.server.relay("7", n, channel, text, avatar=a))
            for n, a in writers
        ]
        answer = stage.server.relay("7", "App", channel, text, extra={"application_id": "7"})
        assert (await heard(host, answer)).author == "bot"
    assert [(m.name, m.author) for m in said] == [(name, "person") for name, _ in writers]
    assert len({m.user for m in said}) == 3
    assert said[0].user == said[3].user


async def test_mentions_go_ahead_of_history_that_is_rate_limited(stage, host, monkeypatch):
    for name in ("_PAGE_WAIT", "_HISTORY_WAIT"):
        monkeypatch.setattr(f"denizen.adapters.discord.intake.{name}", 0.3)
    monkeypatch.setattr("denizen.adapters.discord.intake._WAIT_AGAIN_AFTER", 1)
    missed = await stage.mention("ada", "missed")
    stage.server.rest.faults["history"].extend(too_many(25) for _ in range(50))
    async with listening(stage, host):
        live = await heard(host, await stage.mention("ada", "live"))
        assert host.deliveries == [live.id]
        stage.server.rest.faults.clear()
        await heard(host, missed)


async def test_people_s_reactions_to_the_bot_s_posts_are_reported(stage, host):
    server, ada, bob, channel = (
        stage.server,
        stage.person("ada"),
        stage.person("bob"),
        stage.channel(),
    )
    async with listening(stage, host, staff=[bob.id]):
        ours, theirs = (server.say(who, channel, "Hm.") for who in (stage.bot, ada))
        host.posted.add(ours.id)
        server.react(bob, theirs, "👍")
        server.react(bob, theirs, "👍", removed=True)
        server.react(stage.bot, ours, "🎉")
        server.react(ada, ours, "👎")
        server.react(bob, ours, {"id": "5", "name": "parrot"}, removed=True)
        await eventually(lambda: len(host.reactions) >= 2)
    assert host.reactions == [
        (ours.id, ada.id, "👎", False, False),
        (ours.id, bob.id, ":parrot:", True, True),
    ]


async def test_a_file_keeps_its_alt_text_and_lands_once_after_the_nonce_has_lapsed(stage, host):
    stage.server.rest.nonce_window = 0
    picture = post({"channel": stage.channel().id}, files=(File("a.png", b"one", "A chart."),))
    async with connected(stage, host) as adapter:
        stage.lose_next_response()
        with pytest.raises(TryLater):
            await adapter.send(picture)
        await adapter.send(replace(picture, maybe_sent=True))
        stage.channel().deny[stage.bot.id] = ATTACH
        with pytest.raises(Refused):
            await adapter.send(replace(picture, key="another"))
    (said,) = stage.server.said_by(stage.bot)
    assert (await stage.files(), said.files[0]["description"]) == ([b"one"], "A chart.")


@pytest.mark.parametrize("before", ["", "word " * 395 + "\n\n"], ids=["alone", "after text"])
def test_each_post_of_a_long_table_is_a_table(before):
    rows = "".join(f"| row {n} | {'long ' * 12}|\n" for n in range(60))
    table = f"{before}| Name | Note |\n|---|:-:|\n{rows}\nThe end."
    posts = list(map(to_discord, split_reply(table, Discord(token="t").fits)))
    assert len(tables := posts[bool(before) :]) > 1
    assert all(text.startswith("```\nName") and "|" not in text for text in tables)
    assert "".join(posts).count("row ") == 60
    assert posts[-1].endswith("```\n\nThe end.")


def test_wide_characters_keep_a_table_in_line():
    table = to_discord("| 名前 | n |\n|-|-|\n| abc | 1 |\n| 🌿 | 2 |")
    assert table.split("\n")[1:-1] == ["名前  n", "----  -", "abc   1", "🌿    2"]
