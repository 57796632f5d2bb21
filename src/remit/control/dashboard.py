"""Read-only summaries for the web pages: the system's status, the dashboard, and spending by day.

None of these queries gets slower as an owner's history grows.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo

from remit import worker_wakeup
from remit.control.queries.trouble import TroubledTask, explain_trouble, list_troubled_tasks
from remit.control.runs.run_actions import RECOVERY_KEY_PREFIX
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.messages.settled_request import describe_decision, find_answer
from remit.model.notices import UNDISMISSABLE_KINDS, Halt, Notice, NoticeKind
from remit.model.outcome import ModelUsage, Status
from remit.model.rules.run_filter import get_day_bounds
from remit.model.run import Run
from remit.model.task import State, Task
from remit.runfiles.disk_space import DiskSpace, measure_disk
from remit.sandbox.policy.paths import can_enter
from remit.store import Transaction
from remit.transitions.settlements import find_settlement

_LIST_LENGTH = 5
"""How many items each of the dashboard's lists has."""
_KINDS_IN_THE_STATE = (
    NoticeKind.FAILURE,
    NoticeKind.MISSED,
    NoticeKind.LATE,
    NoticeKind.WATCHDOG,
    NoticeKind.ATTENTION,
)
"""The kinds of notice whose trouble a task's own state shows, for just as long as it lasts."""
_GOOD_NEWS = (NoticeKind.RESULT, NoticeKind.RECOVERY)
_TROUBLE_KINDS = set(NoticeKind) - {*UNDISMISSABLE_KINDS, *_KINDS_IN_THE_STATE, *_GOOD_NEWS, NoticeKind.REMINDER}


@dataclass(frozen=True)
class SystemStatus:
    """The state of the whole system, which the header of every page shows."""

    now: datetime
    has_scheduler: bool
    is_draining: bool
    halt: Halt | None
    unread: int
    """How many of the owner's notices have not been dismissed."""
    disk_space: DiskSpace


@dataclass(frozen=True)
class DashboardSummary:
    """The dashboard's summary of an owner's tasks: how many are in each state, and a few that matter most."""

    counts: Counter[State]
    trouble_count: int
    troubled: list[tuple[TroubledTask, str]]
    """The first few of the tasks that have some trouble, each with its cause."""
    notices: list[Notice]
    """The notices that wait for a decision, followed by those that report trouble which no task's state shows."""
    live: list[Run]
    """Unfinished runs, except those that wait for approval."""
    upcoming: list[Task]


@dataclass(frozen=True)
class DailySpend:
    """What an owner's runs have cost, in dollars a day."""

    days: dict[date, float]
    """The total for each day, oldest first."""
    tasks: list[tuple[Task, dict[date, float]]]
    """Each task with its cost for each day, the most expensive task first."""
    unpaid: list[tuple[Task, ModelUsage]]
    """What each task has used of each model that is free or has no known price, the most tokens first."""


@needs(Scope.READ)
def get_system_status(session: Session) -> SystemStatus:
    with session.store.read() as tx:
        workers = tx.workers.list_all()
        return SystemStatus(
            tx.now,
            worker_wakeup.has_server(session.home, workers),
            worker_wakeup.is_draining(session.home, workers),
            tx.halts.get_current(),
            tx.inbox.count_open(session.actor.owner),
            measure_home_disk(session),
        )


def measure_home_disk(session: Session) -> DiskSpace:
    """Measure the free space on the disk of Remit's home. Like a halt, this needs no scope."""
    return measure_disk(session.home.root)


@needs(Scope.READ)
def count_troubled_tasks(session: Session) -> int:
    with session.store.read() as tx:
        return len(list_troubled_tasks(tx, session.actor.owner))


@needs(Scope.READ)
def get_summary(session: Session) -> DashboardSummary:
    owner = session.actor.owner
    with session.store.read() as tx:
        troubled = list_troubled_tasks(tx, owner)
        return DashboardSummary(
            tx.tasks.count_by_state(owner),
            len(troubled),
            [(each, explain_trouble(tx, each)) for each in troubled[:_LIST_LENGTH]],
            [
                notice
                for kinds in (UNDISMISSABLE_KINDS, _TROUBLE_KINDS)
                for notice in tx.inbox.list_open_of_kinds(owner, kinds, _LIST_LENGTH)
            ],
            [run for run in tx.runs.list_live_for_owner(owner, 10 * _LIST_LENGTH) if not run.awaits_approval],
            tx.tasks.list_upcoming(owner, _LIST_LENGTH),
        )


@needs(Scope.READ)
def list_undecided(session: Session, limit: int) -> list[Notice]:
    """List the owner's open notices that wait for a decision."""
    with session.store.read() as tx:
        return tx.inbox.list_open_of_kinds(session.actor.owner, UNDISMISSABLE_KINDS, limit)


@needs(Scope.READ)
def describe_settlements(session: Session, notices: Collection[Notice]) -> dict[str, str]:
    """Say how each approval, question or proposal that no longer waits was settled, by its notice's id.

    Any lines after the first are the answer that was given.
    """
    closed = [notice for notice in notices if notice.dismissed_at and notice.kind in UNDISMISSABLE_KINDS]
    with session.store.read() as tx:
        runs = tx.runs.get_by_ids([notice.run_id for notice in closed if notice.run_id])
        return {
            notice.id: _describe_settlement(session, tx, notice, runs.get(notice.run_id or "")) or "It no longer waits."
            for notice in closed
        }


def _describe_settlement(session: Session, tx: Transaction, notice: Notice, run: Run | None) -> str | None:
    if notice.kind is NoticeKind.PROPOSAL:
        return next(map(describe_decision, tx.proposals.list_by_prefix(session.actor.owner, notice.id, 1)), None)
    settlement, answer = find_settlement(tx, notice, run), run and find_answer(notice, run)
    return f"{settlement}\n{answer}" if answer else settlement


@needs(Scope.READ)
def find_open_question(session: Session, run: Run) -> Notice | None:
    """Find the notice of the question that a run is waiting on.

    An answer addressed to the notice's id, unlike one addressed to the run's, cannot reach a later question.
    """
    with session.store.read() as tx:
        questions = (
            tx.inbox.list_open_of_kinds(session.actor.owner, [NoticeKind.QUESTION], None) if run.awaits_answer else []
        )
    return next((notice for notice in questions if notice.run_id == run.id), None)


@needs(Scope.READ)
def get_recent_statuses(session: Session, task_ids: Collection[str], count: int) -> dict[str, list[Status]]:
    """Return the statuses of each task's last `count` runs, oldest first, by task id."""
    with session.store.read() as tx:
        return {
            task_id: tx.runs.list_recent_statuses(session.actor.owner, task_id, count)[::-1] for task_id in task_ids
        }


@needs(Scope.READ)
def find_slot_to_recover(session: Session, task: Task) -> Run | None:
    """Find the record of a task's latest missed slot, unless that slot has since been run by hand."""
    with session.store.read() as tx:
        return _find_slot_to_recover(tx, task)


@needs(Scope.READ)
def find_recoverable(session: Session, run_ids: Collection[str]) -> dict[str, tuple[Task, Run]]:
    """For each of these runs that was missed, find its task and that task's latest missed slot, if it can be run."""
    with session.store.read() as tx:
        runs = tx.runs.get_by_ids(run_ids).values()
        missed = [run for run in runs if run.status is Status.MISSED and run.owner == session.actor.owner]
        tasks = tx.tasks.get_by_ids({run.task_id for run in missed})
        return {
            run.id: (tasks[run.task_id], slot)
            for run in missed
            if (slot := _find_slot_to_recover(tx, tasks[run.task_id]))
        }


def _find_slot_to_recover(tx: Transaction, task: Task) -> Run | None:
    missed = None if task.state is State.DELETED else tx.runs.find_last_missed(task.id)
    return None if not missed or tx.runs.find_key_holder(task.id, RECOVERY_KEY_PREFIX + missed.id) else missed


def can_reach_workspace(task: Task) -> bool:
    return can_enter(task.definition.workspace)


@needs(Scope.READ)
def get_daily_spend(session: Session, days: int, zone: tzinfo | None = None) -> DailySpend:
    """Sum what the owner's attempts cost on each of the last `days` days, in a time zone or else this machine's.

    An attempt counts on the day on which it began. One that is still running is not counted.
    """
    with session.store.read() as tx:
        today, open_leases = tx.now.astimezone(zone).date(), [attempt.lease for attempt in tx.attempts.list_open()]
        costs = {
            day: tx.starts.sum_costs_by_task(session.actor.owner, *get_day_bounds(day, zone), open_leases)
            for day in (today - timedelta(days=days_ago) for days_ago in reversed(range(days)))
        }
        unpaid = _sum_unpaid_usage(tx, session.actor.owner, get_day_bounds(min(costs), zone)[0])
        tasks = tx.tasks.get_by_ids({task_id for by_task in costs.values() for task_id in by_task})
    rows = [(task, {day: by_task.get(task.id, 0.0) for day, by_task in costs.items()}) for task in tasks.values()]
    return DailySpend(
        {day: sum(by_task.values()) for day, by_task in costs.items()},
        sorted(rows, key=lambda row: -sum(row[1].values())),
        unpaid,
    )


def _sum_unpaid_usage(tx: Transaction, owner: str, since: datetime) -> list[tuple[Task, ModelUsage]]:
    by_model: dict[tuple[str, str], list[ModelUsage]] = defaultdict(list)
    for task_id, usage in tx.history.list_unpaid_usage(owner, since):
        # Remit does not see which model a remote agent uses.
        for used in usage.models or [ModelUsage("", usage.input_tokens, usage.output_tokens, usage.cost)]:
            if not used.cost:
                by_model[task_id, used.model].append(used)
    tasks = tx.tasks.get_by_ids({task_id for task_id, _ in by_model})
    rows = [(tasks[task_id], sum(uses[1:], uses[0])) for (task_id, _), uses in by_model.items()]
    return sorted(rows, key=lambda row: -row[1].input_tokens - row[1].output_tokens)
