"""What a worker meets after a crash, a freeze or a failover."""

import os
import resource
from contextlib import ExitStack

import pytest

from remit.model.errors import BadInput
from remit.model.worker import Role
from remit.store import Store, StoreUnavailable
from tests.support.cli import processes_of, wait_for

HOLD = 'echo "$REMIT_ARTIFACTS" >> began; while [ ! -e go ]; do sleep 0.05; done; test -d "$REMIT_ARTIFACTS"'


def began(world):
    return len(path.read_text().splitlines()) if (path := world.work / "began").exists() else 0


def test_a_retry_on_the_node_of_a_lost_attempt_is_touched_neither_by_its_folder_nor_by_its_worker(shared):
    shared.approved(shell=HOLD, retries=1, idempotent=True)
    run = shared.fire()
    with shared.loop(Role.WORKER) as frozen:
        frozen._sweep()
        wait_for(lambda: began(shared) == 1)
        with shared.store.write() as tx:
            tx.workers.remove(frozen.id)
        wait_for(lambda: not processes_of(run.id))
        shared.another_node().tick()
        shared.advance(minutes=5)
        with shared.serving(Role.WORKER):
            wait_for(lambda: began(shared) == 2 or shared.receipt(run.id)["finished_at"])
            frozen._poll(0)  # it wakes, and finds its runner dead
            (shared.work / "go").touch()
            wait_for(lambda: shared.receipt(run.id)["finished_at"])
    assert [each["status"] for each in shared.receipt(run.id)["attempts"]] == ["ambiguous", "succeeded"]


def test_connections_to_a_server_that_only_reads_are_not_kept(shared, postgres):
    """As after a failover, while the name still leads to the old primary."""
    database = shared.url.rpartition("/")[2]
    postgres.execute(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
    shared.store.backend.engine.dispose()
    with pytest.raises(StoreUnavailable, match="read-only"):
        shared.approved()
    postgres.execute(f"ALTER DATABASE {database} RESET ALL")
    shared.approved()
    assert shared.state() == ("ready", None)


def test_a_worker_with_over_a_thousand_files_open_goes_on_beating(shared):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    beat = "SELECT max(last_heartbeat) FROM procrastinate_workers"
    shared.configure('[scheduler]\nlease = "2s"')
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(1024):
            stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        seen = set()
        with shared.loop(Role.WORKER):
            wait_for(lambda: seen.update(shared.execute(beat)) or len(seen) > 3)


def test_a_bad_parameter_in_the_url_is_named(postgres, tmp_path):
    with pytest.raises(BadInput, match="connect_timeout: '5s'"):
        Store(tmp_path / "remit.db", "owner", url=postgres.url("postgres?connect_timeout=5s"))
