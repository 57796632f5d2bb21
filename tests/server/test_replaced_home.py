"""A server whose home or store is no longer the one that it opened starts nothing more, and exits."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from remit.model.outcome import Reason
from remit.model.worker import Role
from remit.scheduler.cleanup import clean_up_unless_settled
from remit.store.identity import StoreReplaced
from tests.support.cli import processes_of
from tests.support.serving import BusyServer


@pytest.mark.sqlite
def test_a_restore_into_a_new_home_leaves_one_server(remit):
    busy = BusyServer(remit)
    [long] = remit.runs("long")
    remit("backup", backup := remit.root / "remit.tar.gz")
    remit.home.rename(aside := remit.root / "aside")
    shutil.rmtree(aside, ignore_errors=True)
    assert busy.server.wait(60) == 3
    assert "removed or replaced" in busy.log and not processes_of(long["id"]) and not remit.home.exists()
    remit("restore", backup, "--yes")
    assert len(remit.json("list")) == 2


@pytest.mark.sqlite
def test_a_store_that_is_swapped_for_a_copy_is_not_used(world):
    world.enabled(shell="touch ran")
    with pytest.raises(StoreReplaced), world.loop(Role.TICK) as loop:
        world.store.copy_to(copy := world.root / "copy.db")
        copy.replace(world.home.database)
        world.advance(minutes=1)
        loop.run(lambda _: None)
    assert not (world.work / "ran").exists()


@pytest.mark.sqlite
def test_a_store_that_is_written_over_with_an_earlier_copy_is_not_used(world):
    world.enabled(shell="touch ran")
    world.store.copy_to(copy := world.root / "copy.db")
    with pytest.raises(StoreReplaced), world.loop(Role.TICK) as loop:
        with closing(sqlite3.connect(copy)) as earlier, closing(sqlite3.connect(world.home.database)) as live:
            earlier.backup(live)
        loop.run(lambda _: None)


@pytest.mark.sqlite
def test_a_worker_whose_store_is_replaced_ends_no_process_of_the_runs_next_attempt(world):
    world.approved()
    world.fire()
    [claim] = world.claim()
    world.store.copy_to(copy := world.root / "copy.db")
    copy.replace(world.home.database)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"REMIT_RUN_ID": claim.run.id}) as next_attempt:
        clean_up_unless_settled(world.store, world.home, claim.attempt, Reason.WORKER_LOST)
    assert next_attempt.returncode == 0


@pytest.mark.postgres
@pytest.mark.parametrize("what", ["home", "tables"])
def test_a_node_notices_too(world, what):
    if what == "home":
        shutil.rmtree(world.home.root)
        world.home.create()
    else:  # as pg_restore --clean does
        world.execute("CREATE TABLE loaded AS TABLE marks; DROP TABLE marks; ALTER TABLE loaded RENAME TO marks")
    with pytest.raises(StoreReplaced):
        world.tick()
