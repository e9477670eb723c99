"""The short form of the takeover run."""

import pytest

from benchmarks.takeover import measure


@pytest.mark.on_servers
async def test_a_kill_a_pause_and_a_restart_of_postgres_lose_nothing_and_double_nothing(
    site, servers
):
    result = await measure(site, servers.postgres, mentions=30, seed=1)
    assert not any(result["errors"].values()), result
    assert result["posts"] > 30 and result["clean exits"] == 2
