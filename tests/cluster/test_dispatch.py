"""Runs reach workers as Procrastinate jobs, and the gate in the store still decides."""

import threading
from contextlib import ExitStack

import pytest

from remit.control import halt, lifecycle, secrets
from remit.control.runs import run_actions
from remit.model.errors import Refused
from remit.model.worker import Role
from remit.store.shared_transaction import as_shared
from remit.transitions.slots import fire_due_slots
from tests.support.cli import Remit, processes_of, wait_for

HOLD = "touch holding; while [ ! -e go ]; do sleep 0.05; done"
BOTH = pytest.mark.parametrize("database_url", ["sqlite", "postgres"], indirect=True)


def jobs(world):
    return [
        tuple(row) for row in world.execute("SELECT queue_name, args, status::text FROM procrastinate_jobs ORDER BY id")
    ]


def node(world, toml=""):
    other = world.another_node()
    other.configure(toml)
    return other


def settled(world, run):
    return wait_for(lambda: (found := world.receipt(run.id))["finished_at"] and found)


def test_a_job_commits_with_its_run_and_carries_only_its_id(shared):
    shared.enabled(runs_on="GPU")
    shared.advance(minutes=1)
    with pytest.raises(ZeroDivisionError), shared.store.write() as tx:
        fire_due_slots(tx, tx.now)
        tx.prepare_commit()
        raise ZeroDivisionError
    assert (jobs(shared), shared.runs()) == ([], [])
    [run] = shared.fire_due()
    assert jobs(shared) == [("label:gpu", {"id": run.id}, "todo")]
    run_actions.cancel(shared.session, run.id)
    assert jobs(shared) == shared.execute("SELECT * FROM offers") == []


def test_a_job_delivered_again_starts_nothing(shared):
    shared.approved(shell=f"echo ran >> log; {HOLD}")
    run = shared.fire()

    def deliver_again():
        with shared.store.write() as tx:
            as_shared(tx).jobs.enqueue([("default", run.id, 0), ("default", "no such run", 0)])

    deliver_again()
    with node(shared).serving(Role.WORKER), node(shared).serving(Role.WORKER):
        wait_for((shared.work / "holding").exists)
        deliver_again()
        wait_for(lambda: jobs(shared) == [("default", {"id": run.id}, "doing")])
        (shared.work / "go").touch()
        settled(shared, run)
        deliver_again()
        wait_for(lambda: not jobs(shared))
    assert ((shared.work / "log").read_text(), len(shared.receipt(run.id)["attempts"])) == ("ran\n", 1)


@pytest.mark.sqlite
@BOTH
def test_only_a_worker_with_the_label_takes_a_run(world):
    world.enable_all(job={"runs_on": "gpu"}, child={"after": {"task": "job", "on": "success"}, "runs_on": "arm"})
    with pytest.raises(Refused, match="remit worker --label gpu"):
        world.run()
    world.fire()
    assert world.tick().started == 0
    world.configure('[scheduler]\nlabels = ["GPU"]')
    assert world.tick().succeeded == 1
    assert world.run()["status"] == "succeeded"
    assert world.outcomes("child") == ["queued", "overlap"]


def test_a_run_by_hand_goes_to_the_workers_when_a_server_is_there(shared):
    shared.approved()
    with node(shared, "[scheduler]\nworkers = 0").serving(), node(shared).serving(Role.WORKER) as worker:
        run = shared.run()
        wait_for(lambda: shared.outcomes() == ["succeeded"])
    assert shared.execute(f"SELECT worker FROM attempts WHERE run_id = '{run['id']}'") == [(worker.id,)]


def test_the_strictest_pool_holds_on_every_node_and_its_runs_go_in_order(shared):
    work = "mkdir inside; echo $REMIT_TASK >> log; sleep 0.02; rmdir inside"
    names = [f"t{number}" for number in range(8)]
    shared.enable_all(**{name: {"shell": work, "pool": "db", "overlap": "queue"} for name in names})
    node(shared, "[pools]\ndb = 1").tick()
    fired = [shared.fire(name) for name in names * 2]
    with ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(node(shared, "[pools]\ndb = 4").serving(Role.WORKER))
        assert {settled(shared, run)["status"] for run in fired} == {"succeeded"}
    assert (shared.work / "log").read_text().split() == names * 2


def test_a_line_that_never_ends_starves_no_other_task(shared):
    log = {"shell": "echo $REMIT_TASK >> log"}
    shared.enable_all(line=log | {"overlap": "queue"}, other=log)
    with shared.loop(Role.TICK) as loop:
        for name in ("line", "line", "other", "line"):
            shared.advance(seconds=1)
            shared.fire(name)
        with shared.store.write() as tx:  # as when the gate has passed over them
            job_sync = as_shared(tx).job_sync
            taken = job_sync.take_runs(["default"], as_shared(tx).workers.get_heartbeat_id(loop.id), 4)
            tx.runs.save([each.run for each in taken if each.task.name == "other"])
    node(shared, "[scheduler]\nworkers = 1").tick()
    assert (shared.work / "log").read_text().split() == ["line", "other", "line", "line"]


def test_the_strictest_budget_holds_on_a_node_that_states_none(shared, model):
    shared.approved(prompt="Look.", model="scripted:any", budget={"run": 1, "day": 10})
    node(shared, "[budget]\nday = 0.5").tick()
    assert shared.run()["reason"] == "budget"


@pytest.mark.parametrize(
    "stop",
    [
        lambda session: run_actions.cancel(session, "job"),
        lambda session: lifecycle.revoke(session, "job"),
        lambda session: halt.halt(session),
    ],
    ids=["cancel", "revoke", "halt"],
)
def test_a_stop_reaches_another_node_by_notification(shared, stop, monkeypatch):
    monkeypatch.setattr("remit.worker_wakeup.BEAT_SECONDS", 600)  # so that nothing else can have brought the news
    shared.approved(shell=HOLD)
    with node(shared, '[scheduler]\nlease = "10m"').serving(Role.WORKER):
        run = shared.fire()
        wait_for((shared.work / "holding").exists)
        stop(shared.session)
        assert (settled(shared, run)["status"], processes_of(run.id)) == ("cancelled", [])


def test_a_worker_that_is_struck_off_ends_its_runs_and_signs_on_again(shared):
    shared.approved(shell=HOLD)
    with node(shared, '[scheduler]\nlease = "4s"').serving(Role.WORKER) as worker:
        run = shared.fire()
        wait_for((shared.work / "holding").exists)
        with shared.store.write() as tx:
            tx.workers.remove(worker.id)
        assert (settled(shared, run)["reason"], processes_of(run.id)) == ("worker-lost", [])
        (shared.work / "go").touch()
        assert settled(shared, shared.fire())["status"] == "succeeded"


def test_a_worker_keeps_its_lease_while_it_drains_and_while_the_store_is_busy(shared):
    shared.approved(shell=HOLD)
    beat = "SELECT extract(epoch FROM max(last_heartbeat)) FROM procrastinate_workers"
    with node(shared, '[scheduler]\nlease = "3s"').serving(Role.WORKER) as worker:
        run = shared.fire()
        wait_for((shared.work / "holding").exists)
        worker.drain()
        wait_for(lambda: shared.execute("SELECT FROM workers WHERE (about ->> 'is_draining')::boolean"))
        with shared.store.backend.begin("write") as (connection, _):
            first = connection.exec_driver_sql(beat).scalar()
            wait_for(lambda: connection.exec_driver_sql(beat).scalar() > first + 3)
        (shared.work / "go").touch()
        assert settled(shared, run)["status"] == "succeeded"


def test_a_claim_whose_lease_lapses_before_it_starts_is_never_started(shared, monkeypatch):
    shared.approved(shell="touch ran")
    shared.fire()
    with shared.loop(Role.TICK) as loop:
        lease, arm = loop._dispatcher._lease, loop._dispatcher._lease.arm
        monkeypatch.setattr(lease, "arm", lambda: (arm(), lease.lose(lease.heartbeat_id)))
        loop.run(lambda _: None)
    assert (shared.outcomes(), (shared.work / "ran").exists()) == (["worker-lost"], False)


def test_schedulers_on_two_nodes_fire_each_slot_once(shared):
    shared.enable_all(**{f"t{n}": {"schedule": "every 1m", "shell": "echo $REMIT_TASK >> log"} for n in range(70)})
    shared.advance(minutes=1)
    racers = [threading.Thread(target=node(shared, "[scheduler]\nworkers = 1").tick) for _ in range(2)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, racers))
    assert sorted((shared.work / "log").read_text().split()) == sorted(f"t{n}" for n in range(70))


def test_a_node_without_the_secrets_key_does_not_start_to_work(shared, tmp_path):
    secrets.put(shared.session, "TOKEN", "a-value-to-keep")
    (tmp_path / "other").mkdir()
    assert "secrets.key" in Remit(tmp_path / "other", shared.url).json("worker", expect=3)["error"]["message"]
