"""The PostgreSQL server that the database jobs use."""

import pytest

from tests.differential.services import SocketPostgres
from tests.support import postgres
from tests.support.programs import missing


@pytest.fixture(scope="session")
def database_server():
    if not postgres.programs():
        missing("PostgreSQL")
    server = SocketPostgres()
    yield server
    server.close()
