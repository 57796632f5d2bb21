"""A key, or a missed slot, is used up by a run that starts, and not by one that ends before it does."""

import pytest

from remit.control import dashboard, halt, lifecycle
from remit.control.queries import inspect
from remit.control.runs import decide, run_actions
from remit.control.webhooks import receive, webhook_secrets
from remit.control.webhooks.authenticate import identify_sender
from remit.model.errors import Refused
from remit.model.run import Trigger
from remit.operations.backups.after_restore import reconcile_store


def send(world, key="k", body=b"first"):
    """The event's run, and whether that is new."""
    hook = webhook_secrets.rotate(world.session, "job")
    sender = identify_sender(
        world.store, world.home, hook.task.id, Trigger.WEBHOOK, {"idempotency-key": key}, hook.secret
    )
    answer = receive.receive_event(world.store, sender, body, "sender", lambda _: None, lambda: world.session.config)
    return answer.run, answer.is_new


def by_hand(world, key="k"):
    return run_actions.start(world.session, "job", key=key)


def missed_slot(world):
    try:
        return run_actions.start(world.session, "job", missed=True)
    except Refused as refusal:
        assert refusal.code == "recovered"
        return None, False


def set_up(world, **keys):
    world.enabled(schedule="monthly on 8 at 9:00", webhook=True, shell="echo x >> ran", **keys)
    world.advance(days=3)


def cancelled(world, run):
    run_actions.cancel(world.session, run.id)


def halted(world, _run):
    halt.halt(world.session)
    halt.lift(world.session)


def superseded(world, _run):
    set_up(world, timeout="1m")


def revoked(world, _run):
    lifecycle.revoke(world.session, "job")
    world.approve(enable=True)


@pytest.mark.parametrize(
    ("ask", "ending"),
    [
        *((ask, cancelled) for ask in (send, by_hand, missed_slot)),
        *((send, halted), (by_hand, revoked), (missed_slot, superseded)),
    ],
)
def test_a_run_that_ends_before_it_starts_can_be_asked_for_again_and_then_runs_once(world, ask, ending):
    set_up(world)
    first, _ = ask(world)
    assert not ask(world)[1]
    ending(world, first)
    receipt = world.receipt(first.id)

    second, is_new = ask(world)
    assert is_new and not ask(world)[1]
    world.tick()

    assert not ask(world)[1]
    assert (world.receipt(second.id)["status"], (world.work / "ran").read_text()) == ("succeeded", "x\n")
    assert world.receipt(first.id) == receipt


def test_an_event_that_a_cap_skipped_runs_when_it_is_sent_again_with_room(world):
    world.approved(enable=True, webhook=True, daily_cap=1, shell='cat "$REMIT_INPUT"')
    for key in ("other", "k", "k"):
        send(world, key)
        world.tick()
    world.advance(hours=25)
    run, _ = send(world, body=b"again")
    world.tick()
    assert world.outcomes() == ["succeeded", "daily-cap", "daily-cap", "succeeded"]
    assert (world.receipt(run.id)["summary"], send(world)[0].id) == ("again", run.id)


def test_an_event_for_a_paused_task_runs_when_it_is_sent_again_after_a_resume(world):
    world.approved(enable=True, webhook=True)
    lifecycle.pause(world.session, "job")
    send(world)
    lifecycle.resume(world.session, "job")
    send(world)
    world.tick()
    assert world.outcomes() == ["paused", "succeeded"]


@pytest.mark.parametrize(("ask", "is_freed"), [(send, False), (by_hand, False), (missed_slot, True)])
def test_a_rejection_holds_a_key_but_not_a_missed_slot(world, ask, is_freed):
    set_up(world, approval="required")
    decide.reject(world.session, ask(world)[0].id)
    assert ask(world)[1] is is_freed


def test_a_run_cancelled_between_attempts_has_used_its_key(world):
    world.approved(shell="false", retries=1)
    run, _ = by_hand(world)
    world.tick()
    cancelled(world, run)
    assert by_hand(world)[0].id == run.id


def test_a_run_that_a_restore_ended_holds_its_key_as_it_may_have_run(world):
    world.approved(enable=True, webhook=True)
    run, _ = send(world)
    with world.store.write() as tx:
        reconcile_store(tx, "tester", tx.now, None, "There was none.")
    assert send(world)[0].id == run.id


def test_the_task_page_offers_a_missed_slot_again(world):
    set_up(world)
    run, _ = missed_slot(world)
    task = inspect.get_task(world.session, "job").task
    assert dashboard.find_slot_to_recover(world.session, task) is None
    cancelled(world, run)
    assert dashboard.find_slot_to_recover(world.session, task).id == run.parent
