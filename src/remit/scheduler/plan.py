"""Keeps each task's next slot true to the clock and to its grant."""

from remit.model.errors import BadInput
from remit.schedule.due import next_slot
from remit.store import Transaction
from remit.transitions.finish_runs import with_expiry_applied
from remit.transitions.slots import BATCH, set_aside_unplannable


def follow_clock_back(tx: Transaction) -> bool:
    """Plan again what was planned in what is now the future, lest it wait for that time. True if more may be left."""
    ahead = tx.tasks.planned_later_than(tx.now, BATCH)
    for task in ahead:
        used = tx.runs.slots_used_after(task.id, tx.now)
        try:
            slot = next_slot(task.definition, tx.now)
            while slot is not None and slot in used:
                slot = next_slot(task.definition, slot)
        except BadInput as error:
            set_aside_unplannable(tx, task, error)
        else:
            tx.tasks.save([task.planned(slot, tx.now)])
    return len(ahead) == BATCH


def stop_lapsed(tx: Transaction) -> bool:
    """Stop the tasks whose grant has expired. True if more may be left."""
    lapsed = tx.tasks.lapsed(tx.now, BATCH)
    for task in lapsed:
        with_expiry_applied(tx, task)
    return len(lapsed) == BATCH
