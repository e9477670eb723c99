"""Read a web page as a person sees it. This runs in the child process."""

import re
from contextlib import suppress
from typing import Any

import tinycss2
from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter
from soupsieve import SelectorSyntaxError

from denizen.core.agent.readers.text import superscript

# A closed tab or a folded section is one click away, so it counts as seen.
_UNSEEN = (
    "script, style, template, noscript, svg, iframe, nav, select, del, dialog:not([open]), "
    "a.headerlink, [hidden]:not([role=tabpanel], [hidden=until-found])"
)
_NEVER_HIDDEN = "html, body, [role=tabpanel]"  # scripts show these
_BLOCKS = "title, main, header, footer, aside, figure, details, summary, address, form, center"
_PLAIN = ["a", "b", "strong", "i", "em"]  # their marks would stand in the way of a search


def read(data: bytes) -> dict[str, Any]:
    """Return the fields of a `Document`, given a page in UTF-8."""
    return _document(data, main_only=False)


def read_main(data: bytes) -> dict[str, Any]:
    """Do as `read` does, but leave out what a site repeats around each page's main content."""
    return _document(data, main_only=True)


def _document(data: bytes, main_only: bool) -> dict[str, Any]:
    soup = BeautifulSoup(data, "lxml", from_encoding="utf-8", huge_tree=True)
    robots = " ".join(str(tag.get("content")) for tag in soup.select("meta[name=robots i]"))
    links = [str(tag["href"]) for tag in soup.select("a[href]:not([rel~=nofollow])")]
    for tag in soup.select("meta[http-equiv=refresh i][content]"):
        links += re.findall(r"(?i)url\s*=\s*['\"]?([^'\"]+)", str(tag["content"]))
    base = soup.select_one("base[href]")
    for tag in [*_apply_styles(soup), *soup.select(_UNSEEN)]:
        tag.extract()
    parts: list[Tag] = [soup]
    if main_only and (main := soup.select_one("main, [role=main]")):
        parts = [*soup.select("head > title"), main]
    for tag in soup.select(_BLOCKS):
        tag.name = "div"
    converter = _Converter(
        heading_style="atx",
        bullets="-",
        strip=_PLAIN,
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
    text = "\n\n".join(converter.convert_soup(part).strip() for part in parts)
    return {
        "pages": [re.sub(r"(?<! ) +\n", "\n", text).strip()],
        "links": links,
        "base": str(base["href"]) if base else "",
        "robots": re.findall(r"\w+", robots.lower()),
    }


def _apply_styles(soup: BeautifulSoup) -> list[Tag]:
    """Mark the text that the page's own CSS strikes out, and return the elements that it hides."""
    styled: list[tuple[Tag, dict[str, str]]] = []
    for sheet in soup.select("style:not([media=print])"):
        for rule in tinycss2.parse_stylesheet(sheet.string or ""):
            if rule.type == "qualified-rule" and (style := _declarations(rule.content)):
                with suppress(SelectorSyntaxError, NotImplementedError):  # such as ::before
                    styled += [(t, style) for t in soup.select(tinycss2.serialize(rule.prelude))]
    styled += [(tag, _declarations(str(tag["style"]))) for tag in soup.select("[style]")]
    computed: dict[int, tuple[Tag, dict[str, str]]] = {}
    for tag, style in styled:  # the last rule wins, which is nearly always the cascade's answer
        computed.setdefault(id(tag), (tag, {}))[1].update(style)
    hidden = []
    for tag, style in computed.values():
        if style.get("display") == "none" or style.get("visibility") in ("hidden", "collapse"):
            hidden += [] if tag.css.match(_NEVER_HIDDEN) else [tag]
        elif tag.name not in ("s", "strike") and "line-through" in " ".join(style.values()):
            struck = soup.new_tag("s")
            struck.extend(list(tag.contents))
            tag.append(struck)
    return hidden


def _declarations(css: Any) -> dict[str, str]:
    """Return the properties that bear on what is seen."""
    return {
        one.lower_name: tinycss2.serialize(one.value).strip().lower()
        for one in tinycss2.parse_blocks_contents(css, skip_comments=True)
        if one.type == "declaration"
        and one.lower_name in ("display", "visibility", "text-decoration", "text-decoration-line")
    }


class _Converter(MarkdownConverter):
    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return superscript(text)

    def convert_strike(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"~~{text}~~"

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        alt = " ".join(str(el.get("alt") or "").split())
        return f"[{alt}]" if alt else ""
