import os
from collections import Counter

import pytest

from tests.site import Site
from tests.standins.model import ModelServer

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@pytest.fixture(autouse=True)
def own_environment():
    """A runtime exports its `.env` for litellm, which must not reach the next test."""
    before = dict(os.environ)
    yield
    os.environ.clear()
    os.environ.update(before)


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


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left to run one alone at the end."""
    longest = {"test_local_model.py", "test_brief.py", "test_faults.py", "test_packaging.py"}
    sizes = Counter(item.path for item in items)
    items.sort(key=lambda item: (item.path.name not in longest, -sizes[item.path]))
