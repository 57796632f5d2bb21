import pytest

from tests.openclaw.gateway import Gateway, connect


@pytest.fixture
def gateway(world):
    server = Gateway()
    connect(world, server.url)
    yield server
    server.close()
