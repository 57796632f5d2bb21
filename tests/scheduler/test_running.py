import os
import signal
from itertools import accumulate

import psutil
import pytest

from remit.control import lifecycle
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.runs import run_actions
from remit.model.errors import Refused
from remit.model.outcome import Outcome, Reason
from remit.model.run import Attempt
from remit.scheduler.settle import settle
from remit.store import StoreUnavailable
from tests.support.cli import processes_of, wait_for

HOLD = "echo holding; while [ ! -e go ]; do sleep 0.05; done"


def held(world, name="job"):
    """Fire a run for the server, and wait until its command is going."""
    run = world.receipt(run_actions.start(world.session, name)[0].id)
    wait_for(lambda: "holding" in world.output(run))
    return run["id"]


def finished(world, run_id):
    return wait_for(lambda: (run := world.receipt(run_id))["finished_at"] and run)


def test_overdue_tasks_run_once_each_within_the_worker_limit(world):
    world.home.config.write_text("[scheduler]\nworkers = 2\n")
    keys = {
        "shell": "echo 1 >> log; sleep 0.3; echo -1 >> log",
        "schedule": "every 1m",
        "permissions": {"unconfined": True},
    }
    world.apply(**{f"task-{number}": keys for number in range(5)})
    approve(world.session, make_offers(world.session, None, GrantTerms()), enable=True)
    world.advance(minutes=10)
    tally = world.tick()
    assert (tally.fired, tally.started, tally.succeeded, tally.missed) == (5, 5, 5, 45)
    assert max(accumulate(map(int, (world.work / "log").read_text().split()))) == 2


def test_more_tasks_than_one_batch_all_run(world):
    keys = {"shell": ["true"], "schedule": "every 1m", "permissions": {"unconfined": True}}
    world.apply(**{f"task-{number}": keys for number in range(600)})
    approve(world.session, make_offers(world.session, None, GrantTerms()), enable=True)
    world.advance(minutes=1)
    assert world.tick().succeeded == 600


def test_a_long_run_skips_its_own_slots_and_holds_up_no_other_task(world):
    world.enabled(shell=HOLD)
    world.enabled("quick")
    with world.serving():
        run_id = held(world)
        world.advance(minutes=1)
        wait_for(lambda: world.outcomes("quick") == ["succeeded"])
        assert world.run()["reason"] == "overlap"
        (world.work / "go").touch()
        finished(world, run_id)
    assert world.outcomes() == ["succeeded", "overlap", "overlap"]


def test_two_queued_runs_of_one_task_do_not_start_together(world):
    world.approved()
    for _ in range(2):
        run_actions.start(world.session, "job")
    world.tick()
    assert world.outcomes() == ["succeeded", "overlap"]


def test_a_repeated_key_returns_the_run_before_any_guard(world):
    world.approved(shell="echo ran >> log")
    first = world.run(key="deploy-1")
    lifecycle.revoke(world.session, "job")
    assert world.run(key="deploy-1") == first
    assert (world.work / "log").read_text() == "ran\n"


@pytest.mark.parametrize(
    ("stop", "reason"),
    [
        (lambda world, run_id: run_actions.cancel(world.session, run_id[:6]), "requested"),
        (lambda world, _: lifecycle.revoke(world.session, "job"), "revoked"),
    ],
)
def test_cancel_and_revoke_end_the_whole_tree(world, stop, reason):
    world.approved(shell=f"setsid sleep 300 & {HOLD}")
    with world.serving():
        run_id = held(world)
        stop(world, run_id)
        run = finished(world, run_id)
    assert (run["status"], run["reason"], processes_of(run_id)) == ("cancelled", reason, [])
    assert [(each["event"], each["actor"]) for each in run["timeline"]][2] == ("cancel-requested", "tester")
    with pytest.raises(Refused, match="already finished"):
        run_actions.cancel(world.session, run_id)


def test_a_queued_run_is_cancelled_on_the_spot(world):
    world.approved(shell="touch ran")
    assert run_actions.cancel(world.session, run_actions.start(world.session, "job")[0].id).status == "cancelled"
    assert world.tick().started == 0


def test_delete_leaves_a_running_run_alone(world):
    world.approved(shell=HOLD)
    with world.serving():
        run_id = held(world)
        lifecycle.delete(world.session, "job")
        (world.work / "go").touch()
        assert finished(world, run_id)["status"] == "succeeded"


def test_a_timeout_ends_background_children_and_the_next_slot_fires(world):
    world.enabled(shell="trap '' TERM; setsid sleep 300 & sleep 300", timeout="1s")
    for _ in range(2):
        world.advance(minutes=1)
        world.tick()
    assert world.outcomes() == ["timeout", "timeout"]
    assert [processes_of(run["id"]) for run in world.runs()] == [[], []]


@pytest.mark.parametrize(("blow", "reason"), [(signal.SIGKILL, "worker-lost"), (signal.SIGSTOP, "cancel-unconfirmed")])
def test_a_runner_that_is_lost_leaves_an_ambiguous_run_and_no_process(world, monkeypatch, blow, reason):
    monkeypatch.setattr("remit.scheduler.execute.CONFIRM_SECONDS", 0.5)
    monkeypatch.setattr("remit.worker_wakeup.BEAT_SECONDS", 0.5)
    world.approved(shell=f"echo $PPID > runner; setsid sleep 300 & {HOLD}")
    with world.serving():
        run_id = held(world)
        runner = int((world.work / "runner").read_text())
        assert psutil.Process(runner).ppid() == os.getpid()
        os.kill(runner, blow)
        if blow == signal.SIGSTOP:
            run_actions.cancel(world.session, run_id)
        run = finished(world, run_id)
        assert (run["status"], run["reason"], processes_of(run_id)) == ("ambiguous", reason, [])
        (world.work / "go").touch()
        assert finished(world, held(world))["status"] == "succeeded"


def test_only_the_lease_holder_settles_and_only_once(world):
    world.approved()
    run_actions.start(world.session, "job")
    [claim] = world.claim()
    with world.store.write() as tx:
        impostor = Attempt("another lease", claim.run.id, 1, "worker", tx.now)
        assert settle(tx, {impostor: Outcome()}) == []
        assert len(settle(tx, {claim.attempt: Outcome(Reason.WORKER_LOST)})) == 1
        assert settle(tx, {claim.attempt: Outcome()}) == []
    assert world.outcomes() == ["worker-lost"]


def test_an_outcome_outlasts_a_store_that_is_failing(world, monkeypatch):
    world.approved(shell=HOLD)
    refusals = []

    def failing_settle(tx, outcomes):
        settled = settle(tx, outcomes)
        if settled and len(refusals) < 2:
            refusals.append(settled)
            raise StoreUnavailable("The disk is full.")
        return settled

    monkeypatch.setattr("remit.scheduler.sweeper.settle", failing_settle)
    with world.serving():
        run_id = held(world)
        (world.work / "go").touch()
        assert finished(world, run_id)["status"] == "succeeded"
    assert len(refusals) == 2


def test_a_change_wakes_a_sleeping_server(world, monkeypatch):
    monkeypatch.setattr("remit.worker_wakeup.BEAT_SECONDS", 3600)
    world.approved(shell=HOLD)
    with world.serving():
        run_id = held(world)
        run_actions.cancel(world.session, run_id)
        assert finished(world, run_id)["status"] == "cancelled"


def test_a_worker_that_was_only_held_up_keeps_its_lease(world, monkeypatch):
    monkeypatch.setattr("remit.model.worker.Worker.is_frozen", True)
    monkeypatch.setattr("remit.worker_wakeup.BEAT_SECONDS", 0.1)
    world.approved(shell=HOLD)
    with world.serving():
        run_id = held(world)
        world.tick()
        (world.work / "go").touch()
        assert finished(world, run_id)["status"] == "succeeded"
