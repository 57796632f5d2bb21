"""Decides what a finished run means for its task's state and incident, and which notices its owner gets."""

from dataclasses import replace
from datetime import datetime

from remit.model.advice import Command, next_step
from remit.model.messages.last_lines import take_last_lines
from remit.model.notices import Notice, NoticeKind
from remit.model.outcome import Outcome, Reason, Status
from remit.model.run import Run, Trigger
from remit.model.task import AlertLevel, Incident, State, Task

_FAILED_STARTS = {
    Reason.WORKSPACE_UNREACHABLE,
    Reason.NO_REPOSITORY,
    Reason.REPOSITORY_UNREACHABLE,
    Reason.GITHUB_SIGN_IN,
    Reason.MODEL,
    Reason.SECRET_MISSING,
    Reason.SANDBOX_UNAVAILABLE,
}
"""The failures that count towards pausing a shell task. For an agent's task nearly every failure counts."""
FAILURES_BEFORE_WORK = (Reason.SETUP_FAILED, Reason.PRECHECK_FAILED)
"""The failures that are over once a precheck has found nothing to do."""
_QUIET_SKIPS = (Reason.HALTED, Reason.OVERLAP, Reason.CONCURRENCY)
"""The reasons for a skip that the owner is not told of, as long as another slot will come."""
_Message = tuple[NoticeKind, str]


def decide_consequences(
    task: Task, run: Run, outcome: Outcome, now: datetime, *, by_agent: bool
) -> tuple[Task, list[Notice]]:
    """Return the task as a finished run leaves it, and the notices for its owner.

    `by_agent` says whether the run's own revision, which may not be the task's latest, was an agent's.
    """
    after = update_task_state(task, run, outcome, now)
    messages: list[_Message] = []
    if run.status is Status.SUCCEEDED or outcome.reason is Reason.NOTHING_TO_DO:
        after, messages = _handle_success(after, outcome, now, by_agent)
    elif _is_behind_a_waiting_run(run, outcome):
        pass  # that run alerts, once it is a minute late
    elif alert := _choose_alert(outcome):
        after, messages = _open_or_extend_incident(after, run, outcome, alert, stopped=after.state is not task.state)
    elif outcome.reason in _QUIET_SKIPS and run.trigger is Trigger.SCHEDULE and task.state is State.COMPLETED:
        advice = "That was its only slot. " + next_step("To run it now", Command("run", task.name))
        messages = [(NoticeKind.MISSED, write_headline(run, outcome) + "\n" + advice)]
    return after, [Notice.for_task(task, kind, message, now, run.id) for kind, message in messages]


def update_task_state(task: Task, run: Run, outcome: Outcome, now: datetime) -> Task:
    """Count the run towards the task's failures in a row, and stop the task if it must pause or needs attention."""
    # A run under an earlier grant says nothing about the task as it is now.
    if task.grant is None or task.grant.id != run.grant_id or task.state is State.DELETED:
        return task
    if outcome.reason is Reason.GRANT_EXPIRED:
        return task.as_of(now)
    if outcome.reason in (Reason.TOOL_UNAVAILABLE, Reason.SCRIPT_CHANGED):
        return task.as_needing_attention(outcome.reason)
    if outcome.reason is Reason.PERMISSION and task.definition.is_agent:
        return task.as_needing_attention(outcome.reason)
    if outcome.status not in (Status.SUCCEEDED, Status.FAILED) or outcome.reason is Reason.UNAVAILABLE:
        return task
    counts_towards_pause = outcome.reason in _FAILED_STARTS or (
        outcome.status is Status.FAILED and task.definition.is_agent
    )
    failures = task.failures + 1 if counts_towards_pause else 0
    if failures != task.failures:
        task = replace(task, failures=failures)
    return (
        task.as_paused("failures") if task.state is State.ENABLED and failures >= task.definition.pause_after else task
    )


def _handle_success(task: Task, outcome: Outcome, now: datetime, by_agent: bool) -> tuple[Task, list[_Message]]:
    """Close the task's incident and report an agent's result, after a success or a precheck with nothing to do."""
    messages: list[_Message] = []
    # A precheck that finds nothing shows that the task is being run, but not that its work would succeed.
    if task.incident and not (outcome.reason and task.incident.is_in_the_work):
        if task.incident.alerted:
            messages.append(
                (NoticeKind.RECOVERY, f"{task.name} is {'running' if outcome.reason else 'succeeding'} again.")
            )
        task = replace(task, incident=None)
    if task.incident is None:
        task = task.with_watchdog_reset(now)
    if by_agent and not outcome.reason and not outcome.nothing_to_report:
        messages.append((NoticeKind.RESULT, outcome.summary or f"{task.name} succeeded."))
    return task, messages


def _is_behind_a_waiting_run(run: Run, outcome: Outcome) -> bool:
    return outcome.reason is Reason.NO_CAPACITY and run.finished_at == run.created_at


def _choose_alert(outcome: Outcome) -> AlertLevel | None:
    if outcome.status.is_failure:
        return AlertLevel.DENIAL if outcome.reason is Reason.PERMISSION else AlertLevel.FAILURE
    if outcome.reason in (Reason.DAILY_CAP, Reason.DAILY_BUDGET):
        return AlertLevel.LIMIT
    return AlertLevel.ABSENCE if outcome.status is Status.MISSED else None


def _open_or_extend_incident(
    task: Task, run: Run, outcome: Outcome, alert: AlertLevel, *, stopped: bool
) -> tuple[Task, list[_Message]]:
    """Open or extend the task's incident. An incident alerts once, and again only if it becomes more serious."""
    incident, notify = task.incident or Incident(run.id), task.definition.notify
    is_in_the_work = incident.is_in_the_work or (run.status.is_failure and outcome.reason not in FAILURES_BEFORE_WORK)
    worst = max(alert, incident.worst)
    incident = replace(incident, failures=incident.failures + 1, is_in_the_work=is_in_the_work, worst=worst)
    messages: list[_Message] = []
    if stopped:
        messages.append((NoticeKind.ATTENTION, _explain_stop(task, run)))
    elif alert > incident.alerted and incident.failures >= (notify.after if notify else 1):
        messages.append(
            (NoticeKind.MISSED if alert is AlertLevel.ABSENCE else NoticeKind.FAILURE, write_headline(run, outcome))
        )
    if messages:
        incident = replace(incident, alerted=max(alert, incident.alerted))
    return replace(task, incident=incident), messages


def write_headline(run: Run, outcome: Outcome) -> str:
    """Write the notice for a run that did not succeed: its status, its message and the last line of its summary."""
    summary_lines = take_last_lines(outcome.summary or "", 1)
    ending = f"\nIt ended with: {summary_lines[-1][:300]}" if summary_lines else ""
    return f"{run.task} {run.status} ({outcome.reason and outcome.reason.word}). " + (run.message or "") + ending


def _explain_stop(task: Task, run: Run) -> str:
    if task.state is State.PAUSED:
        count = f"{task.failures} failures in a row" if task.failures > 1 else "a failure"
        resume = next_step("When it is mended", Command("resume", task.name))
        return f"{task.name} is paused after {count}. " + (run.message or "") + "\n" + resume
    return f"{task.name} has stopped and needs attention. " + (run.message or "")
