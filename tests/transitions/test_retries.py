import pytest

from remit.control import lifecycle
from remit.control.runs import run_actions, undo
from remit.model.outcome import Outcome, Reason
from remit.model.worker import Role, Worker
from remit.scheduler.settle import settle
from remit.scheduler.timers import handle_due_timers
from tests.support.model_server import HttpError, call, finish, reply

COUNT = 'echo x >> "$REMIT_NOTES/n"; n=$(wc -l < "$REMIT_NOTES/n"); echo try $n; echo $n > "$REMIT_ARTIFACTS/n"; '


def attempts(world):
    return [each["reason"] or each["status"] for each in world.runs()[-1]["attempts"]]


def end_attempt(world, reason):
    """Start what is queued, as a worker would, and have it end so."""
    with world.loop(Role.TICK):
        [claim] = world.claim()
        with world.store.write() as tx:
            settle(tx, {claim.attempt: Outcome(reason)})


def test_retries_double_their_delay_and_the_failure_child_waits_for_the_last(world):
    child = {"after": {"task": "job", "on": "failure"}, "shell": 'cat "$REMIT_INPUT"'}
    world.enable_all(job={"shell": COUNT + "false", "retries": 2, "retry_delay": "1m"}, child=child)
    world.fire()
    started = [world.tick().started, world.minute().started, world.minute().started]
    assert (started, world.outcomes(), world.runs("child"), world.notices()) == ([1, 1, 0], ["retrying"], [], [])
    world.minute()
    [run] = world.runs()
    assert (run["reason"], attempts(world), world.notices()) == ("exit-code", ["exit-code"] * 3, ["failure"])
    assert [each["event"] for each in run["timeline"]].count("retrying") == 2
    assert ([each["name"] for each in run["artifacts"]], run["warnings"]) == (["n"], [])
    assert [each["summary"] for each in world.runs("child")] == ["try 3"]


def test_an_older_queued_run_does_not_start_beside_a_retry_that_is_back_in_the_queue(world):
    world.enabled(schedule="every 1h", retries=1, retry_delay="1s")
    world.advance(hours=1)
    [slot] = world.fire_due()
    with world.loop(Role.RUN) as by_hand:
        run_actions.start(world.session, "job", reserved_for=by_hand.id)
        with world.store.write() as tx:
            me = Worker(by_hand.id, Role.RUN, 0.0)
            [claim] = world.admit(tx, me, 1)
            settle(tx, {claim.attempt: Outcome(Reason.EXIT_CODE)})
        world.advance(seconds=1)
        with world.store.write() as tx:
            handle_due_timers(tx)
        assert world.outcomes() == ["queued", "queued"]
        assert world.claim() == []
    assert world.receipt(slot.id)["reason"] == "overlap"


def test_a_run_by_hand_sees_its_retries_through(world):
    world.approved(shell=COUNT + "test $n = 2", retries=5, retry_delay="1s")
    world.start_clock()
    run = world.run()
    assert (run["status"], attempts(world), world.notices()) == ("succeeded", ["exit-code", "succeeded"], [])
    assert world.output(run) == "try 1\nAttempt 2.try 2\n"


def test_a_retry_can_go_to_another_worker_while_the_first_is_still_there(world):
    world.approved(shell="test -e tried || { touch tried; false; }", retries=1)
    world.fire()
    with world.loop(Role.TICK) as first:
        first.run(lambda _: None)
        world.minute()
    assert attempts(world) == ["exit-code", "succeeded"]


def test_a_distant_retry_is_left_for_any_scheduler_and_holds_its_tasks_place(world):
    world.enabled(shell="false", retries=1, retry_delay="1h", schedule="every 40m")
    assert world.run()["status"] == "retrying"
    world.advance(minutes=40)
    world.tick()
    world.advance(minutes=20)
    world.tick()
    assert world.outcomes()[:2] == ["exit-code", "overlap"]
    assert len(world.runs()[0]["attempts"]) == 2


@pytest.mark.parametrize(
    ("reason", "keys", "is_retried"),
    [
        (Reason.TIMEOUT, {"retries": 1}, False),
        (Reason.WORKER_LOST, {"retries": 1}, False),
        (Reason.TIMEOUT, {"retries": 1, "idempotent": True}, True),
        (Reason.WORKER_LOST, {"retries": 1, "idempotent": True}, True),
        (Reason.WORKER_LOST, {"idempotent": True}, False),
        (Reason.CANCEL_UNCONFIRMED, {"retries": 1, "idempotent": True}, False),
        (Reason.PERMISSION, {"retries": 1, "idempotent": True}, False),
        (Reason.UNAVAILABLE, {}, True),
    ],
)
def test_what_is_retried(world, reason, keys, is_retried):
    world.approved(**keys)
    world.fire()
    end_attempt(world, reason)
    assert world.outcomes() == ["retrying" if is_retried else reason]
    if is_retried:
        world.advance(minutes=1)
        end_attempt(world, reason)
        assert world.outcomes() == [reason]


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        (lambda world: lifecycle.pause(world.session, "job"), "exit-code"),
        (lambda world: world.apply(job={"shell": "echo other"}), "exit-code"),
        (lambda world: lifecycle.revoke(world.session, "job"), "revoked"),
        (lambda world: run_actions.cancel(world.session, "job"), "requested"),
    ],
)
def test_a_retry_passes_the_gate_like_any_start(world, change, outcome):
    world.enabled(shell="false", retries=1, schedule="1 8 * * *")
    world.minute()
    change(world)
    assert (world.minute().started, world.outcomes(), attempts(world)) == (0, [outcome], ["exit-code"])
    assert ("failure" in world.notices()) == (outcome == "exit-code")


def test_a_clock_set_back_does_not_strand_a_retry(world):
    world.approved(shell="false", retries=1)
    world.fire()
    world.tick()
    world.advance(days=-400)
    world.tick()
    assert world.minute().started == 1


def test_an_agents_attempts_share_its_budget_and_its_undo(world, model):
    overloaded, write = (
        HttpError(529, headers=(("retry-after", "3600"),)),
        call("write_file", path="data/a", content="new"),
    )
    model.play(overloaded, write, finish("failure"), reply(call("list_files"), tokens=(150, 0)), finish())
    (world.work / "data").mkdir()
    (world.work / "data/a").write_text("old")
    keys = {"permissions": {"write": ["data"]}, "budget": {"tokens": 300}, "retries": 3}
    world.approved(prompt="Write.", model="scripted:any", **keys)
    world.fire()
    for _ in range(3):
        world.minute()
    [run] = world.runs()
    assert (attempts(world), run["usage"]["input_tokens"]) == (["unavailable", "agent-failed", "budget"], 350)
    assert "-old" in run["diff"] and "+new" in run["diff"]
    undo.undo_run(world.session, "job")
    assert (world.work / "data/a").read_text() == "old"
