import sqlite3
from contextlib import closing
from dataclasses import replace

import psycopg
import pytest
from sqlalchemy import event

from remit.control.queries import inspect
from remit.model.ids import new_id
from remit.model.outcome import Outcome, Reason, Status


def test_a_slot_has_one_run(world):
    world.enabled()
    world.advance(minutes=1)
    [run] = world.fire_due()
    with pytest.raises((sqlite3.IntegrityError, psycopg.IntegrityError)), world.store.write() as tx:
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
        tx.tasks.save([task.as_paused("requested")])
        raise ZeroDivisionError
    assert world.state() == ("enabled", None)


@pytest.mark.sqlite
def test_the_scheduler_and_the_lists_of_runs_never_scan_history(world):
    world.enabled()
    world.advance(minutes=1)
    statements = []
    event.listen(
        world.store.backend.engine, "checkout", lambda driver, *_: driver.set_trace_callback(statements.append)
    )
    assert world.tick().succeeded == 1
    inspect.list_runs(world.session, "job", 20)
    inspect.list_tasks(world.session)
    with closing(sqlite3.connect(world.home.database)) as database:
        queries = [each for each in statements if each.startswith(("SELECT", "UPDATE"))]
        plans = [row[3] for query in queries for row in database.execute(f"EXPLAIN QUERY PLAN {query}")]
    assert len(plans) > 20
    tiny = ("workers", "halts", "CONSTANT")
    assert [step for step in plans if step.startswith("SCAN") and not any(name in step for name in tiny)] == []
