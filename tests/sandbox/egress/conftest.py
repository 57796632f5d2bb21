"""A fixture that starts egress proxies."""

from contextlib import ExitStack

import pytest

from tests.sandbox.egress.frontend import ProxyFrontend


@pytest.fixture
def start_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with ExitStack() as stack:

        def make(*network, **inspecting):
            stack.callback((made := ProxyFrontend(network, **inspecting)).close)
            return made

        yield make
