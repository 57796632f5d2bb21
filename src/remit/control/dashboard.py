"""An owner's tasks at a glance. What it costs does not grow with their history."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from remit import worker_wakeup
from remit.control.runs.start_cancel import RECOVERY_KEY
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.notices import STAY_UNTIL_DECIDED, Halt, Notice, NoticeKind
from remit.model.outcome import Status
from remit.model.run import Run
from remit.model.task import State, Task
from remit.runfiles.disk_space import DiskSpace, measure_disk
from remit.sandbox.policy.paths import can_enter

_SHOWN = 5
_TROUBLE = set(NoticeKind) - {*STAY_UNTIL_DECIDED, NoticeKind.RESULT, NoticeKind.RECOVERY, NoticeKind.REMINDER}


@dataclass(frozen=True)
class Pulse:
    """What every page says."""

    now: datetime
    has_scheduler: bool
    is_draining: bool
    halt: Halt | None
    unread: int
    room: DiskSpace


@dataclass(frozen=True)
class Glance:
    counts: Counter[State]
    stopped: list[Task]
    notices: list[Notice]
    """Those that wait for a decision, then those that tell of trouble."""
    live: list[Run]
    upcoming: list[Task]


@dataclass(frozen=True)
class Spend:
    days: dict[date, float]
    tasks: list[tuple[Task, dict[date, float]]]
    """The dearest first."""


@needs(Scope.READ)
def pulse(session: Session) -> Pulse:
    with session.store.read() as tx:
        workers = tx.workers.list_all()
        scheduler = worker_wakeup.has_server(session.home, workers), worker_wakeup.is_draining(session.home, workers)
        return Pulse(
            tx.now, *scheduler, tx.halts.get_current(), tx.inbox.count_open(session.actor.owner), room(session)
        )


@needs(Scope.READ)
def glance(session: Session) -> Glance:
    owner = session.actor.owner
    with session.store.read() as tx:
        return Glance(
            tx.tasks.count_by_state(owner),
            tx.paging.list_tasks(owner, State.NEEDS_ATTENTION, None, None, _SHOWN).items,
            [
                each
                for kinds in (STAY_UNTIL_DECIDED, _TROUBLE)
                for each in tx.inbox.list_open_of_kinds(owner, kinds, _SHOWN)
            ],
            [run for run in tx.runs.list_live_for_owner(owner, 10 * _SHOWN) if not run.awaits_approval],
            tx.tasks.list_upcoming(owner, _SHOWN),
        )


@needs(Scope.READ)
def undecided(session: Session, limit: int) -> list[Notice]:
    with session.store.read() as tx:
        return tx.inbox.list_open_of_kinds(session.actor.owner, STAY_UNTIL_DECIDED, limit)


@needs(Scope.READ)
def question_of(session: Session, run: Run) -> Notice | None:
    """An answer that is given to its id can reach no later question."""
    with session.store.read() as tx:
        asked = (
            tx.inbox.list_open_of_kinds(session.actor.owner, [NoticeKind.QUESTION], None) if run.awaits_answer else []
        )
    return next((each for each in asked if each.run_id == run.id), None)


@needs(Scope.READ)
def recent_statuses(session: Session, task_ids: Collection[str], count: int) -> dict[str, list[Status]]:
    """Oldest first."""
    with session.store.read() as tx:
        return {each: tx.runs.list_recent_statuses(session.actor.owner, each, count)[::-1] for each in task_ids}


@needs(Scope.READ)
def slot_to_recover(session: Session, task: Task) -> Run | None:
    """Its latest missed slot, unless that has had its run."""
    with session.store.read() as tx:
        missed = tx.runs.find_last_missed(task.id)
        return None if not missed or tx.runs.find_key_holder(task.id, RECOVERY_KEY + missed.id) else missed


def can_reach_workspace(task: Task) -> bool:
    return can_enter(task.definition.workspace)


@needs(Scope.READ)
def spend(session: Session, days: int) -> Spend:
    """By the day, in this machine's zone, on which each attempt began. One that is still going is not counted."""
    with session.store.read() as tx:
        today, going = tx.now.astimezone().date(), [attempt.lease for attempt in tx.attempts.list_open()]
        costs = {
            day: tx.starts.sum_costs_by_task(
                session.actor.owner, _midnight(day), _midnight(day + timedelta(days=1)), going
            )
            for day in (today - timedelta(days=back) for back in reversed(range(days)))
        }
        tasks = tx.tasks.get_by_ids({task_id for each in costs.values() for task_id in each})
    rows = [(task, {day: each.get(task.id, 0.0) for day, each in costs.items()}) for task in tasks.values()]
    return Spend(
        {day: sum(each.values()) for day, each in costs.items()}, sorted(rows, key=lambda row: -sum(row[1].values()))
    )


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time()).astimezone()


def room(session: Session) -> DiskSpace:
    """Its `free` bytes, whether it `holds_starts`, and a `message`. Like a halt, it is for anyone to see."""
    return measure_disk(session.home.root)
