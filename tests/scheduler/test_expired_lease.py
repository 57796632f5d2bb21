"""A worker that was frozen past its lease wakes to find that its runs have gone on without it."""

import time
from types import SimpleNamespace

import pytest

from remit.channels.port import Sent
from remit.model.outcome import Outcome, Reason
from remit.model.worker import LEASE_SECONDS
from remit.scheduler import cleanup
from remit.scheduler.delivery.deliver import record_results
from remit.scheduler.execute import Executor
from remit.scheduler.settle import settle

pytestmark = pytest.mark.sqlite


def test_it_does_not_start_what_it_had_claimed(world, monkeypatch):
    start, frozen_for = Executor.start, []
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + sum(frozen_for))

    def freeze_first(*arguments):
        frozen_for.append(LEASE_SECONDS + 1)
        start(*arguments)

    monkeypatch.setattr("remit.scheduler.dispatch.local.time", clock)
    monkeypatch.setattr(Executor, "start", freeze_first)
    world.approved(shell="touch ran")

    assert (world.run()["reason"], (world.work / "ran").exists()) == ("worker-lost", False)


def test_it_does_not_clear_up_after_an_attempt_that_is_settled_since_a_retry_may_be_there(world, monkeypatch):
    attempts, ended = [], []
    monkeypatch.setattr(Executor, "start", lambda _, claim, *__: attempts.append(claim.attempt))
    monkeypatch.setattr(cleanup, "kill_by_environment", ended.append)
    world.approved(retries=1, idempotent=True)
    run = world.fire()
    world.tick()

    cleanup.clean_up_unless_settled(world.store, world.home, *attempts, Reason.WORKER_LOST)
    with world.store.write() as tx:
        settle(tx, {attempts[0]: Outcome(Reason.WORKER_LOST)})
    cleanup.clean_up_unless_settled(world.store, world.home, *attempts, Reason.WORKER_LOST)

    assert ended == [f"REMIT_RUN_ID={run.id}"]


def test_it_passes_over_the_result_of_a_message_that_is_no_longer_on_record(world):
    with world.store.write() as tx:
        assert record_results(tx, "frozen", {"removed": Sent()}) == []
