"""Remit relies on a few things that its libraries do not promise. These tests fail when an upgrade changes one."""

import asyncio
import io
import logging
import signal
import socket
import tarfile
import threading

import httpx2
import psycopg
import pytest
import uvicorn

from remit.engines.library_logs import silence_libraries
from remit.engines.mcp_client import transports
from remit.model.mcp_servers import McpServer
from remit.server.connections import LimitedConnection
from remit.store import Store
from remit.store.jobs import JobQueue


@pytest.mark.postgres
def test_procrastinate_has_the_tables_that_we_read_and_works_on_our_connection(postgres, tmp_path):
    url = postgres.empty_database()
    Store(tmp_path / "remit.db", "owner", url=url).close()
    with psycopg.connect(url, autocommit=True) as driver:
        jobs = JobQueue(driver)
        worker = jobs.register_worker()
        assert jobs.update_heartbeat(worker) and not jobs.has_waiting_jobs(["queue"])
        low, high = jobs.enqueue([("queue", "low", 0), ("queue", "high", 1)])
        assert jobs.has_waiting_jobs(["queue"]) and jobs.get_job_age(low) >= 0
        assert jobs.fetch_job(["queue"], worker) == (high, "high")
        assert (jobs.cancel_job(high), jobs.cancel_job(low), jobs.has_waiting_jobs(["queue"])) == (False, True, False)
        assert jobs.get_stalled_jobs() == []
        jobs.unregister_worker(worker)
        assert not jobs.update_heartbeat(worker) and jobs.get_stalled_jobs() == [(high, "high")]
        jobs.finish_job(high)
        assert jobs.get_stalled_jobs() == []


def test_uvicorn_tells_our_protocol_when_a_response_is_complete(http, monkeypatch):
    idle, has_completed, original = [], threading.Event(), LimitedConnection.on_response_complete

    def on_response_complete(connection):
        idle.append((connection.cycle.response_complete, connection in connection.connections))
        original(connection)
        has_completed.set()

    monkeypatch.setattr(LimitedConnection, "on_response_complete", on_response_complete)
    assert http.client().get("/api/v1/tasks").status_code == 200
    assert has_completed.wait(30) and idle[0] == (True, True)


def test_uvicorn_calls_the_methods_that_our_server_overrides():
    calls = []

    class Server(uvicorn.Server):
        async def startup(self, sockets=None):
            await super().startup(sockets)
            calls.append(sockets)
            signal.raise_signal(signal.SIGTERM)

        def handle_exit(self, sig, frame):
            calls.append(sig)
            self.should_exit = True

    async def application(scope, receive, send):
        pass

    previous = signal.signal(signal.SIGTERM, lambda *_: pytest.fail("uvicorn did not take the signal."))
    try:
        with socket.create_server(("127.0.0.1", 0)) as listening:
            Server(uvicorn.Config(application, lifespan="off", ws="none", log_config=None)).run([listening])
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert calls == [[listening], signal.SIGTERM]


def test_httpx_reads_the_stream_that_our_hook_puts_in_a_response(monkeypatch):
    monkeypatch.setattr(transports, "MESSAGE_BYTES", 10)
    url = "http://notes.test/mcp"
    hooks = {"response": [transports.HttpTransport(McpServer("notes", url=url), None)._inspect_response]}

    async def body():
        yield b"more than ten bytes"

    async def post():
        server = httpx2.MockTransport(lambda _: httpx2.Response(200, content=body()))
        async with httpx2.AsyncClient(transport=server, event_hooks=hooks, trust_env=False) as client:
            await client.post(url)

    with pytest.raises(httpx2.ReadError, match="it sent a message of over"):
        asyncio.run(post())


def test_tarfile_keeps_what_it_has_read_in_members_and_reads_on_without_it():
    data, names = io.BytesIO(), []
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name in "abc":
            archive.addfile(tarfile.TarInfo(name))
    data.seek(0)
    with tarfile.open(fileobj=data, mode="r|") as archive:
        while member := archive.next():
            assert archive.members == [member]
            archive.members.clear()
            names.append(member.name)
    assert names == ["a", "b", "c"]


def test_logging_shows_its_disabled_level_so_that_we_can_restore_it():
    log = logging.getLogger("remit.test")
    logging.disable(logging.WARNING)
    try:
        with silence_libraries():
            assert not log.isEnabledFor(logging.CRITICAL)
        assert (log.isEnabledFor(logging.WARNING), log.isEnabledFor(logging.ERROR)) == (False, True)
    finally:
        logging.disable(logging.NOTSET)
