"""A schedule that depends on when it is written is fixed once. The world starts on Monday 2030-01-07 at 08:00:30."""

import pytest

from remit.control.tasks import checking, drift, propose
from remit.manifest.writer import build_manifest, to_yaml
from remit.model.errors import BadInput

FIXED = {
    "tomorrow at 8": "once at 2030-01-08 08:00",
    "in 20 minutes": "once at 2030-01-07 08:20:30+00:00",
    "next monday at 9": "once at 2030-01-14 09:00",
    "every 2 weeks on monday at 9": "every 2 weeks on monday at 9 starting 2030-01-07",
    "every 3 months": "every 3 months starting 2030-01-07",
    "every 3 days at 9 starting tomorrow": "every 3 days at 9 starting 2030-01-08",
}


def stored(world):
    with world.store.read() as tx:
        return world.session.find_task(tx, "job")


@pytest.mark.parametrize(("phrase", "fixed"), FIXED.items())
def test_it_stays_on_a_later_day_through_apply_check_export_and_other_edits(world, phrase, fixed):
    keys = {"shell": "true", "permissions": {"unconfined": True}, "schedule": phrase}
    world.enabled(**keys)
    before, manifest = stored(world), world.work / "remit.yaml"
    world.advance(days=41)
    manifest.write_text(manifest.read_text() + "\n")  # so that drift has to parse it
    assert drift.find_drift(world.session, before) is None
    assert [result.change for result in checking.check_manifests(world.session, [manifest]).results] == ["unchanged"]
    assert not checking.check_standalone([manifest]).faults
    world.apply_text(to_yaml(build_manifest({"job": before.definition})))
    world.apply(job=keys)
    assert (stored(world), before.definition.schedule) == (before, fixed)
    world.apply(job=keys | {"retries": 2})
    assert stored(world).definition.schedule == fixed
    assert propose.revise_task(world.session, "job", keys, 2).task.definition.schedule == fixed


def test_it_runs_once_at_the_time_that_was_fixed(world):
    world.enabled(schedule="in 20 minutes", shell="echo ran >> ran")
    for _ in range(3):
        world.advance(minutes=19)
        world.apply_text((world.work / "remit.yaml").read_text())
        world.tick()
    assert [run["due_at"] for run in world.runs()] == ["2030-01-07T08:20:30Z"]
    assert ((world.work / "ran").read_text(), world.state()[0]) == ("ran\n", "completed")


def test_another_time_of_day_keeps_the_weeks_and_other_days_start_again(world):
    world.enabled(schedule="every 2 weeks on monday at 9")
    world.advance(days=3)
    assert world.enabled(schedule="every 2 weeks on monday at 10").definition.schedule.endswith("starting 2030-01-07")
    assert world.enabled(schedule="every 2 weeks on friday at 10").definition.schedule.endswith("starting 2030-01-11")


def test_a_time_that_has_passed_today_is_refused(world):
    with pytest.raises(BadInput, match="has passed"):
        world.apply(job={"shell": "true", "schedule": "today at 7am"})
