"""The simulation can fail: with one of Remit's guards taken out, some seed names the promise that it kept."""

from dataclasses import replace

import pytest

from remit.closing import changes
from remit.model import retries
from remit.model.grant import Grant
from remit.scheduler import settle, sweeper
from remit.store.queue import Queue
from remit.store.records import Audit
from remit.store.runs import Runs
from tests.simulation.simulation import Failure, simulate
from tests.simulation.themes import seeds_with


def the_gate_takes_an_expired_grant_for_a_live_one(patch):
    patch.setattr(Grant, "has_expired", lambda *_: False)


def an_engine_gets_what_was_requested_and_not_what_was_granted(patch):
    def as_requested(request, _home, _config):
        return replace(request, authority=replace(request.authority, permissions=request.definition.permissions))

    patch.setattr("remit.scheduler.execute.provided", as_requested)


def a_slot_is_not_unique(patch):
    add = Runs.add

    def add_with_no_slot(self, new):
        add(self, new)
        self._connection.exec_driver_sql("UPDATE runs SET slot = NULL")

    patch.setattr(Runs, "add", add_with_no_slot)


def any_lease_settles_a_run(patch):
    def settle_whoever_holds_it(tx, outcomes):
        held = {
            run.id: (run, task) for run, task in Queue.leased(tx.queue, [each.run_id for each in outcomes]).values()
        }
        with pytest.MonkeyPatch.context() as inner:
            inner.setattr(tx.queue, "leased", lambda _: {a.lease: held[a.run_id] for a in outcomes if a.run_id in held})
            return settle.settle(tx, outcomes)

    patch.setattr(sweeper, "settle", settle_whoever_holds_it)


def cut_off_work_is_retried_whether_or_not_that_is_safe(patch):
    def retried(run, definition, *rest):
        return retries.retried(run, replace(definition, idempotent=True), *rest)

    patch.setattr(settle, "retried", retried)


def messages_are_stored_a_commit_after_the_end(patch):
    put_off, tell = [], changes.tell

    def tell_then_settle(tx, outcomes):
        while put_off:
            tell(tx, *put_off.pop())
        with pytest.MonkeyPatch.context() as inner:
            inner.setattr(changes, "tell", lambda _, *about: put_off.append(about))
            return settle.settle(tx, outcomes)

    patch.setattr(sweeper, "settle", tell_then_settle)


def a_pause_is_not_recorded(patch):
    add = Audit.add
    patch.setattr(Audit, "add", lambda self, new: add(self, [each for each in new if each.action != "paused"]))


BREAKAGES = [
    (the_gate_takes_an_expired_grant_for_a_live_one, "grants", 1),
    (an_engine_gets_what_was_requested_and_not_what_was_granted, "grants", 2),
    (a_slot_is_not_unique, "clocks", 3),
    (any_lease_settles_a_run, "leases", 4),
    (cut_off_work_is_retried_whether_or_not_that_is_safe, "leases", 4),
    (messages_are_stored_a_commit_after_the_end, "chains", 5),
    (a_pause_is_not_recorded, "mixed", 6),
]


@pytest.mark.parametrize(("breakage", "theme", "promise"), BREAKAGES, ids=[b[0].__name__ for b in BREAKAGES])
def test_it_is_caught_when(monkeypatch, breakage, theme, promise):
    breakage(monkeypatch)

    with pytest.raises(Failure) as caught:
        for seed in seeds_with(theme, 200):
            simulate(seed)

    assert caught.value.promise == promise, caught.value
    assert f"python -m tests.simulation {seed} 1" in str(caught.value)
