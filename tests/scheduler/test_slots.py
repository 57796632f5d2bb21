from datetime import timedelta

import pytest

from remit.control import lifecycle
from remit.control.runs import run_actions
from remit.model.errors import Refused
from tests.support.cli import wait_for


def summary(world, name="job"):
    return [(run["due_at"], run["reason"] or run["status"], run["missed_count"]) for run in world.runs(name)]


def test_a_slot_fires_once(world):
    world.enabled()
    assert world.tick().fired == 0
    world.advance(seconds=30)
    assert (world.tick().succeeded, world.tick().fired) == (1, 0)
    assert summary(world) == [("2030-01-07T08:01:00Z", "succeeded", 0)]


def test_late_within_grace_runs_and_past_it_is_missed(world):
    world.enabled(schedule="daily at 9:00")
    world.set_clock("2030-01-07T09:20")
    world.tick()
    world.set_clock("2030-01-08T21:00")
    assert world.tick().missed == 1
    assert summary(world) == [("2030-01-07T09:00:00Z", "succeeded", 0), ("2030-01-08T09:00:00Z", "scheduler-down", 1)]
    assert world.task()["last_run"]["status"] == "missed"
    assert world.notices() == ["missed"]


@pytest.mark.parametrize(("late", "expected"), [(60, "succeeded"), (61, "scheduler-down")])
def test_grace_can_be_set(world, late, expected):
    world.enabled(schedule="daily at 9:00", grace="1m")
    world.set_clock("2030-01-07T09:00")
    world.advance(seconds=late)
    world.tick()
    assert world.outcomes() == [expected]


def test_downtime_makes_one_missed_run_and_runs_the_latest_slot(world):
    world.enabled(schedule="every 1s")
    world.advance(days=365)
    world.tick()
    assert summary(world) == [
        ("2031-01-07T08:00:29Z", "scheduler-down", 365 * 86400 - 1),
        ("2031-01-07T08:00:30Z", "succeeded", 0),
    ]


def test_the_latest_missed_slot_runs_by_hand_once(world):
    world.enabled(schedule="daily at 9:00", shell="echo $REMIT_DUE_AT")
    with pytest.raises(Refused, match="no missed slot"):
        world.run(missed=True)
    world.set_clock("2030-01-09T22:00")
    world.tick()
    run = world.run(missed=True)
    assert (run["trigger"], run["summary"], run["parent"]) == (
        "recovery",
        "2030-01-09T09:00:00Z",
        world.runs()[0]["id"],
    )
    with pytest.raises(Refused, match="has had its run"):
        world.run(missed=True)


def test_a_missed_slot_runs_by_hand_before_any_scheduler_has_seen_it(world):
    world.enabled(schedule="daily at 9:00")
    world.set_clock("2030-01-08T22:00")
    assert world.run(missed=True)["due_at"] == "2030-01-08T09:00:00Z"
    world.tick()
    assert [(run["status"], run["missed_count"]) for run in world.runs()] == [("missed", 2), ("succeeded", 0)]


@pytest.mark.parametrize(("late", "reason"), [(1, "no-capacity"), (3600, "scheduler-down")])
def test_a_run_still_queued_past_its_grace_is_missed(world, late, reason):
    world.enabled(schedule="daily at 9:00", grace="5m")
    world.set_clock("2030-01-07T09:00")
    world.fire_due()
    world.advance(minutes=5, seconds=late)
    assert world.tick().started == 0
    assert summary(world) == [("2030-01-07T09:00:00Z", reason, 1)]


@pytest.mark.parametrize(
    ("stop", "reason"),
    [
        (lambda world: lifecycle.pause(world.session, "job"), "paused"),
        (lambda world: lifecycle.delete(world.session, "job"), "deleted"),
        (lambda world: lifecycle.revoke(world.session, "job"), "grant-revoked"),
        (lambda world: world.apply(job={"shell": "touch ran"}), "superseded"),
    ],
)
@pytest.mark.parametrize("already_queued", [True, False])
def test_stopping_a_task_accounts_for_its_due_slots(world, stop, reason, already_queued):
    world.enabled(shell="touch ran")
    world.advance(minutes=3)
    if already_queued:
        world.fire_due()
    stop(world)
    world.tick()
    assert summary(world) == [("2030-01-07T08:02:00Z", "scheduler-down", 2), ("2030-01-07T08:03:00Z", reason, 0)]
    assert not (world.work / "ran").exists()


def test_a_slot_after_expiry_is_denied(world):
    world.enabled()
    world.approve(expires=timedelta(seconds=10))
    world.advance(seconds=40)
    assert world.tick().started == 0
    assert (world.outcomes(), world.state()) == (["grant-expired"], ("needs_attention", "grant-expired"))
    assert world.notices() == ["attention"]


def test_a_queued_run_starts_under_the_grant_of_that_moment(world):
    world.enabled()
    world.advance(minutes=1)
    world.fire_due()
    narrower = world.approve().grant
    world.tick()
    assert world.runs()[0]["grant"]["id"] == narrower.id


def test_a_one_shot_is_spent_and_can_stay_in_its_manifest(world):
    keys = {"schedule": "once at 2030-01-07 09:00", "shell": "true", "permissions": {"unconfined": True}}
    world.approved(enable=True, **keys)
    world.set_clock("2030-01-07T09:00")
    world.tick()
    assert (world.outcomes(), world.state()) == (["succeeded"], ("completed", None))
    assert world.apply(job=keys)[0].change == "unchanged"
    with pytest.raises(Refused, match="has passed"):
        lifecycle.enable(world.session, "job")
    assert world.run()["status"] == "succeeded"


@pytest.mark.parametrize(
    ("schedule", "start", "expected"),
    [
        ("daily at 2:30", "2030-03-30T23:00", ["2030-03-31T01:00:00Z"]),
        ("daily at 2:30", "2030-10-26T22:00", ["2030-10-27T00:30:00Z"]),
    ],
)
def test_a_change_of_clocks_in_paris_fires_once(world, schedule, start, expected):
    world.set_clock(start)
    world.enabled(schedule=schedule, timezone="Europe/Paris")
    for _ in range(12):
        world.advance(minutes=30)
        world.tick()
    assert [run["due_at"] for run in world.runs()] == expected


def test_a_clock_set_back_repeats_nothing_even_after_an_edit(world):
    world.enabled()
    for _ in range(3):
        world.advance(minutes=1)
        world.tick()
    world.advance(minutes=-3)
    world.enabled(shell="date")
    for _ in range(4):
        world.advance(minutes=1)
        world.tick()
    assert [(run["due_at"][14:16], run["revision"]) for run in world.runs()] == [
        ("01", 1),
        ("02", 1),
        ("03", 1),
        ("04", 2),
    ]


def test_a_slot_that_was_claimed_ahead_is_not_counted_as_missed_too(world):
    world.enabled()
    world.advance(seconds=30)
    world.fire_due()
    world.advance(milliseconds=-5)
    lifecycle.pause(world.session, "job")
    lifecycle.resume(world.session, "job")
    world.advance(minutes=3, seconds=1)
    world.tick()
    assert [count for _, _, count in summary(world)] == [0, 2, 0]


def test_a_clock_that_leaps_ahead_and_is_put_right_wedges_nothing(world):
    world.enabled()
    with world.serving():
        world.advance(days=3650)
        wait_for(lambda: "succeeded" in world.outcomes())
        world.advance(days=-3650)
        wait_for(lambda: world.task()["next_run_at"] == "2030-01-07T08:01:00Z")
        world.advance(seconds=30)
        wait_for(lambda: world.outcomes().count("succeeded") == 2)
    assert world.runs()[-1]["due_at"] == "2030-01-07T08:01:00Z"


def test_a_leap_of_the_clock_neither_times_out_a_run_nor_takes_its_lease(world):
    world.approved(shell="while [ ! -e go ]; do sleep 0.05; done")
    with world.serving():
        run_actions.start(world.session, "job")
        wait_for(lambda: world.outcomes() == ["running"])
        world.advance(days=2)
        world.tick()
        (world.work / "go").touch()
        wait_for(lambda: world.outcomes() != ["running"])
    assert world.outcomes() == ["succeeded"]


def test_one_task_that_cannot_be_planned_stops_no_other(world):
    world.enabled("broken", timezone="Europe/Paris")
    world.enabled("sound")
    world.execute("UPDATE revisions SET definition = replace(definition, 'Europe/Paris', 'Gone/Zone')")
    world.advance(minutes=1)
    world.tick()
    assert (world.state("broken"), world.outcomes("sound")) == (("needs_attention", "schedule"), ["succeeded"])


def test_such_a_task_can_still_be_stopped(world):
    world.enabled(timezone="Europe/Paris")
    world.execute("UPDATE revisions SET definition = replace(definition, 'Europe/Paris', 'Gone/Zone')")
    world.advance(minutes=1)
    assert lifecycle.revoke(world.session, "job").state == "draft"


def test_after_downtime_the_latest_slot_displaces_one_that_was_left_queued(world):
    world.enabled(schedule="every 30m")
    world.set_clock("2030-01-07T08:30")
    world.fire_due()
    world.set_clock("2030-01-07T09:05")
    world.tick()
    assert summary(world) == [("2030-01-07T08:30:00Z", "scheduler-down", 1), ("2030-01-07T09:00:00Z", "succeeded", 0)]


def test_booting_in_1970_invents_no_misses(world):
    world.enabled(schedule="daily at 9:00")
    for instant in ("2030-01-07T09:00", "1970-01-01T00:00", "2030-01-08T22:00"):
        world.set_clock(instant)
        world.tick()
    assert summary(world) == [("2030-01-07T09:00:00Z", "succeeded", 0), ("2030-01-08T09:00:00Z", "scheduler-down", 1)]
