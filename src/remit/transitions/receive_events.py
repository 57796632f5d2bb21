"""Turns an event from a webhook or a poll into a run, once its task's filters and the limits have been checked.

The event's body is stored before its run is committed, and so before the event is acknowledged.
"""

from collections.abc import Callable
from dataclasses import dataclass

from remit.model.advice import Command, linked_step
from remit.model.errors import Refused, TooMany
from remit.model.events import IncomingEvent
from remit.model.fast_dataclass import fast_replace
from remit.model.github.filters import REPLY
from remit.model.ids import new_id
from remit.model.limits import EVENTS_A_DAY, EVENTS_KEPT, EVENTS_KEPT_BYTES, LIVE_RUNS, MIB
from remit.model.outcome import Reason
from remit.model.rules.gate import DAY
from remit.model.run import Run, RunExtras
from remit.model.task import State, Task
from remit.store import Store, Transaction
from remit.transitions.create_runs import gate_new_runs, record_fired_runs
from remit.transitions.finish_runs import apply_consequences
from remit.transitions.pull_requests import find_pull_request_run
from remit.transitions.replies import continue_conversation, find_run_to_continue

_RETRY_SECONDS = 60


@dataclass(frozen=True)
class EventResult:
    """What became of an event: it made a new run, repeated an earlier run's event, or was ignored and has no run."""

    run: Run | None
    is_new: bool = False
    why_ignored: str | None = None


@dataclass(frozen=True)
class _PlannedRun:
    """The run that an event would make, which has been through the gate but is not stored yet."""

    run: Run
    task: Task
    displaced: list[str]
    """The ids of the finished runs whose events' bodies are removed to make room for this one."""


def take_event(
    store: Store,
    arrival: IncomingEvent,
    load_task: Callable[[Transaction], Task],
    charge: Callable[[int], None] = lambda _: None,
) -> EventResult:
    """Make an event's run. Raises Refused if the task cannot take it now.

    `load_task` reads the task afresh. `charge` is given the number of bytes that are about to be stored, and may raise.
    """
    run_id = new_id()
    # A read comes first, so that a repeated, filtered or refused event never takes the write lock or the disk.
    with store.read() as tx:
        plan = _plan_run(tx, load_task(tx), arrival, run_id)
    charge(0 if isinstance(plan, EventResult) else len(arrival.body))
    if isinstance(plan, EventResult):
        return plan
    with store.run_files.stage_event(run_id, arrival.body) as keep, store.write() as tx:
        if isinstance(plan := _plan_run(tx, load_task(tx), arrival, run_id, plan.task), EventResult):
            return plan
        _record_run(tx, plan, arrival)
        if plan.run.status.is_live:
            keep(tx)
    store.run_files.remove_events(plan.displaced)
    return EventResult(plan.run, is_new=True)


def _plan_run(
    tx: Transaction, task: Task, arrival: IncomingEvent, run_id: str, filtered_for: Task | None = None
) -> _PlannedRun | EventResult:
    """Decide what an event leads to, without writing. `filtered_for` is a task whose filters it has already passed."""
    # Filters can be slow, so they are tried again under the lock only if they have changed.
    github = None if filtered_for and filtered_for.revision == task.revision else task.definition.github
    if existing := _find_earlier_run(tx, task, arrival):
        return EventResult(existing)
    if arrival.github_event and github and (why := github.explain_mismatch(arrival.github_event)):
        return EventResult(None, why_ignored=why)
    if (event := arrival.github_event) and task.definition.is_on_github and event.lacks_fork_commit:
        return EventResult(None, why_ignored="It may come from a fork, and names no commit.")
    if (task.resumes_to or task.state) in (State.DRAFT, State.READY):
        fix = Command("enable", task.name) if task.grant else task.approve_command
        raise Refused(
            f"{task.name} is not enabled. " + linked_step("Send the event again after", fix), code="not-enabled"
        )
    count, first = tx.events.count_in_last_day(task.id, tx.now)
    if count >= EVENTS_A_DAY:
        raise TooMany(
            f"A task takes at most {EVENTS_A_DAY:,} events in 24 hours.", (first + DAY - tx.now).total_seconds()
        )
    run = Run.for_task(task, arrival.trigger, arrival.origin, tx.now, tx.now)
    run = fast_replace(run, id=run_id, key=arrival.key, start_by=tx.now + task.definition.grace_off_schedule)
    [run] = gate_new_runs(tx, [_add_github_details(tx, run, task, arrival)], {task.id: task})
    # A full queue soon empties, so the sender is told to try again.
    if run.outcome and run.outcome.reason is Reason.OVERLAP and len(tx.runs.list_live_for_task(task.id)) >= LIVE_RUNS:
        raise TooMany(f"{LIVE_RUNS} runs of {task.name} are waiting. Send the event again later.", _RETRY_SECONDS)
    return _PlannedRun(run, task, _choose_displaced(tx, task, len(arrival.body)) if run.status.is_live else [])


def _find_earlier_run(tx: Transaction, task: Task, arrival: IncomingEvent) -> Run | None:
    """Return the run that the event has had already: under its key, or by the other of a webhook and a poll."""
    if arrival.key and (existing := tx.runs.find_key_holder(task.id, arrival.key)):
        return existing
    if not ((event := arrival.github_event) and event.identity):
        return None
    runs = tx.runs.get_by_ids(tx.events.list_runs_of(task.id, event.identity, event.happened_at)).values()
    return next((run for run in runs if arrival.has_other_source(run.key) and run.holds_its_key), None)


def _add_github_details(tx: Transaction, run: Run, task: Task, arrival: IncomingEvent) -> Run:
    """Give a run the fork's commit that it works on, or make it the reply to the run that opened its pull request."""
    if not ((event := arrival.github_event) and task.definition.is_on_github):
        return run
    if event.is_fork is not False:
        return fast_replace(run, extras=RunExtras(fork_commit=event.commit))
    if not (event.event == REPLY and event.number and event.subject and arrival.comment):
        return run
    pusher = find_pull_request_run(tx, task.id, event.number)
    if pusher and (earlier := find_run_to_continue(tx, pusher, task, event.subject)):
        run = continue_conversation(run, earlier, arrival.comment.text)
    return fast_replace(run, extras=fast_replace(run.extras, subject=event.subject, commenter=arrival.comment.author))


def _choose_displaced(tx: Transaction, task: Task, size: int) -> list[str]:
    """Choose the oldest stored bodies to remove so that one of `size` bytes fits, and return their runs' ids."""
    (count, used), removable = tx.events.count_kept_bodies(task.id), tx.events.iter_removable_bodies(task.id)
    displaced: list[str] = []
    while count - len(displaced) >= EVENTS_KEPT or used + size > EVENTS_KEPT_BYTES:
        if (oldest := next(removable, None)) is None:
            problem = f"The events that wait for {task.name} fill its {EVENTS_KEPT_BYTES // MIB} MiB."
            raise TooMany(f"{problem} Send this one again later.", _RETRY_SECONDS)
        displaced.append(oldest[0])
        used -= oldest[1]
    return displaced


def _record_run(tx: Transaction, plan: _PlannedRun, arrival: IncomingEvent) -> None:
    run, tasks = plan.run, {plan.task.id: plan.task}
    if run.awaits_approval:
        run = fast_replace(run, extras=fast_replace(run.extras, excerpt=arrival.excerpt))
    record_fired_runs(tx, [run], tasks)
    tx.events.mark_bodies_removed(plan.displaced)
    tx.events.add(run, arrival.name, len(arrival.body), arrival.github_event)
    apply_consequences(tx, [run], tasks)
    tx.should_wake_workers = True
