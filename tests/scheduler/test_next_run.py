"""A run chooses its task's next start within `next_run`, and the schedule holds whenever none has."""

import time

import pytest

from remit.control import lifecycle
from remit.control.queries.why import explain_task
from remit.model.errors import BadInput
from tests.support.trials import tried

BOUNDS = {"min": "5m", "max": "1d"}
ON_SQLITE = pytest.mark.sqlite


def enable(world, shell='cat choice > "$REMIT_NEXT"', schedule="every 1h", **keys):
    """The world's clock says 08:00:30."""
    world.enabled(schedule=schedule, shell=shell, next_run=BOUNDS, **keys)


def choose(world, text):
    (world.work / "choice").write_text(text)


def next_run(world):
    return world.task()["next_run_at"][8:19]


def why(world):
    explanation = explain_task(world.session, "job")
    return " ".join((*explanation.last, *explanation.next))


def test_a_chosen_start_replaces_the_slots_before_it_and_then_the_schedule_holds_again(world):
    enable(world, jitter="1s")
    choose(world, "3h")
    world.set_clock("2030-01-07T09:00:10")
    world.tick()
    [first] = world.runs()
    assert first["next_run"] == {
        "asked": "3h",
        "at": "2030-01-07T12:00:10Z",
        "message": "It asked to start again in 3h.",
    }
    world.set_clock("2030-01-07T12:00:09")
    assert world.tick().fired == 0

    choose(world, "")
    world.advance(seconds=1)
    world.tick()
    assert [(run["due_at"][11:19], run["status"]) for run in world.runs()[1:]] == [("12:00:10", "succeeded")]
    assert (next_run(world), world.notices()) == ("07T13:00:00", [])


@ON_SQLITE
def test_what_is_written_is_held_within_the_bounds_or_costs_a_warning(world):
    enable(world)
    for text, expected in {
        "\ufeff 20 Minutes\r\n": "07T08:20:30",
        "2h\n10m\n": "07T08:10:30",
        "0": "07T08:05:30",
        "9999w": "08T08:00:30",
        "-3s": "07T08:05:30",
        "600.25s": "07T08:10:30",
    }.items():
        choose(world, text)
        assert (world.run()["warnings"], next_run(world)) == ([], expected), text
    choose(world, "600")
    run = world.run()
    assert (run["status"], run["next_run"], next_run(world)) == ("succeeded", None, "07T08:10:30")
    assert "'600' is not a duration" in run["warnings"][0]


@ON_SQLITE
def test_a_confined_run_chooses_but_not_through_a_link_or_a_pipe(world):
    (world.root / "private").write_text("2h")
    enable(world, 'eval "$(cat choice)"', confined=True)
    for script in (f'ln -s {world.root}/private "$REMIT_NEXT"', 'mkfifo "$REMIT_NEXT"'):
        choose(world, script)
        assert "not an ordinary file" in world.run()["warnings"][0]
    choose(world, 'echo 1m > "$REMIT_NEXT"')
    assert "got 5m, the shortest" in world.run()["next_run"]["message"]


@ON_SQLITE
def test_a_run_that_fails_by_itself_chooses_and_one_that_is_overruled_does_not(world):
    enable(world, 'echo 10m > "$REMIT_NEXT"; exit 3')
    assert (world.run()["status"], next_run(world)) == ("failed", "07T08:10:30")
    enable(world, precheck='echo 20m > "$REMIT_NEXT"; exit 1')
    assert (world.run()["reason"], next_run(world)) == ("nothing-to-do", "07T08:20:30")
    enable(world, 'echo 1d > "$REMIT_NEXT"', verify="false")
    assert (world.run()["next_run"]["at"], next_run(world)) == (None, "07T09:00:00")
    assert "did not count, as the run ended as failed (verify-failed)" in why(world)


@ON_SQLITE
def test_only_the_last_attempt_chooses(world):
    enable(world, 'test -e tried || { touch tried; echo 1d > "$REMIT_NEXT"; exit 1; }', retries=1)
    world.set_clock("2030-01-07T09:00:00")
    world.tick()
    world.minute()
    assert (world.outcomes(), next_run(world)) == (["succeeded"], "07T10:00:00")


@ON_SQLITE
def test_a_pause_or_an_edit_ends_a_choice_and_why_says_which_holds(world):
    enable(world)
    choose(world, "2d")
    chooser = world.run()["id"][:8]
    assert f"Run {chooser} chose that: it asked to start again in 2d, and got 1d, the longest" in why(world)
    world.approve()
    assert next_run(world) == "08T08:00:30"

    lifecycle.pause(world.session, "job")
    lifecycle.resume(world.session, "job")
    assert next_run(world) == "07T09:00:00" and "has since been stopped" in why(world)

    lifecycle.pause(world.session, "job")
    assert "as the task was not enabled" in world.run()["next_run"]["message"]
    assert world.task()["next_run_at"] is None

    enable(world, retries=1)
    choose(world, "5m")
    chooser = world.run()["id"][:8]
    choose(world, "")
    world.advance(minutes=5)
    world.tick()
    assert f"which run {chooser} chose" in why(world) and "That comes from its schedule" in why(world)


def test_slots_that_were_due_are_accounted_for_and_a_chosen_one_can_be_missed(world):
    enable(world)
    choose(world, "90m")
    world.set_clock("2030-01-07T11:10:00")
    world.run()
    assert [(run["reason"], run["missed_count"]) for run in world.runs()[1:]] == [
        ("scheduler-down", 2),
        ("superseded", 0),
    ]
    world.set_clock("2030-01-07T13:01:00")
    world.tick()
    assert [(run["due_at"][11:16], run["status"]) for run in world.runs()[3:]] == [
        ("12:40", "missed"),
        ("13:00", "succeeded"),
    ]


def test_a_server_that_is_asleep_until_a_later_slot_wakes_for_the_chosen_one(world):
    shell = 'test -e again || { touch again; echo 1s > "$REMIT_NEXT"; }'
    world.enabled(schedule="every 1d", shell=shell, next_run={"min": "1s", "max": "1m"})
    world.start_clock()
    with world.serving():
        world.fire()
        deadline = time.monotonic() + 30
        while world.outcomes() != ["succeeded"] * 2 and time.monotonic() < deadline:
            time.sleep(0.05)
    first, second = world.runs()
    assert (second["trigger"], second["due_at"]) == ("schedule", first["next_run"]["at"])


@ON_SQLITE
def test_it_needs_both_bounds_in_order_and_a_schedule_that_repeats(world):
    for keys, problem in (
        ({}, "needs a `schedule` that repeats"),
        ({"schedule": "in 2 hours"}, "needs a `schedule` that repeats"),
        ({"schedule": "every 1h", "next_run": {"min": "5m"}}, "needs both"),
        ({"schedule": "every 1h", "next_run": {"min": "2d", "max": "1d"}}, r"less than `min`\.$"),
    ):
        with pytest.raises(BadInput, match=problem):
            world.apply(job={"shell": "true", "next_run": BOUNDS} | keys)
    world.apply_text("defaults: {next_run: {min: 5m, max: 1d}, shell: 'true'}\ntasks: {a: {}, b: {schedule: every 1h}}")
    assert [world.task(name)["definition"].get("next_run") for name in "ab"] == [None, BOUNDS]


@ON_SQLITE
def test_a_trial_moves_nothing(world):
    enable(world)
    run = tried(world, shell='echo 5m > "$REMIT_NEXT"', schedule="every 1h", next_run=BOUNDS)
    assert (run["next_run"]["asked"], run["next_run"]["at"], next_run(world)) == ("5m", None, "07T09:00:00")
