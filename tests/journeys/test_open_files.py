"""The real server under a low limit on open files, as macOS has by default."""

import logging
import resource
import socket
from contextlib import ExitStack
from functools import partial

import httpx2
import pytest

from tests.journeys.test_listening import address
from tests.support.cli import wait_for

pytestmark = pytest.mark.sqlite


@pytest.mark.parametrize("hard", [4096, 256])
def test_idle_connections_leave_the_server_quiet_and_jobs_their_own_limit(remit, hard):
    remit("add", "job", "--shell", "ulimit -Sn; ulimit -Hn", "--unconfined")
    remit("approve", "job", "--yes")
    token = remit("token", "create", "all", "--scope", "admin").stdout.strip()
    limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (256, hard))
    server = remit.start("serve", "--no-scheduler", "--port", "0", preexec_fn=limit)
    wait_for(lambda: " at http" in server.log.read_text())
    url, headers = address(server), {"Authorization": f"Bearer {token}"}

    with ExitStack() as stack, httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
        place = ("127.0.0.1", int(url.rpartition(":")[2]))
        idle = [stack.enter_context(socket.create_connection(place)) for _ in range(300)]
        run = client.post("/api/v1/tasks/job/runs").json()["id"]
        if hard > 256:  # there is room for all, so the oldest has not had to give way
            idle[0].sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert idle[0].recv(8) == b"HTTP/1.1"
        assert client.post("/api/v1/sweep").json()["started"] == 1
        assert client.get(f"/api/v1/runs/{run}").json()["summary"].split() == ["256", str(hard)]

    assert "Traceback" not in (log := server.log.read_text())
    assert len(log) < 1000


def test_a_failed_accept_is_one_line_and_is_tried_again(http, monkeypatch, caplog):
    accept, failures = socket.socket.accept, [OSError(23, "Too many open files in system")] * 5

    def failing(listening):
        if failures:
            raise failures.pop()
        return accept(listening)

    monkeypatch.setattr(socket.socket, "accept", failing)
    assert http.client().get("/api/v1/tasks").status_code == 200
    logged = [(each.getMessage(), each.exc_info) for each in caplog.records if each.levelno >= logging.WARNING]
    assert logged == [("New connections have to wait: Too many open files in system.", None)]
