"""For each reason, what happened and what to do about it."""

import shlex
from dataclasses import replace

from remit.model.ids import short
from remit.model.outcome import Outcome, Reason, Status
from remit.model.refusals import in_words, lacked, repair, to_ignore

_LOGS = "Read the transcript: remit logs {run}"
_APPROVE = "Approve it again: remit approve {task}"
_CHECK = "Check what it had done before you run it again: remit logs {run}"
_LIFT = "If it still is: remit halt --lift"
_AGAIN = "To start it again: remit run {task}"
_EDIT = ": remit edit {task}"

_WORDS = {
    Reason.WORKSPACE_UNREACHABLE: ("The workspace cannot be reached.", "Restore it, or change it: remit edit {task}"),
    Reason.NO_REPOSITORY: ("There is no such repository.", "Restore it, or change `repository`: remit edit {task}"),
    Reason.REPOSITORY_UNREACHABLE: ("The repository cannot be reached.", "Once that is mended: remit run {task}"),
    Reason.GITHUB_SIGN_IN: ("Remit could not sign in to GitHub.", "Then: remit run {task}"),
    Reason.WORK_NOT_KEPT: ("Its work in the clone could not be kept.", _LOGS),
    Reason.MODEL: ("The model could not be used.", "Check the model's name, address and key, then: remit run {task}"),
    Reason.SECRET_MISSING: ("A secret that it needs is not set.", "Then: remit run {task}"),
    Reason.TOOL_UNAVAILABLE: (
        "An MCP server is gone, or has changed.",
        "Once it is as it should be: remit approve {task} && remit resume {task}",
    ),
    Reason.MEMORY_LIMIT: ("It used too much memory.", "To raise `limits.memory`: remit edit {task}"),
    Reason.PROCESS_LIMIT: ("It started too many processes.", "To raise `limits.processes`: remit edit {task}"),
    Reason.TEMP_LIMIT: ("It made too many temporary files.", "To raise `limits.temp`: remit edit {task}"),
    Reason.SANDBOX_UNAVAILABLE: ("The sandbox could not be set up.", "Once that is mended: remit run {task}"),
    Reason.UNAVAILABLE: ("A service was unavailable.", "This usually passes. To try now: remit run {task}"),
    Reason.EXIT_CODE: ("The command failed.", _LOGS),
    Reason.TIMEOUT: ("It ran past its timeout.", "See how far it got, or raise `timeout`: remit logs {run}"),
    Reason.BUDGET: ("It used up its budget.", "Narrow the prompt or raise `budget`: remit edit {task}"),
    Reason.AGENT_FAILED: ("The agent reported failure.", _LOGS),
    Reason.NO_RESULT: ("The agent stopped without calling finish.", _LOGS),
    Reason.VERIFY_FAILED: ("Its `verify` command failed.", _LOGS),
    Reason.PRECHECK_FAILED: ("Its `precheck` command failed.", _LOGS),
    Reason.QUESTION_UNANSWERED: ("Nobody answered the agent's question.", "See what it asked: remit logs {run}"),
    Reason.NOTES_LIMIT: ("Its notes are too large.", "Remove some of them, then: remit run {task}"),
    Reason.HALT: ("It was cancelled because Remit was halted.", _LIFT),
    Reason.HALTED: ("Remit was halted.", _LIFT),
    Reason.CONCURRENCY: (
        "Too many runs were going.",
        "To have it wait its turn, set `overlap: queue`: remit edit {task}",
    ),
    Reason.DAILY_CAP: (
        "It has reached its daily cap.",
        "It goes on as those age. To raise `daily_cap`: remit edit {task}",
    ),
    Reason.DAILY_BUDGET: ("A daily budget is used up.", "It goes on as that spending ages: remit why {task}"),
    Reason.NOTHING_TO_DO: ("Its precheck found nothing to do.", "Nothing is wrong."),
    Reason.REJECTED: ("It was rejected.", _AGAIN),
    Reason.APPROVAL_TIMEOUT: ("Nobody allowed it in time.", _AGAIN),
    Reason.INTERNAL_ERROR: ("Remit met an error of its own.", "Check the disk and Remit's log, then: remit run {task}"),
    Reason.PERMISSION: (
        "It tried something that its grant does not allow.",
        "No narrow grant would mend that. Change the task: remit edit {task}",
    ),
    Reason.GRANT_EXPIRED: ("The grant had expired.", _APPROVE),
    Reason.GRANT_REVOKED: ("The grant had been revoked.", _APPROVE),
    Reason.OWNER_DISABLED: ("Its owner had been disabled.", "Once an admin has enabled them: remit resume {task}"),
    Reason.REQUESTED: ("It was cancelled.", _AGAIN),
    Reason.REVOKED: ("It was cancelled because its grant was revoked.", _APPROVE),
    Reason.SHUTDOWN: ("It was cancelled because Remit was stopped.", _AGAIN),
    Reason.OVERLAP: ("The previous run had not finished.", "See that run: remit runs {task}"),
    Reason.PAUSED: ("The task stopped before this run could start.", "To go on: remit resume {task}"),
    Reason.SUPERSEDED: ("The task changed before this run could start.", "Review the change: remit approve {task}"),
    Reason.DELETED: ("The task was deleted before this run could start.", "There is nothing to do."),
    Reason.SCHEDULER_DOWN: ("No scheduler was running.", "To run the latest missed slot: remit run {task} --missed"),
    Reason.NO_CAPACITY: (
        "No worker took it within its grace.",
        "If `workers` is set in the config, raise it. To run it now: remit run {task} --missed",
    ),
    Reason.WORKER_LOST: ("Remit stopped in the middle of this run, so its result is unknown.", _CHECK),
    Reason.RESTORED: ("The store was restored from an earlier backup, so its result is unknown.", _CHECK),
    Reason.DISK_FULL: ("Remit stopped it part way, as the disk was full.", f"Make room. {_CHECK}"),
    Reason.CUT_OFF_BY_ERROR: ("Remit met an error of its own, which cut the run off.", _CHECK),
    Reason.CANCEL_UNCONFIRMED: ("It was told to stop and did not confirm that it had.", _CHECK),
}


def explain(outcome: Outcome, task: str, run_id: str, *, is_agent: bool, manifest: str | None = None) -> str | None:
    """`manifest`: the file that the task was applied from, which `remit edit` would leave behind."""
    if outcome.reason is None:
        return _despite_refusals(outcome, task)
    advice = outcome.advice or _WORDS[outcome.reason][1]
    if manifest and _EDIT in advice:
        advice = advice.replace("To raise", "Raise").replace(_EDIT, " in {file}, then: remit apply {file}")
    advice = advice.format(task=task, run=short(run_id), file=shlex.quote(manifest or ""))
    if outcome.reason is Reason.PERMISSION:
        resume = f"remit resume {task}" if is_agent else None
        if command := repair(outcome, task):
            advice = f"To allow it: {' && '.join(filter(None, (command, resume)))}"
        elif resume:
            advice = f"No narrow grant would mend that. Change the task, or let it try again: {resume}"
        if ignore := " ".join(f"--ignore {shlex.quote(each)}" for each in to_ignore(outcome)):
            advice = f"If its work is done without that, `remit approve {task} {ignore}` accepts it. {advice}"
    elif outcome.status is Status.FAILED and (command := repair(_reads_alone(outcome), task)):
        first = next(what for _, what in lacked(_reads_alone(outcome)))
        advice = f"It may not read {first}. If that is the cause: {command}"
    return _one_line(f"{happened(outcome)} {advice}")


def happened(outcome: Outcome) -> str:
    return outcome.detail or (_WORDS[outcome.reason][0] if outcome.reason else "It succeeded.")


def _despite_refusals(outcome: Outcome, task: str) -> str | None:
    if not outcome.refusals:
        return None
    said = f"It succeeded, though it was not allowed to {in_words(outcome.refusals)}."
    return _one_line(f"{said} If it needs to: {command}" if (command := repair(outcome, task)) else said)


def _reads_alone(outcome: Outcome) -> Outcome:
    return replace(outcome, refusals=tuple(each for each in outcome.refusals if each.kind == "read"))


def _one_line(message: str) -> str:
    """So that a path which a run chose cannot pass for Remit's next sentence."""
    return message.replace("\n", "\\n")
