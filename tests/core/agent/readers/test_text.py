import pytest

from denizen.core.agent.readers import Unreadable
from denizen.core.agent.readers.text import decode
from tests.media import png

POLISH = "Sklep jest czynny od poniedziałku do piątku. Zwrot pieniędzy następuje w ciągu tygodnia."
JAPANESE = "営業時間は月曜日から金曜日までです。返金は一週間以内に行われます。"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(encoding, newline):
    text = "Das Café “Größe” ist täglich geöffnet.\nEin Stück Kuchen kostet 5 €.\n"
    assert decode(text.replace("\n", newline).encode(encoding)) == text


@pytest.mark.parametrize(
    ("text", "encoding"), [(POLISH, "cp1250"), (JAPANESE, "shift_jis"), ("Привет, мир", "cp1251")]
)
def test_a_code_page_is_detected(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("text", "encoding", "label"),
    [
        ("łó", "cp1250", "Windows-1250"),
        ("①円", "cp932", "Shift_JIS"),
        ("“é”", "cp1252", "latin-1"),
        ("é", "utf-8-sig", "windows-1250"),
        ("é", "utf-8", "zlib"),
    ],
)
def test_a_declared_charset_is_read_as_a_browser_reads_it(text, encoding, label):
    assert decode(text.encode(encoding), label) == text


def test_a_log_loses_its_colours_and_a_stray_nul():
    passed = "All of the tests have passed.\n" * 5
    assert decode(passed.encode() + b"\x1b[1;32mok\x1b[0m\0 done") == passed + "ok done"


def test_text_that_was_cut_inside_a_character_keeps_the_rest():
    assert decode(JAPANESE.encode()[:-1]).startswith(JAPANESE[:-1])


@pytest.mark.parametrize(
    "data",
    [png(), bytes(range(1, 32)), POLISH.encode() + b" \xe9 "],
    ids=["image", "controls", "mixed"],
)
def test_what_would_be_misread_is_refused(data):
    with pytest.raises(Unreadable, match="UTF-8"):
        decode(data)
