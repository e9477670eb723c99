import pytest
from pydantic import ValidationError

from denizen.adapters.bluesky import Bluesky


def test_a_pasted_handle_is_tidied():
    assert Bluesky(handle="\u202a@moss.test\u202c", password="x").handle == "moss.test"


@pytest.mark.parametrize(
    "wrong",
    [
        {"service": "bsky.test"},
        {"service": "http://127.0.0.1:port"},
        {"plc_directory": "plc.test"},
        {"appview": "https://api.bsky.app"},
        {"poll_seconds": 0},
        {"password": ""},
        {"handle": "@"},
        {"chat_service": "https://api.bsky.chat"},
    ],
)
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(ValidationError):
        Bluesky(**{"handle": "moss.test", "password": "x", **wrong})
