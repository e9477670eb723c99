import logging
import os
import sys
from unittest.mock import patch

import pytest

from tests.docs.reader import Reader
from tests.site import clean_env
from tests.standins.model import KEY


@pytest.fixture
def reader(site, model, monkeypatch):
    """In the site's folder, with OpenAI's client pointed at the stand-in."""
    monkeypatch.chdir(site.folder)
    monkeypatch.syspath_prepend(site.folder)
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    env = clean_env(OPENAI_BASE_URL=model.url, OPENAI_API_KEY=KEY)
    with patch.dict(os.environ, env, clear=True):
        yield Reader(site)
    sys.modules.pop("denizen_guestbook", None)
    root.handlers[:] = handlers
    root.setLevel(level)
    logging.captureWarnings(False)
