"""Fixtures for the channels' tests: a webhook receiver on loopback, and no proxy in the way."""

import pytest
from apprise.manager_plugins import NotificationManager

from remit.channels.apprise_send import send_parts
from tests.support.receivers import Hook


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def hook():
    with Hook() as server:
        yield server


@pytest.fixture
def chat(hook, monkeypatch):
    """Sends to Slack, Telegram or Discord in this process, with `hook` in place of their fixed hosts."""
    for scheme, name in [("slack", "webhook_url"), ("tgram", "notify_url"), ("discord", "notify_url")]:
        plugin = NotificationManager()[scheme]
        monkeypatch.setattr(plugin, name, hook.url + "/")
        monkeypatch.setattr(plugin, "request_rate_per_sec", 0)
    return lambda address, what: send_parts(address, what, 0, lambda _: None)
