"""Fires the tasks that follow a finished run."""

from collections.abc import Callable
from functools import cache

from remit.model.access.actor import SCHEDULER
from remit.model.advice import THIS_TASK, Command, linked_step
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import Outcome, Reason, Status
from remit.model.rules.chains import explain_why_child_is_not_fired
from remit.model.run import NO_EXTRAS, Run, RunExtras, Trigger
from remit.model.task import Incident, State, Task
from remit.store import Transaction
from remit.transitions.create_runs import gate_new_runs, record_fired_runs
from remit.transitions.notices import dismiss_run_requests
from remit.transitions.pattern_search import SEARCH_SECONDS, PatternSearcher, SearchTooSlow
from remit.transitions.pin_to_worker import choose_worker_for_child

CHAIN_KEY_PREFIX = "after:"

_TOO_SLOW = Outcome(
    Reason.PRECHECK_FAILED,
    f"Its parent's output could not be searched for its pattern, and its siblings', within {SEARCH_SECONDS} s.",
    advice=linked_step("Make `matches` simpler, or the output shorter", Command("edit", THIS_TASK)),
)


def fire_children(tx: Transaction, parent: Run, task: Task) -> tuple[list[Run], dict[str, Task]]:
    """Fire the children whose conditions a finished run meets. Return the new runs, and the child tasks by id.

    `task` is the parent's task, as that run has left it.
    """
    assert parent.outcome
    summary = parent.outcome.summary
    read_output = cache(lambda: tx.run_files.read_output(parent.id, summary))
    # A child that has never been enabled has no triggers, and so nothing to account for.
    children = {
        child.id: child for child in tx.tasks.list_children(task) if child.state not in (State.DRAFT, State.READY)
    }
    search = PatternSearcher()
    candidates = [
        run
        for child in children.values()
        if (run := _make_run_if_conditions_hold(tx, child, parent, task, read_output, search))
    ]
    fired = gate_new_runs(tx, candidates, children)
    record_fired_runs(tx, fired, children)
    tx.should_wake_workers |= any(run.status.is_live for run in fired)
    return fired, children


def withdraw_approvals(tx: Transaction, task: Task, incident: Incident) -> None:
    """End the runs that an incident fired and that nobody has allowed yet, as the incident is over."""
    caused = [
        run
        for run in tx.runs.list_live(Status.WAITING, Status.QUEUED)
        if (task.id, incident.id) in run.extras.incidents
    ]
    tasks = tx.tasks.get_by_ids({run.task_id for run in caused})
    for run in caused:
        if tasks[run.task_id].definition.approval and not run.extras.count("allowed"):
            tx.runs.save([_finish_as_withdrawn(tx, run, task)])
            dismiss_run_requests(tx, run, SCHEDULER)


def _make_run_if_conditions_hold(
    tx: Transaction, child: Task, parent: Run, task: Task, read_output: Callable[[], str], search: PatternSearcher
) -> Run | None:
    """Make a child's run if the parent's run meets its `after` conditions. A search that is too slow fails the run."""
    assert child.definition.after
    try:
        reason_not_fired = explain_why_child_is_not_fired(child.definition.after, parent.status, read_output, search)
    except SearchTooSlow:
        run = _make_child_run(tx, child, parent, None)
        return run.as_finished(_TOO_SLOW, tx.now, manifest=child.source) if run and not run.outcome else run
    return None if reason_not_fired else _make_child_run(tx, child, parent, task.incident)


def _make_child_run(tx: Transaction, child: Task, parent: Run, incident: Incident | None) -> Run | None:
    """Make a child's run, or return None if the child fires once an incident and has had its run for this one."""
    after, key, incidents = child.definition.after, CHAIN_KEY_PREFIX + parent.id, parent.extras.incidents
    assert after
    if incident and parent.status.is_failure:
        incidents = (*incidents, (parent.task_id, incident.id))
        if after.on == "failure" and not after.each:
            incident_prefix = f"{CHAIN_KEY_PREFIX}{incident.id}:"
            if not _has_used_its_turn(tx.runs.find_latest_by_key_prefix(child.id, incident_prefix)):
                key = incident_prefix + parent.id
            elif not parent.trigger.is_by_hand:
                return None
    fork_commit = _inherit_fork_commit(tx, child, parent)
    due_at = tx.now + after.delay if after.delay else tx.now
    run = fast_replace(
        Run.for_task(child, Trigger.CHAIN, parent.task, due_at, tx.now),
        parent=parent.id,
        key=key,
        start_at=due_at if after.delay else None,
        timed_at=tx.now if after.delay else None,
        start_by=due_at + child.definition.grace_off_schedule,
        reserved_for=choose_worker_for_child(tx, child, parent.reserved_for),
        extras=RunExtras(incidents=incidents, fork_commit=fork_commit) if incidents or fork_commit else NO_EXTRAS,
    )
    recovered = _find_recovered_task(tx, incidents) if child.definition.approval else None
    return _finish_as_withdrawn(tx, run, recovered) if recovered else run


def _inherit_fork_commit(tx: Transaction, child: Task, parent: Run) -> str | None:
    """Return the fork's commit that the parent worked on, if the child starts from its parent's commits."""
    if not (parent.extras.fork_commit and (own := child.definition.repository) and own.from_parent):
        return None
    source = tx.tasks.get_revision(parent.task_id, parent.revision).definition.repository
    return parent.extras.fork_commit if source and source.has_source_of(own) else None


def _has_used_its_turn(earlier: Run | None) -> bool:
    """Whether a child's earlier run for an incident counts as its one run for that incident.

    A run that the gate turned away does not. But one that a person refused, or left to lapse, is not put to them again.
    """
    if earlier is None or earlier.outcome is None:
        return earlier is not None
    return earlier.attempts > 0 or earlier.outcome.reason in (
        Reason.REJECTED,
        Reason.APPROVAL_TIMEOUT,
        Reason.REQUESTED,
    )


def _find_recovered_task(tx: Transaction, incidents: tuple[tuple[str, str], ...]) -> Task | None:
    """Return a task whose incident, among these pairs of task id and incident id, is over."""
    tasks = tx.tasks.get_by_ids({task_id for task_id, _ in incidents})
    recovered = (
        tasks[task_id]
        for task_id, incident_id in incidents
        if not (current := tasks[task_id].incident) or current.id != incident_id
    )
    return next(recovered, None)


def _finish_as_withdrawn(tx: Transaction, run: Run, recovered: Task) -> Run:
    outcome = Outcome(Reason.SUPERSEDED, f"{recovered.name} has recovered.", advice="There is nothing to do.")
    return run.as_finished(outcome, tx.now)
