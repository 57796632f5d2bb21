"""Alerts a task's owner when one of its runs has waited a minute for a place."""

from datetime import timedelta

from remit import worker_wakeup
from remit.model.advice import Command, next_step
from remit.model.fast_dataclass import fast_replace
from remit.model.ids import shorten_id
from remit.model.messages.wording import format_seconds
from remit.model.notices import Notice, NoticeKind
from remit.model.run import Run
from remit.model.task import AlertLevel, Incident, Task
from remit.store import Transaction
from remit.transitions.late_runs import (
    LATE_AFTER,
    MORE_PLACES,
    explain_lack_of_worker,
    find_late_runs,
    get_ready_time,
    lacks_only_a_place,
)
from remit.transitions.notices import notify_owner

_NEARLY_LATE = LATE_AFTER - timedelta(seconds=worker_wakeup.BEAT_SECONDS)


class LateRunAlerts:
    """Finds the runs that are late for lack of a place, and alerts their owners.

    A run must be seen waiting in two checks in a row, as one that is found after a suspend is about to start.
    """

    def __init__(self) -> None:
        self._seen: list[str] = []
        self._next_page: str | None = None

    def check(self, tx: Transaction, cause: str | None) -> None:
        """Alert for the runs that the last check saw and that are late by now, and note the next few to watch.

        `cause` is what keeps every run from starting, if anything does.
        """
        seen = tx.queue.get_queued(self._seen).values()
        late = {
            task.id: (run, task)
            for run, task, _ in seen
            if tx.now - get_ready_time(run) >= LATE_AFTER
            and not run.trigger.has_own_grant
            and lacks_only_a_place(tx, run, task)
        }
        unalerted = [(run, task) for run, task in late.values() if not (task.incident and task.incident.alerted)]
        tx.tasks.save([_alert_owner(tx, run, task, cause) for run, task in unalerted])
        found, self._next_page = find_late_runs(tx, self._next_page, _NEARLY_LATE)
        self._seen = [queued.run.id for queued in found]


def _alert_owner(tx: Transaction, run: Run, task: Task, cause: str | None) -> Task:
    """Notify the owner, and return the task marked as alerted, so that this happens once for an incident."""
    cause = cause or explain_lack_of_worker(tx, tx.workers.list_all(), task.definition.runs_on)
    cause = cause or f"Other runs hold every place. {MORE_PLACES} " + next_step("To see them", Command("runs"))
    waited = format_seconds((tx.now - get_ready_time(run)).total_seconds())
    message = f"{task.name} is late: run {shorten_id(run.id)} has waited {waited} to start. " + cause
    notify_owner(tx, task, [Notice.for_task(task, NoticeKind.LATE, message, tx.now, run.id)], run)
    return fast_replace(task, incident=fast_replace(task.incident or Incident(run.id), alerted=AlertLevel.ABSENCE))
