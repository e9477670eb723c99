"""Each page, used as an operator would, with markup wherever someone else's text can be."""

import json

from playwright.async_api import expect

from tests.adapters.web.console.browser import chromium, press, say, shows, visit
from tests.adapters.web.serving import serving
from tests.site import PUBLIC
from tests.standins.model import call
from tests.support import eventually


def markup(word):
    return f'<img src="x" class="planted"><b>{word}</b>'


async def test_looking_into_a_bot_that_has_met_people(site, model):
    async with site.open() as moss:
        model.script(
            call("memory_insert", label="human", new_string=markup("line")),
            call("archival_memory_insert", content=markup("passage"), tags=[markup("tag")]),
            markup("reply"),
        )
        await moss.say(markup("message"), name=markup("name"))
        await moss.say(markup("second"), user="bo", **PUBLIC)
    async with serving(site) as (url, token, _), chromium(url, token) as page:
        await shows(page, "running", markup("name"), markup("message"), markup("reply"))
        await expect(page.get_by_role("img", name="Mean model latency")).to_be_visible()

        await visit(page, "context")
        await page.get_by_text("message", exact=True).click()
        await expect(page.get_by_text("&lt;b>second")).to_be_visible()
        assert await page.locator(".window rect").count() == await page.locator("details").count()

        await visit(page, "traces")
        await page.get_by_label("Turn", exact=True).fill("99")
        await press(page, "Open")
        await shows(page, "99", within="header form [role=alert]")
        await page.get_by_label("Turn", exact=True).fill(" 2")
        await press(page, "Open")
        await shows(page, "Turn 2", within="h1")
        await visit(page, "traces")
        await page.get_by_role("link", name="Why: turn 1").click()
        await shows(page, "What led to it", markup("message"), markup("line"))
        await page.get_by_label("Compare with").select_option("turn:2")
        await press(page, "Compare")
        await shows(page, f"+{markup('reply')}")
        model.script(markup("again"))
        await press(page, "Replay")
        await shows(page, markup("again"))

        await visit(page, "memory")
        await shows(page, markup("passage"), markup("tag"), "private:slack:ada")
        await press(page, "Tags")
        await page.get_by_label("Tags, with").fill("Birds, owls")
        await press(page, "Save")
        await shows(page, "#birds", "#owls")
        await page.get_by_label("Words").fill("passage")
        await page.get_by_label("Tag", exact=True).fill("cats")
        await press(page, "Search")
        await shows(page, "No passage matches")
        await visit(page, "memory")
        await shows(page, "#owls")
        await page.get_by_label("View as").fill("everyone")
        await press(page, "View")
        await shows(page, "that is not an audience", within="header form [role=alert]")
        await page.get_by_label("View as").fill("Public ")
        await press(page, "View")
        await shows(page, "The archive is empty here")

        await visit(page, "people")
        await shows(page, markup("name"), "slack:bo")
        await page.get_by_label("Name or account").fill("ADA")
        await page.keyboard.press("Enter")
        await expect(page.locator("tbody tr")).to_have_count(1)
        await page.get_by_role("link", name=markup("name")).click()
        await press(page, "Source")
        await shows(page, markup("message"), within="dialog")
        await page.keyboard.press("Escape")
        await press(page, "Edit")
        await page.get_by_label("Text").fill("Keeps bees.")
        await press(page, "Save")
        await shows(page, "Keeps bees.", within="[aria-label=human]")
        await press(page, "History")
        await shows(page, f"- {markup('line')}", "+ Keeps bees.", within="dialog")
        await page.get_by_role("button", name="Roll back to here").last.click()
        await shows(page, markup("line"), within="[aria-label=human]")
        async with page.expect_download() as download:
            await page.get_by_role("link", name="Export").click()
        exported = json.loads((await (await download.value).path()).read_text())
        assert [m["text"] for m in exported["messages"]] == [markup("message"), markup("reply")]
        await press(page, "Block")
        await shows(page, "blocked", within=".account")
        assert "slack:ada" in (site.folder / "bots/moss.yaml").read_text()
        await press(page, "Forget")
        await press(page, "Forget for good")
        await shows(page, "Everyone that moss has met")
        await expect(page.locator("main")).not_to_contain_text(markup("name"))


async def test_a_new_bot_from_its_form_to_an_approved_reply(site, model):
    async with serving(site) as (url, token, service), chromium(url, token) as page:
        await shows(page, "Say hello to moss")
        await visit(page, "bots")
        await page.get_by_role("link", name="New bot").click()
        await page.get_by_label("Name", exact=True).fill("fern")
        await page.get_by_label("Persona").fill(markup("persona"))
        await press(page, "Add a block")
        await page.get_by_label("Label").fill("two words")
        await press(page, "Create")
        await shows(page, "should be one word", within="form [role=alert]")
        await page.get_by_label("Label").fill("lore")
        await press(page, "Create")
        await shows(page, "Edit fern")

        await visit(page, "chat")
        model.script(call("memory_insert", label="human", new_string=markup("bees")), markup("hi"))
        await say(page, markup("hello"))
        await shows(page, markup("hello"), "memory_insert", markup("hi"), within=".talk")
        await shows(page, markup("bees"), within=".added")
        await page.get_by_label("Audience", exact=True).select_option("public")
        await shows(page, "Say something to fern", markup("persona"))
        await expect(page.locator("main")).not_to_contain_text("bees")

        await visit(page, "bots")
        await page.get_by_label("Hold each reply").check()
        await press(page, "Save")
        await eventually(lambda: service.runtime.bots["fern"].settings.approval)
        await visit(page, "chat")
        model.script(markup("held"))
        await say(page, "May I?")
        await shows(page, markup("held"), "held for approval", within=".talk")
        await visit(page, "approvals")
        await shows(page, markup("held"))
        await press(page, "Approve")
        await shows(page, "Nothing needs your approval")

        await press(page, "Light or dark")
        await expect(page.locator("html")).to_have_css("color-scheme", "dark")
