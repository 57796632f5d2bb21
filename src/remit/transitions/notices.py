"""Puts notices in the inbox, and those that a task's `notify` asks for in the outbox."""

from collections.abc import Sequence
from typing import Any

from remit.model.access.actor import SCHEDULER
from remit.model.advice import Command, inline_step, next_step, rewrite
from remit.model.approval_request import approval_request
from remit.model.consequences import headline
from remit.model.definition import Definition
from remit.model.delivery import LIFETIME, Delivery
from remit.model.ids import new_id, short
from remit.model.limits import AGENT_SUMMARY_CHARS, PENDING_DELIVERIES
from remit.model.notices import Notice, NoticeKind
from remit.model.outcome import Status
from remit.model.proposal import ProposedChange, Standing
from remit.model.run import Run
from remit.model.task import Task
from remit.model.task_options import Notify
from remit.model.text.formats import rfc3339
from remit.model.text.storable import storable
from remit.store import Transaction

_TITLES = {
    NoticeKind.RESULT: "{task}",
    NoticeKind.FAILURE: "{task}: {status}",
    NoticeKind.MISSED: "{task} was missed",
    NoticeKind.LATE: "{task} is late",
    NoticeKind.RECOVERY: "{task} has recovered",
    NoticeKind.ATTENTION: "{task} has stopped",
    NoticeKind.APPROVAL: "{task} is waiting for approval",
    NoticeKind.QUESTION: "{task} has a question",
    NoticeKind.WATCHDOG: "{task} has not succeeded in time",
    NoticeKind.REMINDER: "{task} is waiting for review",
}
"""Other kinds stay in the inbox."""
_ABOUT_THE_OUTCOME = (NoticeKind.RESULT, NoticeKind.FAILURE, NoticeKind.MISSED, NoticeKind.ATTENTION)


def notify_owner(tx: Transaction, task: Task, notices: Sequence[Notice], run: Run | None = None) -> None:
    """`run` is the one that they are about. If it has finished, it may have a report to send, notices or none."""
    tx.inbox.add(notices)
    definition = _as_reviewed(tx, task, run)
    if not definition or not (notify := definition.notify) or notify.when == "never" or not notify.to:
        return
    messages = [(each.kind, each.message) for each in notices if each.kind in _TITLES]
    if run and not any(kind in _ABOUT_THE_OUTCOME for kind, _ in messages):
        messages += _report(tx, run, notify, definition)
    for kind, body in messages:
        if kind is not NoticeKind.RESULT or notify.when != "failure":
            title = _TITLES[kind].format(task=task.name, status=run and run.status)
            for channel in notify.to:
                about = (
                    task.id,
                    task.name,
                    run.id if run else None,
                    channel,
                    kind,
                    title,
                    rewrite(body, storable),
                    _detail(task, run),
                )
                enqueue_delivery(tx, Delivery(new_id(), *about, tx.now, tx.now + LIFETIME))


def request_approval(tx: Transaction, run: Run, task: Task) -> None:
    parent = tx.runs.get_by_ids([run.parent]).get(run.parent) if run.parent else None
    notify_owner(
        tx, task, [Notice.of(task, NoticeKind.APPROVAL, approval_request(run, task, parent), tx.now, run.id)], run
    )
    tx.should_wake_workers = True


def stop_asking(tx: Transaction, run: Run, actor: str) -> None:
    if run.story.events:
        tx.inbox.dismiss_requests(run.id, tx.now, actor)


def dead_letter(tx: Transaction, dead: Sequence[Delivery]) -> None:
    """Store dead letters of one task, and tell its owner once."""
    if not dead:
        return
    tx.outbox.save(dead)
    last = dead[-1]
    if last.is_pull_request:
        message = f"Remit gave up on a pull request from {last.task} to {last.channel}. " + (last.error or "")
    else:
        message = f"A message from {last.task} did not reach {last.channel}. " + (last.error or "")
    message += "\n" + next_step("To send it again", Command("resend", short(last.id)))
    tx.inbox.dismiss_kind(last.task_id, NoticeKind.UNDELIVERED, tx.now, SCHEDULER)
    tx.inbox.add([Notice(new_id(), last.task_id, last.task, NoticeKind.UNDELIVERED, message, tx.now, last.run_id)])


def _as_reviewed(tx: Transaction, task: Task, run: Run | None) -> Definition | None:
    """Nothing goes to a channel that only a draft names."""
    if run is None and task.grant is None:
        last = tx.grants.get_latest(task.id)
        return tx.tasks.get_revision(task.id, last.revision).definition if last else None
    is_current = run is None or run.revision == task.revision.number
    return task.definition if is_current or not run else tx.tasks.get_revision(task.id, run.revision).definition


def _report(tx: Transaction, run: Run, notify: Notify, definition: Definition) -> list[tuple[NoticeKind, str]]:
    if not (outcome := run.outcome) or notify.when == "failure":
        return []
    if run.status is Status.SUCCEEDED:
        output = tx.run_files.read_output(run.id, outcome.summary, AGENT_SUMMARY_CHARS)
        if len(output) > AGENT_SUMMARY_CHARS:
            output = f"{output[:AGENT_SUMMARY_CHARS]}\n" + inline_step(
                "[It goes on: {}]", Command("logs", short(run.id))
            )
        is_worth_it = bool(output.strip()) and not definition.is_agent
        body = output if output.strip() else f"{run.task} succeeded, with nothing to report."
        return [(NoticeKind.RESULT, body)] if is_worth_it or notify.when == "always" else []
    is_told = notify.when == "always" and (run.attempts or run.status.is_failure)
    kind = NoticeKind.RESULT if run.status is Status.SKIPPED else NoticeKind.FAILURE
    return [(kind, headline(run, outcome))] if is_told else []


def _detail(task: Task, run: Run | None) -> dict[str, Any]:
    if run is None:
        return {"task": task.name, "task_id": task.id, "run": None}
    outcome = run.outcome
    receipt = {
        "id": run.id,
        "revision": run.revision,
        "trigger": run.trigger,
        "parent": run.parent,
        "due_at": rfc3339(run.due_at),
        "status": run.status,
        "reason": outcome and outcome.reason and outcome.reason.word,
        "exit_code": outcome and outcome.exit_code,
        "summary": outcome and outcome.summary,
    }
    return {"task": task.name, "task_id": task.id, "run": receipt}


def enqueue_delivery(tx: Transaction, delivery: Delivery) -> None:
    tx.outbox.add(delivery)
    tx.outbox.advance_line(delivery, tx.now)
    tx.outbox.retry_line(delivery, tx.now)
    why = f"{PENDING_DELIVERIES:,} newer messages were waiting behind it."
    dead_letter(tx, [each.dead(why) for each in tx.outbox.list_overflow(delivery, PENDING_DELIVERIES)])
    tx.should_wake_workers = True


_BATCH = 100


def close_proposals(tx: Transaction, ended: Sequence[ProposedChange], status: Standing, actor: str) -> None:
    if ids := [each.id for each in ended]:
        tx.proposals.close(ids, status, tx.now, actor)
        tx.inbox.dismiss(ids, tx.now, actor)


def expire_proposals(tx: Transaction) -> bool:
    """Whether more may be left."""
    expired = tx.proposals.list_expired(tx.now, _BATCH)
    close_proposals(tx, expired, Standing.EXPIRED, SCHEDULER)
    return len(expired) == _BATCH
