import gc
import logging
import os
from collections import Counter

import pytest
from xdist.scheduler import LoadScopeScheduling

from tests.servers import Servers
from tests.site import Site
from tests.standins.model import ModelServer

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# litellm has one task for its callbacks, of which we use none. Some tests run a command in a thread
# beside a bot, and the two event loops then take that task from each other.
logging.getLogger("asyncio").addFilter(lambda record: "LoggingWorker." not in record.getMessage())

# A worker takes a file at a time, or one of these groups. Each worker that needs Bluesky's servers
# spends a minute on starting its own.
_TOGETHER = [
    tuple(f"tests/end_to_end/test_{name}.py" for name in ("run", "faults", "personality")),
    ("tests/adapters/bluesky/", "tests/core/platform/conformance/"),
]
# Slow for their number of tests.
_SLOW = [
    *_TOGETHER,
    "tests/test_local_model.py",
    "tests/end_to_end/",
    "tests/test_packaging.py",
    "tests/adapters/web/",
    "tests/core/agent/readers/",
    "tests/core/store/",
]
# `make quick` leaves out those, these, and each test that has one of the fixtures below.
_NOT_QUICK = (
    "tests/core/abilities/tools/test_mcp_server.py",
    "tests/core/abilities/tools/test_sandbox.py",
    "tests/core/search/",
    "tests/core/safety/",
    "tests/core/test_jumbled_text.py",
    "tests/docs/test_examples.py",
    "tests/releases/",
    "tests/test_launcher.py",
)
_SLOW_FIXTURES = {"site", "servers"}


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
def site(tmp_path, model, store):
    return Site(tmp_path / "site", model, **store)


@pytest.fixture(scope="session")
def servers():
    with Servers() as running:
        yield running


@pytest.fixture
def store(request):
    """The keys that choose a back end. `DENIZEN_TEST_STORE=servers` changes it for every test."""
    kind = getattr(request, "param", os.environ.get("DENIZEN_TEST_STORE", "embedded"))
    if kind == "embedded" or request.node.get_closest_marker("embedded"):
        yield {}
    else:
        with request.getfixturevalue("servers").store() as keys:
            yield keys


def pytest_configure(config):
    gc.set_threshold(50_000)  # at the usual 700, it walks the libraries' heap again and again
    config.addinivalue_line("markers", "both_stores: run on SQLite, and on Postgres and Chroma")
    config.addinivalue_line("markers", "on_servers: run on Postgres and a Chroma server")
    config.addinivalue_line("markers", "embedded: about SQLite's or Chroma's own files")
    config.addinivalue_line("markers", "slow: left out of `make quick`")


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker
    if "store" in metafunc.fixturenames and not marked("embedded"):
        if marked("on_servers"):
            metafunc.parametrize("store", ["servers"], indirect=True)
        elif marked("both_stores") and "DENIZEN_TEST_STORE" not in os.environ:
            metafunc.parametrize("store", ["embedded", "servers"], indirect=True)


@pytest.fixture
async def moss(site):
    """A bot with default settings, except that it does not sleep."""
    async with site.open() as talk:
        yield talk


def pytest_collection_finish():
    gc.freeze()


def pytest_itemcollected(item):
    """Marks the tests that start a whole bot, a database server, a browser or a local model."""
    in_slow_file = any(map(item.nodeid.startswith, [*_SLOW, *_NOT_QUICK]))
    if in_slow_file or _SLOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker("slow")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left to run one alone at the end."""
    sizes = Counter(item.path for item in items)

    def place(item):
        ranks = (rank for rank, start in enumerate(_SLOW) if item.nodeid.startswith(start))
        return next(ranks, len(_SLOW)), -sizes[item.path]

    items.sort(key=place)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    class ByCostlyStart(LoadScopeScheduling):
        def _split_scope(self, nodeid):
            together = (starts[0] for starts in _TOGETHER if nodeid.startswith(starts))
            return next(together, nodeid.partition("::")[0])

    return ByCostlyStart(config, log)
