"""Each chat service on loopback, and a world whose owner has paired with its bot."""

import threading
from contextlib import contextmanager

import pytest

from remit.control import channels
from remit.control.bots import pairing
from remit.server.bots import listener
from tests.support.chat_services import Slack, Telegram


@pytest.fixture(params=[Telegram, Slack], ids=["telegram", "slack"])
def service(request, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with request.param() as server:
        yield server


@pytest.fixture
def listening(world, monkeypatch):
    """Runs a listener in this process."""
    monkeypatch.setattr(listener, "SETTLE_SECONDS", 0.1)
    monkeypatch.setattr(listener, "RENEW_SECONDS", 0.1)

    @contextmanager
    def listen():
        stop = threading.Event()
        arguments = world.store, world.home, lambda: world.session.config, stop
        (thread := threading.Thread(target=listener.listen_to_bots, args=arguments)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    return listen


@pytest.fixture
def code(world, service):
    """The code for the channel `phone`, which is the owner's default."""
    world.configure(service.config)
    channels.add(world.session, "phone", service.address, as_default=True)
    return pairing.create_code(world.session, "phone")


@pytest.fixture
def chat(service, code, listening):
    with listening():
        service.write(code.message)
        service.wait_for_post("Paired.")
        yield service
