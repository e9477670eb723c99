import re

import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from denizen.core.platform.splitting import split_reply

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)
FAMILY = "👨‍👩‍👧‍👦"
WORDS = ["a", "moss", "End.", "été,", "e\u0301" * 9, FAMILY * 7, "🇳🇴" * 9, "苔が好き。", "x" * 90]
SPANS = ["[a link](https://example.com/a)", "https://example.com/b?c=d", "`a b c`", "**so bold**"]
MEASURES = [len, lambda text: len(text.encode()), lambda text: len(regex.findall(r"\X", text))]


def prose(words):
    piece = st.tuples(st.sampled_from(words), st.sampled_from([" ", " ", " ", "\n", "\n\n"]))
    return st.lists(piece.map("".join), min_size=1, max_size=40).map("".join)


@st.composite
def fenced(draw):
    mark = draw(st.sampled_from(["```", "~~~", "````"]))
    rows = ["x = 1", "    return y", "", "z" * 70, "print(a, b, c) " * 6]
    rows += ["```"] * (mark != "```")
    code = draw(st.lists(st.sampled_from(rows), max_size=12))
    return "\n".join(["", mark + draw(st.sampled_from(["", "py"])), "go()", *code, mark, ""])


def within(limit, measure=len):
    return lambda text: measure(text) <= limit


def squeezed(text):
    return "".join(text.split())


def code_in(text):
    return "".join(token.content for token in MarkdownIt().parse(text) if token.type == "fence")


@seeded
@given(prose(WORDS + SPANS), st.integers(40, 300), st.sampled_from(MEASURES))
def test_prose_fits_and_loses_nothing_and_no_character_is_cut(text, limit, measure):
    parts = split_reply(text, within(limit, measure))
    assert all(part.strip() and measure(part) <= limit for part in parts)
    graphemes = [g for part in parts for g in regex.findall(r"\X", part) if g.strip()]
    assert graphemes == [g for g in regex.findall(r"\X", text) if g.strip()]
    assert (len(parts) == 1) == (measure(text.strip()) <= limit)


@seeded
@given(prose(["a", "moss", "End.", *SPANS]), st.integers(40, 300))
def test_words_links_and_emphasis_stay_whole(text, limit):
    parts = split_reply(text, within(limit))
    assert [word for part in parts for word in part.split()] == text.split()
    for span in SPANS:
        assert sum(part.count(span) for part in parts) == text.count(span)


@seeded
@given(st.lists(prose(WORDS) | fenced(), min_size=1, max_size=5).map("".join), st.integers(40, 300))
def test_code_stays_code_and_prose_stays_prose(text, limit):
    parts = split_reply(text, within(limit))
    assert all(len(part) <= limit for part in parts)
    assert squeezed("".join(map(code_in, parts))) == squeezed(code_in(text))
    assert all("After" not in code_in(f"{part}\n\nAfter") for part in parts)
    unfenced = re.compile(r"[`~]+(py)?|\s")
    assert unfenced.sub("", "\n".join(parts)) == unfenced.sub("", text)


@seeded
@given(st.text("`~*[]() \n\r\t.a\u0301", max_size=300), st.integers(20, 60))
def test_any_jumble_of_markup_ends_in_parts_that_fit(text, limit):
    parts = split_reply(text, within(limit))
    assert all(part.strip() and len(part) <= limit for part in parts)
    assert split_reply(text, within(limit), most=2) == parts[:2]
    assert sum(part.count(".") for part in parts) >= text.count(".")


def test_a_paragraph_beats_a_sentence_which_beats_a_space():
    assert split_reply("One two three.\n\nFour. Five six", within(24))[0] == "One two three."
    assert split_reply("One two three. Four five six", within(24))[0] == "One two three."
    assert split_reply("Hi.\n\nOne two three four five six", within(24))[0].endswith("four")


def test_a_fence_one_character_too_long_is_closed_and_opened_again():
    code = "```py\n" + "if x:\n    y()\n" * 142 + "abc\n```"
    assert len(code) == 2001
    parts = split_reply(code, within(2000))
    assert [(part[:6], part[-4:]) for part in parts] == [("```py\n", "\n```")] * 2
    assert "".join(map(code_in, parts)) == code_in(code)


def test_the_text_that_is_measured_grows_in_step_with_the_reply():
    def measured(sentences):
        sizes = []
        split_reply("Moss grows. " * sentences, lambda t: sizes.append(len(t)) or len(t) <= 300)
        return sum(sizes)

    assert measured(8000) < 5 * measured(2000)


def test_a_word_on_the_line_of_a_fence_is_not_lost_at_a_cut():
    for line in ("```" + "Z" * 25, "`" * 12 + "ZZZ"):
        parts = split_reply(f"{line}\n{'x' * 100}", within(40))
        assert "".join(parts).count("Z") == line.count("Z")
