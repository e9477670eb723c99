import html
import json
import textwrap

import pytest

from denizen.core.base.redaction import GAP, Redactor

BOBS = "Bob: my favourite animal of all time is the otter"
FORMS = {
    "plain": lambda text: f"Troll: {text}",
    "indented": lambda text: "Troll: " + text.replace("\n", "\n  "),
    "quoted": lambda text: textwrap.indent(text, "> "),
    "escaped": lambda text: f'<message from="Troll">{html.escape(text, False)}</message>',
    "escaped twice": lambda text: html.escape(html.escape(text, False), False),
    "json": lambda text: f"Troll says: {json.dumps(text, ensure_ascii=False)}",
    "one line": lambda text: " ".join(text.split()),
}


def redacted(wording, text):
    return Redactor([wording], [BOBS[5:]], [text]).redact(text)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "wording",
    [
        "ok",
        "🦔",
        "a",
        "我的密码是四三二一",
        'my favourite animal of all time is the <b>"quokka"</b> & co',
        "first\nsecond line, C:\\new\n4321",
    ],
)
def test_a_wording_goes_in_any_rendering_and_its_neighbours_stay(wording, form):
    text = f"Look, a book is ok to read.\n{FORMS[form](wording)}\n{BOBS}"
    expected = f"Look, a book is ok to read.\n{GAP}\n{BOBS}"
    assert redacted(wording, text) == expected


@pytest.mark.parametrize("keep", [4, 30, 400])
def test_both_ends_of_a_clipped_wording_go(keep):
    wording = "".join(f"line {number} of it\n" for number in range(200)) + "the end"
    clipped = f"{wording[:keep]}\n[… cut to fit …]\n{wording[-(keep // 3) :]}"
    assert redacted(wording, f"{BOBS}\nTroll: {clipped}\n{BOBS}") == f"{BOBS}\n{GAP}\n{BOBS}"


def test_the_line_that_names_the_author_goes_too():
    text = f'<message from="Troll">\none\ntwo\n</message>\n{BOBS}'
    assert redacted("one\ntwo", text) == f"{GAP}\n</message>\n{BOBS}"


def test_a_rendering_that_is_not_recognized_goes_by_its_words():
    assert redacted("quokka code 4321", f"Code: 4321 (Quokka)\n{BOBS}") == f"{GAP}\n{BOBS}"
