"""Use cases for starting a run by hand, and for cancelling one."""

from dataclasses import replace

from remit.control.halt import refuse_if_halted
from remit.control.runs.parameters import accept_values
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, Refused
from remit.model.events import EVENT_KEY_PREFIXES
from remit.model.ids import shorten_id
from remit.model.limits import KEY_CHARS
from remit.model.outcome import Reason, Status
from remit.model.parameters import GivenValues
from remit.model.run import Run, Trigger
from remit.model.task import State, Task
from remit.schedule.due import next_slot
from remit.store import Transaction
from remit.transitions.children import CHAIN_KEY_PREFIX
from remit.transitions.create_runs import gate_new_runs, make_due_runs, record_fired_runs
from remit.transitions.finish_runs import apply_consequences, audit_scheduler_change, cancel_run
from remit.transitions.pin_to_worker import choose_worker_for_manual_run

RECOVERY_KEY_PREFIX = "missed:"
"""The prefix of the key of a run that makes up for a missed slot. The id of the miss's record follows it."""
_RESERVED_PREFIXES = (RECOVERY_KEY_PREFIX, CHAIN_KEY_PREFIX, *EVENT_KEY_PREFIXES)
"""The prefixes of the keys that Remit gives to runs, which a person may not use."""


@needs(Scope.START)
def start(
    session: Session,
    name: str,
    *,
    key: str | None = None,
    missed: bool = False,
    parameters: GivenValues = (),
    reserved_for: str | None = None,
) -> tuple[Run, bool]:
    """Make a run of a task now, and return it with whether it is new.

    `key` is an idempotency key: if a run already holds it, that run is returned. With `missed`, the run makes up for
    the task's latest missed slot. `parameters` take the place of their defaults. `reserved_for` is the id of the worker
    that should take the run.
    """
    _check_key(key, missed)
    with session.begin_change() as tx:
        task = session.find_task_to_change(tx, name)
        if key and (existing := tx.runs.find_key_holder(task.id, key)):
            _expect_same_parameters(session, tx, existing, parameters)
            return existing, False
        task.require_grant(tx.now)
        refuse_if_halted(session, tx)
        values = accept_values(session, task.name, task.definition, parameters)
        run = replace(Run.for_task(task, Trigger.MANUAL, session.actor.name, tx.now, tx.now), key=key).with_parameters(
            values
        )
        reserved_for = reserved_for and choose_worker_for_manual_run(tx, task, reserved_for)
        run = replace(_as_recovery(tx, task, run) if missed else run, reserved_for=reserved_for)
        [run] = gate_new_runs(tx, [run], {task.id: task})
        if missed and run.outcome:  # nothing is recorded, and the slot can be asked for again
            is_busy = run.outcome.reason in (Reason.OVERLAP, Reason.CONCURRENCY)
            why = f"{task.name} is running. Try again when it has finished." if is_busy else run.message
            raise Refused(why or "", code="busy")
        record_fired_runs(tx, [run], {task.id: task})
        session.audit_task_change(tx, task, "ran", run=run.id)
        return run, True


@needs(Scope.CANCEL)
def cancel(session: Session, prefix: str) -> Run:
    with session.begin_change() as tx:
        run = session.find_run(tx, prefix)
        if not run.status.is_live:
            raise Refused(f"Run {shorten_id(run.id)} has already finished: {run.status}.", code="finished")
        return cancel_run(tx, run, session.find_task(tx, run.task_id), Reason.REQUESTED, session.actor.name)


def _check_key(key: str | None, missed: bool) -> None:
    if key is None:
        return
    if missed:
        raise BadInput("A missed slot runs only once, so it takes no key.")
    if not 0 < len(key) <= KEY_CHARS or not key.isprintable() or key.startswith(_RESERVED_PREFIXES):
        raise BadInput(
            f"A key is 1 to {KEY_CHARS} printable characters, and starts with none of {' '.join(_RESERVED_PREFIXES)}"
        )


def _expect_same_parameters(session: Session, tx: Transaction, existing: Run, given: GivenValues) -> None:
    """Refuse a repeat of a run's key that asks for other values, since that run is no answer to it."""
    if given or existing.extras.parameters:
        definition = tx.tasks.get_revision(existing.task_id, existing.revision).definition
        values = accept_values(session, existing.task, definition, given)
        # The record that a restore makes of a used key has no values to compare.
        if existing.extras.parameters and values != existing.extras.parameters:
            message = f"That key started run {shorten_id(existing.id)}, with other parameters. Use another key."
            raise Refused(message, code="key-reused")


def _record_unseen_misses(tx: Transaction, task: Task) -> None:
    """Record the slots that were missed while no scheduler ran. A slot still within its grace is left alone."""
    if misses := [run for run in make_due_runs(tx, task) if run.status is Status.MISSED]:
        task = task.with_next_slot(next_slot(task.definition, misses[-1].due_at), tx.now)
        tx.runs.add(recorded := tx.runs.filter_unused_slots(misses))
        tx.tasks.save([task])
        apply_consequences(tx, recorded, {task.id: task})
        if task.state is State.COMPLETED:
            audit_scheduler_change(tx, task)


def _as_recovery(tx: Transaction, task: Task, run: Run) -> Run:
    """Turn a manual run into one that makes up for the task's latest missed slot."""
    _record_unseen_misses(tx, task)
    missed = tx.runs.find_last_missed(task.id)
    if missed is None:
        raise Refused(f"{task.name} has no missed slot.", code="nothing-missed")
    key = RECOVERY_KEY_PREFIX + missed.id
    if earlier := tx.runs.find_key_holder(task.id, key):
        raise Refused(
            f"The latest missed slot of {task.name} has had its run: {shorten_id(earlier.id)}.", code="recovered"
        )
    return replace(run, trigger=Trigger.RECOVERY, due_at=missed.due_at, parent=missed.id, key=key)
