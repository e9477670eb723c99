import threading

import pytest

from denizen.core.agent.readers.text import Unreadable, decode, html_text, pdf_pages
from tests.media import pdf, png

ENDLESS = b"BT /F1 10 Tf " + b"(a) Tj 1 0 Td " * 3_000_000 + b"ET"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(encoding, newline):
    text = "Café “Größe”\n5 €\n"
    assert decode(text.replace("\n", newline).encode(encoding)) == text


def test_a_log_loses_its_colours_and_a_stray_nul():
    assert decode(b"\x1b[1;32mok\x1b[0m\0 done") == "ok done"


@pytest.mark.parametrize(
    "data",
    [png(), bytes(range(1, 32)), "Привет, мир".encode("cp1251"), "é".encode() + b" \xe9 "],
    ids=["image", "controls", "cyrillic", "mixed"],
)
def test_what_would_be_misread_is_refused(data):
    with pytest.raises(Unreadable, match="UTF-8"):
        decode(data)


@pytest.mark.parametrize("padding", [0, 20_000], ids=["here", "apart"])
def test_html_becomes_what_a_reader_sees(padding):
    html = f"""<!doctype html><title>Bees</title><style>p {{}}</style><!-- {"x" * padding} -->
        <nav>Home</nav><h2>Care &amp; feeding</h2><p>Feed <b>sug</b>ar
        <i>in</i> spring.<br>Not now.<script>alert(1)</script><span hidden>psst</span></p>
        <ul><li><p>One</p><li>Two <img alt="a hive"></ul><pre>a\n  b</pre>
        <table><tr><th>Item<th>Cost<tr><td>Hive</td> <td>90</td></table>"""
    assert html_text(html) == (
        "Bees\n\n## Care & feeding\n\nFeed sugar in spring.\nNot now.\n\n- One\n\n- Two [a hive]"
        "\n\na\n  b\n\nItem | Cost\nHive | 90"
    )


def test_html_may_nest_without_end():
    assert html_text("<b>" * 3000 + "deep") == "deep"


def test_each_page_of_a_pdf_keeps_its_number():
    assert pdf_pages(pdf(["Café (one)\nmore", "", "three"])) == ["Café (one)\nmore", "", "three"]


def test_a_pdf_that_only_forbids_editing_is_read():
    assert pdf_pages(pdf(["open"], password="")) == ["open"]


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"", "not a PDF"),
        (pdf(["cut short"])[:200], "damaged"),
        (pdf(["secret"], password="x"), "password"),
        (pdf([""]), "OCR"),
    ],
    ids=["empty", "cut", "locked", "scan"],
)
def test_an_unreadable_pdf_says_why(data, why):
    with pytest.raises(Unreadable, match=why):
        pdf_pages(data)


def test_a_small_pdf_that_takes_for_ever_is_given_up():
    data, stop = pdf([ENDLESS]), threading.Event()
    assert len(data) < 200_000
    with pytest.raises(Unreadable, match="simplify"):
        pdf_pages(data, seconds=1)
    stop.set()
    with pytest.raises(Unreadable, match="could not be read"):
        pdf_pages(data, seconds=3600, stop=stop)


def test_a_small_page_that_breaks_the_parser_is_unreadable_and_no_crash():
    with pytest.raises(Unreadable, match="damaged"):
        html_text("<p>Hi &#" + "9" * 5000 + ";</p>")
