"""Read-only summaries for the web pages: the system's status, the dashboard, and spending by day.

None of these queries gets slower as an owner's history grows.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from remit import worker_wakeup
from remit.control.runs.run_actions import RECOVERY_KEY_PREFIX
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.notices import UNDISMISSABLE_KINDS, Halt, Notice, NoticeKind
from remit.model.outcome import Status
from remit.model.run import Run
from remit.model.task import State, Task
from remit.runfiles.disk_space import DiskSpace, measure_disk
from remit.sandbox.policy.paths import can_enter

_LIST_LENGTH = 5
"""How many items each of the dashboard's lists has."""
_TROUBLE_KINDS = set(NoticeKind) - {*UNDISMISSABLE_KINDS, NoticeKind.RESULT, NoticeKind.RECOVERY, NoticeKind.REMINDER}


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
    stopped: list[Task]
    """Tasks that need attention."""
    notices: list[Notice]
    """The notices that wait for a decision, followed by those that report trouble."""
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
def get_summary(session: Session) -> DashboardSummary:
    owner = session.actor.owner
    with session.store.read() as tx:
        return DashboardSummary(
            tx.tasks.count_by_state(owner),
            tx.paging.list_tasks(owner, State.NEEDS_ATTENTION, None, None, _LIST_LENGTH).items,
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
        missed = tx.runs.find_last_missed(task.id)
        return None if not missed or tx.runs.find_key_holder(task.id, RECOVERY_KEY_PREFIX + missed.id) else missed


def can_reach_workspace(task: Task) -> bool:
    return can_enter(task.definition.workspace)


@needs(Scope.READ)
def get_daily_spend(session: Session, days: int) -> DailySpend:
    """Sum what the owner's attempts cost on each of the last `days` days, in this machine's time zone.

    An attempt counts on the day on which it began. One that is still running is not counted.
    """
    with session.store.read() as tx:
        today, open_leases = tx.now.astimezone().date(), [attempt.lease for attempt in tx.attempts.list_open()]
        costs = {
            day: tx.starts.sum_costs_by_task(
                session.actor.owner, _midnight(day), _midnight(day + timedelta(days=1)), open_leases
            )
            for day in (today - timedelta(days=days_ago) for days_ago in reversed(range(days)))
        }
        tasks = tx.tasks.get_by_ids({task_id for by_task in costs.values() for task_id in by_task})
    rows = [(task, {day: by_task.get(task.id, 0.0) for day, by_task in costs.items()}) for task in tasks.values()]
    return DailySpend(
        {day: sum(by_task.values()) for day, by_task in costs.items()},
        sorted(rows, key=lambda row: -sum(row[1].values())),
    )


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time()).astimezone()
