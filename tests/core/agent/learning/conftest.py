import pytest


@pytest.fixture
async def moss(site):
    """A bot that learns, and recalls nothing, so that only its notes can reach a prompt."""
    site.write_bot(sleep=True, recall=0, owners=["slack:olga"])
    async with site.open() as talk:
        yield talk
