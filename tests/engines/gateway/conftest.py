import pytest

from tests.engines.gateway.listener import Door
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
def open_door(server):
    doors = []

    def open_door(api="openai-chat", **options):
        doors.append(Door(server, api, **options))
        return doors[-1]

    yield open_door
    for door in doors:
        door.close()
