"""Brings a restored store's secrets up to date, and removes the secrets that no key opens."""

from dataclasses import replace

from remit import vault
from remit.control.webhooks.webhook_secrets import reveal_secret
from remit.home import Home
from remit.model.notices import AuditEntry
from remit.model.secrets.secret import Secret
from remit.model.task import State, Task
from remit.operations.backups.later_revocations import SECRET_LOST, OldStore, iter_all_secrets, name_with_owner
from remit.store import Transaction
from remit.store.admin.restore_queries import RestoreQueries


def carry_over_secrets(tx: Transaction, old: OldStore, old_home: Home, new_home: Home) -> list[str]:
    """Delete or replace each secret that was deleted or replaced after the backup, and return their names.

    `old_home` has the key of the old store, and `new_home` that of the restored one.
    """
    names = []
    for secret, task in list(iter_all_secrets(tx)):
        later = old.secrets.get((secret.owner, secret.name))
        if (later and later.sealed == secret.sealed) or (task and task.state is State.DELETED):
            continue
        if not later and (task or (secret.owner, secret.name) in old.lost_secrets):
            continue  # nobody took it away
        if later and (usable := _reseal(new_home, later, old_home)):
            _put_secret(tx, usable, task)
        else:
            _remove_secret(tx, secret, task)
        names.append(name_with_owner(tx, secret.owner, f"the webhook secret of {task.name}" if task else secret.name))
    return names


def remove_unreadable(tx: Transaction, home: Home, actor: str) -> tuple[list[str], list[str]]:
    """Remove the secrets that the home's key does not open, to make way for new values.

    Returns the names of those secrets, and the names of the tasks that lost their webhook secrets.
    """
    lost = [(secret, task) for secret, task in iter_all_secrets(tx) if reveal_secret(home, secret) is None]
    for secret, task in lost:
        _remove_secret(tx, secret, task)
        if task:
            tx.audit.add([AuditEntry.for_task(task, actor, "webhook-lost", tx.now)])
        else:
            tx.audit.add(
                [AuditEntry(secret.owner, None, None, None, actor, SECRET_LOST, tx.now, {"secret": secret.name})]
            )
    return (
        [name_with_owner(tx, secret.owner, secret.name) for secret, task in lost if not task],
        [name_with_owner(tx, task.owner, task.name) for _, task in lost if task and task.state is not State.DELETED],
    )


def _reseal(home: Home, secret: Secret, old_home: Home) -> Secret | None:
    """Return the secret encrypted with the key of `home`, or None if neither home's key opens it."""
    if home == old_home or reveal_secret(home, secret) is not None:
        return secret
    if (value := reveal_secret(old_home, secret)) is None:
        return None
    return replace(secret, sealed=vault.seal(home, secret.owner, secret.name, value, existing=None))


def _put_secret(tx: Transaction, secret: Secret, task: Task | None) -> None:
    if task:
        tx.webhook_secrets.put(task, secret.sealed, secret.set_by, secret.set_at)
    else:
        tx.secrets.put(secret)


def _remove_secret(tx: Transaction, secret: Secret, task: Task | None) -> None:
    if task:
        RestoreQueries.within(tx).remove_webhook_secret(task.id)
    else:
        tx.secrets.delete(secret.owner, secret.name)
