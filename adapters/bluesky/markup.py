"""Markdown to Bluesky's rich text: plain text, with facets at UTF-8 byte offsets."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import regex
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode
from pydantic import JsonValue

from denizen.adapters.bluesky.embeds import mentions
from denizen.core.base.message import storable
from denizen.core.platform.markdown import blocks, parser

_MAX_GRAPHEMES, _MAX_BYTES = 300, 3000
_MAX_DM_GRAPHEMES, _MAX_DM_BYTES = 1000, 10_000
_MAX_TAG_GRAPHEMES, _MAX_TAG_BYTES = 64, 640
_LONGEST_SHOWN_URL = 80

_GRAPHEME = regex.compile(r"\X")
_WEB_ADDRESS = regex.compile(r"https?://[^\s/]\S*", regex.IGNORECASE)
_AFTER_SCHEME = regex.compile(r"://[^\s/<>\"`][^\s<>\"`，。、！？）」]*")
_PRODUCT = regex.compile(r"[a-zA-Z0-9][!-~]")  # the characters around a star, as in 2*3*4
_TAG_OR_HANDLE = regex.compile(
    r"(?<!\S)[#＃](?![\ufe0f\u20e3])(?P<tag>[^\s\u00ad\u2060\u200b]*[^\s\p{P}\u00ad\u2060\u200b])"
    r"|(?<![^\s(])@(?P<handle>[a-zA-Z0-9.-]*[a-zA-Z0-9])"
)


@dataclass(frozen=True)
class _Run:
    """A stretch of the post's text."""

    text: str
    link: str | None = None
    code: bool = False


def fits_one_post(markdown: str) -> bool:
    return _within("".join(run.text for run in _runs(markdown)), _MAX_GRAPHEMES, _MAX_BYTES)


def fits_one_dm(markdown: str) -> bool:
    return _within("".join(run.text for run in _runs(markdown)), _MAX_DM_GRAPHEMES, _MAX_DM_BYTES)


def mentionable(route: Mapping[str, JsonValue]) -> dict[str, str]:
    """Return the handle and DID of the one person who may be mentioned: the one answered."""
    return {str(route["handle"]).lower(): str(route["did"])} if "did" in route else {}


def handle_of(user: str | None, route: Mapping[str, JsonValue]) -> str:
    """Return the `@handle` that mentions a person, or nothing if the route is not to them."""
    return next((f"@{handle}" for handle, did in mentionable(route).items() if did == user), "")


def rich_text(
    markdown: str, mentionable: Mapping[str, str], mention: str = ""
) -> tuple[str, list[JsonValue]]:
    """Return the text and its facets. Only a handle in `mentionable` notifies anyone.

    The text begins with `mention`, an `@handle`, unless it already mentions someone.
    """
    runs = _runs(markdown)
    text, facets = _faceted(runs, mentionable)
    if mention and not mentions(facets):
        return _faceted([_Run(f"{mention} "), *runs], mentionable)
    return text, facets


def _faceted(runs: list[_Run], mentionable: Mapping[str, str]) -> tuple[str, list[JsonValue]]:
    text = "".join(run.text for run in runs)
    # Tags and handles are sought in a copy where links and code cannot match.
    prose = "".join("\u2060" * len(r.text) if r.link or r.code else r.text for r in runs)
    found = sorted([*_links(runs), *_tags_and_mentions(prose, mentionable)], key=lambda f: f[0])
    return text, [
        {
            "index": {"byteStart": len(text[:start].encode()), "byteEnd": len(text[:end].encode())},
            "features": [feature],
        }
        for start, end, feature in found
    ]


def _within(text: str, graphemes: int, size: int) -> bool:
    return len(text.encode()) <= size and len(_GRAPHEME.findall(text)) <= graphemes


def _links(runs: list[_Run]) -> Iterator[tuple[int, int, JsonValue]]:
    start = 0
    for run in runs:
        end = start + len(run.text)
        if run.link:
            yield start, end, {"$type": "app.bsky.richtext.facet#link", "uri": run.link}
        start = end


def _tags_and_mentions(
    prose: str, mentionable: Mapping[str, str]
) -> Iterator[tuple[int, int, JsonValue]]:
    for match in _TAG_OR_HANDLE.finditer(prose):
        if tag := match["tag"]:
            if regex.search(r"[^\d\p{P}]", tag) and _within(
                tag, _MAX_TAG_GRAPHEMES, _MAX_TAG_BYTES
            ):
                yield *match.span(), {"$type": "app.bsky.richtext.facet#tag", "tag": tag}
        elif did := mentionable.get(match["handle"].lower()):
            yield *match.span(), {"$type": "app.bsky.richtext.facet#mention", "did": did}


def _bare_url(state: StateInline, silent: bool) -> bool:
    """Parse a URL whole, so that `_` and `*` inside it are not emphasis."""
    scheme = regex.search(r"https?\Z", state.pending[-5:], regex.IGNORECASE)
    if silent or state.linkLevel or not scheme:
        return False
    rest = _AFTER_SCHEME.match(state.src, state.pos, state.posMax)
    url = _without_punctuation(scheme[0] + rest[0]) if rest else ""
    if not _WEB_ADDRESS.fullmatch(url):
        return False
    state.pending = state.pending[: -len(scheme[0])]
    state.push("url", "", 0).content = url
    state.pos += len(url) - len(scheme[0])
    return True


def _without_punctuation(url: str) -> str:
    """Strip the sentence's punctuation from a URL, and brackets that it did not open."""
    spare = Counter({close: url.count(close) - url.count(open_) for open_, close in ("()", "[]")})
    end = len(url)
    while (last := url[end - 1]) in ".,;:!?…'”’*_~" or spare[last] > 0:
        spare[last] -= 1
        end -= 1
    return url[:end]


_PARSER = parser()
_PARSER.inline.ruler.after("text", "bare_url", _bare_url)


def _runs(markdown: str) -> list[_Run]:
    markdown = storable(markdown)
    runs = _blocks(blocks(_PARSER, markdown), "\n\n")
    return runs if any(run.text.strip() for run in runs) else [_Run(markdown.strip())]


def _joined(groups: list[list[_Run]], separator: str) -> list[_Run]:
    return [run for group in groups if group for run in (_Run(separator), *group)][1:]


def _blocks(nodes: list[SyntaxTreeNode], separator: str) -> list[_Run]:
    return _joined([_block(node) for node in nodes], separator)


def _block(node: SyntaxTreeNode) -> list[_Run]:
    match node.type:
        case "inline":
            return _inlines(node)
        case "fence" | "code_block":
            return [_Run(node.content.rstrip("\n"), code=True)]
        case "blockquote":
            return [_Run("> "), *_blocks(node.children, "\n> ")]
        case "bullet_list" | "ordered_list":
            return _blocks(node.children, "\n")
        case "list_item":
            marker = "  " * (node.level // 2) + (node.info + node.markup if node.info else "•")
            return _joined([[_Run(marker)], _blocks(node.children, "\n")], " ")
        case _:
            return _blocks(node.children, "\n")


def _inlines(parent: SyntaxTreeNode) -> list[_Run]:
    runs: list[_Run] = []
    for node in parent.children:
        match node.type:
            case "softbreak" | "hardbreak":
                runs.append(_Run("\n"))
            case "code_inline":
                runs.append(_Run(node.content, code=True))
            case "url":
                runs.append(_shown(node.content))
            case "link" | "image":
                runs += _labelled(node)
            case "em" | "strong":
                inner = _inlines(node)
                joint = runs[-1].text[-1:] + inner[0].text[0] if runs and inner else ""
                stars = [_Run(node.markup)] if _PRODUCT.fullmatch(joint) else []
                runs += [*stars, *inner, *stars]
            case _:
                runs.append(_Run(node.content))
    return [run for run in runs if run.text]


def _shown(url: str) -> _Run:
    run = _Run(url, link=url)
    return run if len(url) <= _LONGEST_SHOWN_URL else replace(run, text=url[:50] + "...")


def _labelled(node: SyntaxTreeNode) -> list[_Run]:
    target = str(node.attrs.get("href") or node.attrs.get("src") or "")
    label = "".join(run.text for run in _inlines(node))
    if not _WEB_ADDRESS.fullmatch(target):
        return [_Run(label if not target or node.info == "auto" else f"{label} ({target})")]
    return [_Run(label, link=target) if label.strip() and label != target else _shown(target)]
