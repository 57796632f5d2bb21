from dataclasses import replace

import pytest
from sqlalchemy import event
from sqlalchemy.exc import IntegrityError

from remit.control import inspect
from remit.model.ids import new_id
from remit.model.outcome import Outcome, Reason, Status


def test_a_slot_has_one_run(world):
    world.enabled()
    world.advance(minutes=1)
    [run] = world.fire_due()
    with pytest.raises(IntegrityError), world.store.write() as tx:
        tx.runs.add([replace(run, id=new_id())])


def test_a_receipt_cannot_be_rewritten(world):
    world.approved()
    receipt = world.run()
    with world.store.write() as tx:
        run = world.session.find_run(tx, receipt["id"])
        tx.runs.save([replace(run, status=Status.FAILED, outcome=Outcome(Reason.EXIT_CODE))])
    assert world.receipt(run.id) == receipt


def test_a_transaction_that_fails_leaves_nothing(world):
    task = world.enabled()
    with pytest.raises(ZeroDivisionError), world.store.write() as tx:
        tx.tasks.save([task.paused("requested")])
        raise ZeroDivisionError
    assert world.state() == ("enabled", None)


def test_the_scheduler_and_the_lists_of_runs_never_scan_history(world):
    world.enabled()
    world.advance(minutes=1)
    plans = []

    @event.listens_for(world.store._engine, "before_cursor_execute")
    def explain(_connection, cursor, statement, parameters, _context, many):
        if statement.startswith(("SELECT", "UPDATE")):
            rows = cursor.connection.execute(f"EXPLAIN QUERY PLAN {statement}", parameters[0] if many else parameters)
            plans.extend(row[3] for row in rows)

    assert world.tick().succeeded == 1
    inspect.runs(world.session, "job", 20)
    inspect.tasks(world.session)
    assert len(plans) > 20
    tiny = ("workers", "halts", "CONSTANT")
    assert [step for step in plans if step.startswith("SCAN") and not any(name in step for name in tiny)] == []
