"""Real Chromium, which can reach nothing but loopback."""

import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from tests.support import missing

expect.set_options(timeout=60_000)

PHONE = {"width": 375, "height": 740}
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
        page.set_default_timeout(60_000)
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


async def visit(page, name):
    """Follow a link in the navigation, and wait for the page that it draws."""
    link = page.get_by_role("navigation").get_by_role("link", name=name.title())
    is_there = page.url.endswith(await link.get_attribute("href"))
    await page.locator("main").evaluate(
        "(main, there) => there || delete main.dataset.page", is_there
    )
    await link.click()
    await settled(page, name)


def button(where, name):
    return where.get_by_role("button", name=name, exact=True).first


async def press(where, name):
    await button(where, name).click()


async def shows(page, *texts, within="main"):
    """Wait for these texts, and see that none of them became markup."""
    for text in texts:
        await expect(page.locator(within)).to_contain_text(text)
    assert await page.locator(".planted, main b, dialog b").count() == 0


async def lacks(page, text, within="main"):
    await expect(page.locator(within)).not_to_contain_text(text)


async def say(page, words):
    await expect(button(page, "Send")).to_be_enabled()
    await page.get_by_label("Message", exact=True).fill(words)
    await page.keyboard.press("Enter")


async def fits(page):
    """See that nothing is wider than the window, or than its card."""
    too_wide = """[document.documentElement, ...document.querySelectorAll(".card")]
        .filter((one) => one.scrollWidth > one.clientWidth + 1).map((one) => one.innerText)"""
    assert await page.evaluate(too_wide) == []
