"""What the console shows when things go wrong, change elsewhere, or are clicked twice."""

import socket
import threading
from contextlib import AsyncExitStack

import httpx
import pytest
from playwright.async_api import expect

from denizen.core.admin import blocks, items
from denizen.core.audience import EVERYTHING
from denizen.core.memory import archive, digests, rewriting
from denizen.core.memory.sources import Author
from denizen.core.store import queue
from denizen.core.store.tables import Digest, now
from tests.adapters.web.console.browser import (
    PHONE,
    button,
    chromium,
    fits,
    lacks,
    press,
    say,
    settled,
    shows,
    visit,
)
from tests.adapters.web.serving import serving
from tests.core.memory.probes import insert, use
from tests.site import CHANNEL, PUBLIC
from tests.standins.model import Failure
from tests.support import eventually


async def send(url, token, name, text, **fields):
    """Hand moss a message by the HTTP API, and do not wait for the reply."""
    line = {"user": name.lower(), "name": name, "text": text, **fields}
    async with httpx.AsyncClient(trust_env=False, timeout=60) as web:
        headers = {"Authorization": f"Bearer {token}"}
        sent = await web.post(f"{url}/bots/moss/messages?wait=0", json=line, headers=headers)
    assert sent.is_success


async def test_an_outage_shows_its_cause_and_who_waits_on_a_phone_too(site, model):
    site.configure({"retries": 0})
    async with serving(site) as (url, token, service), chromium(url, token, viewport=PHONE) as page:
        await shows(page, "running", within=".health")
        for place in range(40):
            sleep = queue.recurring("sleep", "moss", None, place=f"room{place}")
            sleep.due = sleep.due.replace(year=2199)
            await service.runtime.db.write(queue.add, sleep)
        model.always["reply"] = Failure(503, "the provider is overloaded")
        await send(url, token, "Ada", "Anyone there?")
        await shows(page, "failing", "overloaded", "1 person waits: Ada", within=".health")
        await shows(page, "1 waiting", within=".health")
        await lacks(page, "running", within="body")
        await fits(page)

        await button(page, "Pause").dblclick(delay=150)
        await expect(button(page, "Resume")).to_be_enabled()
        await visit(page, "approvals")
        await shows(page, "Anyone there?", "paused", "40 background jobs")
        await expect(page.locator(".item")).to_have_count(1)
        await fits(page)
        model.always["reply"] = "Here again."
        await press(page, "Retry")
        await visit(page, "overview")
        await press(page, "Resume")
        await shows(page, "Here again.")
        await shows(page, "running", within=".health")
        for name in ("review", "chat", "context", "memory", "people", "traces", "bots"):
            await visit(page, name)
            await fits(page)


async def test_a_stop_or_a_lapsed_cookie_is_told_and_typing_outlives_it(site):
    with socket.create_server(("127.0.0.1", 0)) as free:
        site.configure(web={"port": free.getsockname()[1]})
    async with AsyncExitStack() as running:
        url, token, _ = await running.enter_async_context(serving(site))
        async with chromium(url, token) as page:
            await visit(page, "bots")
            await page.get_by_label("Persona").fill("I am Moss, and I like ferns.")
            await visit(page, "overview")
            await running.aclose()
            await shows(page, "Contact is lost", "does not answer", within="#contact")
            await shows(page, "state unknown")
            await lacks(page, "running", within="body")

            await running.enter_async_context(serving(site))
            await shows(page, "running", within=".health")
            await expect(page.locator("#contact")).to_be_hidden()
            await visit(page, "bots")
            await expect(page.get_by_label("Persona")).to_have_value("I am Moss, and I like ferns.")
            site.write_bot(policies="Be kind.")
            await press(page, "Save")
            await shows(page, "The file changed meanwhile")
            await expect(page.get_by_label("Policies")).to_have_value("Be kind.")
            await press(page, "Save")
            await shows(page, "Saved.", within="#toast")
            saved = (site.folder / "bots/moss.yaml").read_text()
            assert "I like ferns" in saved and "Be kind." in saved

            await page.context.clear_cookies()
            await shows(page, "You are signed out", within="#contact")
            await page.reload()
            await shows(page, "Sign in to Denizen", within="body")
            await page.goto("about:blank")  # a page of no origin is another site
            await page.set_content(f'<a href="{url}/?token={token}">the console</a>')
            await page.get_by_role("link").click()
            await settled(page, "overview")


async def test_held_replies_arrive_live_and_a_double_click_decides_one(site, model):
    site.write_bot(approval=True)
    model.always["reply"] = lambda request: f"Answer to {request.said}"
    async with serving(site) as (url, token, _), chromium(url, token) as page:
        await visit(page, "approvals")
        for count, name in enumerate(["Ada", "Bo", "Cy"], 1):
            await send(url, token, name, f"{name} asks", **CHANNEL, room_name="help")
            await eventually(lambda n=count: len(site.sql("SELECT 1 FROM outbox")) == n)
        await shows(page, "Answer to Cy asks", "Ada asks", "in help")
        await shows(page, "Approvals3", within="nav")

        await button(page, "Approve").dblclick(delay=150)
        await shows(page, "Approvals2", within="nav")
        await button(page, "Reject").dblclick(delay=150)
        await shows(page, "“Answer to Bo asks” is never posted", within="dialog")
        await button(page, "Reject it").dblclick(delay=150)
        await shows(page, "Approvals1", within="nav")
        await visit(page, "traces")
        await shows(page, "held for approval", within="tbody tr >> nth=0")
        await shows(page, "rejected, never sent", within="tbody tr >> nth=1")
        await lacks(page, "sent", within="tbody tr >> nth=2")


async def test_a_reply_streams_in_many_chunks_and_is_there_after_leaving(site, model):
    long_reply = " ".join(f"wörd{n}🌱" for n in range(150))
    may_answer = threading.Event()

    async def slowly(_):
        await eventually(may_answer.is_set, 600)
        return "Worth the wait."

    model.script(long_reply, slowly)
    async with serving(site) as (url, token, _), chromium(url, token) as page:
        await visit(page, "chat")
        await page.locator(".talk").evaluate("""(talk) => {
            window.seen = [];
            const note = (change) => seen.push(...[...change.addedNodes].map((node) => node.data));
            new MutationObserver((all) => all.forEach(note))
                .observe(talk, {childList: true, subtree: true});
        }""")
        await say(page, "Tell me a lot.")
        await expect(page.locator(".bubble.self")).to_have_text(long_reply)
        parts = {text for text in await page.evaluate("seen") if text and text != "…"}
        assert len(parts) > 20 and all(map(long_reply.startswith, parts))

        await page.get_by_label("Speak as").fill(" Console: Bo ")
        await say(page, "Take your time.")
        await shows(page, "Take your time.", within=".talk")
        await lacks(page, "Tell me a lot.")
        await page.get_by_label("Message", exact=True).fill("Half a thought")
        await visit(page, "people")
        await visit(page, "chat")
        await page.get_by_label("Speak as").fill("console:bo")
        await press(page, "Switch")
        await shows(page, "Take your time.", "Waits for an answer", within=".talk")
        may_answer.set()
        await shows(page, "Worth the wait.", within=".talk")
        await expect(page.get_by_label("Message", exact=True)).to_have_value("Half a thought")
        assert site.sql("SELECT key FROM account ORDER BY key") == [
            ("console:Bo",),
            ("console:you",),
        ]

        await page.get_by_label("Speak as").fill("you")
        await press(page, "Switch")
        await shows(page, "Tell me a lot.", within=".talk")
        await page.get_by_role("link", name="Inspect the last prompt").click()
        await shows(page, "Why turn 1 went")


def learn_in_the_background(session, bot):
    """Store what the learning pass, a digest and two reflections would."""
    told = Author("public", "learned", account="slack:bo", name="Bo")
    archive.insert(session, "moss", archive.Passage("Ada won the show.", subject="slack:ada"), told)
    day = archive.Passage("Digest for Monday:\n- The gate broke.", frozenset([digests.TAG]))
    entry = archive.insert(session, "moss", day, Author("public", "learned"))
    times = {"starts": now(), "ends": now()}
    session.add(
        Digest(bot="moss", room="r", conversation_id=1, done=True, entry_id=entry.id, **times)
    )
    for text in ("The gate is broken.", "The gate is cursed."):
        lore, author = (
            blocks.find(session, bot, "lore", ""),
            Author("public", "learned", role="bot"),
        )
        rewriting.rewrite(session, lore, [text], author)


@pytest.mark.on_servers
async def test_the_memory_pages_on_postgres(site, model):
    site.write_bot(blocks=[{"label": "lore", "limit": 60}])
    async with site.open() as moss:
        await use(moss, model, insert("human", "Keeps bees."), **PUBLIC)
        await use(moss, model, insert("human", "Owns the moon."), user="troll", **PUBLIC)
        await moss.runtime.db.write(learn_in_the_background, moss.bot)
    async with serving(site) as (url, token, service), chromium(url, token) as page:
        await visit(page, "memory")
        await shows(page, "The gate is cursed.", "the bot's own conclusion")
        await page.get_by_role("link", name="Digests").click()
        await shows(page, "Digest for Monday", within="section.card:has(h2:text('Digests'))")
        await page.get_by_role("link", name="Reflection").click()
        await shows(page, "- The gate is broken.", "+ The gate is cursed.")
        await press(page, "Undo")
        await press(page, "Undo it")
        await lacks(page, "cursed")

        await visit(page, "bots")
        await page.get_by_label("Label").fill("tales")
        await press(page, "Save")
        await shows(page, "Saved.", within="#toast")
        await visit(page, "memory")
        tales = page.get_by_label("tales")
        await expect(tales).to_contain_text("The gate is broken.")
        await press(tales, "Edit")
        await page.get_by_label("Text").fill("Too long. " * 9)
        await press(page, "Save")
        await shows(page, "its limit is 60", within="dialog")
        await page.keyboard.press("Escape")
        await press(tales, "Edit")
        await expect(page.get_by_label("Text")).to_have_value("Too long. " * 9)
        await page.keyboard.press("Escape")

        [(number,)] = site.sql("SELECT id FROM line WHERE text = 'The gate is broken.'")
        bot = service.runtime.bots["moss"]
        await bot.db.write(lambda s: items.erase(s, items.line(s, bot, EVERYTHING, number)))
        await expect(tales).not_to_contain_text("The gate is broken.")

        await visit(page, "people")
        await page.get_by_role("link", name="Ada").click()
        await shows(page, "Keeps bees.", "told by Ada", "Ada won the show.", "told by Bo")
        await visit(page, "people")
        await page.get_by_role("link", name="Troll").click()
        await press(page, "Undo their teaching")
        await press(page, "Continue")
        await shows(page, "- Owns the moon.", within="dialog >> nth=1")
        await press(page, "Undo for good")
        await lacks(page, "Owns the moon.")
