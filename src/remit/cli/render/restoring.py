"""What a restored store was kept from doing again."""

from remit.cli.terminal import Terminal, labelled
from remit.model.advice import Command, linked_step
from remit.operations.backups.after_restore import Resettled
from remit.operations.backups.restore import Lost

_UNDONE = (
    "Repeat what was done since: pauses, deletions, narrowed grants, disabled people and new "
    "values of secrets. " + linked_step("Look before you lift the halt", Command("list"))
)
_MOST_NAMED = 20
_REVIVED = (
    "Remit could not learn which tokens and grants were revoked after the backup, so any that "
    "were are live again. Revoke them again. " + linked_step("The tokens are in", Command("token list"))
)


def print_resettled(out: Terminal, resettled: Resettled) -> None:
    rows = (
        (resettled.slots, "Slots", "came after the backup. They are marked ambiguous, and do not run."),
        (resettled.runs, "Runs", "had not finished. They are marked ambiguous, and do not go on."),
        (
            resettled.deliveries,
            "Messages",
            ("had not arrived. " + linked_step("They are dead letters", Command("deliveries", options="--dead"))),
        ),
        (resettled.tokens, "Tokens", "had been revoked since, and still are."),
    )
    out.fields([(label, f"{count:,} {what}" if count else None) for count, label, what in rows])
    carried = resettled.carried_over
    named = (
        ("Deleted", carried.deleted, "deleted since the backup, and still so."),
        ("Paused", carried.paused, "paused or stopped since, and still so."),
        ("Narrowed", carried.narrowed, "narrowed since, and still so."),
        ("Revoked", carried.revoked, "revoked since, and still so."),
        ("Drafts", carried.changed, "edited since, so the backup's version needs your approval."),
        ("People", carried.people, "disabled or narrowed since, and still so."),
        ("Secrets", carried.secrets, "deleted or replaced since, and still so."),
        ("Gone", carried.gone, "made since the backup, so only the store that it replaced has them."),
    )
    out.fields([(label, f"{_some_of(names)}: {what}" if names else None) for label, names, what in named])


def warn_of_what_is_undone(out: Terminal, resettled: Resettled) -> None:
    if not resettled.knows_revocations:
        out.warn(_REVIVED)
        out.warn(_UNDONE)


def warn_of_what_is_lost(out: Terminal, lost: Lost) -> None:
    if lost == Lost():
        return
    out.warn("Without the recovery key these did not come back. Restore again with it, or set them again:")
    signing = linked_step("Give your webhooks' receivers the new one", Command("channel key"))
    out.fields(
        [
            *labelled("Secrets", [linked_step(name, Command("secret set", name.split()[0])) for name in lost.secrets]),
            *labelled("Webhooks", [linked_step(name, Command("webhook", name.split()[0])) for name in lost.webhooks]),
            *labelled("config.toml", lost.settings),
            ("Signing key", signing if lost.signing_key else None),
        ]
    )


def _some_of(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return ", ".join(names[:_MOST_NAMED]) + more
