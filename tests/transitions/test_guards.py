import threading

import pytest

from remit.control import halt
from remit.control.runs import decide, run_actions
from remit.model.errors import Refused
from remit.model.limits import LIVE_RUNS
from remit.model.outcome import Outcome, Usage
from remit.model.worker import Role
from remit.scheduler.settle import settle
from tests.support.cli import wait_for

AGENT = {"prompt": "Look.", "model": "ollama:any"}


def start(world, free=8):
    """Claim what can start, and leave it running."""
    return world.claim(free)


def end(world, claims, cost=0.0):
    with world.store.write() as tx:
        settle(tx, {claim.attempt: Outcome(usage=Usage(1, 1, cost)) for claim in claims})


def fire(world, *names):
    return [world.fire(name).id for name in names]


@pytest.mark.parametrize(
    ("keys", "outcomes"),
    [
        ({}, ["running", "overlap", "overlap"]),
        ({"overlap": "allow", "concurrency": 2}, ["running", "running", "concurrency"]),
        ({"concurrency": 2}, ["running", "running", "concurrency"]),
        ({"overlap": "queue"}, ["running", "queued", "queued"]),
        ({"overlap": "queue", "concurrency": 2}, ["running", "running", "queued"]),
    ],
)
@pytest.mark.parametrize("at_once", [True, False])
def test_the_overlap_policies(world, keys, outcomes, at_once):
    world.approved(**keys)
    for _ in range(3):
        fire(world, "job")
        start(world, 0 if at_once else 8)
    start(world)
    assert world.outcomes() == outcomes


def test_a_queue_runs_in_order_is_bounded_and_holds_up_no_other_task(world):
    world.enable_all(job={"overlap": "queue"}, other={})
    queued = fire(world, *["job"] * (LIVE_RUNS + 1), "other")
    assert world.outcomes()[-2:] == ["queued", "overlap"]
    first = start(world, 2)
    assert [claim.run.id for claim in first] == [queued[0], queued[-1]]
    end(world, first)
    assert [claim.run.id for claim in start(world)] == [queued[1]]


def test_a_run_by_hand_waits_its_turn_and_needs_no_server_for_that(world):
    world.approved(shell="echo $REMIT_RUN_ID >> order", overlap="queue")
    ids = [*fire(world, "job", "job"), world.run()["id"]]
    assert (world.work / "order").read_text().split() == ids


def test_a_pool_is_shared_and_only_tasks_that_queue_wait_for_it(world):
    world.configure("[pools]\nGPU = 2")
    world.enable_all(
        **{name: {"pool": "gpu"} for name in "abc"}, d={"pool": "gpu", "overlap": "queue"}, e={"pool": "db"}
    )
    fire(world, "a", "b", "d", "c", "e")
    claims = start(world, 3)
    assert [world.outcomes(name)[0] for name in "abcde"] == ["running", "running", "concurrency", "queued", "running"]
    end(world, claims[:1])
    assert [claim.run.task for claim in start(world)] == ["d"]


def test_a_retry_is_not_held_behind_an_older_run_that_waits_for_it(world):
    world.approved(shell="false", approval="required", overlap="queue", retries=1)
    older, newer = fire(world, "job", "job")
    for run in (newer, older):
        decide.allow(world.session, run)
        world.tick()
    for _ in range(2):
        world.minute()
    assert world.outcomes() == ["exit-code", "exit-code"]


def test_a_run_by_hand_does_not_wait_behind_a_distant_retry(world):
    world.approved(shell="false", overlap="queue", retries=1, retry_delay="1h")
    assert [world.run()["status"] for _ in range(2)] == ["retrying", "queued"]
    world.advance(hours=1)
    assert world.tick().started == 2


def test_what_was_allowed_or_never_started_is_not_lost_to_a_full_pool(world):
    diagnose = {"pool": "p", "after": {"task": "check", "on": "failure"}}
    check = {"schedule": "every 1m", "shell": "false"}
    world.enable_all(hog={"pool": "p"}, check=check, diagnose=diagnose, fix={"pool": "p", "approval": "required"})
    fire(world, "hog")
    with world.loop(Role.TICK) as other:
        hog = world.claim(1, other.id)
        world.apply(hog={"shell": "echo out of the pool"})
        decide.allow(world.session, *fire(world, "fix"))
        world.minute()
        assert (world.outcomes("diagnose"), world.outcomes("fix")) == (["concurrency"], ["queued"])
        end(world, hog)
    world.tick()
    for _ in range(2):
        world.minute()
    assert (world.outcomes("diagnose"), world.outcomes("fix")) == (["concurrency", "succeeded"], ["succeeded"])


def test_a_frozen_worker_does_not_keep_its_place_in_a_queue(world, monkeypatch):
    world.approved(overlap="queue")
    with world.loop(Role.RUN) as frozen:
        run_actions.start(world.session, "job", reserved_for=frozen.id)
        fire(world, "job")
        monkeypatch.setattr("remit.model.worker.Worker.is_frozen", True)
        monkeypatch.setattr("remit.scheduler.recover.SECOND_LOOK_SECONDS", 0)
        assert world.tick().succeeded == 2


def test_workers_that_race_for_a_pool_never_overfill_it(world):
    world.enable_all(**{f"t{n}": {"pool": "one", "overlap": "queue"} for n in range(12)})
    fire(world, *(f"t{n}" for n in range(12)))
    won = []
    racers = [threading.Thread(target=lambda: won.extend(start(world, 1))) for _ in range(6)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, racers))
    assert len(won) == 1


def test_a_daily_cap_rolls_and_alerts_once(world):
    world.enabled(daily_cap=2)
    for _ in range(4):
        world.minute()
    assert (world.outcomes(), world.notices()) == (["succeeded"] * 2 + ["daily-cap"] * 2, ["failure"])
    assert world.run()["reason"] == "daily-cap"
    world.advance(hours=23, minutes=57)
    assert (world.run()["status"], world.notices()) == ("succeeded", ["failure", "recovery"])


def test_live_runs_reserve_their_most_and_finished_ones_count_what_they_spent(world):
    world.enable_all(job=AGENT | {"overlap": "allow", "budget": {"run": 1, "day": 2.5}})
    fire(world, "job", "job", "job")
    claims = start(world)
    assert world.outcomes() == ["running", "running", "budget"]
    end(world, claims, cost=0.5)
    for _ in range(4):
        fire(world, "job")
        end(world, start(world), cost=0.5)
    assert world.outcomes()[3:] == ["succeeded", "succeeded", "budget", "budget"]
    assert (world.runs()[-1]["status"], world.notices().count("failure")) == ("skipped", 2)


def test_the_budget_for_all_tasks(world):
    world.configure("[budget]\nday = 2.5")
    world.enable_all(a=AGENT, b=AGENT, c=AGENT, shell={})
    fire(world, "a", "b", "c", "shell")
    start(world)
    assert [world.outcomes(name)[0] for name in ("a", "b", "c", "shell")] == ["running", "running", "budget", "running"]
    assert "for all tasks" in world.runs("c")[0]["message"]


def test_a_halt_stops_everything_until_it_is_lifted(world):
    world.enable_all(
        job={"shell": "touch begun; sleep 300", "retries": 1, "idempotent": True},
        child={"after": {"task": "job", "on": "complete"}},
        gated={"approval": "required"},
        minutely={"schedule": "every 1m"},
    )
    with world.serving():
        fire(world, "job", "gated")
        wait_for((world.work / "begun").exists)
        assert halt.halt(world.session, "a leak")[1] == 2
        wait_for(lambda: world.outcomes() == ["halt"])
    assert (world.outcomes("gated"), world.runs("child"), world.notices()) == (["halt"], [], [])
    with pytest.raises(Refused, match=r"HALTED by tester \(a leak\)"):
        run_actions.start(world.session, "job")
    world.minute()
    world.advance(minutes=1)
    assert halt.lift(world.session)
    world.tick()
    world.minute()
    assert world.outcomes("minutely") == ["halted", "halted", "succeeded"]


def test_nobody_is_asked_to_allow_a_run_that_is_past_the_cap(world):
    world.enabled(daily_cap=1, approval="required")
    world.minute()
    decide.allow(world.session, "job")
    world.tick()
    world.minute()
    assert (world.outcomes(), world.notices()) == (["succeeded", "daily-cap"], ["failure"])


def test_but_a_live_run_that_may_find_nothing_does_not_use_the_cap_up(world):
    world.approved(daily_cap=1, approval="required", overlap="queue")
    decide.allow(world.session, *fire(world, "job"))
    start(world)
    fire(world, "job")
    assert world.outcomes() == ["running", "waiting"]


def test_a_halt_that_costs_a_one_shot_its_slot_is_told(world):
    world.enable_all(once={"schedule": "once at 2030-01-07 08:01"}, often={"schedule": "every 1m"})
    halt.halt(world.session)
    world.minute()
    assert (world.outcomes("once"), world.outcomes("often"), world.notices()) == (["halted"], ["halted"], ["missed"])
    assert world.messages()[0].endswith("That was its only slot. To run it now: remit run once")
