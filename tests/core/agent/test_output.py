import pytest
from hypothesis import given

from denizen.core.agent import output
from tests.jumbles import jumble, seeded

TOOLS = ["memory_insert", "conversation_search"]


@pytest.mark.parametrize(
    "raw",
    [
        "<think>plan</think>Hello.",
        "<THINKING>a <think>b</think> c</THINKING>\nHello.",
        "plan, whose opening tag was in the template</think>Hello.",
        "Hello.<think>cut off",
        "[THINK]plan[/THINK]Hello.",
        "<|channel|>analysis<|message|>plan<|end|><|channel|>final<|message|>Hello.",
        "Hello.<|im_end|><|im_start|>user",
        '<message from="you" time="now">Hello.</message>',
    ],
)
def test_reasoning_and_wrappers_are_removed(raw):
    assert output.without_reasoning(raw) == "Hello."


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "x", "arguments": {}}</tool_call>',
        'Sure! memory_insert(label="human", new_string="x")',
        '```json\n{"name": "roll", "arguments": {"sides": 6}}\n```',
        '{"tool": "conversation_search", "query": "x"}',
        "[TOOL_CALLS]memory_insert",
        '<function=roll>{"sides": 6}</function>',
        '<block label="human">Keeps bees.</block>',
    ],
)
def test_tool_syntax_and_echoes_are_recognized(text):
    assert output.has_machinery(text, TOOLS)


@pytest.mark.parametrize(
    "text",
    [
        "I think so. Use the `<think>` tag for that.",
        'Try this: `{"name": "Ada", "age": 3}`',
        "a < b && b > c",
        "There was no reply from the landlord, then?",
        "Write `print(x)` in a <div>.",
    ],
)
def test_ordinary_replies_pass_untouched(text):
    assert output.without_reasoning(text) == text
    assert not output.has_machinery(text, TOOLS)
    assert not output.is_silence(text)


@pytest.mark.parametrize("whole", ["<think>a secret plan</think>Hi there", "NO_REPLY"])
def test_a_stream_shows_only_what_will_be_posted(whole):
    final = "" if output.is_silence(whole) else output.without_reasoning(whole)
    for end in range(len(whole) + 1):
        assert final.startswith(output.so_far(whole[:end], TOOLS))


def test_an_object_is_found_after_prose_with_braces():
    text = 'Here {as you asked} is {"note": 1}, and then: {"facts": ["a {b}"]} ok?'
    assert output.find_object(text, "facts") == {"facts": ["a {b}"]}
    assert output.find_object('{"facts": [', "facts") is None


@seeded
@given(jumble("Hi ", "<think>plan</think>", "[THINK]plan[/THINK]", "<", "[", "{", "\n", most=6))
def test_no_moment_of_a_stream_shows_a_thought(whole):
    assert not any("plan" in output.so_far(whole[:end], TOOLS) for end in range(len(whole) + 1))


@seeded
@given(jumble("{", "}", '{"', '"', '{"a": ', "[", "\\", " text "))
def test_an_object_is_found_after_any_broken_one(before):
    assert output.find_object(before + '\n{"facts": [1]}', "facts") == {"facts": [1]}


def test_a_model_that_is_stuck_on_one_character_does_not_stall_the_stream():
    assert output.so_far("[" * 300_000 + " x", TOOLS).endswith("[ x")
