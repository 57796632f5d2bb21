"""The real `remit serve`, and its HTTP process."""

import re
import socket
from contextlib import ExitStack

import httpx2
import psutil
import pytest

from remit.server import connections
from tests.support.cli import wait_for


def address(server):
    return re.search(r" at (http://\S+) ", server.log.read_text())[1]


def http_processes(server):
    return [each for each in psutil.Process(server.pid).children() if "remit.server" in each.cmdline()]


def test_a_member_gets_in_and_out_through_a_real_server(remit):
    remit("user", "add", "second", "--allow-write", remit.work)
    token = remit("token", "create", "own", "--user", "second", "--scope", "schedule.read", "run.start").stdout.strip()
    server = remit.serve()
    url = address(server)
    assert url.startswith("http://127.0.0.1:")
    assert http_processes(server) == []

    def status(**headers):
        return httpx2.get(f"{url}/api/v1/tasks", headers=headers, timeout=60, trust_env=False).status_code

    assert (status(), status(Authorization=f"Bearer {token}")) == (401, 200)
    [first] = http_processes(server)
    first.kill()
    wait_for(lambda: "HTTP server has stopped" in server.log.read_text())
    assert status(Authorization=f"Bearer {token}") == 200

    port = url.rpartition(":")[2]
    refused = remit.json("serve", "--port", port, expect=3)["error"]
    assert refused["code"] == "cannot-listen"
    assert f"already has a server, at {url}" in refused["message"]
    assert (
        remit.json("add", "job", "--shell", "true", env={"REMIT_TOKEN": token}, expect=3)["error"]["code"]
        == "forbidden"
    )
    remit("user", "disable", "second", "--yes")
    assert status(Authorization=f"Bearer {token}") == 401

    [second] = http_processes(server)
    server.kill()
    wait_for(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)


def test_a_server_that_cannot_start_leaves_nobody_waiting(remit):
    (remit.root / "uvicorn.py").write_text("raise ImportError")
    server = remit.serve(env={"PYTHONPATH": str(remit.root)})
    assert httpx2.get(address(server), timeout=60, trust_env=False).status_code == 503


def test_with_the_api_off_nothing_listens(remit):
    remit.configure("[api]\nenabled = false")
    assert [each for each in psutil.Process(remit.serve().pid).net_connections("tcp") if not each.raddr] == []


@pytest.mark.sqlite
def test_with_no_workers_nothing_runs(remit):
    remit.configure("[scheduler]\nworkers = 0")
    assert remit.json("tick", expect=3)["error"]["code"] == "workers-off"
    server = remit.serve()
    assert "with no scheduler" in server.log.read_text()
    server.terminate()
    assert server.wait() == 0


def test_idle_connections_keep_nobody_out(http, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 5)
    place = ("127.0.0.1", int(http.url.rpartition(":")[2]))
    with ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(place)) for _ in range(10)]
        assert http.client().get("/api/v1/tasks").status_code == 200
        assert idle[0].recv(100) == b""


def test_a_request_that_never_ends_its_headers_is_dropped(http, monkeypatch):
    monkeypatch.setattr(connections, "HEAD_SECONDS", 0.2)
    with socket.create_connection(("127.0.0.1", int(http.url.rpartition(":")[2]))) as slow:
        slow.sendall(b"GET /api/v1/tasks HTTP/1.1\r\nHost: localhost\r\n")
        assert slow.recv(100) == b""
