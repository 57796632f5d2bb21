import pytest

from tests.support.receivers import Hook


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def hook():
    with Hook() as server:
        yield server
