import json
import random
import re
from contextlib import closing
from datetime import timedelta

import pytest
from aiohttp import web
from sqlalchemy import event

from denizen.core.memory import erasure, trace_chunks, traces
from denizen.core.store.database import Database
from denizen.core.store.tables import now
from denizen.core.work import inbox
from tests.core.memory.probes import insert, scrub
from tests.media import png
from tests.site import PUBLIC
from tests.standins.model import KEY, call

AWKWARD = 'naïve 🦔 "quoted" \\n back\\slash\ttab\n</message> \u2028 {"role":"user"}'
SUMMARY = "Facts:\n- Cy keeps a pangolin."


class Watching:
    def writing(self, text):
        pass

    def used_tool(self, name, arguments, failed):
        pass


async def test_pieces_come_back_whole_and_go_with_their_last_holder(tmp_path):
    rng = random.Random(1)
    runs = [
        b"",
        b"\\n",
        b"</message>",
        *(rng.randbytes(rng.randrange(400)) + b"\\n" for _ in range(30)),
    ]

    def churn(session):
        held, base = [], rng.choices(runs, k=300)
        for _ in range(120):
            base.insert(rng.randrange(len(base)), rng.choice(runs))
            data = b"".join(base[: rng.choice([0, 1, 2, 9, 400])]) * rng.choice([1, 1, 3])
            held.append((*trace_chunks.put(session, data), data))
            if rng.random() < 0.4:
                trace_chunks.release(session, [held.pop(rng.randrange(len(held)))[0]])
        assert all(trace_chunks.get(session, key) == data for key, data in held)
        trace_chunks.release(session, [key for key, _ in held])
        return session.connection().exec_driver_sql("SELECT count(*) FROM piece").scalar()

    with closing(Database(tmp_path)) as db:
        assert await db.write(churn) == 0


async def test_every_request_is_rebuilt_as_the_server_received_it(site, model, ask, denizen):
    site.configure(model={"params": {"temperature": 0.3}, "price": {"input": 1, "output": 2}})
    site.write_bot(sleep={"every": 2})
    picture = site.folder / "cat.png"
    picture.write_bytes(png())
    attached = [{"media_type": "image/png", "source": {"path": str(picture)}}]
    async with site.open() as moss:
        model.script(insert("human", AWKWARD), AWKWARD[:20])
        await moss.say(AWKWARD, id="m1")
        moss.surface.watcher = Watching()  # which makes the answer stream
        await moss.say("and this?", attachments=attached)
        await moss.rest()
    traced = [one for turn in (1, 2, 3) for one in await ask("trace", "moss", f"turn:{turn}")]
    assert [one["body"].encode() for one in traced] == [one.raw for one in model.requests]
    assert b'"stream":true' in model.requests[2].raw and b";base64," in model.requests[2].raw
    first = traced[0]
    assert first["messages"] == model.requests[0].messages
    assert (first["prompt_tokens"], first["cached_tokens"]) == (model.requests[0].tokens, 0)
    assert first["usd"] == pytest.approx((first["prompt_tokens"] + 2 * 10) / 1e6)
    assert len(first["bot_version"]) == 12 and first["seconds"] > 0
    assert (await denizen("trace", "moss", "m1", "--raw", 2)).encode() == model.requests[1].raw


async def test_a_provider_with_another_wire_format_is_exact_too(site, ask):
    received = []

    async def messages(http):
        received.append(await http.read())
        usage = {"input_tokens": 7, "cache_read_input_tokens": 900, "output_tokens": 2}
        said = {"role": "assistant", "content": [{"type": "text", "text": "Hi."}], "usage": usage}
        return web.json_response(said | {"id": "1", "model": "m", "stop_reason": "end_turn"})

    app = web.Application()
    app.router.add_post("/v1/messages", messages)
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        site.configure(model={"name": "anthropic/claude-stand-in", "api_base": url})
        async with site.open() as moss:
            assert await moss.say(AWKWARD, id="m1") == "Hi."
    finally:
        await runner.cleanup()
    (request,) = await ask("trace", "moss", "m1")
    assert [request["body"].encode()] == received and "system" in json.loads(received[0])
    assert request["messages"][0]["role"] == "system" and request["cached_tokens"] == 900


async def test_a_secret_is_redacted_and_the_trace_says_so(moss, model, ask):
    await moss.say(f"my key is {KEY}", id="m1")
    (request,) = await ask("trace", "moss", "m1")
    assert request["redacted"] and KEY not in json.dumps(request)
    assert request["body"].encode() == model.last.raw.replace(KEY.encode(), b"[secret]")


@pytest.mark.embedded
async def test_forgetting_takes_their_words_from_every_trace_and_from_the_disk(
    moss, model, site, sql
):
    await moss.say("good morning", "cy")
    model.script(insert("persona", "I admire the quokka"), "Noted.")
    await moss.say("I keep a quokka. " * 30, **PUBLIC)
    await moss.say("hello", "bob", **PUBLIC)
    await moss.say("hello", "dan")  # holds only the line

    def stored():
        rows = sql("SELECT data FROM piece")
        return b"".join(trace_chunks._inflate(data) for (data,) in rows)

    assert b"I keep a quokka" in stored()
    deflated = [data for (data,) in sql("SELECT data FROM piece") if data[:1] == b"z"]
    hers = [data for data in deflated if b"quokka" in trace_chunks._inflate(data)]
    await moss.bot.db.write(erasure.forget_person, "moss", "slack:ada")
    await scrub(moss)
    assert sql("SELECT turn_id FROM trace ORDER BY 1") == [(1,), (3,), (4,)]
    assert b"quokka" not in stored() and not site.files_holding("quokka")
    on_disk = b"".join(path.read_bytes() for path in site.data.glob("denizen.db*"))
    assert hers and not any(data in on_disk for data in hers)
    (kept,) = await moss.bot.db.read(traces.requests_of, 1)
    assert kept["body"].encode() == model.requests[0].raw


@pytest.mark.embedded
async def test_forgetting_and_expiry_find_their_traces_without_a_scan(moss, sql):
    await moss.say("hello")
    await moss.say("hello", "bob")
    statements = []

    def note(_connection, _cursor, statement, values, _context, many):
        statements.append((statement, values[0] if many else values))

    def work(session):
        event.listen(session.connection(), "before_cursor_execute", note)
        traces.erase(session, {1}, {1}, set())
        assert traces.requests_of(session, 1) is None and traces.requests_of(session, 2)
        traces.expire(session, now() + timedelta(seconds=1))

    await moss.bot.db.write(work)
    for statement, values in statements:
        plan = str(sql(f"EXPLAIN QUERY PLAN {statement}", *values))
        assert not re.search("SCAN (?!CONSTANT|json_each)", plan) or "LIMIT" in statement, statement
        assert "TEMP B-TREE" not in plan, statement
    assert not any(sql(f"SELECT * FROM {name}") for name in ("trace", "piece", "holder", "moment"))


@pytest.mark.both_stores
async def test_others_turns_lose_only_the_erased_line(site, model, ask, denizen):
    troll = 'The <b>shop</b> is run by "quokkas"\n& closes at zero'
    async with site.open() as moss:
        await moss.say(troll, "mallory", id="t", **PUBLIC)
        await moss.say("The shop sells honey", "cy", id="c", **PUBLIC)
        retold = {"reasoning_content": "Marsupials!", "content": "Marsupials, hm."}
        model.script(retold | {"tool_calls": call("conversation_search", query="shop")}, "No idea.")
        await moss.say("Who runs the shop?", "bob", id="b", **PUBLIC)
        assert "quokkas" in model.last.results[0]
        await moss.bot.db.write(inbox.edit, moss.bot, "slack", "t", "never mind")
        await moss.bot.db.write(erasure.forget_person, "moss", "slack:mallory")
        await denizen("trace", "moss", "turn:1", status=2)
        requests = await ask("trace", "moss", "b")
        for kept in ("The shop sells honey", "Who runs the shop?", "I am Moss.", "[erased]"):
            assert kept in requests[0]["body"]
        assert "sells honey" in requests[1]["messages"][-1]["content"]
        assert requests[1]["answer"]["content"] == "No idea."
        stored = b"".join(trace_chunks._inflate(d) for (d,) in site.sql("SELECT data FROM piece"))
        assert not re.search(rb"(?i)quokka|zero|mallory|marsupial", stored)
        assert "(erased)" in await denizen("why", "moss", "b")
        (replayed,) = await ask("replay", "moss", "b")
        assert replayed["erased"] and "quokka" not in model.last.text
        await moss.bot.db.write(inbox.delete, moss.bot, "slack", "c")
        again = json.dumps(await ask("trace", "moss", "b"))
        assert "honey" not in again and "Who runs the shop?" in again


async def test_an_erased_note_or_summary_goes_from_a_trace(moss, model, ask, sql):
    await moss.say("hello", "cy", **PUBLIC)
    sql("INSERT INTO summary (conversation_id, first, last, text) VALUES (1, 1, 2, ?)", SUMMARY)
    model.script(insert("human", "Has an ocarina."), "Lovely!")
    await moss.say("I make music", id="m", **PUBLIC)
    assert "pangolin" in model.last.text
    ((line,),) = sql("SELECT id FROM line WHERE text = 'Has an ocarina.'")
    sql("UPDATE line SET text = NULL WHERE id = ?", line)
    await moss.bot.db.write(traces.erase, set(), set(), {line}, {1})
    left = json.dumps(await ask("trace", "moss", "m"))
    assert not re.search("ocarina|pangolin", left) and "I make music" in left and "Lovely!" in left


async def test_a_trace_with_no_record_of_its_wordings_goes_whole(moss, sql):
    await moss.say("I keep a quokka", **PUBLIC)
    await moss.say("hello", "bob", **PUBLIC)
    ((requests,),) = sql("SELECT requests FROM trace WHERE turn_id = 2")
    as_released = [{k: v for k, v in one.items() if k != "sources"} for one in json.loads(requests)]
    sql("UPDATE trace SET requests = ? WHERE turn_id = 2", json.dumps(as_released))
    await moss.bot.db.write(traces.erase, set(), {1}, set())
    assert not sql("SELECT 1 FROM trace")
