"""The gate: the rules that decide whether a run may start, must wait or ends without starting.

Every run passes the gate when it is fired, and again in the transaction that starts each attempt.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from remit.model.advice import THIS_RUN, THIS_TASK, Command, inline_step, linked_step, next_step
from remit.model.definition import AgentWork, Definition
from remit.model.fast_dataclass import fast_replace
from remit.model.limits import LIVE_RUNS
from remit.model.outcome import Outcome, Reason, Status
from remit.model.outcome_advice import describe_outcome
from remit.model.parameters import get_defaults
from remit.model.run import Run, Trigger
from remit.model.task import State, Task
from remit.model.text.formats import format_dollars

UNATTENDED_AFTER = timedelta(seconds=10)
"""A deadline that is overdue by more than this had no scheduler, since a scheduler acts well within it."""
SLOT_LEAD = timedelta(milliseconds=10)
"""How long before its slot a run may be recorded and claimed. It is made ready, and starts on the slot."""
DAY = timedelta(hours=24)

_ROUNDING = 1e-9


@dataclass(frozen=True)
class GateLoad:
    """What is already running and already spent, which the gate weighs a new start against."""

    running: int = 0
    """The task's other runs that have begun and not finished."""
    is_behind: bool = False
    """Whether an older run of the task is ready to start."""
    has_trial: bool = False
    """Whether another of the task's live runs is a trial."""
    pool_is_full: bool = False
    starts: int = 0
    """The task's starts in the last 24 hours."""
    spent: float = 0.0
    """The task's dollars in the last 24 hours. A live attempt counts for all that it may spend."""
    spent_by_all: float = 0.0
    """The same sum for all tasks, which `budget_of_all` limits."""
    budget_of_all: float | None = None


def gate_at_firing(
    run: Run,
    task: Task,
    now: datetime,
    *,
    live: int,
    ahead: int,
    halted: bool,
    used: GateLoad = GateLoad(),
    unstarted: Sequence[Run] = (),
) -> Run:
    """Return a new run as the gate leaves it: queued, waiting for approval, or finished with the reason.

    `live` counts the task's other live runs, and `ahead` those of them that would run before this one or beside it.
    `unstarted` are the runs ahead that are still queued for their first attempt.

    `used` is weighed before a person is asked, so that nobody allows a run only to see it skipped.
    """
    if (run := gate_waiting_run(run, task, now)).outcome:
        return run
    definition = task.definition
    if definition.parameters and not run.extras.parameters:
        run = run.with_parameters(get_defaults(definition.parameters))
    if halted:
        return run.as_finished(Outcome(Reason.HALTED), now)
    if live >= LIVE_RUNS:
        return run.as_finished(Outcome(Reason.OVERLAP, f"{LIVE_RUNS} of its runs were already waiting."), now)
    if definition.overlap != "queue" and not (run.start_at or run.is_trial) and ahead >= definition.concurrency:
        return run.as_finished(_make_behind_outcome(run, ahead, unstarted, definition), now, manifest=task.source)
    if run.start_at or not definition.approval or run.is_trial:
        return run
    if excess := check_daily_limits(definition, used, compute_reservation(run, definition)):
        return _turn_away(run, task, excess, now)
    return _hold_if_approval_needed(run, task, now)


def gate_waiting_run(run: Run, task: Task, now: datetime) -> Run:
    """Finish a waiting run, with the reason, if its task, its grant or the time no longer lets it start.

    Any other run is returned unchanged.
    """
    reason = None if run.is_executing or not run.status.is_live else _find_reason_to_end(run, task, now)
    if reason is Reason.NO_CAPACITY and (label := task.definition.runs_on):
        add_worker = inline_step("(to add one: {}).", Command("worker", options=f"--label {label}"))
        detail = f"No worker with the label {label} took it within its grace " + add_worker
        advice = next_step("To run it now", Command("run", THIS_TASK, options="--missed"))
        return _turn_away(run, task, Outcome(reason, detail, advice=advice), now)
    return _turn_away(run, task, Outcome(reason), now) if reason else run


def gate_at_start(run: Run, task: Task, load: GateLoad, now: datetime) -> Run | None:
    """Decide whether a queued run starts its next attempt.

    Return the run as running, as waiting for approval or as finished, or None if it keeps its place in the queue.
    For a run that has a grant of its own, `task` holds that grant.
    """
    if (run := gate_waiting_run(run, task, now)).outcome:
        return run
    if run.trigger.has_own_grant and not (task.grant and task.grant.run_id == run.id):
        return _turn_away(run, task, Outcome(Reason.GRANT_REVOKED), now)
    definition = task.definition
    # A retry has kept its place among its task's runs, and needs only one in its pool.
    is_crowded = not run.attempts and load.running >= definition.concurrency
    if is_crowded or load.pool_is_full:
        if waits_its_turn(run, definition, load.has_trial):
            return None
        pool_full = Outcome(Reason.CONCURRENCY, f"The pool {definition.pool} was full.")
        return run.as_finished(
            _make_overlap_outcome(definition) if is_crowded else pool_full, now, manifest=task.source
        )
    if load.is_behind and not run.attempts and (definition.overlap != "skip" or load.has_trial):
        return None
    if excess := check_daily_limits(definition, load, compute_reservation(run, definition)):
        return _turn_away(run, task, excess, now)
    run = _hold_if_approval_needed(run, task, now)
    if run.awaits_approval:
        return run
    if task.learns_next and not run.attempts and not run.is_learning:
        run = run.with_event("watched", now)
    return run.as_running(task.require_grant(now), now)


def waits_its_turn(run: Run, definition: Definition, has_trial: bool) -> bool:
    """Whether a run that finds no room keeps its place in the queue, and is not skipped.

    What has begun, or has been allowed by a person, is not dropped. Nor does a trial cost its task a run.
    """
    is_wanted = bool(run.attempts or run.is_trial or run.extras.count("allowed"))
    return definition.overlap == "queue" or is_wanted or has_trial


def compute_reservation(run: Run | None, definition: Definition) -> float:
    """Return the most dollars that a run's next attempt may spend. With no run, that is a whole run's budget."""
    spent = run.so_far.usage.known_cost if run and run.so_far else 0.0
    return max(0.0, definition.work.budget.run - spent) if isinstance(definition.work, AgentWork) else 0.0


def check_daily_limits(definition: Definition, load: GateLoad, wanted: float) -> Outcome | None:
    """Return the outcome of a skip if one more start, costing `wanted` dollars, would pass a daily cap or budget."""
    if definition.daily_cap and load.starts >= definition.daily_cap:
        return Outcome(Reason.DAILY_CAP, f"It has reached its cap of {definition.daily_cap:,} in 24 hours.")
    if not isinstance(work := definition.work, AgentWork):
        return None
    for spent, budget, budget_name in (
        (load.spent, work.budget.day, "its `budget.day`"),
        (load.spent_by_all, load.budget_of_all, "the `[budget]` for all tasks in config.toml"),
    ):
        if budget is not None and spent + wanted > budget + _ROUNDING:
            total, cost = format_dollars(spent), format_dollars(wanted)
            used = f"{total} has been spent or reserved in 24 hours, and a run may cost {cost}"
            return Outcome(Reason.DAILY_BUDGET, f"{used}. That could pass {budget_name}, {format_dollars(budget)}.")
    return None


def _find_reason_to_end(run: Run, task: Task, now: datetime) -> Reason | None:
    if task.state is State.DELETED and not task.is_only_tried:
        return Reason.DELETED
    if task.state_reason == Reason.OWNER_DISABLED:
        return Reason.OWNER_DISABLED
    if run.revision != task.revision.number and not run.is_trial:
        return Reason.SUPERSEDED
    if not run.trigger.has_own_grant:  # that grant is checked at its start
        if task.grant is None:
            return Reason.GRANT_REVOKED
        if task.grant.has_expired(now):
            return Reason.GRANT_EXPIRED
    # A one-shot is completed from the moment its slot is fired.
    if not run.trigger.is_by_hand and task.state not in (State.ENABLED, State.COMPLETED):
        return Reason.PAUSED
    if run.start_by is None or now < run.start_by or (now == run.start_by and run.status is not Status.WAITING):
        return None
    if run.awaits_approval:
        return Reason.APPROVAL_TIMEOUT
    return Reason.SCHEDULER_DOWN if now - run.start_by > UNATTENDED_AFTER else Reason.NO_CAPACITY


def _hold_if_approval_needed(run: Run, task: Task, now: datetime) -> Run:
    if not task.definition.approval or run.extras.count("allowed") or run.trigger.has_own_grant:
        return run
    return run.as_awaiting_approval(now + task.definition.approval_timeout, now)


def _make_behind_outcome(run: Run, ahead: int, unstarted: Sequence[Run], definition: Definition) -> Outcome:
    """Return the outcome for a new run that other runs of its task are ahead of.

    A run that has yet to get a place is no overlap: the slot behind it is missed for lack of capacity.
    """
    if ahead - len(unstarted) >= definition.concurrency:
        return _make_overlap_outcome(definition)
    if run.trigger is Trigger.SCHEDULE and any(other.trigger is Trigger.SCHEDULE for other in unstarted):
        detail = "The run of an earlier slot was still waiting for a place."
        return Outcome(
            Reason.NO_CAPACITY, detail, advice=next_step("To see what holds it up", Command("why", THIS_TASK))
        )
    return fast_replace(_make_overlap_outcome(definition), detail="An earlier run of it was still waiting to start.")


def _make_overlap_outcome(definition: Definition) -> Outcome:
    if definition.overlap == "skip":
        return Outcome(Reason.OVERLAP)
    return Outcome(Reason.CONCURRENCY, f"{definition.concurrency} of its runs were already going.")


def _turn_away(run: Run, task: Task, outcome: Outcome, now: datetime) -> Run:
    """Finish a run that may not start. A run that has had an attempt is not skipped: it ends as that attempt did."""
    if outcome.status is Status.MISSED and run.trigger is not Trigger.SCHEDULE:
        by_hand = next_step("To start it by hand", Command("learn" if run.is_learning else "run", THIS_TASK))
        show_event = Command("webhook", THIS_TASK, options=f"--event {THIS_RUN}", needs_terminal=True)
        resend = "Send the event again. " + linked_step("It is in", show_event)
        outcome = fast_replace(outcome, advice=resend if run.trigger.is_event else by_hand)
    elif outcome.reason in (Reason.DAILY_CAP, Reason.DAILY_BUDGET) and run.trigger.is_event:
        resend = linked_step("Send the event again, with the same key, when there is room", Command("why", THIS_TASK))
        outcome = fast_replace(outcome, advice=resend)
    if run.so_far is None:
        return run.as_finished(outcome, now, manifest=task.source)
    warning = "It was not tried again. " + describe_outcome(outcome)
    return run.as_finished(
        fast_replace(run.so_far, warnings=(*run.so_far.warnings, warning)), now, manifest=task.source
    )
