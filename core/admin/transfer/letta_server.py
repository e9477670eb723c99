"""Pull an agent's passages from a running Letta server. An agent file has none."""

from typing import Any
from urllib.parse import quote

import httpx
from pydantic import Field, TypeAdapter, ValidationError

from denizen.core.admin.transfer.agent_file import Part, Time
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Text
from denizen.core.memory.archive import Passage, clean_tags
from denizen.core.store.tables import now

PAGE = 100


class _Item(Part):
    id: Text
    name: Text = ""
    text: Text = ""
    tags: list[Text] = Field(default_factory=list)
    created_at: Time | None = None


async def passages(url: str, key: str | None, agent_id: str | None, name: str) -> list[Passage]:
    headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
    base = url.rstrip("/").removesuffix("/v1")
    try:
        async with httpx.AsyncClient(base_url=base, headers=headers, timeout=120) as client:
            agent = quote(agent_id or await _id_of(client, name), safe="")
            found = await _all(client, f"/v1/agents/{agent}/archival-memory", ascending="true")
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        fix = "set LETTA_API_KEY" if status in (401, 403) else "check --letta-url and --letta-agent"
        raise OperatorError(f"the Letta server answered {status}; {fix}") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        cause = type(error).__name__
        raise OperatorError(f"cannot reach the Letta server ({cause}); check --letta-url") from None
    except ValidationError:
        raise OperatorError("that does not answer as Letta does; check --letta-url") from None
    return [
        Passage(one.text, clean_tags(one.tags), one.created_at or now())
        for one in found
        if one.text.strip()
    ]


async def _id_of(client: httpx.AsyncClient, name: str) -> str:
    named = [one.id for one in await _all(client, "/v1/agents/", name=name) if one.name == name]
    if len(named) != 1:
        raise OperatorError(
            f"the Letta server has {len(named)} agents named '{name}'; give --letta-agent ID"
        )
    return named[0]


async def _all(client: httpx.AsyncClient, path: str, **query: Any) -> list[_Item]:
    found: dict[str, _Item] = {}
    while True:
        response = await client.get(path, params={"limit": PAGE, **query})
        page = TypeAdapter(list[_Item]).validate_json(response.raise_for_status().content)
        if not page:
            return list(found.values())
        if all(one.id in found for one in page):
            raise OperatorError("the Letta server sends the same page again; update it")
        found |= {one.id: one for one in page}
        query["after"] = page[-1].id
