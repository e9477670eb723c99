import re

import pytest

from tests.docs import shell
from tests.docs.pages import PAGES, ROOT, anchors, links, missing_paths, spans

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = (page.parent / name).resolve() if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_links_and_paths_lead_somewhere(page):
    relative = [link for link in links(page) if "://" not in link]
    assert [link for link in relative if not leads_somewhere(page, link)] == []
    assert missing_paths(word for span in spans(page) for word in span.split()) == []


@each_page
def test_commands_in_prose_exist(page):
    for span in spans(page):
        if span.startswith("denizen "):
            command, _ = shell.find(span.split()[1:])
            flags = {"--help", *(flag for one in command.params for flag in one.opts)}
            assert set(re.findall(r"--[a-z-]+", span)) <= flags, span


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set(PAGES[1:]) - listed == set()


def test_the_commands_page_names_every_command():
    named = {word for span in spans(ROOT / "docs/commands.md") for word in span.split()}
    assert shell.DENIZEN.commands.keys() - named == set()
