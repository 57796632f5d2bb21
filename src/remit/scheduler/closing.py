"""Records what follows from finished runs, in the transaction that finishes them."""

from collections.abc import Mapping, Sequence

from remit.model.actor import SCHEDULER
from remit.model.consequences import consequences
from remit.model.records import Change, Notice
from remit.model.run import Run
from remit.model.task import Task
from remit.schedule.due import overtaken_runs
from remit.store import Transaction


def follow_through(tx: Transaction, runs: Sequence[Run], tasks: Mapping[str, Task]) -> None:
    """`tasks` are as the store has them now. Runs that are still live are passed over."""
    changed: dict[str, Task] = {}
    notices: list[Notice] = []
    changes: list[Change] = []
    for run in runs:
        if run.outcome is None:
            continue
        before = changed.get(run.task_id) or tasks[run.task_id]
        after, raised = consequences(before, run, run.outcome, tx.now)
        notices += raised
        if after is not before:
            changed[after.id] = after
        if after.state is not before.state:
            tx.runs.add(tx.runs.for_unused_slots(overtaken_runs(before, after, tx.now)))
            changes.append(Change.of(after, SCHEDULER, after.state, tx.now, reason=after.state_reason, run=run.id))
    tx.tasks.save(list(changed.values()))
    tx.inbox.add(notices)
    tx.audit.add(changes)
