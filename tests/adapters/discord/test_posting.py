from dataclasses import replace

import discord
import pytest
from aiohttp import web

from denizen.adapters.discord import Discord
from denizen.core.base.errors import Gone, OperatorError, Refused, TryLater
from denizen.core.platform.splitting import split_reply
from tests.adapters.discord.kit import connected
from tests.adapters.kit import post, posted_ids
from tests.standins.discord.rest import answer, too_many
from tests.standins.discord.world import HISTORY, SEND, VIEW


@pytest.fixture
async def adapter(stage, host):
    async with connected(stage, host) as adapter:
        yield adapter


@pytest.fixture
def asked(stage):
    return stage.server.say(stage.person("ada"), stage.channel(), f"<@{stage.bot.id}> hi")


def reply(said, text="Hello", previous=None):
    return post({"channel": said.channel.id, "message": said.id}, text, previous=previous)


async def test_a_reply_points_at_its_message_and_pings_nobody(stage, adapter, asked):
    text = f"@everyone @here <@&{stage.guild.id}> <@{asked.author.id}>"
    receipt = await adapter.send(reply(asked, text))
    [said] = stage.server.said_by(stage.bot)
    assert (said.id, said.content, said.reply_to) == (receipt.id, text, asked)
    assert not (said.everyone or said.roles or said.users)
    assert said.extra["flags"] == discord.MessageFlags(suppress_embeds=True).value


async def test_a_long_code_fence_is_closed_and_reopened(stage, adapter, asked):
    fence = "```py\n" + "x = 12345\n" * 199 + "y\n```"
    assert len(fence) == 2001
    receipt = None
    for part in split_reply(fence, Discord(token="t").fits):
        receipt = await adapter.send(reply(asked, part, receipt))
    parts = stage.server.said_by(stage.bot)
    assert [part.reply_to for part in parts] == [asked, None]
    assert all(p.content.startswith("```py\n") and p.content.endswith("\n```") for p in parts)


@pytest.mark.parametrize(("window", "missing"), [(180, {"history"}), (0, set())])
async def test_a_lost_response_gives_one_post(stage, adapter, asked, window, missing):
    stage.server.rest.nonce_window, stage.server.rest.missing = window, missing
    stage.server.rest.burst = 50
    receipts = [None]
    for _ in range(3):  # the parts are alike, so only their places tell them apart
        post = reply(asked, "ha", receipts[-1])
        stage.lose_next_response()
        with pytest.raises(TryLater):
            await adapter.send(post)
        receipts.append(await adapter.send(replace(post, maybe_sent=True)))
    assert await posted_ids(stage) == [receipt.id for receipt in receipts[1:]]


async def test_a_post_is_found_after_a_restart_and_a_busy_hour(stage, host, adapter, asked):
    stage.server.rest.nonce_window = 0
    for _ in range(150):
        stage.server.say(stage.person("bob"), asked.channel, "Hello", reply_to=asked)
    receipt = await adapter.send(post := reply(asked))
    stage.server.delete(asked)
    async with connected(stage, host) as restarted:
        assert await restarted.send(replace(post, maybe_sent=True)) == receipt
    assert await posted_ids(stage) == [receipt.id]


async def test_the_same_words_to_another_message_are_not_taken_for_the_post(stage, adapter, asked):
    other = stage.server.say(stage.person("bob"), asked.channel, "hi")
    first = await adapter.send(reply(other))
    second = await adapter.send(replace(reply(asked), maybe_sent=True))
    assert await posted_ids(stage) == [first.id, second.id]


async def test_a_double_is_removed(stage, adapter, asked):
    stage.server.rest.nonce_window = 0
    first = await adapter.send(post := reply(asked))
    await adapter.send(post)
    assert await adapter.send(replace(post, maybe_sent=True)) == first
    assert await posted_ids(stage) == [first.id]


@pytest.mark.parametrize("window", [180, 0])
@pytest.mark.parametrize("maybe_sent", [False, True])
async def test_an_old_holder_that_resumes_leaves_one_post(
    stage, host, adapter, asked, window, maybe_sent
):
    stage.server.rest.nonce_window, unsent = window, reply(asked)
    async with connected(stage, host) as new_holder:
        recorded = await new_holder.send(replace(unsent, maybe_sent=True))
    host.posted.add(recorded.id)
    second = await adapter.send(replace(unsent, maybe_sent=maybe_sent))
    if second.id != recorded.id:
        await adapter.delete(second)
    assert await posted_ids(stage) == [recorded.id]


async def test_a_post_that_lands_between_the_look_and_the_resend_is_kept(
    stage, host, adapter, asked
):
    stage.server.rest.nonce_window, unsent = 0, reply(asked)
    landed = await adapter.send(unsent)  # as another process, which has yet to record it
    stage.server.rest.faults["history"].append(answer([]))
    assert await adapter.send(replace(unsent, maybe_sent=True)) == landed
    assert await posted_ids(stage) == [landed.id]


async def test_being_told_to_slow_down_is_for_later_whatever_the_status(stage, adapter, asked):
    stage.server.rest.faults["post"].append(answer({"code": 40003, "message": "Too fast"}, 400))
    with pytest.raises(TryLater):
        await adapter.send(reply(asked))


async def test_a_resend_waits_until_it_can_look(stage, adapter, asked):
    stage.server.rest.faults["history"].append(503)
    with pytest.raises(TryLater):
        await adapter.send(replace(reply(asked), maybe_sent=True))
    assert await posted_ids(stage) == []


@pytest.mark.parametrize("status", [429, 500])
async def test_a_passing_failure_gives_one_post(stage, adapter, asked, status):
    stage.fail_next(status)
    receipt = await adapter.send(reply(asked))
    assert await posted_ids(stage) == [receipt.id]


@pytest.mark.parametrize("cloudflare", [False, True])
async def test_a_long_rate_limit_is_handed_to_the_core(stage, adapter, asked, cloudflare):
    ban = web.Response(status=429, text="<html>", headers={"Retry-After": "600"})
    stage.server.rest.faults["post"].append(ban if cloudflare else too_many(600))
    with pytest.raises(TryLater) as error:
        await adapter.send(reply(asked))
    assert error.value.after == 600


async def test_a_burst_stays_within_the_rate_limit(stage, adapter, asked):
    for number in range(7):
        await adapter.send(reply(asked, str(number)))
    assert [status for name, status in stage.server.rest.log if name == "post"] == [200] * 7


@pytest.mark.parametrize("lost", ["message", "channel", "access", "dm", "server"])
async def test_a_target_that_is_gone_gets_no_reply(stage, adapter, asked, lost):
    if lost == "message":
        stage.server.delete(asked)
    elif lost == "channel":
        del stage.server.channels[asked.channel.id]
    elif lost == "access":
        asked.channel.deny[stage.bot.id] = VIEW
    else:
        asked.author.blocks_bots = lost == "dm"
        if lost == "server":
            del stage.guild.members[asked.author]
        asked = stage.server.say(
            asked.author, stage.server.dm_channel(asked.author, stage.bot), "x"
        )
    with pytest.raises(Gone):
        await adapter.send(reply(asked))
    assert await posted_ids(stage) == []


async def test_a_permanent_refusal_says_why(stage, adapter, asked):
    with pytest.raises(Refused, match="2000 or fewer"):
        await adapter.send(reply(asked, "a" * 2001))
    with pytest.raises(Refused, match="no channel"):
        await adapter.send(replace(reply(asked), route={}))
    asked.channel.deny[stage.bot.id] = SEND
    with pytest.raises(Refused, match="Send Messages"):
        await adapter.send(reply(asked))
    stage.bot.token = "reset"
    with pytest.raises(OperatorError, match="token"):
        await adapter.send(reply(asked))


async def test_without_the_history_permission_a_reply_is_a_plain_post(stage, adapter, asked):
    asked.channel.deny[stage.bot.id] = HISTORY
    await adapter.send(reply(asked))
    assert [said.reply_to for said in stage.server.said_by(stage.bot)] == [None]


async def test_deleting_twice_is_no_error(stage, adapter, asked):
    receipt = await adapter.send(reply(asked))
    await adapter.delete(receipt)
    await adapter.delete(receipt)
    assert await posted_ids(stage) == []
