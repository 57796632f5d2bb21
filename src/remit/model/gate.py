"""The one gate. Every run passes it when it is fired, and again in the transaction that starts each attempt."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from remit.model.advice import THIS_RUN, THIS_TASK, Command, inline_step, linked_step, next_step
from remit.model.definition import AgentWork, Definition
from remit.model.fast_dataclass import fast_replace
from remit.model.limits import LIVE_RUNS
from remit.model.outcome import Outcome, Reason, Status
from remit.model.outcome_advice import happened
from remit.model.run import Run, Trigger
from remit.model.task import State, Task
from remit.model.text.formats import dollars

UNATTENDED = timedelta(seconds=10)
"""A scheduler acts on a deadline well within this. Anything left longer had no scheduler."""
LEAD = timedelta(milliseconds=10)
"""How long before its slot a run may be recorded and claimed. It is made ready, and starts on the slot."""
DAY = timedelta(hours=24)

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Load:
    """What a start would add to."""

    running: int = 0
    """The task's other runs that have begun and not finished."""
    is_behind: bool = False
    """An older run of the task is ready to start."""
    pool_is_full: bool = False
    starts: int = 0
    """In the last day, as are the sums. In those, a live attempt counts for all that it may spend."""
    spent: float = 0.0
    spent_by_all: float = 0.0
    budget_of_all: float | None = None


def at_firing(
    run: Run,
    task: Task,
    now: datetime,
    *,
    live: int,
    ahead: int,
    halted: bool,
    used: Load = Load(),
    unstarted: Sequence[Run] = (),
) -> Run:
    """`live`: the task's other live runs. `ahead`: those of them that would run before this one, or beside it.
    `unstarted` are those ahead that are still queued for their first attempt.

    `used` is weighed before a person is asked, so that nobody allows a run only to see it skipped.
    """
    if (run := while_waiting(run, task, now)).outcome:
        return run
    definition = task.definition
    if halted:
        return run.finished(Outcome(Reason.HALTED), now)
    if live >= LIVE_RUNS:
        return run.finished(Outcome(Reason.OVERLAP, f"{LIVE_RUNS} of its runs were already waiting."), now)
    if definition.overlap != "queue" and not run.start_at and ahead >= definition.concurrency:
        return run.finished(_behind(run, ahead, unstarted, definition), now, manifest=task.source)
    if run.start_at or not definition.approval:
        return run
    if excess := over_allowance(definition, used, reservation(run, definition)):
        return _turned_away(run, task, excess, now)
    return _held_if_need_be(run, task, now)


def while_waiting(run: Run, task: Task, now: datetime) -> Run:
    """The run as it was if its task, its grant and the time still let it start; else finished, with the reason."""
    reason = None if run.is_executing or not run.status.is_live else _objection(run, task, now)
    if reason is Reason.NO_CAPACITY and (label := task.definition.runs_on):
        detail = f"No worker with the label {label} took it within its grace " + inline_step(
            "(to add one: {}).", Command("worker", options=f"--label {label}")
        )
        return _turned_away(
            run,
            task,
            Outcome(reason, detail, advice=next_step("To run it now", Command("run", THIS_TASK, options="--missed"))),
            now,
        )
    return _turned_away(run, task, Outcome(reason), now) if reason else run


def at_start(run: Run, task: Task, load: Load, now: datetime) -> Run | None:
    """Running if it may start, and None if it keeps its place in the queue. Else finished, or waiting for a person."""
    if (run := while_waiting(run, task, now)).outcome:
        return run
    definition = task.definition
    # A retry has kept its place among its task's runs, and needs only one in its pool.
    is_crowded = not run.attempts and load.running >= definition.concurrency
    if is_crowded or load.pool_is_full:
        # What has begun, or has been allowed by a person, is not dropped for want of room.
        if definition.overlap == "queue" or run.attempts or run.story.count("allowed"):
            return None
        full = Outcome(Reason.CONCURRENCY, f"The pool {definition.pool} was full.")
        return run.finished(_crowded(definition) if is_crowded else full, now, manifest=task.source)
    if load.is_behind and not run.attempts and definition.overlap != "skip":
        return None
    if excess := over_allowance(definition, load, reservation(run, definition)):
        return _turned_away(run, task, excess, now)
    run = _held_if_need_be(run, task, now)
    return run if run.awaits_approval else run.started(task.require_grant(now), now)


def reservation(run: Run | None, definition: Definition) -> float:
    """The most that its next attempt may spend."""
    spent = run.so_far.usage.cost or 0.0 if run and run.so_far else 0.0
    return max(0.0, definition.work.budget.run - spent) if isinstance(definition.work, AgentWork) else 0.0


def over_allowance(definition: Definition, load: Load, wanted: float) -> Outcome | None:
    if definition.daily_cap and load.starts >= definition.daily_cap:
        return Outcome(Reason.DAILY_CAP, f"It has reached its cap of {definition.daily_cap:,} in 24 hours.")
    if not isinstance(work := definition.work, AgentWork):
        return None
    for spent, budget, whose in (
        (load.spent, work.budget.day, "its `budget.day`"),
        (load.spent_by_all, load.budget_of_all, "the `[budget]` for all tasks in config.toml"),
    ):
        if budget is not None and spent + wanted > budget + _ROUNDING:
            used = f"{dollars(spent)} has been spent or reserved in 24 hours, and a run may cost {dollars(wanted)}"
            return Outcome(Reason.DAILY_BUDGET, f"{used}. That could pass {whose}, {dollars(budget)}.")
    return None


def _objection(run: Run, task: Task, now: datetime) -> Reason | None:
    if task.state is State.DELETED:
        return Reason.DELETED
    if task.state_reason == Reason.OWNER_DISABLED:
        return Reason.OWNER_DISABLED
    if run.revision != task.revision.number:
        return Reason.SUPERSEDED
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
    return Reason.SCHEDULER_DOWN if now - run.start_by > UNATTENDED else Reason.NO_CAPACITY


def _held_if_need_be(run: Run, task: Task, now: datetime) -> Run:
    if not task.definition.approval or run.story.count("allowed"):
        return run
    return run.held_for_approval(now + task.definition.approval_timeout, now)


def _behind(run: Run, ahead: int, unstarted: Sequence[Run], definition: Definition) -> Outcome:
    """A run that has yet to get a place is no overlap: the slot behind it is missed for want of one."""
    if ahead - len(unstarted) >= definition.concurrency:
        return _crowded(definition)
    if run.trigger is Trigger.SCHEDULE and any(each.trigger is Trigger.SCHEDULE for each in unstarted):
        detail = "The run of an earlier slot was still waiting for a place."
        return Outcome(
            Reason.NO_CAPACITY, detail, advice=next_step("To see what holds it up", Command("why", THIS_TASK))
        )
    return fast_replace(_crowded(definition), detail="An earlier run of it was still waiting to start.")


def _crowded(definition: Definition) -> Outcome:
    if definition.overlap == "skip":
        return Outcome(Reason.OVERLAP)
    return Outcome(Reason.CONCURRENCY, f"{definition.concurrency} of its runs were already going.")


def _turned_away(run: Run, task: Task, why: Outcome, now: datetime) -> Run:
    """A run that has had an attempt is not skipped: it ends as that attempt did."""
    if why.status is Status.MISSED and run.trigger is not Trigger.SCHEDULE:
        by_hand = next_step("To start it by hand", Command("run", THIS_TASK))
        event = "Send the event again. " + linked_step(
            "It is in", Command("webhook", THIS_TASK, options=f"--event {THIS_RUN}", needs_terminal=True)
        )
        why = fast_replace(why, advice=event if run.trigger.is_event else by_hand)
    elif why.reason in (Reason.DAILY_CAP, Reason.DAILY_BUDGET) and run.trigger.is_event:
        why = fast_replace(
            why,
            advice=linked_step(
                "Send the event again, with the same key, when there is room", Command("why", THIS_TASK)
            ),
        )
    if run.so_far is None:
        return run.finished(why, now, manifest=task.source)
    warning = "It was not tried again. " + happened(why)
    return run.finished(fast_replace(run.so_far, warnings=(*run.so_far.warnings, warning)), now, manifest=task.source)
