"""The manual, taken apart."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_OURS = re.compile(r"(core|adapters|config|tests|benchmarks|deploy|\.ci|bots/examples)/[\w./*-]*")


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    where: str

    @property
    def file(self):
        """What a first line such as `# tools/dice.py` names."""
        named = re.match(r"# ([\w/]+\.(?:py|yaml))\n", self.text)
        return named and named[1]


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def blocks(page):
    fenced = [token for token in _tokens(page) if token.type in ("fence", "code_block")]
    return [Block(t.info.strip(), t.content, f"{page.name}:{t.map[0] + 1}") for t in fenced]


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    return [to for t in _inline(page) if (to := t.attrs.get("href") or t.attrs.get("src"))]


def anchors(page):
    """As GitHub makes them."""
    tokens, found = _tokens(page), []
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children).lower()
            found.append(re.sub(r"[^\w -]", "", words).replace(" ", "-"))
    return {f"{a}-{n}" if n else a for a in found for n in range(found.count(a))}


def missing_paths(words):
    """Those that look like paths in this repository, and are not."""
    ours = [word for word in words if _OURS.fullmatch(word) and not word.endswith(".env")]
    return [path for path in ours if not list(ROOT.glob(path.rstrip("/")))]
