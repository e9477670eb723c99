import os
from unittest.mock import patch

import pytest

from denizen.config.loader import load_config


@pytest.fixture
def load(tmp_path):
    """Write a config, a bot named moss and a `.env`, and load them with an empty environment."""

    def write_and_load(config="", bot="persona: I am Moss.", env="", name="moss.yaml"):
        (tmp_path / "bots").mkdir(exist_ok=True)
        for path, text in [("denizen.yaml", config), (f"bots/{name}", bot), (".env", env)]:
            (tmp_path / path).write_bytes(text if isinstance(text, bytes) else text.encode())
        loaded = load_config(tmp_path / "denizen.yaml")
        return loaded, loaded.bot("moss")

    with patch.dict(os.environ, clear=True):
        yield write_and_load
