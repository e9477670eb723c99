"""What needs no server: markup, record keys, settings and odd records."""

import secrets
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from denizen.adapters.bluesky import Bluesky
from denizen.adapters.bluesky.decoding import decode
from denizen.adapters.bluesky.markup import fits_one_post, rich_text
from denizen.adapters.bluesky.posts import PostView
from denizen.adapters.bluesky.tid import make_tid, tid_time
from denizen.core.splitting import split_reply
from tests.standins.bluesky.account import facet


def marked(markdown):
    """Each facet, as the text that it covers and what it points to."""
    text, facets = rich_text(markdown, {"ada.test": "did:plc:ada"})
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


def test_a_long_url_is_shown_short_and_linked_whole():
    url = "https://a.test/" + "x" * 400
    assert split_reply(f"See {url}", fits_one_post) == [f"See {url}"]
    assert marked(url) == [(url[:50] + "...", url)]


PIECES = [*"*_`#@[]()<>!\\\n é🌿-1.", "https://", "a.test", "@ada.test", "word " * 20]


@settings(deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_reply_splits_into_posts_with_sound_facets(markdown):
    for part in split_reply(markdown, fits_one_post):
        text, facets = rich_text(part, {"ada.test": "did:plc:ada"})
        assert 0 < len(text) <= 300
        assert all(covered for covered, _ in marked(part))
        edges = [edge for f in facets for edge in f["index"].values()]
        assert edges == sorted(edges)


def test_posts_made_at_one_instant_get_their_own_keys():
    now = datetime.now(UTC)
    keys = {make_tid(now, f"{number:024x}") for number in range(5000)}
    assert len(keys) == 5000
    assert now - timedelta(seconds=2) < tid_time(make_tid(now, secrets.token_hex(12))) < now


def view(**record):
    return {
        "uri": "at://did:plc:ada/app.bsky.feed.post/self",
        "cid": "cid",
        "author": {"did": "did:plc:ada", "handle": "ada.test"},
        "indexedAt": "2026-01-05T10:00:00.000Z",
        "record": {"text": "é a.test/lo... here", **record},
    }


@pytest.mark.parametrize(
    ("record", "text"),
    [
        (
            {"facets": [facet(3, 15, "link", uri="https://a.test/long")]},
            "é https://a.test/long here",
        ),
        ({"facets": [facet(16, 20, "link", uri="x:y")]}, "é a.test/lo... here (x:y)"),
        ({"embed": {"external": {"uri": "https://b.test"}}}, "é a.test/lo... here\nhttps://b.test"),
        (
            {"embed": {"video": {"ref": 1}, "alt": "a\nfern"}},
            "é a.test/lo... here\n[video: a fern]",
        ),
        ({"embed": {"images": [7, {"alt": []}], "external": 7}}, "é a.test/lo... here"),
        ({"facets": [facet(1, 4, "link", uri="x:y")]}, "é a.test/lo... here"),
        ({"facets": [facet(3, 999, "link", uri="x:y")]}, "é a.test/lo... here"),
        ({"facets": [7, {"index": []}], "embed": {"record": {"uri": 7}}}, "é a.test/lo... here"),
    ],
)
def test_incoming_links_read_in_full_and_broken_facets_are_ignored(record, text):
    assert PostView.parse(view(**record)).message("did:plc:bot", addressed=True).text == text


def test_json_too_deep_for_the_parser_keeps_its_shallow_parts():
    deep = b"[" * 100_000 + b"]" * 100_000
    page = decode(b'{"before": "\\"[{", "deep": %s, "after": [1]}' % deep)
    assert (page["before"], page["after"]) == ('"[{', [1])


def test_what_is_no_post_is_skipped():
    assert PostView.parse(view(text=7)) is None
    assert PostView.parse({"uri": "at://gone", "notFound": True}) is None


def test_a_pasted_handle_is_tidied():
    assert Bluesky(handle="\u202a@moss.test\u202c", password="x").handle == "moss.test"


@pytest.mark.parametrize(
    "wrong",
    [
        {"service": "bsky.test"},
        {"service": "http://127.0.0.1:port"},
        {"poll_seconds": 0},
        {"password": ""},
        {"handle": "@"},
        {"chat_service": "https://api.bsky.chat"},
    ],
)
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(ValidationError):
        Bluesky(**{"handle": "moss.test", "password": "x", **wrong})


def test_the_settings_load_without_the_sdk():
    code = "import sys, denizen.adapters.bluesky; sys.exit('atproto_client' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
