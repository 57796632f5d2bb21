"""Explains a finished run: for each reason, what happened and what to do about it."""

import shlex
from dataclasses import replace

from remit.model.access.permissions import KINDS_BY_NAME, Right
from remit.model.advice import (
    THIS_RUN,
    THIS_TASK,
    Advice,
    Command,
    Part,
    Step,
    get_parts,
    inline_step,
    linked_step,
    next_step,
    rewrite,
    step_then,
)
from remit.model.ids import shorten_id
from remit.model.outcome import Outcome, Reason, Status
from remit.model.refusals import describe_refusals, list_missing_rights, list_targets_to_ignore, suggest_repair

_RUN, _EDIT, _RESUME = Command("run", THIS_TASK), Command("edit", THIS_TASK), Command("resume", THIS_TASK)
_NOTES = Command("notes", THIS_TASK)
_RUN_MISSED = Command("run", THIS_TASK, options="--missed")
_APPROVE, _LOGS = Command("approve", THIS_TASK), Command("logs", THIS_RUN)

_READ_LOGS = linked_step("Read the transcript", _LOGS)
_APPROVE_AGAIN = linked_step("Approve it again", _APPROVE)
_CHECK_EFFECTS = linked_step("Check what it had done before you run it again", _LOGS)
_AFTER_HALT = next_step("Once an admin has lifted the halt", _RUN)
_START_AGAIN = next_step("To start it again", _RUN)
_LIMIT_KEYS = {
    Reason.MEMORY_LIMIT: "limits.memory",
    Reason.PROCESS_LIMIT: "limits.processes",
    Reason.TEMP_LIMIT: "limits.temp",
    Reason.DAILY_CAP: "daily_cap",
}
"""The manifest key to raise, for each reason that is a limit."""
_RAISE = {reason: next_step(f"To raise `{key}`", _EDIT) for reason, key in _LIMIT_KEYS.items()}

_EXPLANATIONS: dict[Reason, tuple[str, str]] = {
    Reason.WORKSPACE_UNREACHABLE: ("The workspace cannot be reached.", linked_step("Restore it, or change it", _EDIT)),
    Reason.NO_REPOSITORY: ("There is no such repository.", linked_step("Restore it, or change `repository`", _EDIT)),
    Reason.REPOSITORY_UNREACHABLE: ("The repository cannot be reached.", next_step("Once that is mended", _RUN)),
    Reason.GITHUB_SIGN_IN: ("Remit could not sign in to GitHub.", next_step("Then", _RUN)),
    Reason.SERVER_LOGIN: ("An MCP server needs a login.", next_step("Then", _RUN)),
    Reason.WORK_NOT_KEPT: ("Its work in the clone could not be kept.", _READ_LOGS),
    Reason.GITHUB_REQUEST: (
        "A request to GitHub was refused.",
        next_step("To change the command or its rights", _EDIT),
    ),
    Reason.MODEL: ("The model could not be used.", step_then("Check the model's name, address and key, then", _RUN)),
    Reason.SECRET_MISSING: ("A secret that it needs is not set.", next_step("Then", _RUN)),
    Reason.TOOL_UNAVAILABLE: (
        "An MCP server is gone, or has changed.",
        next_step("Once it is as it should be", _APPROVE, _RESUME),
    ),
    Reason.MEMORY_LIMIT: ("It used too much memory.", _RAISE[Reason.MEMORY_LIMIT]),
    Reason.PROCESS_LIMIT: ("It started too many processes.", _RAISE[Reason.PROCESS_LIMIT]),
    Reason.TEMP_LIMIT: ("It made too many temporary files.", _RAISE[Reason.TEMP_LIMIT]),
    Reason.SANDBOX_UNAVAILABLE: ("The sandbox could not be set up.", next_step("Once that is mended", _RUN)),
    Reason.UNAVAILABLE: ("A service was unavailable.", "This usually passes. " + next_step("To try now", _RUN)),
    Reason.EXIT_CODE: ("The command failed.", _READ_LOGS),
    Reason.TIMEOUT: ("It ran past its timeout.", linked_step("See how far it got, or raise `timeout`", _LOGS)),
    Reason.BUDGET: ("It used up its budget.", linked_step("Narrow the prompt or raise `budget`", _EDIT)),
    Reason.CONTEXT_OVERFLOW: (
        "The conversation was too long for its model.",
        linked_step("Give it a shorter prompt or input, fewer tools, or a model with a larger context", _EDIT),
    ),
    Reason.AGENT_FAILED: ("The agent reported failure.", _READ_LOGS),
    Reason.NO_RESULT: ("The agent stopped without calling finish.", _READ_LOGS),
    Reason.VERIFY_FAILED: ("Its `verify` command failed.", _READ_LOGS),
    Reason.SETUP_FAILED: ("Its `setup` command failed.", _READ_LOGS),
    Reason.PRECHECK_FAILED: ("Its `precheck` command failed.", _READ_LOGS),
    Reason.QUESTION_UNANSWERED: ("Nobody answered the agent's question.", linked_step("See what it asked", _LOGS)),
    Reason.NOTES_LIMIT: (
        "Its notes are too large.",
        inline_step("To see them, and remove them with --clear: {}", _NOTES, on_page="To clear some, {}."),
    ),
    Reason.HALT: ("It was cancelled because Remit was halted.", _AFTER_HALT),
    Reason.HALTED: ("Remit was halted.", _AFTER_HALT),
    Reason.CONCURRENCY: (
        "Too many runs were going.",
        next_step("To have it wait its turn, set `overlap: queue`", _EDIT),
    ),
    Reason.DAILY_CAP: (
        "It has reached its daily cap.",
        "It goes on as those age. " + _RAISE[Reason.DAILY_CAP],
    ),
    Reason.DAILY_BUDGET: (
        "A daily budget is used up.",
        linked_step("It goes on as that spending ages", Command("why", THIS_TASK)),
    ),
    Reason.NOTHING_TO_DO: ("Its precheck found nothing to do.", "Nothing is wrong."),
    Reason.REJECTED: ("It was rejected.", _START_AGAIN),
    Reason.APPROVAL_TIMEOUT: ("Nobody allowed it in time.", _START_AGAIN),
    Reason.INTERNAL_ERROR: ("Remit met an error of its own.", step_then("Check the disk and Remit's log, then", _RUN)),
    Reason.PERMISSION: (
        "It tried something that its grant does not allow.",
        "No narrow grant would mend that. " + linked_step("Change the task", _EDIT),
    ),
    Reason.GRANT_EXPIRED: ("The grant had expired.", _APPROVE_AGAIN),
    Reason.GRANT_REVOKED: ("The grant had been revoked.", _APPROVE_AGAIN),
    Reason.OWNER_DISABLED: ("Its owner had been disabled.", next_step("Once an admin has enabled them", _RESUME)),
    Reason.SCRIPT_CHANGED: ("A script has changed.", linked_step("Review the change", _APPROVE)),
    Reason.REQUESTED: ("It was cancelled.", _START_AGAIN),
    Reason.REVOKED: ("It was cancelled because its grant was revoked.", _APPROVE_AGAIN),
    Reason.SHUTDOWN: ("It was cancelled because Remit was stopped.", _START_AGAIN),
    Reason.OVERLAP: ("The previous run had not finished.", linked_step("See that run", Command("runs", THIS_TASK))),
    Reason.PAUSED: ("The task stopped before this run could start.", next_step("To go on", _RESUME)),
    Reason.SUPERSEDED: ("The task changed before this run could start.", linked_step("Review the change", _APPROVE)),
    Reason.DELETED: ("The task was deleted before this run could start.", "There is nothing to do."),
    Reason.SCHEDULER_DOWN: ("No scheduler was running.", next_step("To run the latest missed slot", _RUN_MISSED)),
    Reason.NO_CAPACITY: (
        "No worker took it within its grace.",
        "If `workers` is set in the config, raise it. " + next_step("To run it now", _RUN_MISSED),
    ),
    Reason.WORKER_LOST: ("Remit stopped in the middle of this run, so its result is unknown.", _CHECK_EFFECTS),
    Reason.RESTORED: ("The store was restored from an earlier backup, so its result is unknown.", _CHECK_EFFECTS),
    Reason.DISK_FULL: ("Remit stopped it part way, as the disk was full.", "Make room. " + _CHECK_EFFECTS),
    Reason.CUT_OFF_BY_ERROR: ("Remit met an error of its own, which cut the run off.", _CHECK_EFFECTS),
    Reason.CANCEL_UNCONFIRMED: ("It was told to stop and did not confirm that it had.", _CHECK_EFFECTS),
}
"""For each reason, what happened and the usual advice."""


def explain_outcome(
    outcome: Outcome, task: str, run_id: str, *, is_agent: bool, manifest: str | None = None
) -> str | None:
    """Write a finished run's message. A success has one only if something was refused.

    `manifest` is the file that the task was applied from, which `remit edit` would leave behind.
    """
    if outcome.reason is None:
        return _explain_success(outcome, task)
    advice = outcome.advice or _EXPLANATIONS[outcome.reason][1]
    if manifest:
        advice = Advice(*(_edit_in_manifest(part, outcome.reason, manifest) for part in get_parts(advice)))
    advice = rewrite(advice, lambda text: text.replace(THIS_TASK, task).replace(THIS_RUN, shorten_id(run_id)))
    if outcome.reason is Reason.PERMISSION:
        advice = _advise_on_denial(outcome, task, advice, is_agent=is_agent)
    elif _may_be_due_to_refusal(outcome, is_agent) and (command := suggest_repair(_keep_only_reads(outcome), task)):
        kind, target = list_missing_rights(_keep_only_reads(outcome))[0]
        verb = "reach" if kind == "host" else "read"
        advice = f"It may not {verb} {target}. " + next_step("If that is the cause", command)
    return _escape_newlines(describe_outcome(outcome) + " " + advice)


def adapt_to_trial(message: str, outcome: Outcome, task: str, manifest: str | None) -> str:
    """Turn the steps in a run's message that would change or start the stored task into steps that try it again.

    `manifest` is the file that was tried, if there was one.
    """
    again = Command("try", shlex.quote(manifest), task) if manifest else None

    def adapt(part: Part) -> Part:
        if not (isinstance(part, Step) and part.commands):
            return part
        first = part.commands[0]
        if first.verb == "approve" and first.options:
            return ""  # a repair, which would widen the grant of the approved revision
        if first.verb in ("edit", "apply"):
            return step_then(part.before.removesuffix(": "), again) if again else "Change it, and try it again."
        if first.verb == "why":  # which knows nothing of trials
            return next_step("To try it again later", again) if again else "Try it again later."
        if first.verb in ("run", "reply", "learn", "approve", "resume"):
            return next_step("To try it again", again) if again else "Then try it again."
        return part

    adapted = Advice(*map(adapt, parts := get_parts(message)))
    had_repair = any(part and not adapt(part) for part in parts)
    if not (had_repair and (rights := list_missing_rights(outcome))):
        return adapted
    purpose = "To allow it" if outcome.reason is Reason.PERMISSION else "If it needs that"
    request = f"{purpose}, add {', '.join(map(_format_request, rights))} to its `permissions`"
    return adapted + (step_then(f"{request}, then", again) if again else f"{request}.")


def describe_outcome(outcome: Outcome) -> str:
    """Say what happened, with no advice."""
    return outcome.detail or (_EXPLANATIONS[outcome.reason][0] if outcome.reason else "It succeeded.")


def _edit_in_manifest(part: Part, reason: Reason, manifest: str) -> Part:
    """Turn a step that edits the task into one that edits its manifest and applies it."""
    if not isinstance(part, Step) or part.commands != (_EDIT,):
        return part
    instruction = f"Raise `{_LIMIT_KEYS[reason]}`" if reason in _LIMIT_KEYS else part.before.removesuffix(": ")
    file = shlex.quote(manifest)
    return step_then(f"{instruction} in {file}, then", Command("apply", file))


def _advise_on_denial(outcome: Outcome, task: str, usual: str, *, is_agent: bool) -> str:
    advice, resume = usual, [Command("resume", task)] if is_agent else []
    if command := suggest_repair(outcome, task):
        advice = next_step("To allow it", command, *resume)
    elif resume:
        advice = "No narrow grant would mend that. " + linked_step("Change the task, or let it try again", *resume)
    if not (options := " ".join(f"--ignore {shlex.quote(target)}" for target in list_targets_to_ignore(outcome))):
        return advice
    ignore = inline_step(
        "If its work is done without that, `{}` accepts it. ",
        Command("approve", task, options),
        on_page="If its work is done without that, {} and ignore the refusal. ",
    )
    return ignore + advice


def _explain_success(outcome: Outcome, task: str) -> str | None:
    if not outcome.refusals:
        return None
    message = f"It succeeded, though it was not allowed to {describe_refusals(outcome.refusals)}."
    if command := suggest_repair(outcome, task):
        message += " " + next_step("If it needs to", command)
    return _escape_newlines(message)


def _may_be_due_to_refusal(outcome: Outcome, is_agent: bool) -> bool:
    """Whether a refused read can explain the outcome. It cannot explain what the model's provider did."""
    is_providers = outcome.reason in (Reason.MODEL, Reason.UNAVAILABLE, Reason.CONTEXT_OVERFLOW)
    return outcome.status is Status.FAILED and not (is_agent and is_providers)


def _keep_only_reads(outcome: Outcome) -> Outcome:
    """Return the outcome with only the refusals of reads, and of an agent's fetches by a tool or a command."""
    reads = (
        refusal
        for refusal in outcome.refusals
        if refusal.kind == "read" or refusal.is_tool_error or (refusal.kind == "host" and refusal.incidental)
    )
    return replace(outcome, refusals=tuple(reads))


def _format_request(right: Right) -> str:
    """Write a right as a manifest requests it. A run chose the target, so its line ends are escaped."""
    value = "[" + right.target.replace("\n", "\\n") + "]" if right.target else "true"
    return f"`{KINDS_BY_NAME[right.kind].key}: {value}`"


def _escape_newlines(message: str) -> str:
    """Escape line ends, so that a path which a run chose cannot pass for Remit's next sentence."""
    return rewrite(message, lambda text: text.replace("\n", "\\n"))
