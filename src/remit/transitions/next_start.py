"""Moves a task's next slot to the time that a run has chosen, within the bounds of its `next_run`."""

from remit.model.errors import BadInput
from remit.model.fast_dataclass import fast_replace
from remit.model.ids import shorten_id
from remit.model.outcome import Outcome, Reason
from remit.model.rules.consequences import update_task_state
from remit.model.run import Run
from remit.model.task import State, Task
from remit.store import Transaction
from remit.transitions.create_runs import make_due_runs
from remit.transitions.finish_runs import apply_consequences

_ENDED_BY_ITSELF = (None, Reason.NOTHING_TO_DO, Reason.EXIT_CODE, Reason.AGENT_FAILED, Reason.PRECHECK_FAILED)
"""The endings that a run gives itself. With any other, it chose its time without knowing how it would end."""


def apply_next_start(tx: Transaction, run: Run, task: Task) -> tuple[Run, Task]:
    """Act on the choice of a run that has just finished, and is yet to be stored.

    Return the run with what came of its choice, and the task as it is now stored.
    """
    outcome, bounds = run.outcome, task.definition.next_run
    assert outcome and outcome.next_start
    if why_not := _explain_why_it_does_not_count(tx, run, outcome, task):
        chosen = fast_replace(outcome.next_start, why_not=why_not)
    else:
        assert bounds
        chosen = fast_replace(outcome.next_start, at=tx.now + bounds.clamp(outcome.next_start.asked))
        task = _record_due_slots(tx, run, task).with_next_slot(chosen.at, tx.now)
        tx.tasks.save([task])
        tx.should_wake_workers = True  # a server may be asleep until a later slot
    return fast_replace(run, outcome=fast_replace(outcome, next_start=chosen)), task


def _explain_why_it_does_not_count(tx: Transaction, run: Run, outcome: Outcome, task: Task) -> str | None:
    if run.trigger.has_own_grant:
        return "the run was a trial" if run.is_trial else "it was only a trial, or a run to learn from"
    if run.revision != task.revision.number:
        return "the task had changed"
    if outcome.reason and outcome.reason not in _ENDED_BY_ITSELF:
        return f"the run ended as {outcome.status} ({outcome.reason.word})"
    if task.as_of(tx.now).state is not State.ENABLED:
        return "the task was not enabled"
    if update_task_state(task, run, outcome, tx.now).state is not State.ENABLED:
        return "this failure paused the task"
    return None


def _record_due_slots(tx: Transaction, chooser: Run, task: Task) -> Task:
    """Account for the slots that are due and that no scheduler has fired yet. Return the task as that leaves it."""
    try:
        due = tx.runs.filter_unused_slots(make_due_runs(tx, task))
    except BadInput:
        return task  # A schedule that can no longer be read names no slots.
    replaced = Outcome(
        Reason.SUPERSEDED,
        f"Run {shorten_id(chooser.id)} chose the next start before this slot was fired.",
        advice="Nothing is wrong.",
    )
    tx.runs.add([run if run.outcome else run.as_finished(replaced, tx.now) for run in due])
    return apply_consequences(tx, [run for run in due if run.outcome], {task.id: task}).get(task.id, task)
