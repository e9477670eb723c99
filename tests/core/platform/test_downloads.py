import pytest
from yarl import URL

from denizen.core.platform.downloads import proxy_for

PROXY = "http://127.0.0.1:3128"


@pytest.mark.parametrize(
    ("address", "proxy"),
    [("https://a.test", PROXY), ("https://files.b.test", None), ("https://127.0.0.1:1", None)],
)
def test_the_environment_names_the_proxy_and_its_exceptions(monkeypatch, address, proxy):
    monkeypatch.setenv("https_proxy", PROXY)
    monkeypatch.setenv("no_proxy", "b.test")
    assert proxy_for(URL(address)) == proxy
