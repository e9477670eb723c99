import pytest

from tests.site import Site
from tests.standins.model import ModelServer


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def site(tmp_path, model):
    return Site(tmp_path / "site", model)


@pytest.fixture
async def moss(site):
    """A bot with default settings, except that it does not sleep."""
    async with site.open() as talk:
        yield talk
