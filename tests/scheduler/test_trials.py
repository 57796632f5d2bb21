"""A trial runs for real, and leaves its task as it was, on either database."""

from remit.control.queries import inspect, paging
from remit.model.outcome import Outcome
from remit.model.task import State
from remit.scheduler.settle import settle
from tests.support.receivers import Hook
from tests.support.trials import queue_trial, tried

UNCONFINED = {"permissions": {"unconfined": True}}
COUNT = 'mkdir -p "$REMIT_NOTES/a"; echo x >> "$REMIT_NOTES/a/n"; wc -l < "$REMIT_NOTES/a/n"'


def test_nothing_follows_from_a_trial(world):
    with Hook() as hook:
        world.configure(f'[channels.ops]\nwebhook = "{hook.url}"')
        keys = {"schedule": "hourly", "notify": {"to": "ops", "when": "always"}, "next_run": {"min": "1m", "max": "9h"}}
        world.enable_all(job={"shell": COUNT, **keys}, child={"after": {"task": "job", "on": "complete"}})
        world.run()
        before, told = world.task(), (len(hook.requests), world.notices())
        good = tried(world, shell=f"{COUNT}; echo 2m > $REMIT_NEXT", approval="required", **keys)
        bad = tried(world, shell=f'{COUNT}; rm -r "$REMIT_NOTES/a"; exit 3', retries=2, **keys, **UNCONFINED)
        world.minute()
        assert (good["status"], good["summary"], good["trigger"], good["trial"]) == ("succeeded", "2", "trial", True)
        assert (bad["reason"], bad["summary"], len(bad["attempts"])) == ("exit-code", "2", 1)
        assert world.task() == before and (len(hook.requests), world.notices()) == told
        assert len(world.runs("child")) == 1
        assert world.run()["summary"] == "2"
    assert "exit 3" in paging.get_revision(world.session, "job", bad["revision"]).text
    assert [each.number for each in paging.list_revisions(world.session, paging.PageWindow(), "job").items] == [1]
    assert world.apply(job={"shell": "date"})[0].task.revision.number == 2


def test_a_new_task_that_was_only_tried_is_in_no_list_until_it_is_applied(world):
    for text in ("one", "two"):
        assert tried(world, shell=f"echo {text}", daily_cap=2, schedule="hourly", **UNCONFINED)["summary"] == text
    world.advance(hours=23)
    world.tick()
    assert inspect.list_tasks(world.session, with_deleted=True) == [] and world.notices() == []
    assert paging.list_tasks(world.session, paging.PageWindow(), State.DELETED).items == []
    assert world.approved(daily_cap=2).revision.number == 1
    world.run()
    assert world.outcomes() == ["succeeded", "succeeded", "daily-cap"]


def test_a_trial_and_a_slot_take_turns_and_neither_is_lost(world):
    def end(claim):
        with world.store.write() as tx:
            settle(tx, {claim.attempt: Outcome(exit_code=0)})

    def claim():
        return world.claim(free=4)

    world.enabled()
    world.advance(seconds=30)
    world.fire_due()
    [slot] = claim()
    queue_trial(world, shell="date", **UNCONFINED)
    assert claim() == []
    end(slot)
    [trial] = claim()
    assert trial.request.definition.work.text == "date"
    for _ in range(2):
        world.advance(minutes=1)
        world.fire_due()
        assert claim() == []
    end(trial)
    world.tick()
    assert world.outcomes() == ["succeeded", "succeeded", "succeeded", "overlap"] and world.notices() == []
