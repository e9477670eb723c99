import asyncio
import logging
import re
import socket
from contextlib import asynccontextmanager

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from denizen.config.loader import load_config
from denizen.core.app.runtime import Runtime
from denizen.core.app.service import Service
from denizen.core.store import database
from tests.operating import cli
from tests.standins.model import Failure
from tests.standins.slack import Stage
from tests.support import eventually

TOKEN = "tökens-are-bytes"


@pytest.fixture
async def slack(site, caplog):
    caplog.set_level(logging.INFO, "denizen")
    site.configure({"retries": 0}, web={"port": 0, "token": TOKEN})
    async with Stage() as stage:
        site.write_bot(platforms={"slack": stage.settings})
        yield stage


@asynccontextmanager
async def running(site, slack):
    runtime, stop = Runtime(load_config(site.config)), asyncio.Event()
    service = asyncio.create_task(Service(runtime).run(stop))
    try:
        await slack.ready()
        yield runtime
    finally:
        stop.set()
        await service
        await asyncio.to_thread(runtime.close)


def client(caplog, token=None):
    url = re.findall(r"(http://\S+)/health", caplog.text)[-1]
    headers = {"Authorization": f"Bearer {token}".encode()} if token else {}
    return httpx.AsyncClient(base_url=url, headers=headers, trust_env=False, timeout=120)


async def health_once(web, status):
    async def probe():
        report = (await web.get("/health")).json()
        return report if report["status"] == status else None

    return await eventually(probe)


@pytest.mark.embedded
async def test_health_needs_no_token_and_follows_an_outage(site, model, slack, caplog, monkeypatch):
    async with running(site, slack), client(caplog) as web:
        well = {"platforms": {"slack": "connected"}, "paused": False, "failing": 0, "parked": 0}
        assert (await health_once(web, "ok"))["bots"] == {"moss": well}
        assert (await web.head("/health")).status_code == 200
        model.always["reply"] = Failure(503)
        await slack.dm("ada", "hi")
        assert (await health_once(web, "degraded"))["bots"]["moss"]["failing"] == 1
        model.always["reply"] = "Back."
        await health_once(web, "ok")
        (site.folder / "bots" / "moss.yaml").write_text("persona: [")
        await health_once(web, "degraded")
        monkeypatch.setattr(database, "RESERVE_BYTES", 2**62)  # no disk has that much free
        assert (await web.get("/health")).status_code == 503


async def test_metrics_count_the_work_and_hold_no_text(site, model, slack, caplog):
    async with running(site, slack), client(caplog, TOKEN) as web:
        await slack.dm("ada", "quokka")
        await eventually(slack.posts)
        await cli(site, "pause", "moss")
        await slack.dm("ada", "quokka")
        await eventually(lambda: len(site.sql("SELECT 1 FROM job WHERE kind = 'reply'")) == 2)
        text = (await web.get("/metrics")).text
    values = {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert values["denizen_runs_total", "moss", "reply", "done"] == 1
    assert values["denizen_run_seconds_total", "moss", "reply"] > 0
    assert values["denizen_queue", "moss", "reply", "waiting"] == 1
    assert values["denizen_oldest_wait_seconds", "moss"] > 0
    assert values["denizen_connected", "moss", "slack"] == values["denizen_paused", "moss"] == 1
    assert values["denizen_tokens_today", "moss"] == model.last.tokens + 10
    assert "quokka" not in text and slack.person("ada") not in text


async def test_without_a_token_in_the_config_one_is_made_and_kept(site, slack, caplog):
    site.configure(web={"port": 0, "token": " "})
    async with running(site, slack):
        token = (site.data / "web-token").read_text()
    assert (site.data / "web-token").stat().st_mode & 0o077 == 0
    async with running(site, slack):
        for given, status in ((token, 200), (None, 401), (token[:-1], 401), (TOKEN, 401)):
            async with client(caplog, given) as web:
                assert (await web.get("/metrics")).status_code == status
    assert token not in caplog.text
    async with client(caplog) as web:
        with pytest.raises(httpx.ConnectError):
            await web.get("/health")


async def test_a_taken_port_costs_the_server_and_not_the_bot(site, slack, caplog):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        site.configure(web={"port": port})
        async with running(site, slack):
            await slack.dm("ada", "hi")
            assert [post.text for post in await eventually(slack.posts)] == ["Noted."]
    assert f"127.0.0.1:{port} (Address already in use); change web.port" in caplog.text
