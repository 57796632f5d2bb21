"""What must be recorded along with a change, in its transaction, whether a person or the scheduler makes it."""

from collections.abc import Mapping, Sequence

from remit.model.actor import SCHEDULER
from remit.model.consequences import consequences
from remit.model.errors import BadInput
from remit.model.gate import UNATTENDED, through_gate
from remit.model.outcome import Outcome, Reason, Status
from remit.model.records import Change, Notice, NoticeKind
from remit.model.refusals import identity
from remit.model.run import Cancellation, Run
from remit.model.task import State, Task
from remit.model.values import replace
from remit.schedule.due import due_runs
from remit.store import Transaction

_MOST_TOLERATED = 1_000


def runs_due(tx: Transaction, task: Task) -> list[Run]:
    """A run for each of the task's slots that has come due. Nothing is stored yet."""
    # Only a clock that was set back, and then right, can put slots that are accounted for among those overdue.
    is_overdue = task.next_run_at is not None and tx.now - task.next_run_at > UNATTENDED
    return due_runs(task, tx.now, tx.runs.latest_slot(task.id, tx.now) if is_overdue else None)


def follow_through(tx: Transaction, runs: Sequence[Run], tasks: Mapping[str, Task]) -> dict[str, Task]:
    """Record what follows from finished runs, and give the tasks that it changed. `tasks` are as they are stored."""
    changed: dict[str, Task] = {}
    notices: list[Notice] = []
    for run in runs:
        if run.outcome is None:
            continue
        before = changed.get(run.task_id) or tasks[run.task_id]
        after, raised = consequences(before, run, run.outcome, tx.now)
        notices += raised
        if run.status is Status.SUCCEEDED and run.outcome.refusals:
            notices += _tolerate(tx, before, run, run.outcome)
        if after.state is not before.state:
            after = save_change(tx, before, after)
            record_by_scheduler(tx, after, run=run.id)
        if after is not before:
            changed[after.id] = after
    tx.tasks.save(list(changed.values()))
    tx.inbox.add(notices)
    return changed


def save_change(tx: Transaction, before: Task, after: Task) -> Task:
    """Store a task, and account for the due slots and queued runs that its change overtakes."""
    overtaken = tx.runs.for_unused_slots(_overtaken(tx, before, after))
    tx.runs.add(overtaken)
    tx.tasks.save([after])
    gated = [through_gate(run, after, busy=False, now=tx.now) for run in tx.runs.live_of(after.id)]
    tx.runs.save([run for run in gated if run.outcome])
    missed = [run for run in overtaken if run.status is Status.MISSED and after.state is not State.DELETED]
    return follow_through(tx, missed, {after.id: after}).get(after.id, after)


def with_expiry_applied(tx: Transaction, task: Task) -> Task:
    if (current := task.as_of(tx.now)) is task:
        return task
    mend = f"remit approve {task.name} && remit resume {task.name}"
    return set_aside(tx, task, current, f"Its grant has expired. To go on: {mend}")


def set_aside(tx: Transaction, before: Task, after: Task, why: str) -> Task:
    """Store a task that has come to need attention, and tell its owner."""
    after = save_change(tx, before, after)
    message = f"{after.name} has stopped and needs attention. {why}"
    tx.inbox.add([Notice.of(after, NoticeKind.ATTENTION, message, tx.now)])
    record_by_scheduler(tx, after)
    return after


def record_by_scheduler(tx: Transaction, task: Task, **detail: str) -> None:
    tx.audit.add([Change.of(task, SCHEDULER, task.state, tx.now, reason=task.state_reason, **detail)])


def cancel_run(tx: Transaction, run: Run, task: Task, reason: Reason, actor: str) -> Run:
    """A queued run ends here. A running one is marked, for its worker to end and settle."""
    if run.cancellation:
        return run
    run = replace(run, cancellation=Cancellation(reason, actor, tx.now))
    if run.status is Status.QUEUED:
        run = run.finished(Outcome(reason), tx.now)
    tx.runs.save([run])
    tx.audit.add([Change.of(task, actor, "cancelled", tx.now, run=run.id)])
    return run


def _tolerate(tx: Transaction, task: Task, run: Run, outcome: Outcome) -> list[Notice]:
    """Remember refusals that a run did without, and tell its owner of those that are new."""
    assert run.grant_id
    known = tx.grants.tolerated(run.grant_id)
    new = {identity(each) for each in outcome.refusals} - known
    if not new or len(known) >= _MOST_TOLERATED:
        return []
    tx.grants.tolerate(run.grant_id, new)
    # Names that differ in every run must not fill the inbox.
    tx.inbox.withdraw(task.id, NoticeKind.REFUSAL, tx.now, SCHEDULER)
    return [Notice.of(task, NoticeKind.REFUSAL, run.message or "", tx.now, run.id)]


def _overtaken(tx: Transaction, before: Task, after: Task) -> list[Run]:
    if after.next_run_at is not None:
        return []
    try:
        return [through_gate(run, after, busy=False, now=tx.now) for run in runs_due(tx, before)]
    except BadInput:
        return []  # A schedule that can no longer be read names no slots, and must not keep the task from stopping.
