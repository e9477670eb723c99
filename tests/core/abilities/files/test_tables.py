import pytest

from denizen.core.abilities.files import chunks
from denizen.core.agent.readers.documents import Document


@pytest.mark.parametrize(
    ("path", "above", "header", "row"),
    [
        ("a.csv", "", "Item,Cost\n", "hive {},90\n"),
        ("a.CSV", "Prices;;\n\n", "Item;Cost;Note\n", 'hive {};9,5;"two\nlines"\n'),
        ("a.tsv", "", "Item\tSize\n", 'hive {}\t9" wide\n'),
        ("a.xlsx", "## Prices\n\n", "| Item | Cost |\n| --- | --- |\n", "| hive {} | 90 |\n"),
    ],
)
def test_every_chunk_of_a_long_table_has_its_header_and_whole_rows(path, above, header, row):
    rows = [row.format(number) for number in range(400)]
    pieces = [
        c.text for c in chunks.split(path, Document([above + header + "".join(rows)])).values()
    ]
    assert len(pieces) > 5 and all(header in piece for piece in pieces)
    assert all(sum(one.strip() in piece for piece in pieces) == 1 for one in rows)


@pytest.mark.parametrize("text", ["", "hive,90\n" * 300 + "end"])
def test_a_table_without_a_header_stays_as_it_is(text):
    assert "".join(c.text for c in chunks.split("a.csv", Document([text])).values()) == text
