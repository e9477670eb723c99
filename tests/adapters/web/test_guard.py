import logging
import re

import httpx
import pytest

from denizen.adapters.web.guard import MOST_BYTES
from tests.adapters.web.serving import serving
from tests.adapters.web.test_messages import LINE, ROUTE, calling
from tests.support import eventually


def browser(url):
    return httpx.AsyncClient(base_url=url, trust_env=False, timeout=120)


async def test_every_route_but_health_needs_the_token(site):
    async with serving(site) as (url, token, _), browser(url) as web:
        document = await web.get("/openapi.json", headers={"Authorization": f"Bearer {token}"})
        routes = [(how, path) for path, hows in document.json()["paths"].items() for how in hows]
        routes += [("get", "/"), ("get", "/openapi.json"), ("get", f"/metrics?token={token}")]
        for how, path in routes:
            answer = await web.request(how, re.sub(r"{.*?}", "1", path))
            assert answer.status_code == (200 if path == "/health" else 401), path
            assert "default-src 'none'" in answer.headers["Content-Security-Policy"]


async def test_the_link_becomes_a_cookie_that_other_origins_cannot_use(site, capsys, caplog):
    caplog.set_level(logging.DEBUG, "denizen")
    caplog.set_level(logging.DEBUG, "uvicorn")
    async with serving(site) as (url, token, _), browser(url) as web:
        assert url.startswith("http://127.0.0.1:")
        assert (await web.get("/?token=é")).status_code == 401
        answer = await web.get(re.search(r"console is at (\S+)", capsys.readouterr().err)[1])
        assert (answer.status_code, answer.headers["Location"]) == (303, "/")
        cookie = answer.headers["Set-Cookie"]
        assert "HttpOnly" in cookie and "SameSite=strict" in cookie and token not in cookie
        for status, headers in [
            (200, {}),
            (200, {"Origin": url, "Sec-Fetch-Site": "same-origin"}),
            (403, {"Origin": "http://127.0.0.1:1"}),
            (403, {"Origin": "null", "Authorization": f"Bearer {token}"}),
            (403, {"Sec-Fetch-Site": "same-site"}),
        ]:
            assert (await web.get("/metrics", headers=headers)).status_code == status, headers
    assert token not in caplog.text


@pytest.mark.parametrize(
    "keys", [{"web": {"port": 0, "token": "open-sesame"}}, {"log": {"format": "json"}}]
)
async def test_a_configured_token_is_not_printed_nor_any_among_json(site, keys, capsys, caplog):
    caplog.set_level(logging.INFO, "denizen")
    site.configure(**keys)
    async with serving(site) as (_, token, _):
        assert "/?token=TOKEN" in caplog.text
    assert token not in "".join([*capsys.readouterr(), caplog.text])


async def test_a_body_past_the_limit_is_refused_chunked_too(site, model):
    async def chunks():
        for _ in range(MOST_BYTES // 50_000 + 1):
            yield b" " * 50_000

    async with calling(site) as web:
        for options in ({"json": LINE | {"text": "a" * MOST_BYTES}}, {"content": chunks()}):
            assert (await web.post(ROUTE, **options)).status_code == 413
    assert not model.requests


async def test_with_no_platform_it_goes_on_serving_when_a_file_breaks(site):
    async with serving(site) as (url, token, service), browser(url) as web:
        (site.folder / "bots" / "moss.yaml").write_text("persona: [")
        await eventually(lambda: service.problems)
        answer = await web.post(ROUTE, json=LINE, headers={"Authorization": f"Bearer {token}"})
        assert answer.json()["text"] == "Noted."


async def test_a_browser_that_is_signed_out_gets_a_page_that_says_what_to_do(site):
    async with serving(site) as (url, token, _), browser(url) as web:
        web.headers["Accept"] = "text/html"
        for path, words in [("/", "web-token"), ("/?token=<b>", "That is not the token")]:
            answer = await web.get(path)
            assert answer.status_code == 401 and words in answer.text and "<b>" not in answer.text
        # After a link on another site, a browser sends the cookie only once our own page asks.
        onward = await web.get(
            "/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
        )
        assert 'content="0; url=/"' in onward.text and not web.cookies
        assert token not in (await web.get("/", params={"token": token})).text
        assert (await web.get("/metrics")).status_code == 200
