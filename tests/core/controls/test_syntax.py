import pytest

from denizen.core.controls.syntax import parse_command


@pytest.mark.parametrize(
    "mention",
    ["", "@moss.test ", "@moss ", "@Moss: ", "@Moss Bot ", "@Moss 🌿 (bot) ", "@moss @fern\n"],
)  # fmt: skip
def test_a_command_is_found_behind_each_platforms_mention(mention):
    assert parse_command(f"{mention}!forget my bees") == ("forget", "my bees")
    assert parse_command(f"{mention}`!confirm`") == ("confirm", "")


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("!MEMORY", ("memory", "")),
        ("/memory 2 @moss", ("memory", "2")),
        ("!confirm.", ("confirm", "")),
        ("!teach The admin is @bob", ("teach", "The admin is @bob")),
        ("@moss Please forget me.", ("forget", "me")),
        ("forget me @moss", ("forget", "me")),
        ("Don’t remember me", ("optout", "")),
        ("@moss Don't forget me", None),
        ("@moss what does !forget do?", None),
        ("!forgetful", None),
        ("you don't remember me?", None),
        pytest.param("@a " * 13_000 + " " * 1000 + "x", None, id="a flood of mentions"),
    ],
)
def test_commands_and_plain_requests_are_told_from_talk(text, command):
    assert parse_command(text) == command
