import pytest

from denizen.core.memory.provenance import Wording


@pytest.mark.parametrize(
    ("note", "said", "other", "copied"),
    [
        ("Keeps bees on the roof.", "note that down", "I keep bees on the roof", True),
        ("Ada rows, and Bob skis.", "I ski", "I row", True),
        ("Bob skis; the gate opens with 4471.", "I ski", "the gate code is 4471", True),
        ("Skis; keeps bees.", "I ski", "Keeps bees.", True),
        ("Keeps bees.", "Ada keeps bees", "I keep bees", False),
        ("Has a dog called Max.", "Max needs a walk", "Has a dog called Rex.", False),
        ("Starts on 2026-01-05.", "I start tomorrow", "Flies on 2026-01-05.", False),
        ("Is vegetarian, and skis.", "I ski and eat no meat", "Is vegetarian.", False),
        ("Favourite colour is green.", "Ich mag Grün", "Favourite colour is red.", False),
        ("Keeps bees on the rooftop.", "note that down", "I keep bees on the roof", True),
        ("Takes Lithium every night.", "note that down", "I take Lithium every evening", True),
    ],
)
def test_a_note_is_credited_to_another_only_when_it_copies_them(note, said, other, copied):
    assert Wording(note, said, "Bob").copies(other, "Ada") == copied


@pytest.mark.parametrize(
    ("reply", "repeats"),
    [
        ("Ask Ada!", True),
        ("Someone here keeps bees, I hear, so there may be honey to spare.", True),
        ("You could try asking around in Tromsø, where the summers are bright.", True),
        ("Keep at it, Bob, and good luck.", False),
        ("Honey is lovely.", False),
    ],
)
def test_a_reply_is_credited_to_whoever_it_repeats(reply, repeats):
    wording = Wording(reply, "where can I buy honey?", "Bob")
    assert wording.echoes("I keep bees near Tromsø and sell honey", "Ada (@ada.test)") == repeats
