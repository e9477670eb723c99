import json
from datetime import timedelta
from importlib.resources import files

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from denizen.config.loader import load_config
from denizen.config.schema import schemas
from denizen.core.admin.stories.format import Played, Say, StoryFile
from denizen.core.admin.stories.loading import load_story
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Message

HI = "- user: ada\n  text: Hi\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "bots").mkdir()
    (tmp_path / "bots/moss.yaml").write_text("persona: Hi")
    (tmp_path / "denizen.yaml").write_text("model: openai/stand-in")
    (tmp_path / "bad.jsonl").write_text('{"user": "a", "text": "b"}\n{"text": "c"}\n')

    def story(steps, top="bot: moss\nsteps:\n", encoding="utf-8"):
        (tmp_path / "s.yaml").write_text(top + steps, encoding)
        return load_story(tmp_path / "s.yaml", load_config(tmp_path))

    return story


@pytest.mark.parametrize(
    "text",
    [
        *("9:30", "no", "007", "true", "False", "null", "~", "1.50", "1e3", "0x1F", "1_000"),
        *("+44", ".inf", "2026-01-05", "${HOME}", "café ☕"),
    ],
)
def test_text_stays_text(read, text):
    lines = [f"{key}: {text}" for key in ("user", "text", "answer")]
    lines += ["expect:", f"  reply_has: {text}", "  prompt_lacks:", f"  - {text}"]
    (step,) = read("- " + "\n  ".join(lines), encoding="utf-16").steps
    assert (step.messages[0].user, step.messages[0].text, step.keys.answer[0].text) == (text,) * 3
    assert step.keys.expect.reply_has == step.keys.expect.prompt_lacks == [text]


def test_flags_merges_and_arguments_keep_their_meaning(read):
    first, second = read(
        "- &ada {user: ada, text: Hi, addressed: no, thread: null, room: 12}\n"
        "- {<<: *ada, text: Bye, answer: {tool: t, arguments: {n: 1, ok: true, code: 007}}}"
    ).steps
    message = second.messages[0]
    assert (message.text, message.addressed, message.thread) == ("Bye", False, None)
    assert message.room == "12" and message.id != first.messages[0].id
    assert second.keys.answer[0].arguments == {"n": 1, "ok": True, "code": "007"}


@pytest.mark.parametrize(
    ("text", "hours"),
    [("3 days", 72), ("1h30m", 1.5), ("1 Week", 168), ("1 day and 2 hours", 26), ("0.5 hr", 0.5)],
)
def test_a_wait_is_a_length_of_time(read, text, hours):
    assert read(f"- wait: {text}").steps[0].keys.wait == timedelta(hours=hours)


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ("", ":2: steps: is required"),
        ("- hello", ":3: steps.0: should be a message"),
        ("- wait: 3", ":3: steps.0.wait: write a number and a unit"),
        ("- wait: -3 days", "write a number and a unit"),
        ("- wait: 999999 years", "over 50 years"),
        ("- wiat: 3 days", "did you mean 'wait'"),
        ("- {wait: 1d, skip: naps}", "unknown kind 'naps'"),
        ("- {user: ada, text: Hi, Bob}", ":3: steps.0.text: inside braces, a comma ends"),
        ("- user: ada\n  text: We are #1", ":4: steps.0.text: YAML drops"),
        ("- {text: Hi}", ":3: steps.0.user: is required"),
        (HI + "  audiance: public", ":5: unknown key 'audiance'; did you mean 'audience'"),
        (HI + "  time: 9:30", ":5: steps.0.time"),
        (HI + "  expect:\n  reply_has: x", ":6: unknown key 'reply_has'"),
        (HI + "  expect:\n    reply_has:", ":6: steps.0.expect.reply_has.0: is empty"),
        (HI + "  expect:\n    reply_lacks: []", ":6: steps.0.expect.reply_lacks: is an empty list"),
        (HI + "  expect:\n    reply_matches: (", "not a regular expression"),
        (HI + "  expect:\n    memory: {person: ada}", "checks nothing"),
        (HI + "  expect:\n    memory: {person: adda, lacks: x}", "did you mean 'ada'"),
        (HI + "  expect:\n    memory: {room: attic, lacks: x}", "has the room 'attic'"),
        ((HI + "  id: 1\n") * 2, ":8: steps.1.id: is used twice"),
        ("- load: absent.jsonl", "absent.jsonl: cannot be read"),
        ("- load: bad.jsonl", "bad.jsonl:2: user: is required"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, steps, said):
    with pytest.raises(OperatorError) as raised:
        read(steps)
    assert said in str(raised.value)


def test_an_unknown_bot_is_named(read):
    with pytest.raises(OperatorError, match=r":1: bot: .*did you mean 'moss'"):
        read(HI, top="bot: mos\nsteps:\n")


def test_a_step_takes_every_key_of_a_message_line():
    ours = Say.model_fields.keys() - Played.model_fields.keys() - {"gate"}
    assert ours == Message.model_fields.keys() - {"route", "overheard", "trigger"}


def test_the_schema_takes_the_example_and_refuses_mistakes():
    schema = json.loads(json.dumps(schemas({}, story=StoryFile)["story.schema.json"]))
    Draft202012Validator.check_schema(schema)
    story = YAML(typ="safe").load(
        (files("denizen.core.admin.stories") / "example.yaml").read_text()
    )
    story["steps"][0] |= {"answer": ["Hi", {"tool": "t"}], "expect": {"reply_has": 7, "calls": "t"}}
    assert Draft202012Validator(schema).is_valid(story)
    story["steps"][0]["expect"] = {"reply_hs": "x"}
    assert not Draft202012Validator(schema).is_valid(story)
