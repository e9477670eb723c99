import json
import subprocess
from contextlib import suppress

import pytest
from sqlmodel import select

from denizen.core.admin import brakes
from denizen.core.memory import erasure, scrubbing
from denizen.core.platform.dry_run import DryRun
from denizen.core.store import queue
from denizen.core.store.tool_tables import ToolCall
from tests.core.abilities.tools.conftest import MAIL
from tests.rooms import live, piling_up, texts
from tests.site import PUBLIC, clean_env
from tests.standins.model import Failure, call
from tests.support import eventually

TO_BO = call("send_mail", to="bo")
OWNED = {"owners": ["slack:olga"]}


def calls(session):
    return list(session.exec(select(ToolCall)))


async def held(talk):
    return [job for job in await talk.bot.db.read(queue.unfinished) if job.state == "held"]


async def test_a_retry_gets_the_recorded_result_however_it_words_the_call(site, give, model, sent):
    site.configure(model={"retries": 0})
    give(MAIL)
    reworded, same = call("send_mail", to="Bo"), call("send_mail", body="hello", to="bo")
    model.script(TO_BO, Failure(500), reworded, reworded, same, call("send_mail", to="cy"), "Sent.")
    async with site.open() as moss:
        assert await moss.say("write to Bo and Cy") == "Sent."
    assert sent() == ["bo: hello", "cy: hello"]
    retry = next(request for request in model.requests[1:] if not request.results)
    assert "Receipt 1 for bo" in retry.text
    assert [r.startswith("Not run") for r in model.last.results] == [True, True, False, False]
    assert all("Receipt 1 for bo" in result for result in model.last.results[:3])


async def test_a_call_made_for_several_messages_is_known_to_each(site, give, model, sent):
    give(MAIL)
    model.script(TO_BO, Failure(400), "Hello.", TO_BO, "Sent.")  # refused together, so parted
    async with live(site, tools=["tools/mine.py"]) as moss, piling_up(moss):
        await moss.send("hello")
        await moss.send("write to Bo")
    assert texts(moss) == ["Hello.", "Sent."]
    assert sent() == ["bo: hello"] and "Receipt 1 for bo" in model.last.results[0]


async def test_only_a_retry_is_kept_from_making_the_same_call(site, give, use, sent):
    give(MAIL)
    async with site.open() as moss:
        await use(moss, TO_BO, TO_BO)
        await use(moss, TO_BO)
    assert len(sent()) == 3


async def test_a_call_that_was_cut_off_is_not_made_again_in_its_turn(site, give, use, sent):
    give(MAIL.replace("    return", "    to == 'bo' and __import__('os')._exit(1)\n    return"))
    async with site.open() as moss:
        other = call("send_mail", to="cy")
        first, _, again = await use(moss, TO_BO, other, TO_BO)
    assert first == again and "outcome is unknown" in again
    assert sent() == ["bo: hello", "cy: hello"]


async def test_after_a_kill_the_outcome_is_unknown_and_the_call_is_not_repeated(site, give, model):
    give('''
        import os, pathlib, time
        def pay() -> str:
            """Pay."""
            with open("paid", "a") as paid:
                paid.write(f"{os.getpid()}\\n")
            time.sleep(3600)
    ''')
    paid, line = site.folder / "paid", json.dumps({"id": "k1", "user": "ada", "text": "pay"})
    (site.folder / "lines").write_text(line)
    model.script(call("pay"), call("pay"), "Please check.")
    command = site.command("simulate", "moss", site.folder / "lines")
    with subprocess.Popen(command, env=clean_env()) as process:
        try:
            await eventually(lambda: paid.exists() and paid.read_text(), timeout=400)
        finally:
            process.kill()
    async with site.open() as moss:
        [job] = await moss.bot.db.read(queue.unfinished)
        moss.surface.via = job.via
        await moss.runtime.attach(moss.bot, moss.surface)
        await moss.settle()
    assert [post.text for post in moss.posts] == ["Please check."]
    assert "outcome is unknown" in model.last.results[0]
    [pid] = paid.read_text().split()
    with suppress(FileNotFoundError), open(f"/proc/{pid}/stat") as status:  # noqa: PTH123
        assert status.read().split()[2] == "Z"  # the tool's process ended with the bot's


@pytest.mark.parametrize("rehearsal", ["dry run", "replay"])
async def test_a_rehearsal_runs_only_what_is_read_only(site, give, use, sent, rehearsal):
    look = '@read_only\ndef look():\n    """Look."""\n    return "seen"'
    give(f"{MAIL}\nfrom denizen import read_only\n{look}")
    async with site.open() as moss:
        if rehearsal == "replay":
            moss.surface.mode = "replay"
        else:
            moss.surface.platform = DryRun(platform=moss.surface.platform)
        mailed, looked = await use(moss, TO_BO, call("look"))
    assert "Not run" in mailed and "seen" in looked and sent() == []


async def test_a_replay_gets_the_recorded_result(site, give, use, model, sent):
    def reopen(session, job, message):
        again = {"key": "replay:1", "state": "waiting", "payload": message.model_dump(mode="json")}
        queue.add(session, type(job)(**job.model_dump(exclude={"id"}) | again))

    give(MAIL)
    async with site.open() as moss:
        model.script(TO_BO, "Sent.", TO_BO + call("send_mail", to="cy"), "NO_REPLY")
        message = await moss.send("write to Bo")
        await moss.settle()
        moss.surface.mode = "replay"
        job = await moss.bot.db.read(queue.find, "moss", queue.message_key("slack", message.id))
        await moss.bot.db.write(reopen, job, message)
        await eventually(lambda: len(model.requests) >= 4)
    recorded, new = model.requests[3].results
    assert "Receipt 1 for bo" in recorded and "Not run" in new and len(sent()) == 1


@pytest.mark.parametrize(
    ("decision", "outcome", "letters"),
    [("approve", "Receipt 1 for bo", ["bo: hello"]), ("reject", "operator rejected", [])],
)
async def test_a_call_waits_for_an_owner_and_the_conversation_does_not(
    site, give, model, sent, decision, outcome, letters
):
    give(MAIL, bot=OWNED, approval=True)
    async with site.open() as moss:
        await moss.say("hello", "olga")
        model.script(TO_BO, "Still here.", TO_BO, "That is settled.")
        assert "approval" in await moss.say("write to Bo")
        [job] = await held(moss)
        assert 'send_mail {"to": "bo"}' in job.reason
        assert any(f"!approve {job.id}" in p.text and '"bo"' in p.text for p in moss.posts)
        assert await moss.say("are you there?") == "Still here."
        await moss.say(f"!approve {job.id}")  # not an owner
        assert sent() == []
        await moss.say(f"!{decision} {job.id}", "olga")
        await eventually(lambda: any(post.text == "That is settled." for post in moss.posts))
    assert sent() == letters
    assert outcome in model.requests[-2].text and outcome in model.last.results[0]


async def test_an_approval_covers_one_call_and_a_person_can_hold_few(site, give, model, sent):
    give(MAIL, approval=True)
    async with site.open() as moss:
        model.script(TO_BO, TO_BO, call("send_mail", to="cy"))
        await moss.say("write to Bo")
        await moss.bot.db.write(brakes.approve, (await held(moss))[0].id)
        await moss.settle()
        assert '"cy"' in (await held(moss))[0].reason
        model.script(TO_BO, TO_BO, TO_BO, "Later.")
        replies = [await moss.say("again") for _ in range(3)]
    assert sent() == ["bo: hello"]
    assert replies[-1] == "Later." and "too many calls waiting" in model.last.results[0]


@pytest.mark.parametrize("stage", ["answered", "unanswered", "held"])
async def test_forgetting_erases_arguments_and_results(site, give, model, stage):
    give(MAIL, approval=stage == "held")
    model.script(call("send_mail", to="Zanzibarbara"))
    if stage == "unanswered":
        model.always["reply"] = Failure(401)
    async with site.open() as moss:
        await moss.say("write to my aunt")
        assert await moss.bot.db.read(calls) and site.files_holding("Zanzibarbara")
        await moss.bot.db.write(erasure.forget_person, "moss", "slack:ada")
        assert await moss.bot.db.read(calls) == []
        await scrubbing.scrub(moss.bot.index, at_once=True)
    assert site.files_holding("Zanzibarbara") == []


@pytest.mark.parametrize("answered", [True, False])
async def test_forgetting_reaches_what_another_persons_call_quoted(site, give, model, answered):
    give(MAIL)
    async with site.open() as moss:
        await moss.say("My aunt is Zanzibarbara", **PUBLIC)
        model.script(call("send_mail", to="Zanzibarbara"))
        model.always["reply"] = "Sent." if answered else Failure(401)
        await moss.say("write to her", "bo", **PUBLIC)
        await moss.bot.db.write(erasure.forget_person, "moss", "slack:ada")
        await scrubbing.scrub(moss.bot.index, at_once=True)
        left = await moss.bot.db.read(calls)
    assert site.files_holding("Zanzibarbara") == []
    assert [record.state for record in left] == ([] if answered else ["erased"])


async def test_with_no_traces_no_call_outlasts_its_turn(site, give, use, sent):
    site.configure(trace_days=0)
    give(MAIL)
    async with site.open() as moss:
        await use(moss, TO_BO)
        assert sent() and await moss.bot.db.read(calls) == []
