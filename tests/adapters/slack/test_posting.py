import asyncio
from dataclasses import replace

import pytest

from denizen.core.base.errors import Gone, OperatorError, Refused, TryLater
from tests.adapters.kit import posted_ids, reply
from tests.adapters.slack.kit import connected, running
from tests.standins.slack.server import POST
from tests.support import eventually


async def cut_off(bot, post, fault="lose"):
    """Make one attempt whose answer never comes, and return the post as the core would retry it."""
    bot.stage.faults[POST].append(fault)
    with pytest.raises(TryLater):
        await bot.adapter.send(post)
    return replace(post, maybe_sent=True)


async def test_a_reply_lands_in_its_thread_and_reads_the_same(stage, bot):
    message = await bot.heard(await stage.mention("Ada", "hi"))
    receipt = await bot.adapter.send(reply(message, "a < b && b > c"))
    [post] = await stage.posts()
    assert (post.id, post.text, post.conversation) == (receipt.id, "a < b && b > c", "main")
    sent = stage.last_arguments[POST]
    assert sent["text"] == "a &lt; b &amp;&amp; b &gt; c"
    assert not any(sent.get(key) for key in ("link_names", "parse", "unfurl_links"))


@pytest.mark.parametrize("where", ["mention", "dm"])
async def test_a_lost_response_mid_reply_and_a_restart_give_each_part_once(stage, where):
    stage.methods.page_size = 1
    async with running(stage) as bot:
        message = await bot.heard(await getattr(stage, where)("Ada", "hi"))
        first = await bot.adapter.send(reply(message, "same"))
        retry = await cut_off(bot, reply(message, "same", previous=first))
        await getattr(stage, where)("Ada", "go on")
    async with running(stage, bot.host) as bot:
        second = await bot.adapter.send(retry)
        third = await bot.adapter.send(reply(message, "same", previous=second, maybe_sent=True))
    assert await posted_ids(stage) == [first.id, second.id, third.id]
    assert stage.calls[POST] == 3


async def test_a_post_whose_metadata_was_dropped_is_found_by_its_words(stage, bot):
    stage.methods.keeps_metadata = False
    message = await bot.heard(await stage.mention("Ada", "hi"))
    retry = await cut_off(bot, reply(message, "a < b"))
    assert [(await bot.adapter.send(retry)).id] == await posted_ids(stage)
    await bot.adapter.send(reply(message, "other words", maybe_sent=True))
    assert stage.calls[POST] == 2


async def test_nothing_is_sent_again_while_slack_cannot_say_what_landed(stage, bot):
    retry = await cut_off(bot, reply(await bot.heard(await stage.mention("Ada", "hi"))))
    stage.broken["conversations.replies"] = 500
    with pytest.raises(TryLater):
        await bot.adapter.send(retry)
    stage.broken.clear()
    assert [(await bot.adapter.send(retry)).id] == await posted_ids(stage)


async def test_a_double_that_lands_late_is_removed(stage, bot):
    retry = await cut_off(bot, reply(await bot.heard(await stage.mention("Ada", "hi"))), "late")
    receipt = await bot.adapter.send(retry)
    stage.land_late_calls()
    await bot.settled()
    assert len(stage.workspace.posts()) == 2  # until the core has recorded one of them
    bot.host.posted.add(receipt.id)
    await eventually(lambda: len(stage.workspace.posts()) == 1)
    assert await posted_ids(stage) == [receipt.id]


async def test_a_double_that_lands_while_the_bot_is_down_is_removed(stage):
    async with running(stage) as bot:
        retry = await cut_off(bot, reply(await bot.heard(await stage.dm("Ada", "hi"))), "late")
        bot.host.posted.add((await bot.adapter.send(retry)).id)
    stage.land_late_calls()
    async with running(stage, bot.host):
        await eventually(lambda: len(stage.workspace.posts()) == 1)
    assert set(await posted_ids(stage)) == bot.host.posted


async def test_an_old_holder_that_resumes_mid_call_removes_no_recorded_post(stage, bot):
    unsent = reply(await bot.heard(await stage.mention("Ada", "hi")))
    gate = stage.gate(POST)
    paused = asyncio.create_task(bot.adapter.send(unsent))
    await eventually(lambda: stage.calls[POST])
    del stage.gates[POST]
    async with connected(stage, bot.host) as new_holder:
        recorded = await new_holder.send(replace(unsent, maybe_sent=True))
    bot.host.posted.add(recorded.id)
    await bot.settled()
    gate.set()
    assert await paused == recorded
    await eventually(lambda: len(stage.workspace.posts()) == 1)
    assert await posted_ids(stage) == [recorded.id]


async def test_a_double_whose_removal_fails_is_removed_later(stage, bot):
    retry = await cut_off(bot, reply(await bot.heard(await stage.mention("Ada", "hi"))), "late")
    bot.host.posted.add((await bot.adapter.send(retry)).id)
    stage.faults["chat.delete"].append(500)
    stage.land_late_calls()
    await eventually(lambda: stage.calls["chat.delete"] == 2)
    assert set(await posted_ids(stage)) == bot.host.posted


async def test_a_post_whose_metadata_is_refused_goes_without(stage, bot):
    stage.faults[POST].append("metadata_must_be_sent_from_app")
    receipt = await bot.adapter.send(reply(await bot.heard(await stage.mention("Ada", "hi"))))
    assert await posted_ids(stage) == [receipt.id]
    assert "metadata" not in stage.last_arguments[POST]


async def test_a_rate_limit_holds_back_its_channel_and_no_other(stage, bot):
    message = await bot.heard(await stage.mention("Ada", "hi"))
    dm = await bot.heard(await stage.dm("Ada", "hi"))
    stage.limits[POST] = (1, 3000)
    await bot.adapter.send(reply(message))
    for _ in range(2):
        with pytest.raises(TryLater) as raised:
            await bot.adapter.send(reply(message))
        assert 2000 < raised.value.after <= 3000
    assert stage.calls[POST] == 2
    await bot.adapter.send(reply(dm))


@pytest.mark.parametrize("status", [429, 500])
async def test_a_failed_post_succeeds_later(stage, bot, status):
    post = reply(await bot.heard(await stage.mention("Ada", "hi")))
    stage.fail_next(status)
    with pytest.raises(TryLater) as raised:
        await bot.adapter.send(post)
    assert await posted_ids(stage) == []
    await asyncio.sleep(raised.value.after + 0.01)
    assert [(await bot.adapter.send(replace(post, maybe_sent=True))).id] == await posted_ids(stage)


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("is_archived", Gone),
        ("not_in_channel", Gone),
        ("restricted_action_thread_locked", Gone),
        ("restricted_action", Refused),
        ("msg_too_long", Refused),
        ("missing_scope", OperatorError),
        ("token_revoked", OperatorError),
        ("fatal_error", TryLater),
        ("message_limit_exceeded", TryLater),
    ],
)
async def test_errors_go_to_whoever_can_act(stage, bot, code, error):
    message = await bot.heard(await stage.mention("Ada", "hi"))
    stage.faults[POST].append(code)
    with pytest.raises(error):
        await bot.adapter.send(reply(message))


async def test_a_reply_to_a_deleted_parent_does_not_stay_in_the_channel(stage, bot):
    message = await bot.heard(await stage.mention("Ada", "hi"))
    stage.workspace.delete(stage.channel, message.thread)
    with pytest.raises(Gone):
        await bot.adapter.send(reply(message))
    assert await posted_ids(stage) == []


async def test_nor_does_one_whose_response_was_lost(stage, bot):
    message = await bot.heard(await stage.mention("Ada", "hi"))
    stage.workspace.delete(stage.channel, message.thread)
    retry = await cut_off(bot, reply(message))
    with pytest.raises(Gone):
        await bot.adapter.send(retry)
    assert await posted_ids(stage) == []


@pytest.mark.parametrize("which", [0, 1, 2], ids=["parent", "reply", "dm"])
async def test_a_message_deleted_while_the_bot_was_down_gets_no_reply(stage, which):
    async with running(stage) as bot:
        sent = [await say("Ada", "hi") for say in (stage.mention, stage.mention, stage.dm)]
        message = await bot.heard(sent[which])
    stage.workspace.delete(message.room, message.route["ts"])
    async with running(stage, bot.host) as bot:
        with pytest.raises(Gone):
            await bot.adapter.send(reply(message))
    assert stage.calls[POST] == 0


async def test_delete_removes_a_post_and_may_be_repeated(stage, bot):
    receipt = await bot.adapter.send(reply(await bot.heard(await stage.mention("Ada", "hi"))))
    await bot.adapter.delete(receipt)
    await bot.adapter.delete(receipt)
    assert await posted_ids(stage) == []
