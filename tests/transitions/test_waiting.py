"""Runs that wait for a person."""

import pytest

from remit.control import inbox, lifecycle
from remit.control.runs import decide, run_actions
from remit.model.errors import Refused
from tests.support.cli import wait_for
from tests.support.model_server import call, finish

GATED = {"shell": "touch ran", "approval": "required"}
AGENT = {"prompt": "Tidy.", "model": "scripted:any"}


def by_hand(world):
    world.run()


def by_slot(world):
    world.minute()


def by_chain(world):
    world.run("parent")


def by_missed_slot(world):
    world.advance(hours=12)
    world.run(missed=True)


def by_delayed_chain(world):
    world.run("parent")
    world.advance(hours=1)
    world.tick()


@pytest.mark.parametrize(
    ("trigger", "keys", "why"),
    [
        (by_hand, {}, "tester ran it by hand."),
        (by_slot, {"schedule": "1 8 * * *"}, "It fell due at 2030-01-07 08:01:00 (UTC)."),
        (by_missed_slot, {"schedule": "1 8 * * *"}, "for a missed slot"),
        (by_chain, {"after": "parent"}, "parent said:\n│ disk full"),
        (by_delayed_chain, {"after": {"task": "parent", "delay": "1h"}}, "which ended as succeeded"),
    ],
)
def test_every_trigger_waits_with_no_worker_and_shows_what_and_why(world, trigger, keys, why):
    world.enable_all(parent={"shell": "echo disk full"}, job=GATED | keys)
    trigger(world)
    assert (world.tick().started, world.outcomes()[-1], (world.work / "ran").exists()) == (0, "waiting", False)
    request = world.messages()[-1]
    assert why in request and "It will run:\n│ touch ran\n" in request and "unconfined" in request
    inbox.dismiss(world.session, None)
    assert world.notices() == ["approval"]
    decide.allow(world.session, "job")
    assert world.notices() == []
    assert (world.tick().started, world.outcomes()[-1], (world.work / "ran").exists()) == (1, "succeeded", True)
    assert {"at": world.runs()[-1]["started_at"], "event": "allowed", "actor": "tester"} in world.runs()[-1]["timeline"]


@pytest.mark.parametrize(
    ("event", "outcome"),
    [
        (lambda world: decide.reject(world.session, inbox.list_notices(world.session, 1)[0].id[:8]), "rejected"),
        (lambda world: world.advance(hours=1), "approval-timeout"),
        (lambda world: (world.advance(hours=1), world.tick()), "approval-timeout"),
        (lambda world: world.apply(job=GATED | {"shell": "touch ran other"}), "superseded"),
        (lambda world: lifecycle.revoke(world.session, "job"), "grant-revoked"),
        (lambda world: lifecycle.delete(world.session, "job"), "deleted"),
        (lambda world: run_actions.cancel(world.session, "job"), "requested"),
    ],
)
def test_a_wait_that_has_ended_cannot_be_allowed(world, event, outcome):
    world.approved(**GATED)
    run = world.run()
    event(world)
    with pytest.raises(Refused):
        decide.allow(world.session, run["id"])
    world.tick()
    assert (world.outcomes(), (world.work / "ran").exists(), world.notices()) == ([outcome], False, [])


def test_an_edit_after_the_yes_is_not_what_was_allowed(world):
    world.approved(**GATED)
    decide.allow(world.session, world.run()["id"])
    world.approved(**GATED | {"shell": "touch ran other"})
    assert (world.tick().started, world.outcomes()) == (0, ["superseded"])


def test_slots_do_not_pile_up_behind_a_run_that_waits(world):
    world.enabled(**GATED)
    for _ in range(3):
        world.minute()
    assert (world.outcomes(), world.notices()) == (["waiting", "overlap", "overlap"], ["approval"])


def test_an_agent_asks_and_goes_on_with_the_answer(world, model):
    model.play(call("ask", question="Which one?"), call("ask", question="Sure?"), finish())
    world.approved(**AGENT)
    with world.serving():
        run = world.fire()
        for question, answer in (("Which one?", "The blue one."), ("Sure?", "Yes.")):
            wait_for(lambda question=question: question in "".join(world.messages()))
            assert (world.outcomes(), world.notices()) == (["waiting"], ["question"])
            with pytest.raises(Refused, match="remit answer"):
                decide.allow(world.session, run.id)
            decide.answer(world.session, run.id[:8], answer)
        wait_for(lambda: world.outcomes() == ["succeeded"])
    assert (model.requests[2].results, world.notices()) == (["The blue one.", "Yes."], ["result"])


def test_a_question_is_waited_on_for_a_bounded_time(world, model):
    model.play(call("ask", question="Which one?"))
    world.approved(**AGENT, approval_timeout="1s")
    assert (world.run()["reason"], world.notices()) == ("question-unanswered", ["failure"])
    with pytest.raises(Refused, match="no open question"):
        decide.answer(world.session, "job", "Too late.")


def test_a_cancel_ends_the_wait_for_an_answer(world, model):
    model.play(call("ask", question="Which one?"))
    world.approved(**AGENT)
    with world.serving():
        world.fire()
        wait_for(lambda: world.outcomes() == ["waiting"])
        run_actions.cancel(world.session, "job")
        wait_for(lambda: world.outcomes() == ["requested"])
    assert world.notices() == []
