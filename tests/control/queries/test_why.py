import pytest

from remit.control import halt, lifecycle
from remit.control.queries.why import explain_task


def said(world, name="job"):
    found = explain_task(world.session, name)
    return " ".join([*found.last, *found.now, *found.next])


@pytest.mark.parametrize(
    ("keys", "event", "words"),
    [
        ({}, lambda world: None, ["no finished run", "next slot is at 2030-01-07", "No scheduler is running"]),
        ({}, lambda world: world.advance(hours=1), ["has passed with no run"]),
        ({"shell": "exit 3"}, lambda world: world.minute(), ["was its slot at", "failed (exit-code)", "status 3"]),
        ({"shell": "false", "retries": 1}, lambda world: world.minute(), ["is tried again at", "Attempt 1"]),
        ({"approval": "required"}, lambda world: world.minute(), ["waits for approval until", "remit allow"]),
        (
            {"daily_cap": 1},
            lambda world: (world.minute(), world.minute()),
            ["was skipped (daily-cap)", "The last that did start", "would be skipped now", "counting at 2030-01-08"],
        ),
        ({}, lambda world: lifecycle.pause(world.session, "job"), ["paused (by a person)", "remit resume job"]),
        ({}, lambda world: lifecycle.revoke(world.session, "job"), ["It is a draft"]),
        ({}, lambda world: lifecycle.delete(world.session, "job"), ["has been deleted"]),
        ({}, lambda world: halt.halt(world.session), ["HALTED by tester"]),
    ],
)
def test_it_says_why_and_what_is_next(world, keys, event, words):
    world.enabled(**keys)
    event(world)
    assert [each for each in words if each not in said(world)] == []


def test_it_says_why_a_parent_did_not_fire_its_child(world):
    world.enable_all(job={"shell": "echo fine"}, child={"after": {"task": "job", "contains": "broken"}})
    world.run()
    lifecycle.pause(world.session, "job")
    assert "did not fire it: its output did not contain 'broken'" in said(world, "child")
    assert "But job is paused." in said(world, "child")


def test_a_task_whose_time_has_passed_is_not_told_to_enable_it(world):
    world.approved(schedule="in 1 minute")
    assert "remit enable job" in said(world)
    world.advance(minutes=2)
    assert "Its time has passed" in said(world)
    assert "remit enable" not in said(world)
