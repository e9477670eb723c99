from xml.etree import ElementTree

from hypothesis import given

from denizen.core.agent import markup
from tests.jumbles import jumble, seeded

MARKUP = jumble("<", ">", "&", "&lt;", "</m>", '"', "'", " b=", "\n", "`", "@a", "#", "://", "\\")


@seeded
@given(MARKUP, MARKUP)
def test_no_text_or_name_closes_or_forges_an_element(text, name):
    element = ElementTree.fromstring(markup.element("m", markup.escape(text), by=name))
    assert list(element) == [] and set(element.attrib) <= {"by"}
    assert (element.text or "").strip() == text.strip()
    assert element.get("by", "") == markup.one_line(name)
    assert markup.unescape(markup.escape(text)) == text


@seeded
@given(MARKUP)
def test_quoted_words_are_one_span_of_code_with_nothing_live(text):
    quoted = markup.inert(text, 60)
    assert quoted[0] == quoted[-1] == "`"
    assert [live for live in ("`", "<", "\n", "\\", "@a", "://") if live in quoted[1:-1]] == []
