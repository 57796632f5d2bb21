"""What a restored store was kept from doing again."""

from remit.cli.terminal import Terminal
from remit.control.resettling import Resettled

_UNDONE = (
    "Every other change since the backup is undone: a task that was paused, deleted or narrowed runs as it did before, "
    "a person who was disabled is not, and secrets have their old values. Look before you start a scheduler: remit list"
)
_REVIVED = (
    "Remit could not learn which tokens and grants were revoked after the backup, so any that were are live again. "
    "Revoke them again, and halt again if you had. The tokens are in: remit token list"
)


def print_resettled(out: Terminal, resettled: Resettled) -> None:
    rows = (
        (resettled.slots, "Slots", "came after the backup. They are marked ambiguous, and do not run."),
        (resettled.runs, "Runs", "had not finished. They are marked ambiguous, and do not go on."),
        (resettled.deliveries, "Messages", "had not arrived. They are dead letters: remit deliveries --dead"),
        (resettled.grants, "Grants", "had been revoked since, and still are."),
        (resettled.tokens, "Tokens", "had been revoked since, and still are."),
    )
    out.fields([(label, f"{count:,} {what}" if count else None) for count, label, what in rows])


def warn_of_what_is_undone(out: Terminal, resettled: Resettled) -> None:
    if not resettled.knows_revocations:
        out.warn(_REVIVED)
    out.warn(_UNDONE)
