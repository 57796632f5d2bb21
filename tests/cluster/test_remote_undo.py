"""Undo goes to the node that has the run's files."""

import pytest

from remit import worker_wakeup
from remit.control.queries import inspect
from remit.control.runs import undo
from remit.control.runs.undo import undo_on_node
from remit.model.errors import Refused
from remit.model.worker import Role, Worker
from remit.store.undo_requests import UNDO_TIMEOUT_SECONDS
from tests.support.model_server import call


def test_undo_is_carried_out_by_a_worker_on_the_node_of_the_run(shared, model):
    (file := shared.work / "notes.txt").write_text("before")
    model.play(
        call("write_file", path="notes.txt", content="after"),
        call("finish", outcome="success", summary="."),
    )
    run = shared.ran(prompt="Write.", model="scripted:any", permissions={"write": ["."]})
    laptop = shared.another_node()

    with pytest.raises(Refused, match="on another machine, and no worker there answers"):
        undo.undo_run(laptop.session, run["id"])
    with laptop.serving(Role.WORKER), shared.serving(Role.WORKER):
        assert (undo.plan_undo(laptop.session, run["id"]).paths("restore"), file.read_text()) == ([str(file)], "after")
        assert (undo.undo_run(laptop.session, run["id"]).paths("restore"), file.read_text()) == ([str(file)], "before")

    [change] = inspect.list_changes(laptop.session, "job", 1)
    assert (change.action, change.actor) == ("undid", "tester")
    assert shared.execute("SELECT id FROM undoings") == shared.execute("SELECT id FROM procrastinate_jobs") == []


def test_the_asker_is_told_of_an_error_on_the_node_that_has_the_files(shared, monkeypatch):
    def fail(*_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("remit.transitions.undo.plan_undo", fail)
    shared.approved(runs_on="elsewhere")
    run, laptop = shared.fire(), shared.another_node()
    with shared.loop(Role.WORKER), pytest.raises(Refused, match=r"met an error: .* Permission denied"):
        undo_on_node(laptop.session, worker_wakeup.get_node_id(shared.home), run, None)


def test_a_request_that_its_asker_could_not_withdraw_lapses(shared):
    shared.approved()
    run = shared.fire()
    with shared.store.write() as tx:
        tx.undo_requests.add("node", run.id, "killed")
    shared.execute(f"UPDATE procrastinate_events SET at = at - interval '{UNDO_TIMEOUT_SECONDS + 1} s'")
    with shared.store.write() as tx:
        fresh = tx.undo_requests.add("node", run.id, "waiting")
        taken = tx.undo_requests.take_for_node("node", tx.workers.register(Worker("back", Role.WORKER, 0)))
    assert [request.actor for request in taken] == ["waiting"]
    assert shared.execute("SELECT id FROM undoings") == [(fresh,)]
