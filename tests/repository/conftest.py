"""Fixtures for a sample repository, and for a fake GitHub that is reached by a token or as an App."""

import pytest

from remit.control import secrets
from tests.repository.checkouts import make_checkout, sh
from tests.support.github import APP, GitHub, app_key, pem
from tests.support.programs import need_program


@pytest.fixture
def shop(world):
    """The user's checkout."""
    need_program("git")
    return make_checkout(world.root / "projects" / "shop")


@pytest.fixture
def github(request, world, shop, monkeypatch):
    """It holds acme/shop, to which nobody has access yet."""
    if "model" in request.fixturenames:
        request.getfixturevalue("model")  # first, as it writes the config anew
    sh(world.root, f"git clone -q --bare --template= {shop} on-github")
    with GitHub(world.root / "on-github") as server:
        world.configure(f'[github]\nurl = "{server.url}"')
        monkeypatch.setenv("https_proxy", server.url)  # so that no slip can lead to the real one
        yield server


@pytest.fixture
def by_token(world, github):
    secrets.put(world.session, "GITHUB_TOKEN", github.token_of("anna"))
    return github


@pytest.fixture
def by_app(world, github):
    world.configure(f'app = "{APP}"\nlogins = {{Owner = "anna"}}')
    secrets.put(world.session, "GITHUB_APP_KEY", pem(app_key()))
    github.collaborators["anna"] = "write"
    return github
