"""Puts notices in the inbox, and those that a task's `notify` asks for in the outbox."""

from collections.abc import Sequence
from typing import Any

from remit.model.access.actor import SCHEDULER
from remit.model.advice import Command, inline_step, next_step, rewrite
from remit.model.definition import Definition
from remit.model.delivery import LIFETIME, Delivery
from remit.model.ids import new_id, shorten_id
from remit.model.limits import AGENT_SUMMARY_CHARS, PENDING_DELIVERIES
from remit.model.messages.approval_request import write_approval_request
from remit.model.messages.script_changes import add_script_diffs
from remit.model.notices import Notice, NoticeKind
from remit.model.outcome import Status
from remit.model.proposal import ProposedChange, Standing
from remit.model.rules.consequences import write_headline
from remit.model.run import Run
from remit.model.task import Task
from remit.model.task_options import Notify
from remit.model.text.formats import format_rfc3339
from remit.model.text.storable import make_storable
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
"""The title of a message for each kind of notice that is sent to channels. Other kinds stay in the inbox."""
_EXPIRY_BATCH = 100
_ABOUT_THE_OUTCOME = (NoticeKind.RESULT, NoticeKind.FAILURE, NoticeKind.MISSED, NoticeKind.ATTENTION)


def notify_owner(tx: Transaction, task: Task, notices: Sequence[Notice], run: Run | None = None) -> None:
    """Put notices in the inbox, and queue the messages that the task's `notify` asks for.

    `run` is the run that the notices are about. A finished run may have a report to send even with no notices.
    """
    tx.inbox.add([add_script_diffs(notice, run) for notice in notices])
    definition = _find_reviewed_definition(tx, task, run)
    if not definition or not (notify := definition.notify) or notify.when == "never" or not notify.to:
        return
    messages = [(notice.kind, notice.message) for notice in notices if notice.kind in _TITLES]
    if run and not any(kind in _ABOUT_THE_OUTCOME for kind, _ in messages):
        messages += _write_report(tx, run, notify, definition)
    for kind, body in messages:
        if kind is not NoticeKind.RESULT or notify.when != "failure":
            title = _TITLES[kind].format(task=task.name, status=run and run.status)
            for channel in notify.to:
                delivery = Delivery(
                    id=new_id(),
                    task_id=task.id,
                    task=task.name,
                    run_id=run.id if run else None,
                    channel=channel,
                    event=kind,
                    title=title,
                    body=rewrite(body, make_storable),
                    data=_build_delivery_data(task, run),
                    created_at=tx.now,
                    expires_at=tx.now + LIFETIME,
                )
                enqueue_delivery(tx, delivery)


def request_approval(tx: Transaction, run: Run, task: Task) -> None:
    """Ask a task's owner to allow a run that is waiting for approval."""
    parent = tx.runs.get_by_ids([run.parent]).get(run.parent) if run.parent else None
    notice = Notice.for_task(task, NoticeKind.APPROVAL, write_approval_request(run, task, parent), tx.now, run.id)
    notify_owner(tx, task, [notice], run)
    tx.should_wake_workers = True


def dismiss_run_requests(tx: Transaction, run: Run, actor: str) -> None:
    """Take a run's request for approval, or its question, out of the inbox."""
    if run.extras.events:
        tx.inbox.dismiss_requests(run.id, tx.now, actor)


def dead_letter(tx: Transaction, dead: Sequence[Delivery]) -> None:
    """Store the deliveries of one task that were given up on, and tell its owner once."""
    if not dead:
        return
    tx.outbox.save(dead)
    last = dead[-1]
    if last.is_github_action:
        message = f"Remit gave up on this for {last.task} at {last.channel}: {last.title}. " + (last.error or "")
    elif last.is_pull_request:
        message = f"Remit gave up on a pull request from {last.task} to {last.channel}. " + (last.error or "")
    else:
        message = f"A message from {last.task} did not reach {last.channel}. " + (last.error or "")
    message += "\n" + next_step("To send it again", Command("resend", shorten_id(last.id)))
    tx.inbox.dismiss_kind(last.task_id, NoticeKind.UNDELIVERED, tx.now, SCHEDULER)
    tx.inbox.add([Notice(new_id(), last.task_id, last.task, NoticeKind.UNDELIVERED, message, tx.now, last.run_id)])


def _find_reviewed_definition(tx: Transaction, task: Task, run: Run | None) -> Definition | None:
    """Return the approved definition whose `notify` applies.

    Nothing may go to a channel that only a draft names, and a trial sends nothing.
    """
    if run and run.is_trial:
        return None
    if run is None and task.grant is None:
        last = tx.grants.get_latest(task.id)
        return tx.tasks.get_revision(task.id, last.revision).definition if last else None
    is_current = run is None or run.revision == task.revision.number
    return task.definition if is_current or not run else tx.tasks.get_revision(task.id, run.revision).definition


def _write_report(tx: Transaction, run: Run, notify: Notify, definition: Definition) -> list[tuple[NoticeKind, str]]:
    """Write the message about a finished run that `notify.when` asks for, if it asks for one."""
    if not (outcome := run.outcome) or notify.when == "failure":
        return []
    if run.status is Status.SUCCEEDED:
        output = tx.run_files.read_output(run.id, outcome.summary, AGENT_SUMMARY_CHARS)
        if len(output) > AGENT_SUMMARY_CHARS:
            rest = inline_step("[It goes on: {}]", Command("logs", shorten_id(run.id)))
            output = f"{output[:AGENT_SUMMARY_CHARS]}\n" + rest
        has_shell_output = bool(output.strip()) and not definition.is_agent
        body = output if output.strip() else f"{run.task} succeeded, with nothing to report."
        return [(NoticeKind.RESULT, body)] if has_shell_output or notify.when == "always" else []
    is_reported = notify.when == "always" and (run.attempts or run.status.is_failure)
    kind = NoticeKind.RESULT if run.status is Status.SKIPPED else NoticeKind.FAILURE
    return [(kind, write_headline(run, outcome))] if is_reported else []


def _build_delivery_data(task: Task, run: Run | None) -> dict[str, Any]:
    if run is None:
        return {"task": task.name, "task_id": task.id, "run": None}
    outcome = run.outcome
    receipt = {
        "id": run.id,
        "revision": run.revision,
        "trigger": run.trigger,
        "parent": run.parent,
        "due_at": format_rfc3339(run.due_at),
        "status": run.status,
        "reason": outcome and outcome.reason and outcome.reason.word,
        "exit_code": outcome and outcome.exit_code,
        "summary": outcome and outcome.summary,
    }
    return {"task": task.name, "task_id": task.id, "run": receipt}


def enqueue_delivery(tx: Transaction, delivery: Delivery) -> None:
    """Add a delivery to the outbox. If too many wait for the same task and channel, give up on the oldest."""
    tx.outbox.add(delivery)
    tx.outbox.advance_line(delivery, tx.now)
    tx.outbox.retry_line(delivery, tx.now)
    error = f"{PENDING_DELIVERIES:,} newer messages were waiting behind it."
    dead_letter(tx, [old.as_dead(error) for old in tx.outbox.list_overflow(delivery, PENDING_DELIVERIES)])
    tx.should_wake_workers = True


def close_proposals(tx: Transaction, proposals: Sequence[ProposedChange], status: Standing, actor: str) -> None:
    """Give open proposals their final status, and take their notices out of the inbox."""
    if ids := [proposal.id for proposal in proposals]:
        tx.proposals.close(ids, status, tx.now, actor)
        tx.inbox.dismiss(ids, tx.now, actor)


def expire_proposals(tx: Transaction) -> bool:
    """Close a batch of the proposals that have expired, and return whether more may be left."""
    expired = tx.proposals.list_expired(tx.now, _EXPIRY_BATCH)
    close_proposals(tx, expired, Standing.EXPIRED, SCHEDULER)
    return len(expired) == _EXPIRY_BATCH
