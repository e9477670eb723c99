"""Topics and changes of substance, on real embeddings. The examples are model-labelled."""

from datetime import UTC, datetime

from denizen.core.admin.explain.substance import change
from denizen.core.admin.review import topics
from denizen.core.admin.review.exchanges import Item

REWORDED = [
    ("We open at nine.", "We open at 9."),
    ("The limit is 10 MB.", "There is a limit of 10 MB."),
    ("Go to Settings, then Data, and press Export.", "Open Settings > Data and press Export."),
    ("Yes, there is an Android app.", "Yes! We have an Android app."),
    ("I don't know.", "Sorry, I have no idea."),
    ("Restart the app to fix it.", "Restarting the app should fix it. Does that help?"),
    ("Refunds take 5 days.", "A refund usually arrives within 5 days."),
    ("It is a big file.", "It is a large file."),
    ("You can't export on the free plan.", "Exporting is not available on the free plan."),
    ("Hello there!", "Hi!"),
]
CHANGED = [
    ("We open at nine.", "We open at ten."),
    ("The limit is 10 MB.", "The limit is 10 GB."),
    ("It is under Settings > Data.", "It is under Settings > Account."),
    ("There is an Android app.", "There is no Android app."),
    ("I don't know.", "Restart the app."),
    ("Use the red cable.", "Use the blue cable."),
    ("Enable sync first.", "Disable sync first."),
    ("We ship on Monday.", "We ship on Friday."),
    ("we ship on monday", "we ship on friday"),
    ("Restart the app.", "Clear your browser cache and sign in again."),
    ("See https://example.com/a", "See https://example.com/b"),
    ("Ask Ada.", "Ask Bob."),
    ("Yes.", "No."),
    ("Restart the app.", None),
]
# These were written after the thresholds were set. docs/traces.md gives the score on them.
UNSEEN = {
    "wording": [
        ("Your trial lasts 14 days.", "The trial runs for 14 days."),
        (
            "To change your email, open Account and click Edit.",
            "Open Account, then click Edit to change your email.",
        ),
        ("Yes, the app works offline.", "It does work offline, yes!"),
        ("We are closed on Sundays.", "On Sundays we're closed."),
        ("Carol is moving to Oslo in March.", "In March, Carol moves to Oslo."),
        ("The server is down for maintenance.", "Maintenance has the server down at the moment."),
        ("You need Python 3.11 or newer.", "Python 3.11 or later is required."),
        ("No, passwords are never stored.", "We do not store passwords."),
        ("Try logging out and back in.", "Log out, then log back in. Let me know if that helps!"),
        ("Tickets cost €12.", "A ticket is €12."),
        ("Happy birthday, Ada!", "Have a wonderful birthday, Ada!"),
        ("Deleted notes stay in the bin for 30 days.", "The bin keeps deleted notes for 30 days."),
        ("The bug was fixed in version 2.4.", "Version 2.4 fixes that bug."),
        ("Use a wired connection for better speed.", "A wired connection will be faster."),
        ("Der Laden öffnet um 9 Uhr.", "Um 9 Uhr öffnet der Laden."),
    ],
    "substance": [
        ("Your trial lasts 14 days.", "Your trial lasts 14 weeks."),
        (
            "To change your email, open your account page.",
            "To change your email, write to support.",
        ),
        ("Yes, the app works offline.", "The app needs a connection."),
        ("We are closed on Sundays.", "We are open on Sundays."),
        ("Carol is moving to Oslo.", "Carol is visiting Oslo."),
        ("The server is down for maintenance.", "The server is down after an attack."),
        ("You need Python 3.11 or newer.", "You need Python 3.11 or older."),
        ("Passwords are stored encrypted.", "Passwords are stored as plain text."),
        ("Try logging out and back in.", "Try a different browser."),
        ("Tickets cost €12.", "Tickets cost $12."),
        ("Plant the bulbs in autumn.", "Plant the bulbs in spring."),
        ("Deleted notes stay in the bin.", "Deleted notes are gone for good."),
        ("The bug was fixed in version 2.4.", "The bug was introduced in version 2.4."),
        ("Use a wired connection.", "Use a wireless connection."),
        ("Der Laden öffnet um neun Uhr.", "Der Laden öffnet um zehn Uhr."),
    ],
}


async def test_a_rewording_is_told_from_a_change_of_substance(moss):
    embedder = moss.bot.index.embedder
    expected = dict.fromkeys(REWORDED, "wording") | dict.fromkeys(CHANGED, "substance")
    expected["Yes.", "Yes."] = "same"
    found = {pair: await change(embedder, *pair, "Can you help?") for pair in expected}
    assert {pair: got for pair, got in found.items() if got != expected[pair]} == {}
    for label, pairs in UNSEEN.items():
        verdicts = [await change(embedder, *pair, "Can you help?") for pair in pairs]
        assert verdicts.count(label) >= 14


async def test_unanswered_questions_are_grouped_by_topic(moss):
    groups = [
        ["How do I get a refund?", "Can I get my money back?", "what is your refund policy"],
        ["Is there a dark mode?", "How do I turn on the dark theme?"],
        ["How do I export my notes?"],
        ["Do you have an office in Berlin?"],
    ]
    same = {"message": "m", "time": datetime.now(UTC), "name": "", "audience": "public"}
    same |= {"reason": "silent", "reasons": ["silent"], "room": None, "link": None}
    items = [Item(id=x, question=x, account=x, **same) for group in groups for x in group]
    found = await topics.group(moss.bot, items)
    assert [[item.question for item in topic.items] for topic in found] == groups
    assert [topic.label for topic in found[:2]] == ["refund", "dark"]
