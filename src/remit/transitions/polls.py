"""Starts and stops a task's polling of GitHub, and records each poll."""

from dataclasses import replace
from datetime import timedelta

from remit.model.access.actor import SCHEDULER
from remit.model.github.poll import Poll
from remit.model.notices import Notice, NoticeKind
from remit.model.task import State, Task
from remit.store import Transaction
from remit.transitions.notices import notify_owner


def is_polled(tx: Transaction, task: Task) -> bool:
    """Whether Remit asks GitHub for the task's events while it is enabled."""
    if not (task.definition.github and task.definition.is_on_github):
        return False
    return task.definition.github.is_polled(has_secret=tx.webhook_secrets.get_for_task(task) is not None)


def update_polling(tx: Transaction, before: Task, after: Task) -> None:
    """Start or stop polling for a task whose state has changed.

    What happens during a pause is passed over. What happens while an edit waits for its review is taken afterwards.
    """
    if not (before.definition.github or after.definition.github):
        return
    is_wanted = is_polled(tx, after)
    if not is_wanted or after.state is State.DELETED or State.PAUSED in (before.state, after.state):
        tx.polls.stop([after.id])
    if is_wanted and after.state is State.ENABLED:
        tx.polls.start(after.id, tx.now)
        tx.polls.postpone(after.id, tx.now)


def claim_poll(tx: Transaction, task_id: str, every: timedelta, early: timedelta) -> tuple[Task, Poll] | None:
    """Return a task and its poll if that is due within `early`, and put it off so that no other server makes it too."""
    if not tx.polls.is_due(task_id, tx.now + early) or not (poll := tx.polls.get(task_id)):
        return None
    task = tx.tasks.get_by_ids([task_id])[task_id]
    if not is_polled(tx, task):
        tx.polls.stop([task_id])
        return None
    tx.polls.postpone(task_id, tx.now + every)
    if tx.halts.get_current() or not task.has_live_grant(tx.now):
        return None
    return task, replace(poll, due_at=tx.now + every)


def record_poll(tx: Transaction, task: Task, poll: Poll, loss: str | None, *, is_lasting: bool) -> bool:
    """Store how a poll went, and return whether it has begun or ceased to fail.

    The owner is told of a `loss` of events, and once of an error that `is_lasting`.
    """
    stored = tx.polls.get(task.id)
    if not stored or stored.since != poll.since:  # it was paused meanwhile
        return False
    tx.polls.save(poll)
    if loss:
        notify_owner(tx, task, [Notice.for_task(task, NoticeKind.MISSED, loss, tx.now)])
    if is_lasting and poll.error and poll.error != stored.error and not _is_told(tx, task):
        message = f"{task.name} cannot poll GitHub, so its events wait until that is mended. " + poll.error
        notify_owner(tx, task, [Notice.for_task(task, NoticeKind.ATTENTION, message, tx.now)])
        tx.should_wake_workers = True
    elif stored.error and not poll.error and tx.tasks.get_by_ids([task.id])[task.id].state is State.ENABLED:
        tx.inbox.dismiss_kind(task.id, NoticeKind.ATTENTION, tx.now, SCHEDULER)
    return bool(stored.error) != bool(poll.error)


def _is_told(tx: Transaction, task: Task) -> bool:
    notices = tx.inbox.list_open_of_kinds(task.owner, [NoticeKind.ATTENTION], None)
    return any(notice.task_id == task.id for notice in notices)
