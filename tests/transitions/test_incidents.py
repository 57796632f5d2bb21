"""One alert, one diagnosis, one recovery; and noticing what does not happen."""

from datetime import timedelta

from remit.control import lifecycle
from remit.control.queries.why import explain_task
from tests.support.cli import wait_for
from tests.support.receivers import Hook

HEALTH = {"schedule": "every 1m", "shell": "test -e up"}
ON_FAILURE = {"task": "job", "on": "failure"}


def minutes(world, count):
    for _ in range(count):
        world.minute()


def test_a_long_outage(world):
    with Hook() as hook:
        world.configure(f'[channels.ops]\nwebhook = "{hook.url}"')
        world.enable_all(
            job=HEALTH | {"notify": "ops"},
            diagnose={"after": ON_FAILURE},
            every={"after": ON_FAILURE | {"each": True}},
            repair={"after": "diagnose", "approval": "required"},
        )
        minutes(world, 5)
        assert [len(world.runs(name)) for name in ("diagnose", "every")] == [1, 5]
        assert "has had its turn for that incident" in explain_task(world.session, "diagnose").last[-1]
        assert world.outcomes("repair") == ["waiting"]
        (world.work / "up").touch()
        minutes(world, 2)
        assert [request.json["type"] for request in hook.requests] == ["remit.failure", "remit.recovery"]
        assert (world.outcomes("repair"), world.notices()) == (["superseded"], ["failure", "recovery"])
        (world.work / "up").unlink()
        minutes(world, 2)
        assert (len(world.runs("diagnose")), len(hook.requests)) == (2, 3)


def test_a_run_by_hand_always_fires_its_failure_children(world):
    world.enable_all(job=HEALTH, diagnose={"after": ON_FAILURE})
    world.run()
    world.minute()
    world.run()
    assert (len(world.runs("diagnose")), world.notices()) == (2, ["failure"])


def test_a_diagnosis_that_ends_after_the_recovery_asks_for_no_repair(world):
    diagnose = {"after": ON_FAILURE | {"delay": "90s"}}
    world.enable_all(job=HEALTH, diagnose=diagnose, repair={"after": "diagnose", "approval": "required"})
    world.minute()
    (world.work / "up").touch()
    minutes(world, 2)
    assert (world.outcomes("diagnose"), world.outcomes("repair")) == (["succeeded"], ["superseded"])


def test_a_blip_shorter_than_notify_after_is_told_to_nobody(world):
    world.enable_all(job=HEALTH | {"notify": {"after": 3}})
    for is_up in (False, False, True, False, False):
        (world.work / "up").touch() if is_up else (world.work / "up").unlink(missing_ok=True)
        world.minute()
    assert world.notices() == []
    minutes(world, 2)
    assert world.notices() == ["failure"]


def test_the_watchdog_alerts_once_and_only_for_an_enabled_task(world):
    world.enable_all(**{name: {"expect_success_within": "1h"} for name in ("job", "paused")})
    lifecycle.pause(world.session, "paused")
    world.advance(minutes=50)
    world.run()
    for expected in ([], ["watchdog"], ["watchdog"]):
        world.advance(minutes=50)
        world.tick()
        assert world.notices() == expected
    world.run()
    assert world.notices() == ["watchdog", "recovery"]


def test_a_server_wakes_for_a_deadline_by_itself(world, monkeypatch):
    monkeypatch.setattr("remit.worker_wakeup.BEAT_SECONDS", 3600)
    job = {"shell": "false", "retries": 1, "retry_delay": "1s", "expect_success_within": "2s"}
    child = {"after": {"task": "job", "on": "failure", "delay": "1s"}, "approval": "required", "approval_timeout": "1s"}
    world.enable_all(job=job, child=child)
    world.start_clock()
    with world.serving():
        world.fire()
        wait_for(lambda: world.outcomes("child") == ["approval-timeout"] and "watchdog" in world.notices())


def test_a_draft_left_for_a_day_is_mentioned_once_and_only_to_channels_that_were_reviewed(world):
    with Hook() as reviewed, Hook() as unreviewed:
        world.configure(f'[channels.old]\nwebhook = "{reviewed.url}"\n[channels.new]\nwebhook = "{unreviewed.url}"')
        world.enabled(notify="old", schedule="@yearly")
        world.apply(**{name: {"shell": "date", "notify": "new"} for name in ("job", "fresh")})
        for step in (timedelta(hours=23), timedelta(hours=1), timedelta(days=2)):
            world.advance(seconds=step.total_seconds())
            world.tick()
    assert world.notices() == ["attention", "reminder", "reminder"]
    assert ([each.json["type"] for each in reviewed.requests], unreviewed.requests) == (
        ["remit.attention", "remit.reminder"],
        [],
    )
    world.approve("fresh")
    assert world.notices() == ["attention", "reminder"]


def test_a_scheduler_sends_a_heartbeat_and_a_run_by_hand_does_not(world):
    with Hook() as hook:
        world.configure(f'[scheduler]\nheartbeat = "{hook.url}"\nheartbeat_every = "1s"')
        world.approved()
        world.run()
        assert hook.requests == []
        world.tick()
        assert [request.method for request in hook.requests] == ["GET"]
        with world.serving():
            assert hook.wait_for(3)
