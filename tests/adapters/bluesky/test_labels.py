import pytest

from denizen.adapters.bluesky.labels import Definition, Preferences, active, judge

DEFINED = {
    "mod": {
        "spam": Definition("content", "hide", "inform"),
        "rumor": Definition("content", "warn", "inform"),
        "spider": Definition("media", "warn", "alert"),
        "satire": Definition("none", "warn", "inform"),
        "demoted": Definition("none", "warn", "none"),
        "figurative": Definition("media", "ignore", adult_only=True),
        "!hide": Definition("none", "ignore"),
    },
    "down": None,
}
ADULT = {"$type": "#adultContentPref", "enabled": True}


def chose(label, visibility, **more):
    return {"$type": "#contentLabelPref", "label": label, "visibility": visibility, **more}


def outcome(labels, *saved):
    verdict = judge(active(labels), Preferences.parse(list(saved)), DEFINED)
    if verdict.hides:
        return "hidden"
    return "covered" if verdict.covers_media else "marked" if verdict.warnings else "plain"


@pytest.mark.parametrize(
    ("source", "value", "saved", "expected"),
    [
        ("mod", "!hide", [chose("!hide", "ignore")], "hidden"),
        ("mod", "!warn", [], "covered"),
        ("mod", "spam", [], "hidden"),
        ("mod", "spam", [chose("spam", "warn", labelerDid="mod")], "covered"),
        ("mod", "spam", [chose("spam", "ignore", labelerDid="another")], "hidden"),
        ("mod", "rumor", [], "covered"),
        ("mod", "spider", [], "covered"),
        ("mod", "satire", [], "marked"),
        ("mod", "demoted", [], "plain"),
        ("mod", "figurative", [], "hidden"),
        ("mod", "figurative", [ADULT], "plain"),
        ("mod", "undefined", [], "plain"),
        ("down", "undefined", [], "hidden"),
        ("down", "nudity", [], "plain"),
        ("author", "spam", [], "plain"),
        ("author", "bot", [], "plain"),
        ("author", "!no-unauthenticated", [], "plain"),
        ("author", "porn", [chose("porn", "ignore")], "hidden"),
        ("author", "porn", [ADULT, chose("porn", "show")], "plain"),
        ("author", "sexual", [], "hidden"),
        ("author", "graphic-media", [ADULT], "covered"),
        ("author", "nudity", [chose("nudity", "hide")], "hidden"),
    ],
)
def test_a_label_does_what_its_definition_and_the_account_say(source, value, saved, expected):
    assert outcome([{"src": source, "val": value}], *saved) == expected


def test_a_negated_or_expired_label_does_nothing():
    spam = {"src": "mod", "val": "spam", "cts": "2026-01-02T00:00:00Z"}
    assert outcome([spam | {"neg": True, "cts": "2026-01-03T00:00:00Z"}, spam]) == "plain"
    assert outcome([spam, spam | {"neg": True, "cts": "2026-01-01T00:00:00Z"}]) == "hidden"
    assert outcome([spam | {"exp": "2020-01-01T00:00:00Z"}, 7, {"val": []}]) == "plain"
