"""The built-in `web_search`, through SearXNG or the Brave Search API."""

import html
import json
import logging
import re
from functools import partial
from typing import Any

import aiohttp
from yarl import URL

from denizen.config.tools import ToolSettings
from denizen.core.abilities.tools.settings import NO_PROVIDER
from denizen.core.base.errors import Gone, Refused, ToolError, TryLater
from denizen.core.platform.downloads import download, same_server

log = logging.getLogger(__name__)

_RESULTS = 8
_MOST_BYTES = 5_000_000


async def web_search(turn: ToolSettings, query: str) -> str:
    """Search the web. Gives the title, address and an excerpt of each result."""
    if not (words := query.split()):
        raise ToolError("query is empty.")
    query = " ".join(words[:50])[:400]  # the most that Brave takes
    if turn.searxng:
        advice = "check its address, and add json to search.formats in its settings.yml"
        asked = {"q": query, "format": "json"}
        answer = await _ask("SearXNG", advice, f"{turn.searxng.rstrip('/')}/search", asked, {})
        results = answer.get("results")
    elif turn.brave_key:
        url = f"{turn.brave_url.rstrip('/')}/res/v1/web/search"
        key = {"X-Subscription-Token": turn.brave_key.get_secret_value()}
        asked = {"q": query, "count": str(_RESULTS)}
        answer = await _ask("Brave Search", "check the key and its quota", url, asked, key)
        results = (answer.get("web") or {}).get("results")
    else:
        raise ToolError(NO_PROVIDER)
    return "\n\n".join(map(_shown, (results or [])[:_RESULTS])) or "Nothing was found."


async def _ask(
    provider: str, advice: str, url: str, query: dict[str, str], headers: dict[str, str]
) -> dict[str, Any]:
    headers = {"Accept": "application/json", **headers}
    try:
        address = URL(url).with_query(query)
        trusted = partial(same_server, address)  # a redirect elsewhere would take the key along
        answer = await download(address, _MOST_BYTES, trusted, headers, aiohttp.TCPConnector())
        return dict(json.loads(answer.data))
    except (Gone, TryLater) as error:
        problem = str(error)
    except (Refused, ValueError, TypeError):
        problem = "its answer is not JSON"
    log.warning("web_search: %s failed (%s); %s", provider, problem, advice)
    raise ToolError(f"the search failed ({problem}); go on without it.")


def _shown(result: dict[str, Any]) -> str:
    excerpt = result.get("content") or html.unescape(
        re.sub(r"</?strong>", "", result.get("description") or "")
    )
    return "\n".join(filter(None, [result.get("title"), result.get("url"), excerpt]))
