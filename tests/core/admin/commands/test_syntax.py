import pytest
from hypothesis import given

from denizen.core.work.command_syntax import COMMANDS, parse_command
from tests.jumbles import jumble, seeded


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
        pytest.param("@a" + "," * 1_000_000 + "x", None, id="a flood of commas"),
        ("@moss,!help", ("help", "")),
        ("!LİNK", None),
        ("!ſhare", None),
    ],
)
def test_commands_and_plain_requests_are_told_from_talk(text, command):
    assert parse_command(text) == command


@seeded
@given(jumble("@a", " ", ",", ":", "!", "`", "\n", " B", "!LINK", "!lınk", "forget me", most=5))
def test_a_command_always_has_a_known_name(text):
    command = parse_command(text)
    assert command is None or command.name in COMMANDS


@pytest.mark.parametrize(
    ("text", "thing"),
    [
        ("please forget my locker code", "my locker code"),
        ("@moss Could you please forget about my divorce? Thanks", "my divorce"),
        ("Forget what I said about Bob.", "Bob"),
        ("I'd like you to delete everything I told you about my job, please", "my job"),
        ("forget that I live in Oslo", "I live in Oslo"),
        ("remove my address from your memory", "my address"),
        ("can you forget everything you know about me?", "me"),
        ("don't forget my birthday", None),
        ("forget it", None),
        ("forget about it", None),
        ("I always forget my password", None),
        ("did you forget my name?", None),
        ("forget what I said about Go, how is it done in Rust?", None),
        ("forget my last question", None),
        ("forget that I asked", None),
        ("forget my order and bring me tea", None),
        ("delete my reminder", None),
    ],
)
def test_a_request_to_forget_counts_only_whole_and_when_said_to_the_bot(text, thing):
    assert parse_command(text) == (thing and ("forget", thing))
    assert parse_command(text, addressed=False) is None
