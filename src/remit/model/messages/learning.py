"""Writes the messages about learning: the permissions that a watched run leads to, or why it leads to none."""

import re
from collections.abc import Iterable, Sequence

from remit.model.access.permission_kind import PermissionKind
from remit.model.access.permissions import SETUP_KINDS, WORK_KINDS, Permissions
from remit.model.advice import Command, join_lines, next_step
from remit.model.ids import shorten_id
from remit.model.messages.approval_request import quote_text
from remit.model.outcome import Outcome, Status
from remit.model.proposal import ProposedChange
from remit.model.text.safe_text import escape_invisible

ONE_RUN_WARNING = (
    "{task} will run once, for real, with no sandbox and all of your rights. "
    "Remit records what it reads, writes, executes and connects to."
)


def format_permissions(permissions: Permissions) -> list[str]:
    """Return a confined task's permissions as lines in the layout of a manifest, with one line for each entry."""
    own, of_setup = (_format_kinds(permissions, kinds) for kinds in (WORK_KINDS, SETUP_KINDS.values()))
    lines = ["permissions:", *own] if own else ["permissions: {}  # it needs only what every run has"]
    return [*lines, "setup:", *of_setup] if of_setup else lines


def _format_kinds(permissions: Permissions, kinds: Iterable[PermissionKind]) -> list[str]:
    lines = []
    for kind in kinds:
        if (entries := permissions.get_entries(kind)) and kind.is_switch:
            lines.append(f"  {kind.key}: true")
        elif entries:
            lines += [f"  {kind.setup_key or kind.key}:", *(f"    - {_quote_if_needed(entry)}" for entry in entries)]
    return lines


def write_proposal_notice(proposal: ProposedChange, permissions: Permissions) -> str:
    """Write the inbox notice for permissions that were learned, with the steps that allow and reject them."""
    short_id = shorten_id(proposal.id)
    lines = [
        f"Remit watched run {shorten_id(proposal.run_id or '')} of {proposal.task}, and proposes to confine it:",
        quote_text("\n".join(format_permissions(permissions)), Command("allow", short_id)),
        *escape_lines(proposal.notes),
        "The task stays as it is until you decide.",
        next_step("To review and allow it", Command("allow", short_id)),
        next_step("To turn it down", Command("reject", short_id)),
    ]
    return join_lines(lines)


def explain_no_proposal(task: str, outcome: Outcome) -> str:
    """Say in one line why a run that was watched has led to no proposal."""
    if outcome.learned and outcome.learned.obstacle:
        return explain_obstacle(task, outcome.learned.obstacle)
    if outcome.status is not Status.SUCCEEDED:
        return f"The run of {task} did not succeed, so nothing is proposed."
    return f"Nothing was recorded of the run of {task}, so nothing is proposed."


def explain_obstacle(task: str, obstacle: str) -> str:
    return f"{task} is left as it is. {escape_lines([obstacle])[0]}"


def escape_lines(lines: Sequence[str]) -> list[str]:
    """Spell out the line ends and hidden characters in texts that may quote a run's paths, so each stays one line."""
    return [escape_invisible(line).replace("\n", "\\n") for line in lines]


def _quote_if_needed(entry: str) -> str:
    if entry.isprintable() and not re.search(r"^[@*[]|[ :]$| #|: ", entry):
        return entry
    escaped = entry.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in escaped) + '"'
