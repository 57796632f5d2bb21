"""Stores a grant that allows one run only, together with that run. Learning and trials both start this way."""

from dataclasses import replace
from datetime import timedelta

from remit.control.halt import refuse_if_halted
from remit.control.session import Session
from remit.model.advice import Command, step_then
from remit.model.errors import Refused
from remit.model.grants.grant import Grant
from remit.model.ids import new_id, shorten_id
from remit.model.outcome import Reason
from remit.model.request import Authority
from remit.model.run import Run, RunExtras, Trigger
from remit.model.task import Task
from remit.store import Transaction
from remit.transitions.create_runs import gate_new_runs, record_fired_runs
from remit.transitions.pin_to_worker import choose_worker_for_manual_run

START_WITHIN = timedelta(hours=1)
"""How long a yes to one run holds, if no worker takes the run."""


def grant_one_run(
    session: Session,
    tx: Transaction,
    task: Task,
    authority: Authority,
    trigger: Trigger,
    extras: RunExtras,
    reserved_for: str | None,
) -> Run:
    """Make a run of the task's revision, with a grant of its own. Raises Refused if the gate turns it away.

    The task itself is not changed: it keeps its state, its schedule and any grant that it has. `reserved_for` is the
    id of the worker that should take the run.
    """
    refuse_if_halted(session, tx)
    # A second yes, such as a second click, must not add a run to one that has yet to end.
    if earlier := next((other for other in tx.runs.list_live_for_task(task.id) if other.trigger is trigger), None):
        cancel = step_then("Try again when it has finished, or", Command("cancel", shorten_id(earlier.id)))
        raise Refused(f"{task.name} is running. " + cancel, code="busy")
    run = Run.for_task(task, trigger, session.actor.name, tx.now, tx.now)
    grant = Grant(new_id(), run.revision, authority, session.actor.name, tx.now, run_id=run.id)
    worker = reserved_for and choose_worker_for_manual_run(tx, task, reserved_for)
    run = replace(
        run, grant_id=grant.id, reserved_for=worker, start_by=tx.now + START_WITHIN, timed_at=tx.now, extras=extras
    )
    [run] = gate_new_runs(tx, [run], {task.id: task})
    if run.outcome and run.outcome.reason in (Reason.OVERLAP, Reason.CONCURRENCY):
        raise Refused(f"{task.name} is running. Try again when it has finished.", code="busy")
    if run.outcome:
        raise Refused(run.message or "", code="busy")
    tx.grants.add(task.id, grant)
    record_fired_runs(tx, [run], {task.id: task})
    permissions = authority.permissions.to_json()
    action = "tried" if run.is_trial else "granted-one-run"
    session.audit_task_change(tx, task, action, run=run.id, grant=grant.id, permissions=permissions)
    return run


def expect_basis(task: Task, fingerprint: str, basis: str | None) -> None:
    """Raise Refused if `basis`, the fingerprint of the offer that a person was shown, is not the present one."""
    if basis is not None and basis != fingerprint:
        raise make_stale_error(task)


def make_stale_error(task: Task) -> Refused:
    return Refused(f"{task.name} has changed since it was shown. Look at it again.", code="stale-grant")
