from dataclasses import replace

import pytest

from denizen import File, Refused, TryLater
from tests.adapters.kit import reply
from tests.adapters.slack.kit import connected

FILES = (File("a.png", b"one", "A chart."), File("b.csv", b"two"))
COMPLETE = "files.completeUploadExternal"


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        ("files.getUploadURLExternal", "lose"),
        ("upload", "lose"),
        ("upload", 503),
        (COMPLETE, 500),
        (COMPLETE, "lose"),
        (COMPLETE, "late"),
    ],
)
@pytest.mark.parametrize("may_read", [True, False])
async def test_files_land_once_wherever_the_process_dies(stage, bot, step, fault, may_read):
    message = await bot.heard(await stage.mention("Ada", "hi"))
    post = reply(message, files=FILES)
    stage.faults[step].append(fault)
    if not may_read:
        stage.scopes.remove("files:read")
    with pytest.raises(TryLater):
        await bot.adapter.send(post)
    async with connected(stage, bot.host) as restarted:
        await restarted.send(replace(post, maybe_sent=True))
    stage.land_late_calls()
    assert await stage.files() == [b"one", b"two"]
    (_, text), (_, shared) = stage.workspace.posts()
    assert text["thread_ts"] == shared["thread_ts"] == message.thread
    assert shared["files"][0]["alt_txt"] == "A chart."


async def test_without_the_scope_the_text_still_lands_once(stage, bot):
    stage.scopes.remove("files:write")
    post = reply(await bot.heard(await stage.mention("Ada", "hi")), files=FILES)
    with pytest.raises(Refused, match="missing_scope"):
        await bot.adapter.send(post)
    receipt = await bot.adapter.send(replace(post, files=(), maybe_sent=True))
    assert [posted.id for posted in await stage.posts()] == [receipt.id]
