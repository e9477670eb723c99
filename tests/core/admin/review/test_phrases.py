import pytest

from denizen.core.work import phrases

NO_ANSWERS = """I don't know.
I don’t know, sorry!
Sorry, I do not know the answer to that.
Good question! I'm not sure.
Hmm, no idea.
**I don't know** whether there is an Android app.
I don't have any information about that.
I don't have that information.
I couldn't find anything about refunds in the docs.
Unfortunately I can't help with that.
I'm afraid I don't have enough details to answer.
I don't know, but you could ask the staff.
The documentation doesn't mention a Linux build.
There's nothing about that in my notes.
Sorry, Ada. I am unable to answer that.
I searched the docs and past messages. I couldn't find anything on SSO.
Thanks for asking about the Android app, Ada. I don't know if one exists.
No lo sé.
Lo siento, no tengo esa información.
Não sei dizer.
Je ne sais pas.
Désolé, je n'ai pas cette information.
Das weiß ich leider nicht.
Dazu habe ich keine Informationen.
Non lo so, mi dispiace.
Dat weet ik niet.
Nie wiem.
Det vet jag inte.
Üzgünüm, bilmiyorum.
Maaf, saya tidak tahu.
Tôi không biết.
К сожалению, я не знаю.
У меня нет информации об этом.
すみません、わかりません。
抱歉，我不知道。
잘 모르겠어요.
لا أعرف.
मुझे नहीं पता।"""
ANSWERS = """It is under Settings, then Data.
If you don't know your password, click Reset.
If you're not sure, try both.
I don't know about you, but I love Fridays.
I'm not sure why, but restarting the app fixes it.
The error "I can't find the file" means that the path is wrong.
Open Settings, choose Data, and press Export. I don't know how long it takes.
No, there is no Android app.
You can't export from the free plan.
I can't wait to see it!
I don't have a favourite, but Rust is fun.
No se puede exportar desde el móvil.
Si no sabes tu contraseña, pulsa Restablecer.
Unknown senders are blocked by default.
如果你不知道密码，请点击重置。
パスワードがわからない場合は、リセットしてください。"""


@pytest.mark.parametrize("reply", NO_ANSWERS.splitlines())
def test_a_reply_that_gives_no_answer_is_known(reply):
    assert phrases.does_not_know(reply)


@pytest.mark.parametrize("reply", ANSWERS.splitlines())
def test_an_answer_is_not_taken_for_none(reply):
    assert not phrases.does_not_know(reply)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("How do I export?", True),
        ("is there an android app", True),
        ("the export keeps crashing", True),
        ("導出はどこですか？", True),
        ("thanks!", False),
        ("how are you?", False),
        ("I had pasta for lunch", False),
    ],
)
def test_only_a_question_or_a_problem_wants_an_answer(text, wanted):
    assert phrases.wants_answer(text) == wanted


@pytest.mark.parametrize(
    ("remark", "contradicts"),
    [
        ("@moss that's not right", True),
        ("No, only on paid plans.", True),
        ("Actually it's 50.", True),
        ("The upload limit is 50 MB.", True),
        ("It's 50 MB, not 10.", True),
        ("There is no upload limit.", True),
        ("Eso es incorrecto.", True),
        ("Das stimmt nicht.", True),
        ("Yes, the upload limit is 10 MB.", False),
        ("The upload limit is 10 MB for now.", False),
        ("No problem!", False),
        ("What's wrong with your upload?", False),
        ("Lunch is at 12.", False),
    ],
)
def test_a_contradiction_is_told_from_other_talk(remark, contradicts):
    assert phrases.contradicts(remark, "The upload limit is 10 MB.") == contradicts
