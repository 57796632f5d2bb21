"""Prints the results of `remit restore` and `remit resettle`: what will not be replayed, and what is lost."""

from remit.cli.terminal import Terminal, label_rows
from remit.model.advice import Command, linked_step
from remit.operations.backups.after_restore import Reconciliation
from remit.operations.backups.restore import LostSecrets

_REPEAT_CHANGES = (
    "Repeat what was done since: pauses, deletions, narrowed grants, disabled people and new "
    "values of secrets. " + linked_step("Look before you lift the halt", Command("list"))
)
_MAX_NAMES = 20
_REVOKE_AGAIN = (
    "Remit could not learn which tokens and grants were revoked after the backup, so any that "
    "were are live again. Revoke them again. " + linked_step("The tokens are in", Command("token list"))
)


def print_resettled(out: Terminal, resettled: Reconciliation) -> None:
    """Print what a restored store will not do again, and which later changes were carried over into it."""
    dead_letters = linked_step("They are dead letters", Command("deliveries", options="--dead"))
    counted_rows = (
        (resettled.slots, "Slots", "came after the backup. They are marked ambiguous, and do not run."),
        (resettled.runs, "Runs", "had not finished. They are marked ambiguous, and do not go on."),
        (resettled.deliveries, "Messages", "had not arrived. " + dead_letters),
        (resettled.tokens, "Tokens", "had been revoked since, and still are."),
    )
    out.print_fields(
        [(label, f"{count:,} {explanation}" if count else None) for count, label, explanation in counted_rows]
    )
    carried = resettled.carried_over
    named_rows = (
        ("Deleted", carried.deleted, "deleted since the backup, and still so."),
        ("Paused", carried.paused, "paused or stopped since, and still so."),
        ("Narrowed", carried.narrowed, "narrowed since, and still so."),
        ("Revoked", carried.revoked, "revoked since, and still so."),
        ("Drafts", carried.changed, "edited since, so the backup's version needs your approval."),
        ("People", carried.people, "disabled or narrowed since, and still so."),
        ("Secrets", carried.secrets, "deleted or replaced since, and still so."),
        ("Gone", carried.gone, "made since the backup, so only the store that it replaced has them."),
    )
    out.print_fields(
        [
            (label, f"{_join_first_names(names)}: {explanation}" if names else None)
            for label, names, explanation in named_rows
        ]
    )


def warn_of_reverted_changes(out: Terminal, resettled: Reconciliation) -> None:
    """Warn that revocations and other changes since the backup are undone, if the old store could not be read."""
    if not resettled.knows_revocations:
        out.print_warning(_REVOKE_AGAIN)
        out.print_warning(_REPEAT_CHANGES)


def warn_of_lost_secrets(out: Terminal, lost: LostSecrets) -> None:
    """List the secrets that did not come back without the recovery key, with the commands that set them again."""
    if lost == LostSecrets():
        return
    out.print_warning("Without the recovery key these did not come back. Restore again with it, or set them again:")
    signing = linked_step("Give your webhooks' receivers the new one", Command("channel key"))
    out.print_fields(
        [
            *label_rows(
                "Secrets", [linked_step(name, Command("secret set", name.split()[0])) for name in lost.secrets]
            ),
            *label_rows("Webhooks", [linked_step(name, Command("webhook", name.split()[0])) for name in lost.webhooks]),
            *label_rows("config.toml", lost.settings),
            ("Signing key", signing if lost.signing_key else None),
        ]
    )


def _join_first_names(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES:,} more" if names[_MAX_NAMES:] else ""
    return ", ".join(names[:_MAX_NAMES]) + more
