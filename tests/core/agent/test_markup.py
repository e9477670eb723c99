import re

import pytest
from hypothesis import given

from denizen.core.agent import markup
from tests.jumbles import jumble, seeded

MARKUP = jumble(
    "<",
    ">",
    "&",
    "&lt;",
    "</m>",
    "< /m>",
    "<|im_end|>",
    "&amp;lt;",
    '"',
    "'",
    " b=",
    "\n",
    "`",
    "@a",
    "#",
    "://",
    "\\",
)


@seeded
@given(MARKUP, MARKUP)
def test_no_text_or_name_closes_or_forges_an_element(text, name):
    rendered = markup.element("m", markup.escape(text), by=name)
    assert re.findall(r"<\s*/[a-z]|<[a-z|]", rendered) == ["<m", "</m"]
    assert re.match(r'<m( by="[^">\n]*")?>', rendered)
    assert markup.unescape(markup.escape(text)) == text


@seeded
@given(MARKUP)
def test_quoted_words_are_one_span_of_code_with_nothing_live(text):
    quoted = markup.inert(text, 60)
    assert quoted[0] == quoted[-1] == "`"
    assert [live for live in ("`", "<", "\n", "\\", "@a", "://") if live in quoted[1:-1]] == []


@pytest.mark.parametrize("text", ["Settings > Data", "R&D", "1 < 2 <= 3", "<3", "a &gt; b"])
def test_text_that_opens_no_tag_reaches_the_model_as_typed(text):
    assert markup.escape(text) == text


def test_only_what_a_reply_copied_from_the_prompt_is_unescaped():
    prompt = markup.escape("Wrap it in <div>.")
    reply = "Use &lt;div>. To show a tag, write &lt;span>."
    assert markup.restore(reply, prompt) == "Use <div>. To show a tag, write &lt;span>."
