"""Undoes a run's changes to files on the node that has them, for a request from this node or from another."""

from contextlib import suppress
from functools import partial

from remit.model.notices import AuditEntry
from remit.runfiles.undo.journal import read_undo_record
from remit.runfiles.undo.restore import UndoStep, carry_out_undo, plan_undo
from remit.store import Store, StoreUnavailable


def undo_on_this_node(store: Store, run_id: str, actor: str | None) -> list[UndoStep]:
    """Undo a run's changes to files, and record that in the audit trail. With no actor, only return the plan.

    Only paths that the run's owner may write to today are touched.
    """
    with store.read() as tx:
        run = tx.runs.get_by_ids([run_id])[run_id]
        may_write = partial(tx.owners.get_by_name(run.owner).may_grant_path, write=True)
        earlier = tx.audit.find_last_undo(run)
    steps = (carry_out_undo if actor else plan_undo)(read_undo_record(tx.home.undo(run_id)), may_write)
    count = sum(step.is_a_change for step in steps)
    has_gaps = bool(run.outcome and run.outcome.changes and run.outcome.changes.gaps)
    is_partial = has_gaps or any(step.action == "leave" for step in steps)
    # The owner may have put back by hand what a partial undo left.
    completes_earlier = bool(steps and earlier and earlier.detail.get("partial", True) and not is_partial)
    if actor and (count or completes_earlier):
        # The files have changed by now, so the answer must say so even if a full disk keeps it off the record.
        with suppress(StoreUnavailable), store.write() as tx:
            task = tx.tasks.get_by_ids([run.task_id])[run.task_id]
            tx.audit.add(
                [AuditEntry.for_task(task, actor, "undid", tx.now, run=run_id, paths=count, partial=is_partial)]
            )
    return steps
