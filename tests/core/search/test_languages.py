"""These load real sentence-transformers models."""

import pytest

from denizen.core.search.words import terms
from tests.core.search.conftest import opened

pytestmark = pytest.mark.both_stores

TEXTS = {
    "京都": "来週、家族と京都へ旅行します",
    "猫の名前は何ですか": "うちの猫はタマといいます",
    "ﾗｰﾒﾝ": "昨日はラーメンを食べました",
    "coracao": "Meu avô fez uma cirurgia no coração",
    "Onde fica a padaria?": "A padaria fica perto da estação",
    "STRASSE": "Ich wohne in einer ruhigen Straße",
    "Wo sind meine Schlussel?": "Die Schlüssel liegen auf dem Tisch",
    "hiking": "We hiked all weekend",
}


async def test_default_settings_find_words_in_japanese_portuguese_and_german(site):
    site.configure(embedder={})
    async with opened(site) as memory:
        await memory.hear(*TEXTS.values())
        assert {q: (await memory.find(q))[0] for q in TEXTS} == TEXTS


async def test_the_multilingual_embedder_finds_across_languages(site):
    site.configure(embedder="multilingual")
    async with opened(site) as memory:
        await memory.hear(*TEXTS.values())
        assert await memory.find("what is the cat called?", limit=1) == [
            TEXTS["猫の名前は何ですか"]
        ]
        assert await memory.find("heart surgery", limit=1) == [TEXTS["coracao"]]
        assert await memory.find("onde estão as chaves?", limit=1) == [
            TEXTS["Wo sind meine Schlussel?"]
        ]


def test_marks_that_change_a_word_outside_latin_script_are_kept():
    assert terms("café") == terms("CAFE")
    assert terms("パン") != terms("ハン")
