"""The fixture for a fake OpenClaw gateway on loopback."""

import pytest

from tests.engines.openclaw.gateway import Gateway, connect


@pytest.fixture
def gateway(world):
    server = Gateway()
    connect(world, server.url)
    yield server
    server.close()
