import io
import threading
import zipfile

import pytest

from denizen.core.agent.readers import Unreadable
from denizen.core.agent.readers.documents import read
from tests.media import docx, pdf, pptx, xlsx

ENDLESS = b"BT /F1 10 Tf " + b"(a) Tj 1 0 Td " * 3_000_000 + b"ET"
RAISED = '<w:vertAlign w:val="superscript"/>'


def pdf_pages(data, **limits):
    return read(data, "application/pdf", **limits).pages


def run(text, style=""):
    return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"


def test_a_word_file_reads_as_it_is_shown_whatever_it_is_called():
    runs = run("10") + run("-", RAISED) + run("3", RAISED) + run("psst", "<w:vanish/>")
    runs += (
        run("kg", '<w:vanish w:val="0"/>') + "<w:del><w:r><w:delText>x</w:delText></w:r></w:del>"
    )
    assert read(docx("Zażółć", runs), "text/plain").text == "Zażółć\n\n10^-3kg"


def test_slides_and_sheets_are_read():
    runs = '<a:r><a:t>10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>6</a:t></a:r>'
    assert read(pptx(runs)).text == "10^6"
    table = read(xlsx([["Item", "Cost"], ["Hive", 90.5]])).text
    assert table.endswith("| Item | Cost |\n| --- | --- |\n| Hive | 90.5 |")


def test_an_archive_a_cut_file_and_a_bomb_are_refused():
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as package:
        package.writestr("a.txt", "a")
    for data, why in (
        (archive.getvalue(), "archive"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password"),
        (docx(), "no text"),
        (docx("a")[:300], "damaged"),
        (docx("a" * 21_000_000), "split"),
    ):
        with pytest.raises(Unreadable, match=why):
            read(data)


@pytest.mark.parametrize(
    ("text", "encoding", "meta", "header"),
    [
        ("łódź", "cp1250", '<meta charset="windows-1250">', None),
        ("円", "cp932", '<meta http-equiv=Content-Type content="text/html; charset=sjis">', None),
        ("łódź", "cp1250", '<meta charset="utf-8">', "windows-1250"),
        ("łódź", "utf-8", '<meta charset="UTF-16">', None),
    ],
)
def test_a_page_is_read_in_the_charset_that_it_declares(text, encoding, meta, header):
    assert read(f"{meta}<p>{text}".encode(encoding), "text/html", header).text == text


def test_html_may_nest_deeply():
    assert read(b"<b>" * 3000 + b"deep", "text/html").text == "deep"


def test_a_huge_character_reference_costs_only_itself():
    assert read(b"<p>Hi &#" + b"9" * 5000 + b";</p>", "text/html").text.startswith("Hi")


def test_json_shows_its_letters_and_keeps_its_numbers():
    data = rb'{"caf\u00e9": 1.10, "path": "C:\\users \"x\""}'
    assert read(data, "application/json").text == r'{"café": 1.10, "path": "C:\\users \"x\""}'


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
