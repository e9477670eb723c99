import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest
from aiohttp import web as aioweb

from denizen.adapters.web.surface import converse
from denizen.core.base.message import Message
from tests.adapters.web.serving import serving
from tests.operating import cli
from tests.standins.model import call
from tests.support import eventually

ROUTE = "/bots/moss/messages"
LINE = {"id": "m1", "user": "ada", "text": "hello"}


@asynccontextmanager
async def calling(site, **options):
    async with serving(site, **options) as (url, token, _):
        headers = {"Authorization": f"Bearer {token}"}
        async with httpx.AsyncClient(
            base_url=url, headers=headers, trust_env=False, timeout=120
        ) as web:
            yield web


class Forum:
    def __init__(self):
        self.status, self.calls = 200, []

    async def take(self, request):
        self.calls.append((self.status, request.headers["Idempotency-Key"], await request.json()))
        return aioweb.Response(status=self.status)


@pytest.fixture
async def forum():
    forum, app = Forum(), aioweb.Application()
    app.router.add_post("/hook", forum.take)
    runner = aioweb.AppRunner(app)
    await runner.setup()
    await aioweb.TCPSite(runner, "127.0.0.1", 0).start()
    forum.url = f"http://127.0.0.1:{runner.addresses[0][1]}/hook"
    yield forum
    await runner.cleanup()


async def test_a_repeated_id_gets_the_same_reply_until_it_is_forgotten(site, model):
    model.script("Hello, Ada.")
    reply = {"reply_to": "m1", "room": None, "text": "Hello, Ada.", "status": "done"}
    for _ in ("start", "restart"):
        async with calling(site) as web:
            for answer in await asyncio.gather(*(web.post(ROUTE, json=LINE) for _ in range(3))):
                assert (answer.status_code, answer.json()) == (200, reply | {"reason": None})
    assert len(model.of("reply")) == 1
    async with calling(site) as web:
        assert (await web.post(ROUTE, json=LINE | {"user": "bob"})).json()["text"] is None
        await asyncio.to_thread(site.run, "forget", "moss", "web:ada", "--yes")
        assert (await web.post(ROUTE, json=LINE)).json()["text"] is None


async def test_each_of_a_burst_gets_its_own_reply(site, model):
    model.always["reply"] = lambda request: f"Heard {request.said}"
    async with calling(site) as web:
        lines = [{"user": "ada", "text": str(number)} for number in range(4)]
        answers = await asyncio.gather(*(web.post(ROUTE, json=line) for line in lines))
    assert [answer.json()["text"] for answer in answers] == [f"Heard {n}" for n in range(4)]


async def test_a_callback_survives_a_restart(site, model, forum):
    forum.status = 503
    async with calling(site) as web:
        answer = await web.post(ROUTE, json=LINE | {"room": "r", "callback": forum.url})
        assert (answer.status_code, answer.json()["status"]) == (202, "waiting")
        await eventually(lambda: forum.calls)
    forum.status = 200
    async with calling(site) as web:
        await eventually(lambda: forum.calls[-1][0] == 200)
        assert (await web.post(ROUTE, json=LINE)).json()["text"] == "Noted."
    assert forum.calls[-1][2] == {"reply_to": "m1", "room": "r", "text": "Noted."}
    assert len({key for _, key, _ in forum.calls}) == len(model.of("reply")) == 1


async def test_a_dry_run_calls_nobody_back(site, forum, capsys):
    async with calling(site, dry_run=True) as web:
        await web.post(ROUTE, json=LINE | {"callback": forum.url})
        await web.post(ROUTE, json=LINE)
    assert "would_post" in capsys.readouterr().out and not forum.calls


async def test_guards_commands_and_approval_apply(site, model):
    site.write_bot(limits={"turns_per_hour": 1, "block": ["web:troll"]})
    site.write_bot("fern", approval=True)
    async with calling(site) as web:

        async def say(text, user="ada"):
            return (await web.post(ROUTE, json={"user": user, "text": text})).json()["text"]

        assert await say("hi", "troll") is None
        assert await say("!whoami") == "You are `web:ada`."
        assert await say("hi") == "Noted."
        assert "more than I can answer" in await say("hi again")
        held = await web.post("/bots/fern/messages", json=LINE)
        assert (held.status_code, held.json()["status"], held.json()["text"]) == (202, "held", None)
        ((job,),) = site.sql("SELECT id FROM job WHERE state = 'held'")
        await cli(site, "approve", job)
        assert (await web.post("/bots/fern/messages", json=LINE)).json()["text"] == "Noted."


async def test_a_paused_bot_keeps_the_message_and_nobody_waiting(site):
    async with calling(site) as web:
        await cli(site, "pause", "moss")
        answer = await web.post(ROUTE, json=LINE, params={"wait": 600})
        assert answer.status_code == 202 and "paused" in answer.json()["reason"]
        await cli(site, "resume", "moss")
        assert (await web.post(ROUTE, json=LINE)).json()["text"] == "Noted."


async def test_a_bad_line_is_refused_and_names_no_local_file(site, model):
    notes = site.folder / "notes.txt"
    notes.write_text("quokka")
    async with calling(site) as web:
        for wrong in (
            {"attachments": [{"path": str(notes)}]},
            {"attachments": [{"source": {"path": str(notes)}}]},
            {"callback": notes.as_uri()},
            {"audence": "public"},
            {"platform": "a:b"},
            {"time": 20260105},
            {"user": "\0"},
            {"route": {}},
        ):
            assert (await web.post(ROUTE, json=LINE | wrong)).status_code == 422, wrong
        raw = b'{"user": NaN, "text": ["\\ud800"]}'
        odd = await web.post(ROUTE, content=raw, headers={"Content-Type": "application/json"})
        assert odd.status_code == 422
        assert (await web.post("/bots/fern/messages", json=LINE)).status_code == 404
        assert not model.requests
        await web.post(ROUTE, json=LINE | {"attachments": [{"name": str(notes)}]})
    assert "notes.txt" in model.last.text and "quokka" not in model.last.text


class Watching:
    def __init__(self):
        self.texts, self.tools = [], []

    def writing(self, text):
        self.texts.append(text)

    def used_tool(self, name, arguments, failed):
        self.tools.append(arguments["new_string"])


async def test_a_watcher_sees_its_own_turn_alone(site, model):
    def answer(request):
        noting = call("memory_insert", label="human", new_string=request.said)
        return f"For {request.said}" if request.results else noting

    model.always["reply"] = answer
    watchers = {"ada": Watching(), "bob": Watching()}
    async with serving(site) as (_, _, service):
        bot = service.runtime.bots["moss"]
        lines = {who: Message(id=who, platform="web", user=who, text=who) for who in watchers}
        await asyncio.gather(*(converse(service, bot, lines[w], watchers[w]) for w in watchers))
    for who, watcher in watchers.items():
        assert (watcher.tools, watcher.texts[-1]) == ([who], f"For {who}")


@pytest.mark.parametrize(("listening", "reply"), [(None, None), ({}, "Noted.")])
async def test_an_overheard_line_is_answered_only_through_a_gate(site, model, listening, reply):
    site.write_bot(listening=listening)
    model.always["gate"] = "YES"
    line = LINE | {"addressed": False, "room": "C1", "room_name": "help", "mentions": ["bob"]}
    async with calling(site) as web:
        answer = (await web.post(ROUTE, json=line | {"audience": "public"})).json()
    assert (answer["status"], answer["text"]) == ("done", reply)
    assert len(model.of("gate")) == (reply is not None)
