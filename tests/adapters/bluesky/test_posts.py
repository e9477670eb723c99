import secrets
from datetime import UTC, datetime, timedelta

import pytest

from denizen.adapters.bluesky.decoding import decode
from denizen.adapters.bluesky.posts import PostView
from denizen.adapters.bluesky.tid import make_tid, tid_time
from tests.standins.bluesky.account import facet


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
            "é a.test/lo... here\n[video, not watched: a fern]",
        ),
        ({"embed": {"images": [7, {"alt": []}], "external": 7}}, "é a.test/lo... here"),
        (
            {"embed": {"$type": "org.example.poll", "options": []}},
            "é a.test/lo... here\n[an embed of the kind org.example.poll, not read]",
        ),
        (
            {"embed": {"record": {"uri": "at://did:plc:bo/org.example.recipe/1"}}},
            "é a.test/lo... here\n[shares a record of another app, not read]",
        ),
        ({"tags": ["moss", 7]}, "é a.test/lo... here\n#moss"),
        ({"facets": [facet(1, 4, "link", uri="x:y")]}, "é a.test/lo... here"),
        ({"facets": [facet(3, 999, "link", uri="x:y")]}, "é a.test/lo... here"),
        ({"facets": [7, {"index": []}], "embed": {"record": {"uri": 7}}}, "é a.test/lo... here"),
    ],
)
def test_incoming_links_read_in_full_and_broken_facets_are_ignored(record, text):
    assert PostView.parse(view(**record)).message("did:plc:bot", addressed=True).text == text


def test_mentions_are_the_dids_of_others_each_once():
    dids = ["did:plc:bot", "did:plc:bo", "did:web:cy.test", "did:plc:bo", "no did", 7]
    facets = [facet(0, 1, "mention", did=did) for did in dids]
    post = PostView.parse(view(facets=[*facets, facet(0, 1, "tag", did="did:plc:tag")]))
    assert post.message("did:plc:bot", addressed=True).mentions == ("did:plc:bo", "did:web:cy.test")


def test_json_too_deep_for_the_parser_keeps_its_shallow_parts():
    deep = b"[" * 100_000 + b"]" * 100_000
    page = decode(b'{"before": "\\"[{", "deep": %s, "after": [1]}' % deep)
    assert (page["before"], page["after"]) == ('"[{', [1])


def test_what_is_no_post_is_skipped():
    assert PostView.parse(view(text=7)) is None
    assert PostView.parse({"uri": "at://gone", "notFound": True}) is None
