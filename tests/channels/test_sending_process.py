"""The child process that sends: when it is used again, and when it ends."""

import psutil
import pytest

from remit.channels import sending_process
from remit.channels.port import Sent
from tests.channels.sending import message, send_to
from tests.support.cli import wait_for


@pytest.fixture
def children(monkeypatch):
    monkeypatch.setattr(sending_process, "KEEP_SECONDS", 60)
    sending_process._kept.close_all()
    yield lambda: [each for each in psutil.Process().children() if sending_process.__name__ in each.cmdline()]
    sending_process._kept.close_all()


def test_messages_to_one_destination_share_a_child_until_it_dies_or_is_left_idle(hook, children, monkeypatch):
    address = hook.url.replace("http", "json", 1)
    assert send_to(message("One."), url=address) == Sent()
    [first] = children()
    assert send_to(message("Two."), url=address) == Sent() and children() == [first]

    first.kill()
    wait_for(lambda: first.status() == psutil.STATUS_ZOMBIE)
    assert send_to(message("Three."), url=address) == Sent()
    [second] = children()

    monkeypatch.setattr(sending_process, "KEEP_SECONDS", 0)
    assert send_to(message("Four."), url=f"{address}/other") == Sent()
    assert second.is_running()
    assert send_to(message("Five."), url=address) == Sent()
    wait_for(lambda: not second.is_running())
    assert [request.json["message"] for request in hook.requests] == ["One.", "Two.", "Three.", "Four.", "Five."]
