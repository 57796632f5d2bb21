"""Replans tasks and skips spent slots after the clock is set back, and stops tasks whose grant has expired."""

from collections.abc import Sequence

from remit.model.advice import THIS_TASK, Command, next_step
from remit.model.errors import BadInput
from remit.model.outcome import Outcome, Reason
from remit.model.run import Run
from remit.schedule.due import next_slot
from remit.store import Transaction
from remit.transitions.finish_runs import apply_consequences, apply_grant_expiry
from remit.transitions.slots import BATCH, stop_unplannable_task

_SPENT = Outcome(
    Reason.SUPERSEDED,
    "The clock has been set back to a time whose runs are no longer on record, so this slot may have run already.",
    advice=("Check the clock. " + next_step("To run it all the same", Command("run", THIS_TASK))),
)


def replan_after_clock_set_back(tx: Transaction) -> bool:
    """Plan again the tasks that were planned at a time which is now in the future, or they would wait for it.

    Returns whether more may be left.
    """
    ahead = tx.tasks.list_planned_after(tx.now, BATCH)
    for task in ahead:
        used = tx.runs.get_slots_used_after(task.id, tx.now)
        try:
            slot = next_slot(task.definition, tx.now)
            while slot is not None and slot in used:
                slot = next_slot(task.definition, slot)
        except BadInput as error:
            stop_unplannable_task(tx, task, error)
        else:
            tx.tasks.save([task.with_next_slot(slot, tx.now)])
    return len(ahead) == BATCH


def stop_expired_tasks(tx: Transaction) -> bool:
    """Stop the tasks whose grant has expired, and return whether more may be left."""
    lapsed = tx.tasks.list_lapsed(tx.now, BATCH)
    for task in lapsed:
        apply_grant_expiry(tx, task)
    return len(lapsed) == BATCH


def skip_spent_slots(tx: Transaction, fired: Sequence[Run]) -> list[Run]:
    """Skip the runs, among those just fired, whose slot may have run already. Return all of the runs.

    A slot is spent when retention has removed its run, so the gate can no longer see that it had one.
    """
    spent = tx.spent_slots.get_for_tasks({run.task_id for run in fired if not run.outcome})
    skipped = {
        run.id: run.as_finished(_SPENT, tx.now)
        for run in fired
        if not run.outcome and any(first <= run.due_at <= last for first, last in spent.get(run.task_id, ()))
    }
    if skipped:
        runs = list(skipped.values())
        tasks = tx.tasks.get_by_ids({run.task_id for run in runs})
        tx.runs.save(runs)
        apply_consequences(tx, runs, tasks)
    return [skipped.get(run.id, run) for run in fired]
