"""The HTTP process exits when it goes unused, and nothing is lost by that."""

import asyncio
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

from remit.config import Config
from remit.control.approval import script_pins
from remit.server import launcher
from remit.server.listener import HttpServer
from tests.mcp.test_server import opened
from tests.support.cli import wait_for
from tests.support.served import served


@pytest.fixture(autouse=True)
def no_reviews(monkeypatch):
    monkeypatch.setattr(script_pins, "_last_shown", {})


def status(url, connection=None):
    connection = connection or HTTPConnection(urlsplit(url).netloc, timeout=60)
    connection.request("GET", "/metrics", headers={"Connection": "close"})
    with connection.getresponse() as response:
        return response.status


@pytest.mark.sqlite
def test_the_next_request_starts_another_process(world, monkeypatch, caplog):
    def http_processes():
        return [each for each in psutil.Process().children() if each.is_running() and "remit.server" in each.cmdline()]

    monkeypatch.setattr(launcher, "IDLE_SECONDS", 0.2)
    monkeypatch.setenv("REMIT_HOME", str(world.home.root))
    with launcher.serve_http_on_demand(world.home, Config(), 0, scheduling=False) as (url, _):
        assert status(url) == 401
        [first] = http_processes()
        wait_for(lambda: not first.is_running())
        assert status(url) == 401
    assert not caplog.records


def test_a_connection_that_arrives_at_the_last_moment_is_served(world, monkeypatch):
    stop_accepting, late = HttpServer._stop_accepting_if_unused, []

    async def connect_first(server):
        if not late:
            late.append(HTTPConnection(*server.servers[0].sockets[0].getsockname(), timeout=60))
            late[0].connect()
            for _ in range(2):  # enough for asyncio to accept it, and too few for uvicorn to hear of it
                await asyncio.sleep(0)
            assert not server.server_state.connections
        return await stop_accepting(server)

    monkeypatch.setattr(HttpServer, "_stop_accepting_if_unused", connect_first)
    with served(world, idle_seconds=0.1) as http:
        wait_for(lambda: late and late[0].sock)
        assert status(http.url) == 401
        assert status(http.url, late[0]) == 401
        wait_for(lambda: not http.thread.is_alive())


def test_it_stays_for_an_open_stream(world):
    with served(world, idle_seconds=0.5) as http:
        with http.client().stream("GET", "/api/v1/events") as response:
            assert response.status_code == 200
            http.thread.join(1)
            assert http.thread.is_alive()
        wait_for(lambda: not http.thread.is_alive())


@pytest.mark.parametrize("state", ["mcp", "review", "limit"])
def test_it_stays_for_what_only_it_knows(world, http, state):
    (world.root / "job.sh").write_text("true\n")
    world.apply(job={"shell": f"sh {world.root}/job.sh"})
    assert not http.service.has_state
    if state == "mcp":
        assert opened(http.client()).status_code == 200
    elif state == "review":
        assert http.client().get("/api/v1/tasks/job/review").json()["scripts"]
    else:
        http.service.charge("owner", 2**20)
    wait_for(lambda: http.service._requests.full_at < time.monotonic())
    assert http.service.has_state
