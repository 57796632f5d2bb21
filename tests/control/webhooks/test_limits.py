"""Floods and large bodies. The larger limits are lowered here."""

import socket
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from remit.api import hooks
from remit.model.limits import EVENT_BYTES, LIVE_RUNS, MIB
from remit.store import StoreUnavailable
from remit.transitions import receive_events
from tests.control.webhooks.sending import bodies, issue, listening
from tests.support.cli import wait_for


def begun(http, path, headers):
    """A connection that has sent a request's head, and none of its large body."""
    connection = socket.create_connection(("127.0.0.1", urlsplit(http.url).port), timeout=60)
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {MIB}", *headers, "", ""]
    connection.sendall("\r\n".join(lines).encode())
    return connection


def test_the_largest_body(http, world):
    sender = listening(http, shell='wc -c < "$REMIT_INPUT"')
    over = b"z" * (EVENT_BYTES + 1)
    assert [sender.post(body).status_code for body in (over, iter([over]), over[1:])] == [413, 413, 202]
    world.tick()
    assert [run["summary"] for run in world.runs()] == [str(EVENT_BYTES)]


def test_a_full_queue_leaves_the_key_unused(http, world):
    sender = listening(http)
    assert {sender.post().status_code for _ in range(LIVE_RUNS)} == {202}
    refused = sender.post(key="last")
    assert (refused.status_code, "retry-after" in refused.headers) == (429, True)
    assert len(world.runs()) == len(bodies(world)) == LIVE_RUNS
    http.client().post(f"/api/v1/runs/{world.runs()[0]['id']}/cancel").raise_for_status()
    assert sender.post(key="last").status_code == 202


def test_events_a_day(http, world, monkeypatch):
    monkeypatch.setattr(receive_events, "EVENTS_A_DAY", 2)
    sender = listening(http)
    assert [sender.post(key=key).status_code for key in "abca"] == [202, 202, 429, 200]
    world.advance(hours=23)
    assert sender.post(key="c").headers["retry-after"] == "3600"
    world.advance(hours=1)
    assert sender.post(key="c").status_code == 202


def test_only_finished_runs_give_up_their_bodies(http, world, monkeypatch):
    monkeypatch.setattr(receive_events, "EVENTS_KEPT_BYTES", 10)
    monkeypatch.setattr(receive_events, "EVENTS_KEPT", 3)
    sender = listening(http)
    _, second = (sender.post(b"1234").json()["run"] for _ in "12")
    assert sender.post(b"1234").status_code == 429
    world.tick()
    newer = [sender.post(b"1234").json()["run"]]
    assert bodies(world) == {second, *newer}
    newer += [sender.post(b"").json()["run"] for _ in "12"]
    assert bodies(world) == set(newer)
    assert [run["summary"] for run in world.runs()[:2]] == ["1234", "1234"]


def test_an_event_that_cannot_be_stored_is_not_acknowledged(http, world):
    sender = listening(http)
    (folder := world.home.root / "runs").rmdir()
    folder.touch()
    assert (sender.post().json()["error"]["code"], world.runs()) == ("not-stored", [])


def test_a_commit_that_only_seems_to_fail_leaves_the_run_its_event(world):
    with suppress(StoreUnavailable), world.store.run_files.stage_event("run", b"news") as keep:
        with world.store.write() as tx:
            keep(tx)
        raise StoreUnavailable("disk I/O error")
    assert world.store.run_files.read_event("run") == b"news"


def test_a_stranger_is_refused_before_the_body(http):
    sender = listening(http)
    for headers in ([], ["Authorization: Bearer wrong"]):
        with begun(http, sender.path, headers) as connection:
            assert connection.recv(12) == b"HTTP/1.1 401"


def test_stalled_large_bodies_hold_up_only_large_signed_ones(http, monkeypatch):
    monkeypatch.setattr(hooks, "SLOT_WAIT_SECONDS", 0.05)
    sender, large = listening(http, webhook=True, github="issues"), "z" * hooks.SMALL_BYTES
    unproven = ["X-Hub-Signature-256: sha256=0", "X-GitHub-Delivery: 1", "X-GitHub-Event: issues"]
    with ExitStack() as stalled:
        for _ in range(hooks.LARGE_AT_ONCE + 2):
            stalled.enter_context(begun(http, f"{sender.path}/github", unproven))
        wait_for(lambda: sender.github("ping", {"zen": large}).status_code == 429)
        assert (sender.github(*issue()).status_code, sender.post(large * 2).status_code) == (202, 202)
    wait_for(lambda: sender.github("ping", {"zen": large}).status_code == 200)
