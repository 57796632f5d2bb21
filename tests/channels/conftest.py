"""Fixtures for the channels' tests: a webhook receiver on loopback, and no proxy in the way."""

import pytest

from tests.support.receivers import Hook


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def hook():
    with Hook() as server:
        yield server
