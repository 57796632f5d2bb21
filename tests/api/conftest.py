"""Fixtures for the API's tests: clients that call the real server with a token, or with none."""

import pytest

from tests.api.routes import checked


@pytest.fixture
def api(http):
    """Makes a client, as `http.client` does. Its paths start below /api/v1."""
    return lambda *scopes, owner=None: checked(http.client(*scopes, owner=owner))


@pytest.fixture
def admin(api):
    return api()


@pytest.fixture
def stranger(api, http):
    return checked(http.anonymous())
