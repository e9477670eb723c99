from contextlib import asynccontextmanager

import httpx
from letta_client import AsyncLetta

from tests.adapters.web.serving import serving


@asynccontextmanager
async def letta(site):
    """The official client, pointed at a running Denizen."""
    async with serving(site) as (url, token, _):
        direct = httpx.AsyncClient(trust_env=False)
        options = {"max_retries": 0, "timeout": 300, "http_client": direct}
        async with AsyncLetta(base_url=url, api_key=token, **options) as client:
            yield client


async def every(pages):
    return [item async for item in pages]
