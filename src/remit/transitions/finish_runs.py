"""Records what follows when a run ends or a task changes, each of which can cause the other."""

from collections.abc import Mapping, Sequence

from remit.model.access.actor import SCHEDULER
from remit.model.advice import Command, next_step
from remit.model.errors import BadInput
from remit.model.fast_dataclass import fast_replace
from remit.model.notices import AuditEntry, Notice, NoticeKind
from remit.model.outcome import Outcome, Reason, Status
from remit.model.proposal import Standing
from remit.model.refusals import identify_refusal
from remit.model.rules.consequences import decide_consequences
from remit.model.rules.gate import gate_waiting_run
from remit.model.run import Cancellation, Run
from remit.model.task import State, Task
from remit.store import Transaction
from remit.transitions.children import fire_children, withdraw_approvals
from remit.transitions.create_runs import make_due_runs
from remit.transitions.github_actions import (
    enqueue_actions,
    has_actions_to_send,
    make_confirmation_notice,
    needs_confirmation,
)
from remit.transitions.notices import close_proposals, dismiss_run_requests, notify_owner
from remit.transitions.polls import update_polling
from remit.transitions.pull_requests import enqueue_pull_request
from remit.transitions.script_changes import record_script_changes

_MOST_TOLERATED = 1_000


def apply_consequences(tx: Transaction, runs: Sequence[Run], tasks: Mapping[str, Task]) -> dict[str, Task]:
    """Record what follows from finished runs: changes to their tasks, notices, deliveries and child runs.

    `tasks` are as they are stored. Return the tasks that changed, by id.
    """
    changed: dict[str, Task] = {}
    parents: list[tuple[Run, Task]] = []
    for run in runs:
        if run.outcome is None:
            continue
        dismiss_run_requests(tx, run, SCHEDULER)
        # A trial, or a run to learn from, leaves its task as it was. It sends nothing, and fires no other.
        if run.trigger.has_own_grant:
            continue
        before = changed.get(run.task_id) or tasks[run.task_id]
        if (after := _apply_run_consequences(tx, before, run, run.outcome)) is not before:
            changed[after.id] = after
        if after.has_children:
            parents.append((run, after))
    tx.tasks.save(list(changed.values()))
    for run, task in parents:
        apply_consequences(tx, *fire_children(tx, run, task))
    return changed


def save_task_change(tx: Transaction, before: Task, after: Task) -> Task:
    """Store a changed task, and end the due slots, waiting runs and proposals that the change overtakes."""
    overtaken = tx.runs.filter_unused_slots(_make_runs_due_before_stop(tx, before, after))
    tx.runs.add(overtaken)
    tx.tasks.save([after])
    update_polling(tx, before, after)
    if after.revision.number != before.revision.number or after.state is State.DELETED:
        close_proposals(tx, tx.proposals.list_open_for_task(after.id), Standing.VOID, SCHEDULER)
    if after.state is State.DELETED:  # nothing is left to confirm
        tx.inbox.dismiss_kind(after.id, NoticeKind.APPROVAL, tx.now, SCHEDULER)
    ended = [
        run
        for run in (gate_waiting_run(live_run, after, tx.now) for live_run in tx.runs.list_live_for_task(after.id))
        if run.outcome
    ]
    tx.runs.save(ended)
    for run in ended:
        dismiss_run_requests(tx, run, SCHEDULER)
    # What the change itself turned away is no news to whoever made it. A miss, or a retry's last failure, is.
    news = [run for run in (*overtaken, *ended) if run.status is Status.MISSED or run.attempts]
    return apply_consequences(tx, [] if after.state is State.DELETED else news, {after.id: after}).get(after.id, after)


def apply_grant_expiry(tx: Transaction, task: Task) -> Task:
    """Return the task, first stopping it and telling its owner if its grant has expired."""
    if (current := task.as_of(tx.now)) is task:
        return task
    advice = next_step("To go on", Command("approve", task.name), Command("resume", task.name))
    return stop_for_attention(tx, task, current, "Its grant has expired. " + advice)


def stop_for_attention(tx: Transaction, before: Task, after: Task, explanation: str) -> Task:
    """Store a task that has come to need attention, and tell its owner."""
    after = save_task_change(tx, before, after)
    message = f"{after.name} has stopped and needs attention. " + explanation
    notify_owner(tx, after, [Notice.for_task(after, NoticeKind.ATTENTION, message, tx.now)])
    audit_scheduler_change(tx, after)
    return after


def audit_scheduler_change(tx: Transaction, task: Task, **detail: str) -> None:
    """Add an audit entry which says that the scheduler put the task in its present state."""
    tx.audit.add([AuditEntry.for_task(task, SCHEDULER, task.state, tx.now, reason=task.state_reason, **detail)])


def cancel_run(tx: Transaction, run: Run, task: Task, reason: Reason, actor: str) -> Run:
    """Cancel a run. If no worker holds it, it ends here; otherwise it is marked, for its worker to end and settle."""
    if run.cancellation:
        return run
    run = fast_replace(run, cancellation=Cancellation(reason, actor, tx.now))
    if not run.is_executing:
        run = run.as_finished((run.so_far or Outcome()).with_reason(reason), tx.now)
    tx.runs.save([run])
    dismiss_run_requests(tx, run, actor)
    if run.outcome and run.attempts:
        notify_owner(tx, task, [], run)
    tx.audit.add([AuditEntry.for_task(task, actor, "cancelled", tx.now, run=run.id)])
    return run


def _apply_run_consequences(tx: Transaction, before: Task, run: Run, outcome: Outcome) -> Task:
    is_current = run.revision == before.revision.number
    definition = before.definition if is_current else tx.tasks.get_revision(before.id, run.revision).definition
    after, notices = decide_consequences(before, run, outcome, tx.now, by_agent=definition.is_agent)
    if run.status is Status.SUCCEEDED and outcome.refusals:
        notices += _tolerate_refusals(tx, before, run, outcome)
    if outcome.script_changes:
        notices += record_script_changes(tx, before, run, outcome)
    if has_actions_to_send(run) and needs_confirmation(tx, run):
        notices.append(make_confirmation_notice(tx, run, before))
    notify_owner(tx, before, notices, run)
    if outcome.work and run.status is Status.SUCCEEDED:
        enqueue_pull_request(tx, run, outcome.work)
    if has_actions_to_send(run) and not needs_confirmation(tx, run):
        enqueue_actions(tx, run, is_confirmed=False)
    if before.incident and not after.incident and before.has_children:
        withdraw_approvals(tx, before, before.incident)
    if after.state is not before.state:
        after = save_task_change(tx, before, after)
        audit_scheduler_change(tx, after, run=run.id)
    return after


def _tolerate_refusals(tx: Transaction, task: Task, run: Run, outcome: Outcome) -> list[Notice]:
    """Remember refusals that a run did without, and tell its owner of those that are new."""
    assert run.grant_id
    accepted = tx.grants.get_accepted_refusals(run.grant_id)
    new = {identify_refusal(refusal) for refusal in outcome.refusals if refusal not in accepted}
    if not new or len(accepted.tolerated) >= _MOST_TOLERATED:
        return []
    tx.grants.add_tolerated_refusals(run.grant_id, new)
    # Names that differ in every run must not fill the inbox.
    tx.inbox.dismiss_kind(task.id, NoticeKind.REFUSAL, tx.now, SCHEDULER)
    return [Notice.for_task(task, NoticeKind.REFUSAL, run.message or "", tx.now, run.id)]


def _make_runs_due_before_stop(tx: Transaction, before: Task, after: Task) -> list[Run]:
    """Make the runs for slots that were already due when a change left the task with no next slot."""
    if after.next_run_at is not None:
        return []
    try:
        return [gate_waiting_run(run, after, tx.now) for run in make_due_runs(tx, before)]
    except BadInput:
        return []  # A schedule that can no longer be read names no slots, and must not keep the task from stopping.
