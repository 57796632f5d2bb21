"""The use case behind `remit why`: explains in plain words why a task last ran or did not, and what happens next."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from remit.control import halt
from remit.control.address import is_server_listening
from remit.control.queries.inspect import update_names_in_advice
from remit.control.queries.workers import explain_blocked_runs, explain_lack_of_scheduler
from remit.control.session import Session, needs, require_applied
from remit.model.access.actor import Scope
from remit.model.advice import Advice, Command, linked_step, next_step, timestamp
from remit.model.github.poll import Poll
from remit.model.ids import shorten_id
from remit.model.messages.approval_request import describe_event
from remit.model.messages.next_start import describe_choice
from remit.model.outcome import Reason, Status
from remit.model.outcome_advice import describe_outcome
from remit.model.rules.chains import explain_why_child_is_not_fired
from remit.model.rules.gate import DAY, UNATTENDED_AFTER, check_daily_limits, compute_reservation
from remit.model.run import Run, Trigger
from remit.model.task import State, Task
from remit.model.task_options import NextRun
from remit.model.text.durations import format_duration
from remit.schedule.due import is_spent
from remit.store import Transaction
from remit.transitions.gate_load import read_gate_load
from remit.transitions.late_runs import explain_lack_of_worker
from remit.transitions.pattern_search import PatternSearcher, SearchTooSlow
from remit.transitions.polls import is_polled

_RECENT_RUNS = 200
"""How many of a task's latest runs are searched."""
_PARENT_STATES = {
    State.ENABLED: None,
    State.DRAFT: "is a draft",
    State.READY: "is not enabled, so it runs only by hand",
    State.NEEDS_ATTENTION: "has stopped",
}


@dataclass(frozen=True)
class TaskExplanation:
    """Sentences about a task: its `last` finished run, the runs that are live `now`, and what comes `next`."""

    task: Task
    last: list[str]
    now: list[str]
    next: list[str]


@needs(Scope.READ)
def explain_task(session: Session, name: str) -> TaskExplanation:
    with session.store.read() as tx:
        task = require_applied(session.find_task(tx, name)).as_of(tx.now)
        recent = update_names_in_advice(tx, tx.runs.list_newest(task.owner, _RECENT_RUNS, task.id))
        after = task.definition.after
        parent = tx.tasks.get_by_names(task.owner, [after.task]).get(after.task) if after else None
        last = [
            *_describe_last_runs([run for run in recent if run.outcome and not run.is_trial]),
            *(_explain_not_fired(tx, task, parent, recent) if parent else ()),
        ]
        live = tx.runs.list_live_for_task(task.id)
        obstacles = explain_blocked_runs(tx, live)
        now = [_describe_live_run(session, tx, run, obstacles.get(run.id)) for run in live]
        # What holds up a queued run would hold up the next one too, and is said only once.
        coming = [line for line in _describe_next(session, tx, task, parent, recent) if line not in obstacles.values()]
        return TaskExplanation(task, last, now, coming)


def _describe_last_runs(finished: list[Run]) -> Iterator[str]:
    if not finished:
        yield "It has no finished run."
        return
    yield _describe_finished_run(latest := finished[0], finished)
    if not latest.attempts and (ran := next((run for run in finished if run.attempts), None)):
        yield "The last that did start: " + _describe_finished_run(ran, finished)


def _describe_finished_run(run: Run, recent: list[Run]) -> str:
    """Say what started a finished run, and how it ended."""
    causes = {
        Trigger.SCHEDULE: "was its slot at " + _local_time(run.due_at),
        Trigger.MANUAL: f"was asked for by {run.origin} at " + _local_time(run.created_at),
        Trigger.LEARN: f"was asked for by {run.origin} at " + _local_time(run.created_at) + ", to learn from",
        Trigger.RECOVERY: f"was asked for by {run.origin}, for the missed slot at " + _local_time(run.due_at),
        Trigger.REPLY: f"was a reply to run {shorten_id(run.parent or '')} by {run.origin} at "
        + _local_time(run.created_at),
        Trigger.CHAIN: f"followed run {shorten_id(run.parent or '')} of {run.origin} at " + _local_time(run.created_at),
    }
    cause = causes.get(run.trigger) or f"was fired by {describe_event(run)} at " + _local_time(run.created_at)
    if run.trigger is Trigger.SCHEDULE and (chooser := _find_chooser(recent, run.due_at)):
        cause += f", which run {shorten_id(chooser.id)} chose"
    tries = f" after {run.attempts} attempts" if run.attempts > 1 else ""
    ended = run.status if run.status in (Status.SUCCEEDED, Status.FAILED) else f"was {run.status}"
    reason = f" ({run.outcome.reason.word})" if run.outcome and run.outcome.reason else ""
    message = " " + run.message if run.message else ""
    return Advice(f"Run {shorten_id(run.id)} ", cause, f", and {ended}{reason}{tries}.", message)


def _find_chooser(recent: list[Run], slot: datetime) -> Run | None:
    """Return the run that chose this slot, or None if the schedule named it."""
    return next((run for run in recent if run.outcome and (start := run.outcome.next_start) and start.at == slot), None)


def _explain_next_slot(bounds: NextRun, slot: datetime, recent: list[Run]) -> Iterator[str]:
    """Say whether a run or the schedule set the next slot of a task that has `next_run`, and why."""
    if chooser := _find_chooser(recent, slot):
        yield f"Run {shorten_id(chooser.id)} chose that: it {describe_choice(chooser)}. Until then its schedule waits."
        return
    yield f"That comes from its schedule, which holds until a run chooses a wait {bounds.in_words}."
    if last := next((run for run in recent if run.outcome and run.attempts), None):
        name, chosen = f"Run {shorten_id(last.id)}", last.outcome and last.outcome.next_start
        if not chosen:
            yield f"{name} chose none."
        elif not chosen.at:
            yield f"{name} {describe_choice(last)}."
        elif not any(run.due_at >= chosen.at and run.trigger is Trigger.SCHEDULE for run in recent):
            since = ", but the task has since been stopped, or the clock set back."
            yield f"{name} chose " + _local_time(chosen.at) + since


def _explain_not_fired(tx: Transaction, task: Task, parent: Task, recent: list[Run]) -> Iterator[str]:
    """Say why the last run of a task's parent did not start the task. Yields nothing if it did."""
    last, after = next(iter(tx.runs.list_recent_executed(parent.id, 1)), None), task.definition.after
    if not (last and last.outcome and last.finished_at and after) or any(run.parent == last.id for run in recent):
        return
    if last.trigger is Trigger.LEARN:
        yield f"Run {shorten_id(last.id)} of {parent.name} did not fire it: that run was only to learn from."
        return
    # The task may have been changed since, so the run is judged by the revision that it met.
    then = tx.tasks.find_revision_at(task.id, last.finished_at)
    after = then.definition.after if then else None
    names = {parent.name, *(former.name for former in tx.renames.list_for_tasks({parent.id}))}
    if not after or after.task not in names:
        cause = f"ran after {after.task}" if after else "did not run after it" if then else "did not exist"
        yield f"Run {shorten_id(last.id)} of {parent.name} did not fire it: this task {cause} then."
        return
    summary = last.outcome.summary
    output = cache(lambda: tx.run_files.read_output(last.id, summary))
    try:
        reason = explain_why_child_is_not_fired(after, last.status, output, PatternSearcher())
    except SearchTooSlow:
        reason = None
    incident = (parent.id, parent.incident.id) if parent.incident else None
    if not reason and any(incident in run.extras.incidents for run in recent):
        reason = "this task has had its turn for that incident, which lasts until the next success"
    yield f"Run {shorten_id(last.id)} of {parent.name} did not fire it: {reason or 'this task was not enabled then'}."


def _describe_live_run(session: Session, tx: Transaction, run: Run, obstacle: str | None) -> str:
    """Say what a live run is doing or waiting for. `obstacle` is why it cannot start, if no worker can take it."""
    name = f"{'Trial' if run.is_trial else 'Run'} {shorten_id(run.id)}"
    if run.awaits_approval:
        allow = next_step("To allow it", Command("allow", shorten_id(run.id)))
        return f"{name} waits for approval until " + _local_time(run.start_by) + ". " + allow
    if session.is_abandoned(tx, run) and run.is_executing:
        return f"{name} has lost its worker. " + linked_step("The next one will see to it", Command("tick"))
    if run.awaits_answer:
        see_inbox = linked_step("The question is in", Command("inbox"), on_page="The question is in the inbox")
        return f"{name} waits for an answer until " + _local_time(run.start_by) + ". " + see_inbox
    if obstacle:
        return f"{name} is queued. " + obstacle
    if run.so_far and not run.is_executing:
        attempt = f". Attempt {run.attempts}: " + describe_outcome(run.so_far)
        return f"{name} is tried again at " + _local_time(run.start_at) + attempt
    if run.status is Status.QUEUED:
        if run.start_at and run.start_at > tx.now:
            return f"{name} starts at " + _local_time(run.start_at) + "."
        return f"{name} is queued, and waits its turn."
    return f"{name} has been running since " + _local_time(run.started_at) + "."


def _explain_state(task: Task, now: datetime) -> str:
    """Say why a task that is not enabled does not run by itself."""
    reason = {"requested": "by a person", "failures": "after failures in a row"}.get(task.state_reason or "")
    reason, resume = reason or task.state_reason, Command("resume", task.name)
    match task.state:
        case State.DRAFT:
            return "It is a draft, so it cannot run, even by hand. " + next_step("To review it", task.approve_command)
        case State.READY | State.PAUSED if is_spent(task.definition, now):
            run = next_step("To run it now", Command("run", task.name))
            return "Its time has passed, so it runs only by hand until you give it a new schedule. " + run
        case State.READY:
            enable = next_step("To enable it", Command("enable", task.name))
            return "It is approved but not enabled, so it runs only by hand. " + enable
        case State.PAUSED:
            return f"It is paused ({reason}), so it runs only by hand. " + next_step("To go on", resume)
        case State.NEEDS_ATTENTION if task.state_reason == Reason.SCRIPT_CHANGED:
            return "It has stopped, since a script has changed. " + next_step("To go on", Command("approve", task.name))
        case State.NEEDS_ATTENTION:
            return f"It has stopped ({reason}); the inbox says how to mend it. " + next_step("Then", resume)
        case State.COMPLETED:
            return "Its one slot has been fired, so its schedule is spent."
    return "It has been deleted, and will not run again."


def _describe_poll(poll: Poll) -> str:
    at = poll.polled_at
    last = "It last polled GitHub at " + _local_time(at) + "." if at else "It has yet to poll GitHub."
    return last + (" Its last try failed. " + poll.error if poll.error else "")


def _describe_next(
    session: Session, tx: Transaction, task: Task, parent: Task | None, recent: list[Run]
) -> Iterator[str]:
    """Say when and how a task will next run, and what stands in its way."""
    definition = task.definition
    if halted := tx.halts.get_current():
        yield halt.describe_halt_with_advice(halted, session.actor)
    if definition.runs_on and (obstacle := explain_lack_of_worker(tx, tx.workers.list_all(), definition.runs_on)):
        yield obstacle
    if task.learns_next:
        yield "Its next run is watched, to learn the permissions that it needs."
    if task.state is not State.ENABLED:
        yield _explain_state(task, tx.now)
        return
    if task.next_run_at:
        slot, is_overdue = _local_time(task.next_run_at), tx.now - task.next_run_at > UNATTENDED_AFTER
        yield "Its slot at " + slot + " has passed with no run." if is_overdue else "Its next slot is at " + slot + "."
        if definition.next_run:
            yield from _explain_next_slot(definition.next_run, task.next_run_at, recent)
        if definition.jitter and not _find_chooser(recent, task.next_run_at):
            yield f"Its `jitter` makes each slot up to {format_duration(definition.jitter)} later than its schedule."
    if after := definition.after:
        state = _PARENT_STATES.get(parent.state, f"is {parent.state}") if parent else "has been deleted"
        yield f"It runs after {after.task}, {after.condition_in_words}." + (
            f" But {after.task} {state}." if state else ""
        )
    if events := definition.events_in_words:
        line = f"It runs {events}."
        if is_polled(tx, task) and (poll := tx.polls.get(task.id)):
            line += " " + _describe_poll(poll)
        elif not tx.webhook_secrets.get_for_task(task):
            line += " " + linked_step("But it has no secret, so none is taken", Command("webhook", task.name))
        yield line
    if not definition.starts_by_itself:
        yield linked_step("It has no schedule, so it runs only by hand", Command("run", task.name))
    if definition.approval:
        yield "Each run waits for a person to allow it."
    if definition.is_metered:
        load = read_gate_load(tx, task, None, session.config)
        if excess := check_daily_limits(definition, load, compute_reservation(None, definition)):
            oldest = tx.starts.get_oldest_time(None if load.starts == 0 else task.id, tx.now)
            expiry = " The oldest start stops counting at " + _local_time(oldest + DAY) + "." if oldest else ""
            yield f"A run would be skipped now. {excess.detail}" + expiry
    if task.check_at:
        yield "If it has no success by " + _local_time(task.check_at) + ", you will be told."
    if definition.starts_by_itself and (obstacle := explain_lack_of_scheduler(tx)):
        yield obstacle
    elif definition.takes_events and not is_server_listening(session):
        yield "No server is listening, so no event can arrive. See [api] in config.toml."


def _local_time(instant: datetime | None) -> str:
    assert instant
    return timestamp(instant)
