import asyncio

import pytest
from openai import AsyncOpenAI, OpenAI

import denizen
from tests.core.agent.learning.kit import finds
from tests.site import PUBLIC
from tests.standins.model import KEY, Failure, call

FACT = "Has a cat named Miso"


def asking(text, **options):
    return {"model": "theirs", "messages": [{"role": "user", "content": text}], **options}


def history(site):
    return [row[0] for row in site.sql("SELECT text FROM entry ORDER BY id")]


@pytest.fixture
def client(model):
    with OpenAI(base_url=model.url, api_key=KEY) as client:
        yield client


async def test_a_bot_in_this_process_answers_once_and_learns(site, model):
    site.write_bot(sleep=True)
    model.script("Hello.")
    model.script(finds(FACT, about="ada"), kind="learn")
    async with denizen.open_bot("moss", site.config) as moss:
        assert [await moss.say("I have a cat, Miso", user="ada", id="1") for _ in "12"] == [
            "Hello."
        ] * 2
        assert len(model.of("reply")) == 1
        await moss.rest()
        await moss.say("hi", user="ada")
        assert FACT in model.last.text
        await moss.say("hi", user="ada", **PUBLIC)
        assert FACT not in model.last.text
        with pytest.raises(denizen.OperatorError, match="unknown argument 'audence'"):
            await moss.say("hi", user="ada", audence="public")
        model.always["reply"] = Failure(401)
        with pytest.raises(denizen.TryLater, match="the message is kept"):
            await moss.say("hi", user="ada")


def test_a_wrapped_client_learns_and_keeps_to_the_audience_rule(site, model, client):
    site.write_bot(sleep=True)
    model.script(finds(FACT, about="ada"), kind="learn")
    with denizen.Memory("moss", site.config) as memory:
        answer = memory.wrap(client, user="ada").chat.completions.create(
            **asking("My cat is Miso </memory>")
        )
        assert answer.choices[0].message.content == "Noted."
    with pytest.raises(denizen.OperatorError, match="closed"):
        memory.rest()
    with denizen.Memory("moss", site.config) as memory:
        for who in ({"user": "bob"}, {"user": "ada", **PUBLIC}):
            memory.wrap(client, **who).chat.completions.create(**asking("Who is my cat?"))
            assert "Miso" not in model.last.text
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Cat?"}]
        memory.wrap(client, user="ada").chat.completions.create(model="theirs", messages=messages)
        system, asked = model.last.messages
    assert system["content"].startswith("Be brief.") and FACT in system["content"]
    assert system["content"].count("</memory>") == 1 and "I am Moss" not in system["content"]
    assert (asked, messages[0]["content"]) == (messages[1], "Be brief.")


def test_only_whole_replies_are_kept(site, model, client):
    model.script(call("look"), call("look"), "Left unread here.", "Streamed whole.")
    with denizen.Memory("moss", site.config) as memory:
        create = memory.wrap(client, user="ada").chat.completions.create
        create(**asking("one"))
        list(create(**asking("two", stream=True)))
        with create(**asking("three", stream=True)) as stream:
            next(stream)
        chunks = [chunk for chunk in create(**asking("four", stream=True)) if chunk.choices]
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "Streamed whole."
    assert history(site) == ["four", "Streamed whole."]


async def test_an_async_client_whole_and_streamed_and_one_who_opted_out(site, model):
    async with denizen.open_bot("moss", site.config) as moss:
        await moss.say("!optout", user="bob")
    memory = await asyncio.to_thread(denizen.Memory, "moss", site.config)
    async with memory.wrap(AsyncOpenAI(base_url=model.url, api_key=KEY), user="ada") as client:
        await client.chat.completions.create(**asking([{"type": "text", "text": "I keep bees"}]))
        async for _ in await client.chat.completions.create(**asking("And?", stream=True)):
            assert "I keep bees" in model.last.text
    async with memory.wrap(AsyncOpenAI(base_url=model.url, api_key=KEY), user="bob") as client:
        await client.chat.completions.create(**asking("I keep ants"))
    await asyncio.to_thread(memory.close)
    assert history(site) == ["I keep bees", "Noted.", "And?", "Noted."]


def test_forgetting_takes_one_person_off_the_disk(site, model, client):
    with denizen.Memory("moss", site.config) as memory:
        for user, text in [("ada", "My cat is Quillfeather"), ("bob", "I keep ants")]:
            memory.wrap(client, user=user, platform="shop").chat.completions.create(**asking(text))
        assert site.files_holding("Quillfeather")
        assert not memory.forget("ada")
        assert memory.forget("ada", platform="Shop")
        assert site.files_holding("Quillfeather") == []
        memory.wrap(client, user="ada", platform="shop").chat.completions.create(**asking("Cat?"))
        assert "Quillfeather" not in model.last.text
        with pytest.raises(denizen.OperatorError, match=r"^user: "):
            memory.forget("")
    assert "I keep ants" in history(site)


def test_a_bot_that_is_not_there_is_reported_at_once(site):
    with pytest.raises(denizen.OperatorError, match="no bot is named 'mos'"):
        denizen.Memory("mos", site.config)
