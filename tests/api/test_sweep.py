"""These start the real `remit tick`, which goes by the real clock."""

import socket
import threading
from datetime import UTC, datetime, timedelta

import anyio

from remit.control.runs import sweep
from tests.api.routes import fault
from tests.support.cli import wait_for


def test_a_sweep_runs_what_is_due(world, api, monkeypatch):
    world.now = datetime.now(UTC) - timedelta(minutes=1)
    world.enabled(schedule=f"once at {world.now + timedelta(seconds=30):%Y-%m-%d %H:%M:%S}")
    monkeypatch.setenv("REMIT_TOKEN", "one that the server was started with")
    monkeypatch.setenv("REMIT_HOME", str(world.root / "elsewhere"))
    counts = api("sweep").post("/sweep").json()
    assert {name: count for name, count in counts.items() if count} == {"fired": 1, "started": 1, "succeeded": 1}


def test_a_sweep_outlasts_its_caller_and_holds_a_place_but_no_shared_thread(world, http, admin, monkeypatch):
    monkeypatch.setattr(sweep, "_sweep_slots", places := threading.BoundedSemaphore(1))
    only_thread = anyio.CapacityLimiter(1)
    monkeypatch.setattr("anyio._backends._asyncio.AsyncIOBackend.current_default_thread_limiter", lambda: only_thread)
    world.now = datetime.now(UTC)
    world.approved(shell="until test -e go; do sleep 0.02; done", timeout="1m")
    world.fire()
    head = f"POST /api/v1/sweep HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {http.token('sweep')}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", int(http.url.rpartition(":")[2]))) as connection:
        connection.sendall(head.encode())
        wait_for(lambda: world.outcomes() == ["running"])
    refused = admin.post("/sweep")
    (world.work / "go").touch()
    assert (fault(refused), refused.headers["retry-after"]) == ((429, "too-many"), "5")
    assert places.acquire(timeout=60)
    assert world.outcomes() == ["succeeded"]


def test_the_ticks_refusal_is_passed_on(world, admin):
    world.configure("[scheduler]\nworkers = 0")
    refused = admin.post("/sweep")
    assert refused.status_code == 409 and "workers" in refused.json()["error"]["message"]
