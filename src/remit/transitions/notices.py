"""Puts notices in the inbox, and those that a task's `notify` asks for in the outbox."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from remit.model.access.actor import SCHEDULER
from remit.model.advice import Command, inline_step, join_lines, next_step, rewrite
from remit.model.channels.attachments import match_artifacts
from remit.model.channels.trouble import REPORTED_AFTER
from remit.model.definition import Definition
from remit.model.delivery import LIFETIME, BodyFormat, Delivery
from remit.model.ids import new_id, shorten_id
from remit.model.limits import AGENT_SUMMARY_CHARS, PENDING_DELIVERIES
from remit.model.messages.approval_request import write_approval_request
from remit.model.messages.script_changes import add_script_diffs
from remit.model.messages.wording import format_count
from remit.model.notices import CONFIRMATION, Notice, NoticeKind
from remit.model.outcome import Status
from remit.model.proposal import ProposedChange, Standing
from remit.model.rules.consequences import write_headline
from remit.model.run import Run
from remit.model.task import Task
from remit.model.task_options import DEFAULT_NOTIFY, Notify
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
_DEAD_LETTERS_NAMED = 5
_ABOUT_THE_OUTCOME = (NoticeKind.RESULT, NoticeKind.FAILURE, NoticeKind.MISSED, NoticeKind.ATTENTION)


def notify_owner(tx: Transaction, task: Task, notices: Sequence[Notice], run: Run | None = None) -> None:
    """Put notices in the inbox, and queue the messages that the task's `notify` asks for.

    `run` is the run that the notices are about. A finished run may have a report to send even with no notices.
    """
    tx.inbox.add([add_script_diffs(notice, run) for notice in notices])
    definition = _find_reviewed_definition(tx, task, run)
    if not definition or (notify := definition.notify or DEFAULT_NOTIFY).when == "never":
        return
    messages = [
        (notice.kind, notice.message, BodyFormat.MARKDOWN if notice.kind is NoticeKind.RESULT else BodyFormat.TEXT)
        for notice in notices
        if notice.kind in _TITLES and (notice.kind is not NoticeKind.RESULT or notify.when != "failure")
    ]
    if run and not any(kind in _ABOUT_THE_OUTCOME for kind, _, _ in messages):
        messages += _write_report(tx, run, notify, definition)
    if not messages or not (channels := notify.choose_channels(tx.channels.get_default(task.owner))):
        return
    own = {channel.name for channel in tx.channels.list_usable(task.owner) if not channel.is_shared}
    confirmation = next(({"confirmation": notice.id} for notice in notices if notice.subject == CONFIRMATION), {})
    for kind, body, body_format in messages:
        has_files = run and run.outcome and run.attempts and kind in _ABOUT_THE_OUTCOME
        for channel in channels:
            delivery = Delivery(
                id=new_id(),
                task_id=task.id,
                task=task.name,
                run_id=run.id if run else None,
                channel=channel.casefold() if channel.casefold() in own else channel,
                event=kind,
                title=_TITLES[kind].format(task=task.name, status=run and run.status),
                body=rewrite(body, make_storable),
                data=_build_delivery_data(task, run) | (confirmation if kind is NoticeKind.APPROVAL else {}),
                created_at=tx.now,
                expires_at=tx.now + LIFETIME,
                channel_owner=task.owner if channel.casefold() in own else "",
                body_format=body_format,
                attach=list(notify.attach) if has_files else [],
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
    report_dead_letters(tx, dead[-1].task_id, SCHEDULER)


def report_dead_letters(tx: Transaction, task_id: str, actor: str) -> None:
    """Replace a task's notice of its dead letters with one that names those it has now, if it has any."""
    tx.inbox.dismiss_kind(task_id, NoticeKind.UNDELIVERED, tx.now, actor)
    newest, count = tx.outbox.list_dead(task_id, _DEAD_LETTERS_NAMED)
    if not newest:
        return
    lines = [_describe_dead_letter(letter) for letter in reversed(newest)]
    resend = Command("resend", " ".join(shorten_id(letter.id) for letter in reversed(newest)))
    if count > len(newest):
        lines.append(f"It has {format_count(count - len(newest), 'earlier dead letter')} too.")
        resend = Command("resend", options="--all")
    message = join_lines([*lines, next_step(f"To send {'them' if count > 1 else 'it'} again", resend)])
    tx.inbox.add([Notice(new_id(), task_id, newest[0].task, NoticeKind.UNDELIVERED, message, tx.now, newest[0].run_id)])


def _describe_dead_letter(letter: Delivery) -> str:
    if letter.is_github_action:
        return f"Remit gave up on this for {letter.task} at {letter.channel}: {letter.title}. " + (letter.error or "")
    if letter.is_pull_request:
        return f"Remit gave up on a pull request from {letter.task} to {letter.channel}. " + (letter.error or "")
    return f"A message from {letter.task} did not reach {letter.channel}. " + (letter.error or "")


def report_failing_channels(tx: Transaction) -> None:
    """Tell each owner, once for an outage, of a channel that has been failing for some minutes."""
    for waiting in tx.channels.list_unreported_failures(tx.now - REPORTED_AFTER):
        minutes = (tx.now - (waiting.failing_since or tx.now)) // timedelta(minutes=1)
        lines = [
            f"The channel {waiting.channel} has been failing for {minutes:,} minutes. " + (waiting.error or ""),
            "Its messages wait, and each is tried again for 24 hours.",
            next_step("When it is mended", Command("channel test", waiting.channel)),
        ]
        notice = Notice(new_id(), waiting.task_id, waiting.task, NoticeKind.CHANNEL, join_lines(lines), tx.now)
        tx.inbox.add([replace(notice, subject=waiting.channel_key)])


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


def _write_report(
    tx: Transaction, run: Run, notify: Notify, definition: Definition
) -> list[tuple[NoticeKind, str, BodyFormat]]:
    """Write the message about a finished run that `notify.when` asks for, if it asks for one."""
    if not (outcome := run.outcome) or notify.when == "failure":
        return []
    if run.status is Status.SUCCEEDED:
        output = tx.run_files.read_output(run.id, outcome.summary, AGENT_SUMMARY_CHARS)
        if len(output) > AGENT_SUMMARY_CHARS:
            rest = inline_step("[It goes on: {}]", Command("logs", shorten_id(run.id)))
            output = f"{output[:AGENT_SUMMARY_CHARS]}\n" + rest
        has_shell_output = bool(output.strip()) and not definition.is_agent
        has_files = bool(match_artifacts(notify.attach, outcome.artifacts)) and not outcome.nothing_to_report
        if not (has_shell_output or has_files or notify.when == "always"):
            return []
        if output.strip():
            return [(NoticeKind.RESULT, output, BodyFormat.MARKDOWN if definition.is_agent else BodyFormat.OUTPUT)]
        ending = "." if has_files else ", with nothing to report."
        return [(NoticeKind.RESULT, f"{run.task} succeeded{ending}", BodyFormat.TEXT)]
    is_reported = notify.when == "always" and (run.attempts or run.status.is_failure)
    kind = NoticeKind.RESULT if run.status is Status.SKIPPED else NoticeKind.FAILURE
    return [(kind, write_headline(run, outcome), BodyFormat.TEXT)] if is_reported else []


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
