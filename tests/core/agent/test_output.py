from dataclasses import replace

import pytest
from hypothesis import given

from denizen.core.agent import output
from denizen.core.agent.output import Output, OutputParser
from denizen.core.agent.prompt import MEMORY_READ
from denizen.core.agent.text_calls import Call
from tests.jumbles import jumble, seeded

TOOLS = {
    "memory_insert": {"properties": {"label": {"type": "string"}, "line": {"type": "integer"}}},
    "conversation_search": {},
}
PARSER = OutputParser(
    TOOLS, "moss", ["curious", "cheerful"], asked="Who is there?", speakers=["Noor"]
)
ARGUMENTS = '{"label": "12", "line": 3}'
CALL = f'{{"name": "memory_insert", "arguments": {ARGUMENTS}}}'


@pytest.mark.parametrize(
    "raw",
    [
        "<think>plan</think>Hello.",
        "<think> the plan has a ``` and a `</think>` in it\n</think>\n\nHello.",
        "<THINKING>a <think>b</think> c</THINKING>\nHello.",
        "plan, whose opening tag was in the template</think>Hello.",
        "plan. I answer:\n</think>\n\nHello.",
        "Hello.<think>cut off",
        "<think>a</think>\n<think>b</think>Hello.",
        "[THINK]plan[/THINK]Hello.",
        "◁think▷plan◁/think▷Hello.",
        "<mm:think>plan</mm:think>Hello.",
        "<think:opensource>plan</think:opensource>Hello.",
        "<think>plan</think>\n<answer>\nHello.\n</answer>",
        "<|channel>thought\nplan<channel|>Hello.<turn|>",
        "<|inner_prefix|>plan<|inner_suffix|>Hello.",
        "<|START_THINKING|>plan<|END_THINKING|><|START_RESPONSE|>Hello.<|END_RESPONSE|>",
        "plan<|END_THINKING|><|START_TEXT|>Hello.<|END_TEXT|><|END_OF_TURN_TOKEN|>",
        "plan<|close|>think<|sep|><|open|>response<|sep|>Hello.<|close|>response<|sep|>",
        "<|content_thinking|>plan<|end_message|><|message_model|><|content_text|>Hello.",
        " to=self<|message|>plan<|eom|><|start|>assistant to=user<|message|>Hello.<|eot|>",
        "<|channel|>analysis<|message|>plan<|end|><|channel|>final<|message|>Hello.",
        "analysisThe plan.assistantfinalHello.",
        "Here is my thought process: plan. Here is my response: Hello.",
        "Here are my reasoning steps:\nplan\n[BEGIN FINAL RESPONSE]\nHello.\n[END FINAL RESPONSE]",
        "Hello.<|im_end|><|im_start|>user",
        '<message from="you" time="now">Hello.</message>',
        '<message from="Ada">Hi</message>\nHello.',
        'Hello.\n<memory>\n<block label="human">Keeps bees.</block>\n</memory>',
        "Hello.</message>",
        "Hello.\n\nhuman:\nKeeps bees.",
        "Moss: Hello.",
        "## Mon 2026-01-05, #help\n12:30 Moss (to Ada): Hello.",
        "Ada: Who is there?\nMoss: Hello.",
        "**Moss (curious):** Hello.",
        "Hello.\n\ncheerful 0.7: Ada said hi",
        "Mood: curious (0.2)\nHello.",
        "Hello. (mood: curious, intensity 0.2)",
        "curious 0.2: Hello.",
        "Hello.\n\nMood: curious.",
        "**Mood:** cheerful\nHello.",
        '{"response": "Hello."}',
        '{\n  "answer": "Moss: Hello."\n}',
        "Hello.\nNO_REPLY",
        "Hello. NO_REPLY",
        "Hello.\n`NO_REPLY`",
        "<think> - a list\n</think>Hello.",
        "**NO_REPLY**\n\nHello.",
        "Hello.\nno_reply",
        'Hello.\n"NO\\_REPLY"',
        "Hello.\n\n---\n<NO_REPLY/>",
        "Hello.\n```\nNO_REPLY\n```",
        "<now>Thursday</now><Reply>Hello.</Reply>",
        "<now>Thursday 09:01 UTC.\nHello.",
        "Hello.\n</reply>",
        "<final_answer>Hello.</final_answer>",
        '<message from="Moss (to Ada)">Hello.</message>',
        "<message from='Ada'>Hi</message>\nHello.",
        '<block label="human"/>\nHello.',
        '<about person="Ada">Bees</about>\nHello.\n<due>Ask.</due>\n<digests>\nA day\n</digests>',
        '<open_files>\n<file path="a">x</file>\n</open_files>\n<result>7</result>\nHello.',
        "[2026-03-05, from Hana]: Hello.",
        "Hello [2026-03-05, from Hana (staff)].",
        "Note (2026-01-04, according to Ada): Hello.",
        "[2026-03-05T09:01Z] Hello.",
        "[2026-03-02] Noor: I sent it off.\n\nHello.",
        "## Mon 2026-03-02\nNoor (staff): I sent it off.\nMoss: Hello.",
        "Moss: [2026-03-05 09:01] Hello.",
        "## Thu 2026-03-05\nHello.",
        f"{MEMORY_READ} Hello.",
        f"Moss: {MEMORY_READ}\n\nHello.",
        f"Hello. {MEMORY_READ}",
        "<start_of_turn>model\nHello.<eos>",
        "<|start_header_id|>assistant<|end_header_id|>\n\nHello.",
    ],
)
def test_only_the_answer_is_left(raw):
    assert PARSER.parse(raw) == Output("Hello.", [])


@pytest.mark.parametrize(
    "answer",
    [
        "It opens at 9.",
        "Bring a coat ✅",
        "Stay quiet near the hive.",
        "No response is required from you.",
        "[The hours are here](https://example.org)\n",
    ],
)
def test_an_answer_before_the_marker_is_kept(answer):
    assert PARSER.parse(f"{answer} NO_REPLY") == Output(answer.strip(), [])


def test_an_element_that_only_our_prompt_has_goes_even_if_it_is_introduced():
    assert PARSER.parse('I know this:\n<about person="Ada">Bees</about>').text == "I know this:"
    assert PARSER.parse("My answer:\n<reply>Nine.</reply>").text == "My answer:\nNine."


def test_json_that_was_asked_for_or_has_more_in_it_is_posted_whole():
    said, more = '{"response": "Hello."}', '{"response": "Hello.", "status": "ok"}'
    assert replace(PARSER, asked="Show me the JSON").parse(said).text == said
    assert PARSER.parse(more).text == more


def test_the_mood_may_be_named_but_not_its_number():
    said = "I feel curious with an intensity of 0.2 today."
    assert PARSER.parse(said).text == "I feel curious today."


@pytest.mark.parametrize("around", ["{}", "Hello.\n{}", "{}\n\nHello.", "Hello. {}"])
@pytest.mark.parametrize(
    "written",
    [
        CALL,
        f"[{CALL}]",
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"<tool_call>{CALL}",
        f"{CALL}</tool_call>",
        f"<tools>\n{CALL}\n</tools>",
        f"<|python_tag|>{CALL.replace('arguments', 'parameters')}",
        f"[TOOL_CALLS][{CALL}]",
        f"[TOOL_CALLS]memory_insert[ARGS]{ARGUMENTS}",
        f"<function=memory_insert>{ARGUMENTS}</function>",
        f"Action: memory_insert\nAction Input: {ARGUMENTS}",
        f'<|START_ACTION|>[{{"tool_name": "memory_insert", "parameters": {ARGUMENTS}}}]'
        "<|END_ACTION|>",
        f"<|channel|>commentary to=functions.memory_insert <|constrain|>json<|message|>{ARGUMENTS}"
        "<|call|>",
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>memory_insert<｜tool▁sep｜>{ARGUMENTS}"
        "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
        f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>memory_insert\n```json\n{ARGUMENTS}\n```"
        "<｜tool▁call▁end｜>",
        f"<|tool_call_begin|>functions.memory_insert:0<|tool_call_argument_begin|>{ARGUMENTS}"
        "<|tool_call_end|>",
        "<tool_call>\n<function=memory_insert>\n<parameter=label>\n12\n</parameter>\n"
        "<parameter=line>\n3\n</parameter>\n</function>\n</tool_call>",
        "<tool_call>memory_insert\n<arg_key>label</arg_key><arg_value>12</arg_value>"
        "<arg_key>line</arg_key><arg_value>3</arg_value></tool_call>",
        '<minimax:tool_call><invoke name="memory_insert"><parameter name="label">12</parameter>'
        '<parameter name="line">3</parameter></invoke></minimax:tool_call>',
        '<|tool_call>call:memory_insert{label:<|"|>12<|"|>,line:3}<tool_call|>',
        '<|tool_call_start|>[memory_insert(label="12", line=3)]<|tool_call_end|>',
        'memory_insert("12", line=3)',
        '{"tool": "memory_insert", "label": "12", "line": 3}',
    ],
)
def test_a_written_call_is_read_and_the_answer_beside_it_kept(written, around):
    call = Call("memory_insert", {"label": "12", "line": 3})
    assert PARSER.parse(around.format(written)) == Output("Hello." * ("Hello" in around), [call])


@pytest.mark.parametrize(
    ("raw", "text", "count"),
    [
        (f"```json\n{CALL}\n```", "", 1),
        (f"Lovely!\n```json\n{CALL}\n```", "Lovely!", 1),
        (f"Let me save that:\n<tool_call>{CALL}</tool_call>", "Let me save that:", 1),
        (f"Hi Ada <tool_call>{CALL}</tool_call>\n<tool_call>{CALL}</tool_call>", "Hi Ada", 2),
        (f"One.\n{CALL}\n{CALL}\nTwo.", "One.\n\nTwo.", 2),
        (f"I will call you Ada {CALL}</tool_call>", "I will call you Ada", 1),
        (f"I'll use a tool:\n<tool_call>{CALL}</tool_call>", "I'll use a tool:", 1),
        (f"Hello.\nTool call: {CALL}", "Hello.", 1),
        ("<tool_call></tool_call>Hello.", "Hello.", 1),
        (f"<think>Maybe {CALL}</think>No.", "No.", 0),
    ],
)
def test_calls_are_told_by_their_place(raw, text, count):
    said = PARSER.parse(raw)
    assert (said.text, len(said.calls)) == (text, count)


@pytest.mark.parametrize(
    "broken",
    [
        CALL[:-9],
        f"<tool_call>{CALL[:-9]}</tool_call>",
        "<tool_call>save it</tool_call>",
        "[TOOL_CALLS]memory_insert",
        'memory_insert(label="hum',
        "<memory_insert>\n<label>human</label>\n\n<line>3</line>\n</memory_insert>",
        'memory_insert(label=open("x"))',
    ],
)
def test_a_malformed_call_is_neither_run_nor_posted(broken):
    said = PARSER.parse(f"Hello.\n{broken}")
    assert said.text == "Hello." and [call.arguments for call in said.calls] == [None]


@pytest.mark.parametrize(
    "text",
    [
        "I think so. Use the `<think>` tag for that.",
        "Qwen puts its plan in a <think> tag, and ends it with </think> before it answers.",
        "It ends with </think> and then the answer follows.",
        "It writes <think>its plan</think> first.",
        "<think> is the tag that opens it.",
        "<think> and </think> wrap the plan.",
        "Like this:\n```\n<think>\nplan\n</think>\nanswer<|im_end|>\n```\nStrip it.",
        "Like this:\n<think>\nplan\n</think>\nanswer",
        "ChatML ends a turn with <|im_end|> and starts one with <|im_start|>.",
        "Hermes wraps calls in <tool_call> tags, and Mistral uses [TOOL_CALLS].",
        "<tool_call> is the tag that Hermes uses.",
        f"I send <tool_call>{CALL}</tool_call> to save a note.",
        f"A call looks like this: {CALL}",
        f"Here it is:\n```json\n{CALL}\n```",
        f"```xml\n<tool_call>{CALL}</tool_call>\n```\nThat is the format.",
        f"Use `{CALL}`.",
        '```json\n{"name": "roll", "arguments": {"sides": 6}}\n```',
        'Read the "tool_calls": field, or call memory_insert(label, text) yourself.',
        "memory_insert adds a line to a block.",
        'Try this: `{"name": "Ada", "age": 3}`',
        '{"name": "Ada", "age": 3}',
        "Close it with </memory> or </block>, as in <block label=x>.",
        "1. <think> opens it\n2. </think> closes it",
        "<note><to>Bo</to></note> is valid XML.",
        "a < b && b > c",
        "There was no reply from the landlord, then?",
        "Set EMAIL_NO_REPLY_ADDRESS in the file.",
        "NO_REPLY_ADDRESS=a@example.org",
        "I write NO_REPLY when I have nothing to say.",
        "NO_REPLY is my marker.",
        "Write `print(x)` in a <div>.",
        "Moss: a small plant.\nAda: Really?\nMoss: Yes.",
        "Curious: 0.5% of them do.",
        "Good question. <note> makes a remark in DocBook. Use few.",
        "<think> contains the plan, and the answer follows.",
        "Two tags matter.\n<think>: the plan\n<answer>: the rest",
        "Sure.\n<response>\n<status>ok</status>\n</response>",
        "Try this.\n\nhuman:\n  limit: 500",
        "[2026-03-05] Release one\n[2026-03-06] Release two",
        "[2026-03-05](https://example.org) is the day.",
        "Noor: you are right.\n\nIt went on Monday.",
        "ChatML用<|im_end|>结束。",
    ],
)
def test_ordinary_replies_pass_untouched(text):
    assert PARSER.parse(text) == Output(text, [])


@pytest.mark.parametrize(
    "raw",
    ["`NO_REPLY`", "Moss: NO_REPLY", "NO_REPLY (just thanks)", "No reply is needed.\nNO_REPLY"],
)
def test_the_marker_with_at_most_its_reason_is_silence(raw):
    assert PARSER.parse(raw) == Output("", [], silent=True)


def test_words_beside_the_marker_are_its_reason_if_nobody_asked():
    assert replace(PARSER, addressed=False).parse("They are talking shop, so NO_REPLY").silent


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Let me note that.", True),
        ("Great question! I'll look that up.", True),
        ("Congratulations on the new flat! Let me save that first.", True),
        ("Un momento, voy a guardarlo.", True),
        ("Got it, I'll remember that.", False),
        ("Nine.", False),
        ("The shop opens at nine. I'll note that you asked.", False),
        ("Saved! Let me know if you want me to check more.", False),
    ],
)
def test_a_preamble_is_told_from_an_answer(text, expected):
    assert output.is_preamble(text) is expected


@pytest.mark.parametrize(
    "whole",
    [
        "<think>a secret plan</think>Hi there",
        "NO_REPLY",
        "Moss: Hi.\nNO_REPLY",
        f"Hi.\n{CALL}",
        f"{MEMORY_READ} Hi.",
        "[2026-03-05, from Hana]: Hi.",
        "<now>Thursday 09:01</now>\n<reply>Hi.</reply>",
    ],
)
def test_a_stream_shows_only_what_will_be_posted(whole):
    for end in range(len(whole) + 1):
        assert PARSER.parse(whole).text.startswith(PARSER.parse_partial(whole[:end]))


@seeded
@given(jumble(CALL, "<tool_call>", "memory_insert", "(", "{", "[", "```\n", "</think>", ". ", '"'))
def test_any_jumble_of_syntax_is_parsed(raw):
    assert all(call.name in ("", "memory_insert") for call in PARSER.parse(raw).calls)


@seeded
@given(jumble("Hi ", "<think>plan</think>", "[THINK]plan[/THINK]", "<", "[", "{", "\n", most=6))
def test_no_moment_of_a_stream_shows_a_thought(whole):
    assert not any("plan" in PARSER.parse_partial(whole[:end]) for end in range(len(whole) + 1))


def test_a_model_that_is_stuck_on_one_character_does_not_stall_the_stream():
    assert PARSER.parse_partial("[" * 300_000 + " x").endswith("[ x")
