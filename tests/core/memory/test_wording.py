import pytest

from denizen.core.memory import zones
from denizen.core.memory.wording import Reply, Said, reverses, statements


def is_kept(note, said):
    told = statements(said)
    return Said([told]).supports(note, ["Ana"]) and not reverses(note, told)


@pytest.mark.parametrize(
    ("note", "said", "kept"),
    [
        ("Ana keeps bees.", "hey! I keep bees", True),
        ("Ana flies to Oslo on 2026-01-06.", "I fly to Oslo tomorrow", True),
        ("Ana does not drink coffee.", "I don't drink coffee. Any tips?", True),
        ("Ana rows.", "I don't ski, but I row", True),
        ("Ana drinks coffee.", "I don't drink coffee", False),
        ("Ana does not keep bees.", "I keep bees", False),
        ("Ana has a dog called Rex.", "I have a dog", False),
        ("Ana has 3 cats.", "I have 2 cats", False),
        ("Ana lives in Oslo.", "Is it nice to live in Oslo?", False),
        ("Ana owns a yacht.", "I keep bees", False),
        ("Ana vive en Madrid.", "Vivo en Madrid", True),
        ("Ana tiene un perro.", "Tengo un perro", True),
        ("Ana come carne.", "No como carne", False),
        ("Ana est végétarienne.", "Je suis végétarienne", True),
        ("Ana mange de la viande.", "Je ne mange pas de viande", False),
        ("Ana ne mange pas de viande.", "Je ne mange pas de viande", True),
        ("Ana живёт в Москве.", "Я живу в Москве", True),
        ("Ana пьёт кофе.", "Я не пью кофе", False),
        ("Ana住在北京。", "我住在北京。", True),
        ("Ana喝咖啡。", "我不喝咖啡。", False),
        ("Ana runs Ubuntu 22.04.", "I run Ubuntu 22.04, why does it crash?", True),
        ("Ana vive en Madrid.", "Vivo en Madrid, ¿conoces un café?", True),
        ("Ana is vegan.", "Can you remember that I'm vegan?", True),
        ("Ana buys the yacht.", "If I buy the yacht, will it fit?", False),
        ("Bob was fired.", "Bob was fired, right?", False),
        ("Ana eats meat.", "I dont eat meat", False),
        ("Ana eats meat.", "I cannot eat meat", False),
        ("Ana habite à Lyon.", "Je n'habite plus à Lyon", False),
        ("Ana mora em Lisboa.", "Eu moro no centro de Lisboa", True),
        ("Sync is broken on Android.", "sync is broken on Android so don't update", True),
    ],
)
def test_a_note_must_be_in_the_speakers_words(note, said, kept):
    assert is_kept(note, said) == kept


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
    wording = Reply(reply, "where can I buy honey?", "Bob")
    assert wording.quotes("I keep bees near Tromsø and sell honey", "Ada (@ada.test)") == repeats


@pytest.mark.parametrize(
    ("line", "zone"),
    [
        ("Time zone: Europe/Lisbon", "Europe/Lisbon"),
        ("Ada is in UTC+7", "UTC+07:00"),
        ("Her timezone is US/Pacific.", "US/Pacific"),
        ("Zona horaria: America/Mexico_City", "America/Mexico_City"),
        ("Her brother is in America/Toronto", "None"),
        ("Bob lives in Europe/Oslo", "None"),
        ("Uses Arch/Linux", "None"),
    ],
)
def test_only_a_persons_own_time_zone_is_theirs(line, zone):
    assert str(zones.stated_in(line, "Ada")) == zone


@pytest.mark.parametrize(
    ("said", "zone", "is_own"),
    [
        ("btw I just moved to New York", "America/New_York", True),
        ("My brother is in Oslo, but I live in Toronto", "America/Toronto", True),
        ("I'm on UTC+7", "UTC+7", True),
        ("I'm on UTC+7", "UTC-7", False),
        ("my brother is in Toronto", "America/Toronto", False),
        ("I'm not in Toronto any more", "America/Toronto", False),
    ],
)
def test_a_zone_is_learned_only_from_a_statement_about_oneself(said, zone, is_own):
    assert zones.is_told_in(said, zones.named(zone)) == is_own
