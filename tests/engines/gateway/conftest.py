"""Fixtures that open model gateways in front of a scripted model."""

import pytest

from tests.engines.gateway.listener import GatewayListener
from tests.support.model_server import ModelServer


@pytest.fixture(scope="module")
def _server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def server(_server):
    _server.play("Hello there, agent.")
    return _server


@pytest.fixture
def open_listener(server):
    listeners = []

    def open_listener(api="openai-chat", **options):
        listeners.append(GatewayListener(server, api, **options))
        return listeners[-1]

    yield open_listener
    for listener in listeners:
        listener.close()
