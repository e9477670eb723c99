import io
import random
from dataclasses import replace

import pytest
from PIL import Image

from denizen.adapters.bluesky import Bluesky
from denizen.adapters.bluesky.uploads import prepared
from denizen.core.base.errors import Gone, Refused, TryLater
from denizen.core.base.files import File
from tests.adapters.bluesky.kit import hear, pictured, quoting
from tests.adapters.kit import reply
from tests.media import png
from tests.standins.bluesky.account import ref


async def test_an_image_comes_with_its_alt_text_from_the_server_or_the_appview(stage, host, bot):
    ada = await stage.person("painter")  # a blob stays while any post of its account uses it
    post = await ada.post("what is it?", to=stage.bot, embed=await pictured(ada, "a red square"))
    message = await hear(bot, host, post["uri"])
    [image] = message.attachments
    assert (image.media_type, image.description) == ("image/png", "a red square")
    assert message.link == f"https://bsky.app/profile/{ada.did}/post/{post['uri'][-13:]}"
    assert await bot.download(image, 10_000) == png()
    assert await bot.download(image, 9) == png()[:10]
    stage.proxy.faults["getBlob"].extend([400, 503])  # 400: the author is on another server
    width, height = Image.open(io.BytesIO(await bot.download(image, 100_000))).size
    assert width > 64 and width / height == 64 / 48  # the AppView's own rendering
    with pytest.raises(TryLater):
        await bot.download(image, 10_000)
    await ada.delete(post)
    with pytest.raises(Gone):
        await bot.download(image, 10_000)


async def test_cards_quotes_and_images_above_are_context(stage, host, bot, ada):
    card = {"uri": "https://a.test/moss", "title": "On moss", "description": "It is\nold."}
    linked = await ada.post("", embed={"$type": "app.bsky.embed.external", "external": card})
    embed = {
        "$type": "app.bsky.embed.recordWithMedia",
        "record": {"$type": "app.bsky.embed.record", "record": ref(linked)},
        "media": await pictured(ada, "a red square"),
    }
    above = await ada.post("look", embed=embed)
    message = await hear(bot, host, (await ada.post("well?", to=stage.bot, under=above))["uri"])
    assert [host.messages[uri].text for uri in message.refers_to] == [
        "look\n[image: a red square]",
        "https://a.test/moss\n[link card: On moss | It is old.]",
    ]
    [image] = message.attachments
    assert (image.name, image.description) == ("image 1 of the post above", "")
    assert await bot.download(image, 10_000) == png()


async def test_a_question_brings_the_image_that_it_is_about(stage, host, bot, ada):
    async def brought(under, **fields):
        asked = await ada.post("and this?", to=stage.bot, under=under, **fields)
        message = await hear(bot, host, asked["uri"])
        return [(image.source["post"], image.message_id) for image in message.attachments], asked

    embed = await pictured(ada, "a red square")
    top = await ada.post("look", to=stage.bot, embed=embed)  # so the host knows it already
    above = [(top["uri"], top["uri"])]
    assert (await brought(top))[0] == above
    assert (await brought(await ada.post("nice", under=top)))[0] == above
    assert (await brought(await stage.bot.post("a square", under=top)))[0] == []
    assert (await brought(await ada.post("", embed=quoting(top))))[0] == [(top["uri"], None)]
    both, asked = await brought(top, embed=embed)
    assert both == [(asked["uri"], None), *above]


async def test_images_are_posted_once_with_alt_text_and_within_the_limit(stage, bot, asked):
    noise = Image.frombytes("RGB", (1000, 900), random.Random(0).randbytes(2_700_000))
    noise.save(large := io.BytesIO(), "PNG", compress_level=0)
    files = (File("a.png", png(), "A red square."), File("noise.png", large.getvalue()))
    post = reply(asked, files=files)
    for lost in ("uploadBlob", "putRecord"):
        stage.proxy.faults[lost].append("lose")
        with pytest.raises(TryLater):
            await bot.send(replace(post, maybe_sent=True))
    await bot.send(replace(post, maybe_sent=True))
    [posted] = await stage.posts()
    assert [(x["alt"], x["aspectRatio"]) for x in posted.record["embed"]["images"]] == [
        ("A red square.", {"width": 64, "height": 48}),
        ("noise.png", {"width": 1000, "height": 900}),
    ]
    small, shrunk = await stage.files()
    assert small == png() and len(shrunk) <= 2_000_000
    with pytest.raises(Refused, match="not an image"):
        await bot.send(reply(asked, files=(File("a.png", b"words"),)))


def test_a_photo_is_posted_upright_and_without_its_exif_data():
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "a camera"
    Image.new("RGB", (40, 20)).save(photo := io.BytesIO(), "JPEG", exif=exif)
    data, media_type, size = prepared(File("a.jpg", photo.getvalue()))
    assert (media_type, size, b"a camera" in data) == ("image/jpeg", (20, 40), False)


def test_a_post_takes_four_images_and_a_chat_none():
    files = [File(name, b"x") for name in ("a.csv", "b.svg", *(f"{n}.png" for n in range(5)))]
    platform = Bluesky(handle="moss.test", password="x")
    assert platform.for_route({}).postable(files) == files[2:6]
    assert not platform.for_route({"convo": "c"}).postable(files)
