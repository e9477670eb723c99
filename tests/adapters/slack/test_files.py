import pytest

from denizen.core.base.errors import Refused
from tests.standins.slack import Stage


async def shared(bot, *files):
    ada, space = bot.stage.person("Ada"), bot.stage.workspace
    dm = space.add_channel("", "im", [ada])
    return (await bot.hear(dm, ada, "", subtype="file_share", files=list(files))).attachments


async def test_files_are_fetched_up_to_the_limit_and_a_sign_in_page_is_no_file(stage, bot):
    page = stage.upload("a.html", b"<p>mine</p>", "text/html")
    text = stage.upload("a.txt", b"x" * 300_000, "text/plain")
    files = await shared(bot, page, {"id": text["id"], "file_access": "check_file_info"})
    assert [await bot.adapter.download(file, 20) for file in files] == [b"<p>mine</p>", b"x" * 21]
    stage.scopes.remove("files:read")
    for file in files:
        with pytest.raises(Refused, match="files:read"):
            await bot.adapter.download(file, 1000)


@pytest.mark.parametrize("key", ["url_private_download", "moved_to"])
async def test_the_token_goes_to_no_other_host(stage, bot, key):
    async with Stage() as other:
        address = other.settings["api_base"] + "auth.test"
        [file] = await shared(bot, stage.upload("a.txt", b"a", "text/plain", **{key: address}))
        with pytest.raises(Refused, match="own host"):
            await bot.adapter.download(file, 1000)
        assert not other.calls


@pytest.mark.parametrize(("has_more", "description"), [(False, "Call Bo"), (True, "")])
async def test_only_a_whole_transcript_stands_for_a_clip(stage, bot, has_more, description):
    told = {"status": "complete", "preview": {"content": "Call Bo", "has_more": has_more}}
    [clip] = await shared(bot, stage.upload("a.m4a", b"a", "audio/mp4", transcription=told))
    assert clip.description == description
