import pytest

from remit.control import inbox, lifecycle
from remit.control.queries import inspect
from remit.control.runs import run_actions
from remit.model.outcome import Outcome, Reason, Refusal, Usage
from remit.scheduler.settle import settle

AGENT = {"prompt": "Look", "model": "ollama:q"}


def claimed(world):
    run_actions.start(world.session, "job")
    return world.claim()[0].attempt


def ends(world, *outcomes):
    for outcome in outcomes:
        attempt = claimed(world)
        with world.store.write() as tx:
            settle(tx, {attempt: outcome if isinstance(outcome, Outcome) else Outcome(outcome, usage=Usage(1, 1))})


def test_a_check_that_keeps_failing_keeps_its_cadence_and_alerts_once(world):
    world.enabled(shell="test -e healthy")
    for minute in range(7):
        if minute == 5:
            (world.work / "healthy").touch()
        world.advance(minutes=1)
        world.tick()
    assert world.outcomes() == ["exit-code"] * 5 + ["succeeded"] * 2
    assert world.notices() == ["failure", "recovery"]


def test_failed_starts_pause_a_task(world):
    (world.work / "site").mkdir()
    world.enabled(workspace="site", pause_after=2)
    (world.work / "site").rmdir()
    for _ in range(3):
        world.advance(minutes=1)
        world.tick()
    assert world.outcomes() == ["workspace-unreachable"] * 2
    assert (world.state(), world.task()["next_run_at"]) == (("paused", "failures"), None)
    assert world.notices() == ["failure", "attention"]
    latest = inspect.list_changes(world.session, "job", 1)[0]
    assert (latest.actor, latest.action) == ("scheduler", "paused")
    lifecycle.resume(world.session, "job")
    world.advance(minutes=1)
    world.tick()
    assert world.state() == ("enabled", None)


def test_a_missing_key_fails_the_start(world):
    world.approved(prompt="Look", model="anthropic:claude-sonnet-5-5")
    run = world.run()
    assert run["reason"] == "secret-missing"
    assert "ANTHROPIC_API_KEY" in run["message"]


@pytest.mark.parametrize(
    ("reasons", "state"),
    [
        ([Reason.AGENT_FAILED, Reason.BUDGET, Reason.NO_RESULT], "paused"),
        ([Reason.MODEL, Reason.MODEL, None, Reason.MODEL], "enabled"),
        ([Reason.UNAVAILABLE] * 4, "enabled"),
        ([Reason.MODEL, Reason.UNAVAILABLE, Reason.REQUESTED, Reason.MODEL, Reason.TIMEOUT], "paused"),
    ],
)
def test_what_counts_towards_pausing_an_agent(world, reasons, state):
    world.enabled(**AGENT)
    ends(world, *reasons)
    assert world.state()[0] == state


def test_an_agents_results_reach_the_inbox_word_for_word(world):
    world.approved(**AGENT)
    ends(world, Outcome(summary="Quiet.", nothing_to_report=True), Outcome(summary="error 529: nothing to report"))
    assert [(each.kind, each.message) for each in inbox.list_notices(world.session, 9)] == [
        ("result", "error 529: nothing to report")
    ]


def test_a_miss_does_not_silence_the_failure_that_follows(world):
    world.enabled(shell="false")
    world.advance(minutes=5)
    world.tick()
    assert world.notices() == ["missed", "failure"]


def test_a_refusal_stops_an_agent_and_its_due_slots_are_accounted_for(world):
    world.enabled(**AGENT)
    world.advance(minutes=1)
    ends(world, Outcome(Reason.PERMISSION, refusals=(Refusal("write", "/srv/a b/c\udcff", "/srv/a b"),)))
    assert world.state() == ("needs_attention", "permission")
    assert world.outcomes() == ["permission", "paused"]
    assert world.runs()[0]["repair"] == "remit approve job --allow-write '/srv/a b'"


def test_a_refusal_under_a_replaced_grant_does_not_stop_the_task(world):
    world.enabled(**AGENT)
    attempt = claimed(world)
    world.approve()
    with world.store.write() as tx:
        settle(tx, {attempt: Outcome(Reason.PERMISSION)})
    assert world.state() == ("enabled", None)
