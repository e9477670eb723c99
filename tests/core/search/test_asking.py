import pytest

from denizen.core.search.asking import asks, subject_terms


@pytest.mark.parametrize(
    "text",
    [
        *("ok", "okkkk", "thanksss :tada:", "👍", "hahaha nice", "how's it going?", "+1"),
        *("hola, ¿qué tal?", "merci beaucoup", "alles klar, danke", "kkkkk valeu", "спасибо, пока"),
        *("ありがとうございます", "好的,谢谢", "감사합니다 ㅋㅋ"),
    ],
)
def test_small_talk_has_no_subject(text):
    assert subject_terms(text) == []


@pytest.mark.parametrize(
    ("text", "subject"),
    [
        ("ok thanks, and the wifi password?", ["wifi", "password"]),
        ("gracias, ¿dónde está la llave?", ["llave"]),
        ("is room 4417 good?", ["room", "4417"]),
    ],
)
def test_a_subject_is_found_among_pleasantries(text, subject):
    assert subject_terms(text) == subject


@pytest.mark.parametrize(
    ("text", "is_asking"),
    [
        ("where does she live", True),
        ("Give me the current plan.", True),
        ("@moss list the open bugs", True),
        ("鍵はどこですか?", True),
        ("I know where she lives.", False),
        ("moving to Oslo", False),
    ],
)
def test_a_question_or_a_request_is_told_from_a_remark(text, is_asking):
    assert asks(text) == is_asking
