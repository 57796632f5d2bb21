"""What a finished run means for its task and its owner's inbox."""

from dataclasses import replace
from datetime import datetime

from remit.model.outcome import Outcome, Reason, Status
from remit.model.records import Notice, NoticeKind
from remit.model.run import Run
from remit.model.task import State, Task

_FAILED_STARTS = {
    Reason.WORKSPACE_UNREACHABLE,
    Reason.MODEL,
    Reason.SECRET_MISSING,
    Reason.SANDBOX_UNAVAILABLE,
}


def consequences(task: Task, run: Run, outcome: Outcome, now: datetime) -> tuple[Task, list[Notice]]:
    # A run under an earlier grant says nothing about the task as it is now.
    current = task.grant is not None and task.grant.id == run.grant_id and task.state is not State.DELETED
    after = _judged(task, outcome, now) if current else task
    after, messages = _alerted(after, run, outcome, stopped=after.state is not task.state)
    return after, [Notice.of(task, kind, message, now, run.id) for kind, message in messages]


def _judged(task: Task, outcome: Outcome, now: datetime) -> Task:
    if outcome.reason is Reason.GRANT_EXPIRED:
        return task.as_of(now)
    if outcome.reason in (Reason.PERMISSION, Reason.TOOL_UNAVAILABLE) and task.definition.is_agent:
        return task.needing_attention(outcome.reason)
    if outcome.status not in (Status.SUCCEEDED, Status.FAILED) or outcome.reason is Reason.UNAVAILABLE:
        return task
    counts = outcome.reason in _FAILED_STARTS or (outcome.status is Status.FAILED and task.definition.is_agent)
    failures = task.failures + 1 if counts else 0
    if failures != task.failures:
        task = replace(task, failures=failures)
    return task.paused("failures") if task.state is State.ENABLED and failures >= task.definition.pause_after else task


def _alerted(task: Task, run: Run, outcome: Outcome, *, stopped: bool) -> tuple[Task, list[tuple[NoticeKind, str]]]:
    """An incident alerts once. A miss opens one too, but does not silence a failure, nor that a denial."""
    messages: list[tuple[NoticeKind, str]] = []
    if run.status is Status.SUCCEEDED:
        if task.incident:
            messages.append((NoticeKind.RECOVERY, f"{task.name} is succeeding again."))
            task = replace(task, incident=None)
        if task.definition.is_agent and not outcome.nothing_to_report:
            messages.append((NoticeKind.RESULT, outcome.summary or f"{task.name} succeeded."))
    elif run.status is Status.MISSED and task.incident is None:
        messages.append((NoticeKind.MISSED, _headline(run, outcome)))
        task = replace(task, incident=NoticeKind.MISSED)
    elif run.status.is_failure:
        level = NoticeKind.REFUSAL if outcome.reason is Reason.PERMISSION else NoticeKind.FAILURE
        if stopped:
            messages.append((NoticeKind.ATTENTION, _why_stopped(task, run)))
        elif task.incident not in (level, NoticeKind.REFUSAL):
            messages.append((NoticeKind.FAILURE, _headline(run, outcome)))
        task = task if task.incident == NoticeKind.REFUSAL else replace(task, incident=level)
    return task, messages


def _headline(run: Run, outcome: Outcome) -> str:
    said = (outcome.summary or "").strip().splitlines()
    return f"{run.task} {run.status} ({outcome.reason}). {run.message}" + (
        f"\nIt ended with: {said[-1][:300]}" if said else ""
    )


def _why_stopped(task: Task, run: Run) -> str:
    if task.state is State.PAUSED:
        count = f"{task.failures} failures in a row" if task.failures > 1 else "a failure"
        return f"{task.name} is paused after {count}. {run.message}\nWhen it is mended: remit resume {task.name}"
    return f"{task.name} has stopped and needs attention. {run.message}"
