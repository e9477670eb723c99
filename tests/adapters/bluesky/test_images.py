import io

import pytest
from PIL import Image

from denizen.core.base.errors import Gone, TryLater
from tests.adapters.bluesky.kit import hear
from tests.media import png
from tests.standins.bluesky.account import ref


async def pictured(account, alt):
    image = {"alt": alt, "image": await account.upload(png())}
    return {"$type": "app.bsky.embed.images", "images": [image]}


async def test_an_image_comes_with_its_alt_text_from_the_server_or_the_appview(
    stage, host, bot, ada
):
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
