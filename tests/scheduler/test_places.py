"""Long runs and runs that wait for a person do not stop the schedule, and places go in turn."""

from collections import Counter

import pytest

from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.queries import metrics, why
from remit.control.runs import decide, run_actions
from remit.control.tasks import propose
from remit.model import worker
from remit.model.outcome import Outcome
from remit.model.worker import Role, Worker
from remit.scheduler import execute
from remit.scheduler.admit import admit
from remit.scheduler.dispatch.local import LocalDispatcher
from remit.scheduler.fair_share import FairShare
from remit.scheduler.late_alerts import LateRunAlerts
from remit.scheduler.settle import settle
from tests.support.cli import wait_for
from tests.support.model_server import call, finish
from tests.support.served import member

ENDLESS = {"shell": "sleep 600"}


def running(world):
    return Counter(run["task"] for run in world.runs(None) if run["status"] == "running")


def members_tasks(world, **tasks):
    session = member(world)
    (path := world.root / "second" / "remit.json").write_text(str({"tasks": tasks}).replace("'", '"'))
    propose.apply_manifests(session, propose.load_manifests(session, [path]))
    approve(session, make_offers(session, None, GrantTerms()), enable=True)
    return session


def test_eight_long_runs_do_not_stop_a_health_check(world, monkeypatch):
    monkeypatch.setattr(execute, "LONG_RUN_SECONDS", 0.3)
    world.enable_all(long=ENDLESS | {"concurrency": 8}, health={"schedule": "every 1m"})
    for _ in range(8):
        world.fire("long")
    with world.serving():
        wait_for(lambda: running(world)["long"] == 8)
        world.advance(minutes=1)
        wait_for(lambda: world.outcomes("health") == ["succeeded"])
        assert running(world)["long"] == 8


def test_a_number_of_workers_that_is_set_holds_and_a_slot_that_waits_says_so(world, monkeypatch):
    monkeypatch.setattr(execute, "LONG_RUN_SECONDS", 0)
    monkeypatch.setattr("remit.worker_wakeup.BEAT_SECONDS", 0.1)
    world.configure("[scheduler]\nworkers = 1")
    world.enable_all(long=ENDLESS, health={"schedule": "every 1m"})
    long = world.fire("long")
    with world.serving():
        wait_for(lambda: running(world))
        world.advance(seconds=30)
        [first] = wait_for(lambda: world.runs("health"))
        assert "waits for a place" in first["message"]
        assert "waits for a place" in why.explain_task(world.session, "health").now[0]
        assert (metrics.check_scheduler_health(world.store, world.home), world.notices()) == ("ok", [])

        world.advance(minutes=1)
        wait_for(lambda: world.notices() == ["late"] and world.outcomes("health") == ["queued", "no-capacity"])
        assert "still waiting for a place" in world.runs("health")[1]["message"]
        assert metrics.check_scheduler_health(world.store, world.home) == "late"

        run_actions.cancel(world.session, long.id)
        wait_for(lambda: world.notices() == ["late", "recovery"])
        assert metrics.check_scheduler_health(world.store, world.home) == "ok"


@pytest.mark.sqlite
def test_a_run_that_waits_for_an_answer_holds_no_place(world, model):
    model.play(call("ask", question="Go on?"), finish("success", "Done."))
    world.configure("[scheduler]\nworkers = 1")
    world.enable_all(agent={"prompt": "Ask.", "model": "scripted:any"}, health={"schedule": "every 1m"})
    asking = world.fire("agent")
    with world.serving():
        wait_for(lambda: world.outcomes("agent") == ["waiting"])
        world.advance(minutes=1)
        wait_for(lambda: world.outcomes("health") == ["succeeded"])
        decide.answer(world.session, asking.id, "yes")
        wait_for(lambda: world.outcomes("agent") == ["succeeded"])


def test_places_go_in_turn_among_owners_and_then_tasks(world):
    world.configure("[scheduler]\nworkers = 1")
    world.enable_all(a={"overlap": "queue"}, b={"overlap": "queue"}, c={})
    theirs = members_tasks(world, m={"shell": "true", "overlap": "queue"})
    fired = [run_actions.start(theirs, "m")[0] for _ in range(3)] + [world.fire(name) for name in "aaabbc"]
    started = []
    with world.loop(Role.TICK) as loop:
        loop.run(lambda sweep: started.extend(sweep.started))
    assert "".join(run.task for run in started) == "mambmcaba"
    for name in "abm":
        assert [run.id for run in started if run.task == name] == [run.id for run in fired if run.task == name]


@pytest.mark.sqlite
def test_one_owner_cannot_take_every_place_under_the_ceiling(world):
    world.enable_all(health={})
    theirs = members_tasks(world, **{f"m{number}": {"shell": "true"} for number in range(3)})
    for number in range(3):
        run_actions.start(theirs, f"m{number}")
    world.fire("health")
    me = Worker("worker", Role.TICK, 0.0, places=8, ceiling=worker.RUN_CEILING)
    with world.store.write() as tx:
        equipment = LocalDispatcher(world.store, me), FairShare(me), me, lambda: world.session.config
        done = admit(tx, *equipment, free=8, runs_by_owner=Counter(second=worker.OPEN_TO_ANY_OWNER - 1))
    assert sorted(claim.run.task for claim in done.claims) == ["health", "m0"] and not done.may_have_more


@pytest.mark.sqlite
def test_a_task_that_waits_for_its_pool_keeps_its_turn(world):
    pooled = {"overlap": "queue", "pool": "gpu"}
    world.enable_all(holder=pooled, twice=pooled, once=pooled)
    for name in ("holder", "twice", "twice", "once"):
        world.fire(name)
    me = Worker("worker", Role.TICK, 0.0)
    equipment, order = (LocalDispatcher(world.store, me), FairShare(me), me, lambda: world.session.config), []
    for _ in range(4):
        with world.store.write() as tx:
            [claim] = admit(tx, *equipment, free=8, runs_by_owner=Counter()).claims
            settle(tx, {claim.attempt: Outcome()})
            order.append(claim.run.task)
    assert order == ["holder", "twice", "once", "twice"]


@pytest.mark.sqlite
def test_a_run_behind_its_own_task_is_not_late_and_one_found_after_a_suspend_is_given_a_moment(world):
    world.enable_all(line={"overlap": "queue"}, other={})
    world.fire("line"), world.fire("line")
    world.claim()
    world.fire("other")
    world.advance(minutes=5)
    alerts = LateRunAlerts()
    for told in ([], ["other"], ["other"]):
        with world.store.write() as tx:
            alerts.check(tx, None)
        assert [message.split()[0] for message in world.messages()] == told
