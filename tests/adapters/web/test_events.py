import logging

from denizen.adapters.web.events import MOST_BYTES
from tests.adapters.web.test_server import client, running
from tests.core.abilities.events.kit import NOTE, asked_of
from tests.standins.slack import Stage
from tests.support import eventually


async def _is_open(web):
    return (await web.post("/events/note")).status_code != 503


async def test_the_webhook_and_a_file_that_is_dropped_in(site, model, caplog):
    caplog.set_level(logging.INFO, "denizen")
    site.configure(web={"port": 0, "token": "open-sesame"})
    note = {"text": "deployed"}

    async def flood():
        for _ in range(MOST_BYTES // 1000 + 1):
            yield b" " * 1000

    async with Stage() as slack:
        to = {"room": f"slack:{slack.channel}"}
        accepts = [{"event": "note", "json_schema": NOTE, "to": to}]
        site.write_bot(platforms={"slack": slack.settings}, accepts=accepts)
        async with running(site, slack) as runtime, client(caplog, "open-sesame") as web:
            await eventually(lambda: _is_open(web))
            for status, path, options in [
                (401, "note", {"json": note, "headers": {"Authorization": "Bearer guess"}}),
                (404, "memo", {"json": note}),
                (413, "note", {"content": flood()}),
                (422, "note", {"content": b"\xff{"}),
                (422, "note", {"json": {"text": 5}}),
                (422, "note?persn=slack:ada", {"json": note}),
                (422, "note?person=", {"json": note}),
            ]:
                assert (await web.post(f"/events/{path}", **options)).status_code == status, path
            assert site.sql("SELECT * FROM event") == []

            site.write_bot("fern", accepts=["note"])
            await eventually(lambda: "fern" in runtime.bots and runtime.bots["fern"].surfaces)
            key = {"Idempotency-Key": "deploy-7"}
            answers = [
                await web.post("/events/note", json=data, headers=key)
                for data in (note, note, {"text": "other"})
            ]
            assert [answer.status_code for answer in answers] == [202, 202, 409]
            assert answers[0].json() == {"repeat": False, "bots": ["fern", "moss"]}
            assert answers[1].json()["repeat"]
            await eventually(lambda: asked_of(model, "fern"))
            await runtime.worker.settle(background=False)
            assert [post.text for post in await eventually(slack.posts)] == ["Noted."]
            assert (await web.get("/health")).json()["bots"]["fern"]["platforms"] == {}
    assert len(model.requests) == 2
