from functools import cache

import pytest

from remit.api import app
from tests.api.routes import checked

_built = cache(app.build)


@pytest.fixture
def api(http, monkeypatch):
    """Makes a client, as `http.client` does. Its paths start below /api/v1."""
    monkeypatch.setattr(app, "build", _built)
    return lambda *scopes, owner=None: checked(http.client(*scopes, owner=owner))


@pytest.fixture
def admin(api):
    return api()


@pytest.fixture
def stranger(api, http):
    return checked(http.anonymous())
