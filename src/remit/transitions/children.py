"""Fires the tasks that follow a finished run."""

from collections.abc import Callable
from functools import cache

from remit.model.access.actor import SCHEDULER
from remit.model.advice import THIS_TASK, Command, linked_step
from remit.model.chains import why_not_fired
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import Outcome, Reason, Status
from remit.model.run import NO_STORY, Run, RunExtras, Trigger
from remit.model.task import Incident, State, Task
from remit.store import Transaction
from remit.transitions.create_runs import gated, record_fired
from remit.transitions.notices import stop_asking
from remit.transitions.pattern_search import SECONDS, Searcher, TooSlow
from remit.transitions.pin_to_worker import for_child

CHAIN_KEY = "after:"

_TOO_SLOW = Outcome(
    Reason.PRECHECK_FAILED,
    f"Its parent's output could not be searched for its pattern, and its siblings', within {SECONDS} s.",
    advice=linked_step("Make `matches` simpler, or the output shorter", Command("edit", THIS_TASK)),
)


def fire_children(tx: Transaction, parent: Run, task: Task) -> tuple[list[Run], dict[str, Task]]:
    """The new runs, and their tasks. `task` is the parent's, with what its run has led to."""
    assert parent.outcome
    summary = parent.outcome.summary
    output = cache(lambda: tx.run_files.read_output(parent.id, summary))
    # One that has never been enabled has no triggers, and so nothing to account for.
    children = {each.id: each for each in tx.tasks.list_children(task) if each.state not in (State.DRAFT, State.READY)}
    search = Searcher()
    called = [run for child in children.values() if (run := _if_it_follows(tx, child, parent, task, output, search))]
    fired = gated(tx, called, children)
    record_fired(tx, fired, children)
    tx.should_wake_workers |= any(run.status.is_live for run in fired)
    return fired, children


def withdraw_approvals(tx: Transaction, task: Task, incident: Incident) -> None:
    """Once the trouble is over, nobody should be asked to allow its cure."""
    caused = [
        run for run in tx.runs.list_live(Status.WAITING, Status.QUEUED) if (task.id, incident.id) in run.story.incidents
    ]
    tasks = tx.tasks.get_by_ids({run.task_id for run in caused})
    for run in caused:
        if tasks[run.task_id].definition.approval and not run.story.count("allowed"):
            tx.runs.save([_withdrawn(tx, run, task)])
            stop_asking(tx, run, SCHEDULER)


def _if_it_follows(
    tx: Transaction, child: Task, parent: Run, task: Task, output: Callable[[], str], search: Searcher
) -> Run | None:
    assert child.definition.after
    try:
        is_passed_over = why_not_fired(child.definition.after, parent.status, output, search)
    except TooSlow:
        run = _called_for(tx, child, parent, None)
        return run.finished(_TOO_SLOW, tx.now, manifest=child.source) if run and not run.outcome else run
    return None if is_passed_over else _called_for(tx, child, parent, task.incident)


def _called_for(tx: Transaction, child: Task, parent: Run, incident: Incident | None) -> Run | None:
    after, key, incidents = child.definition.after, CHAIN_KEY + parent.id, parent.story.incidents
    assert after
    if incident and parent.status.is_failure:
        incidents = (*incidents, (parent.task_id, incident.id))
        if after.on == "failure" and not after.each:
            if not _has_had_its_turn(tx.runs.find_latest_by_key_prefix(child.id, once := f"{CHAIN_KEY}{incident.id}:")):
                key = once + parent.id
            elif not parent.trigger.is_by_hand:
                return None
    due_at = tx.now + after.delay if after.delay else tx.now
    run = fast_replace(
        Run.of(child, Trigger.CHAIN, parent.task, due_at, tx.now),
        parent=parent.id,
        key=key,
        start_at=due_at if after.delay else None,
        timed_at=tx.now if after.delay else None,
        start_by=due_at + child.definition.grace_off_schedule,
        reserved_for=for_child(tx, child, parent.reserved_for),
        story=RunExtras(incidents=incidents) if incidents else NO_STORY,
    )
    recovered = _recovered(tx, incidents) if child.definition.approval else None
    return _withdrawn(tx, run, recovered) if recovered else run


def _has_had_its_turn(earlier: Run | None) -> bool:
    """Not if the gate turned it away. But one that a person refused, or left to lapse, is not put to them again."""
    if earlier is None or earlier.outcome is None:
        return earlier is not None
    return earlier.attempts > 0 or earlier.outcome.reason in (
        Reason.REJECTED,
        Reason.APPROVAL_TIMEOUT,
        Reason.REQUESTED,
    )


def _recovered(tx: Transaction, incidents: tuple[tuple[str, str], ...]) -> Task | None:
    tasks = tx.tasks.get_by_ids({task_id for task_id, _ in incidents})
    over = (tasks[id_] for id_, incident in incidents if not (now := tasks[id_].incident) or now.id != incident)
    return next(over, None)


def _withdrawn(tx: Transaction, run: Run, recovered: Task) -> Run:
    why = Outcome(Reason.SUPERSEDED, f"{recovered.name} has recovered.", advice="There is nothing to do.")
    return run.finished(why, tx.now)
