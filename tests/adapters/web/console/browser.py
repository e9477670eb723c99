"""Real Chromium, which can reach nothing but loopback."""

import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright

from tests.support import missing

_OFFLINE = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@asynccontextmanager
async def chromium(url, token, **options):
    """A signed-in page. A script's error, a breach of the CSP or a request elsewhere fails it."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        missing("install chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=_OFFLINE)
        page, faults = await browser.new_page(**options), []
        page.set_default_timeout(120_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(url) or faults.append(r.url))
        await page.goto(f"{url}/?token={token}")
        await settled(page, "overview")
        yield page
        await browser.close()
        assert not faults


async def settled(page, name):
    await page.locator(f"main[data-page={name}]:not([aria-busy])").wait_for()
