"""A task's jitter is part of its slots, so everything that follows from a slot follows it."""

from datetime import timedelta

import pytest

from remit.control.tasks import drafting, propose
from remit.model.errors import BadInput
from remit.model.text.formats import format_rfc3339
from remit.schedule.due import next_slot

AT = "09:01:20"
KEYS = {"schedule": "daily at 9:00", "jitter": "10m"}


def test_it_runs_when_the_preview_says_and_its_grace_counts_from_then(world):
    shown = drafting.preview_schedule(world.session, "daily at 9:00", "UTC", jitter="10m", name="backup")
    world.enabled("backup", grace="1m", **KEYS)
    assert format_rfc3339(shown.times[0]) == world.task("backup")["next_run_at"] == f"2030-01-07T{AT}Z"
    world.set_clock(f"2030-01-07T{AT}")
    world.advance(seconds=-1)
    assert world.tick().fired == 0
    world.advance(seconds=61)
    assert (world.tick().succeeded, world.tick().fired, world.notices()) == (1, 0, [])
    assert world.task("backup")["next_run_at"] == f"2030-01-08T{AT}Z"


def test_missed_slots_are_counted_and_one_whose_delay_is_not_over_is_not_among_them(world):
    world.enabled("backup", **KEYS)
    world.set_clock("2030-01-17T09:00:01")
    world.tick()
    assert [(run["due_at"], run["missed_count"]) for run in world.runs("backup")] == [(f"2030-01-16T{AT}Z", 10)]
    assert world.task("backup")["next_run_at"] == f"2030-01-17T{AT}Z"


def test_the_delay_outlasts_an_edit_and_a_copy_has_its_own(world):
    world.enabled("backup", **KEYS)
    assert world.enabled("backup", retries=1, **KEYS).next_run_at.time().isoformat() == AT
    slot = next_slot(propose.duplicate_task(world.session, "backup", None, None).definition, world.now)
    assert slot.time().isoformat() != AT
    assert slot - slot.replace(minute=0, second=0) < timedelta(minutes=10)


def test_it_needs_a_schedule_unless_it_is_a_default(world):
    with pytest.raises(BadInput, match="only to a task with a schedule"):
        world.apply(job={"shell": "true", "jitter": "5m"})
    world.apply_text("defaults: {jitter: 5m, shell: 'true'}\ntasks: {a: {}, b: {schedule: every 1h, jitter: none}}")
    assert all("jitter" not in world.task(name)["definition"] for name in "ab")
