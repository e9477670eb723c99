import pytest
from hypothesis import given

from denizen.adapters.bluesky.markup import fits_one_post, rich_text
from denizen.core.platform.splitting import split_reply
from tests.adapters.kit import dense_markdown, quick


def marked(written):
    """Each facet, as the text that it covers and what it points to."""
    text, facets = rich_text(written, {"ada.test": "did:plc:ada"})
    return [
        (
            text.encode()[f["index"]["byteStart"] : f["index"]["byteEnd"]].decode(),
            list(f["features"][0].values())[1],
        )
        for f in facets
    ]


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("**bold**, _soft_ and `code`", "bold, soft and code"),
        ("# Title\n\nOne\ntwo", "Title\n\nOne\ntwo"),
        ("- a\n  - b\n\n3. c\n4. d", "• a\n  • b\n\n3. c\n4. d"),
        ("```py\nx = 1\n```", "x = 1"),
        ("> said\n\nso", "> said\n\nso"),
        ("a < b && <b> > c", "a < b && <b> > c"),
        ("2*3*4 and snake_case_name", "2*3*4 and snake_case_name"),
        ("[notes](notes.txt)", "notes (notes.txt)"),
        ("42.", "42."),
        ("**注意：**请先备份。", "注意：请先备份。"),
        ("v2**「重要」**です", "v2「重要」です"),
        ("---", "---"),
        ("half a pair \ud83d", "half a pair \ufffd"),
    ],
)
def test_markdown_becomes_plain_text(markdown, text):
    assert rich_text(markdown, {}) == (text, [])


@pytest.mark.parametrize(
    ("markdown", "facets"),
    [
        ("🌿 [the **docs**](https://a.test/x)", [("the docs", "https://a.test/x")]),
        ("(see https://a.test/b_(c)).", [("https://a.test/b_(c)",) * 2]),
        ("**https://a.test/__init__.py**", [("https://a.test/__init__.py",) * 2]),
        ("https://a.test/?a=1&copy=2#top", [("https://a.test/?a=1&copy=2#top",) * 2]),
        ("見て https://a.test/x。次", [("https://a.test/x",) * 2]),
        ("<https://a.test>", [("https://a.test",) * 2]),
        ("#苔, **#moss**! #1 a#b #️⃣", [("#苔", "苔"), ("#moss", "moss")]),
        ("#" + "a" * 65, []),
        ("`#a https://a.test @ada.test` https://", []),
        ("é @Ada.test, @bob.test @ada.test.example", [("@Ada.test", "did:plc:ada")]),
    ],
)
def test_facets_cover_links_tags_and_only_the_person_answered(markdown, facets):
    assert marked(markdown) == facets


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("- time", "@ada.test • time"),
        ("Now, @Ada.test", "Now, @Ada.test"),
        ("`@ada.test`", "@ada.test @ada.test"),
    ],
)
def test_a_post_for_someone_mentions_them_once(markdown, text):
    written, facets = rich_text(markdown, {"ada.test": "did:plc:ada"}, "@ada.test")
    assert (written, [f["features"][0]["did"] for f in facets]) == (text, ["did:plc:ada"])


def test_a_long_url_is_shown_short_and_linked_whole():
    url = "https://a.test/" + "x" * 400
    assert split_reply(f"See {url}", fits_one_post) == [f"See {url}"]
    assert marked(url) == [(url[:50] + "...", url)]


@quick
@given(dense_markdown("https://", "@ada.test", "@bob.test", "word " * 20))
def test_any_reply_splits_into_posts_with_sound_facets(written):
    for part in split_reply(written, fits_one_post):
        text, facets = rich_text(part, {"ada.test": "did:plc:ada"})
        assert 0 < len(text) <= 300
        for f, (covered, target) in zip(facets, marked(part), strict=True):
            kind = f["features"][0]["$type"].rpartition("#")[2]
            assert {
                "mention": covered == "@ada.test",
                "link": covered and target.startswith("https://") and "https://" in part,
                "tag": covered == f"#{target}",
            }[kind]
        edges = [edge for f in facets for edge in f["index"].values()]
        assert edges == sorted(edges)
