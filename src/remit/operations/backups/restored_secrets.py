"""Brings a restored store's secrets up to date, and clears out those that no key opens."""

from dataclasses import replace

from remit import vault
from remit.control.webhooks.secrets import opened
from remit.home import Home
from remit.model.notices import Change
from remit.model.secrets.secret import Secret
from remit.model.task import State, Task
from remit.operations.backups.later_revocations import SECRET_LOST, OldStore, all_secrets, label
from remit.store import Transaction
from remit.store.admin.restore_queries import RestoreQueries


def carry_over_secrets(tx: Transaction, old: OldStore, old_home: Home, new_home: Home) -> list[str]:
    """A secret that was deleted or replaced since stays so. Gives their names. Each home has its store's key."""
    names = []
    for secret, task in list(all_secrets(tx)):
        later = old.secrets.get((secret.owner, secret.name))
        if (later and later.sealed == secret.sealed) or (task and task.state is State.DELETED):
            continue
        if not later and (task or (secret.owner, secret.name) in old.lost_secrets):
            continue  # nobody took it away
        if later and (usable := _under_key_of(new_home, later, old_home)):
            _put(tx, usable, task)
        else:
            _remove(tx, secret, task)
        names.append(label(tx, secret.owner, f"the webhook secret of {task.name}" if task else secret.name))
    return names


def remove_unreadable(tx: Transaction, home: Home, actor: str) -> tuple[list[str], list[str]]:
    """Makes way for new values. Gives the names of the secrets, and of the tasks whose webhook secrets, are lost."""
    lost = [(secret, task) for secret, task in all_secrets(tx) if opened(home, secret) is None]
    for secret, task in lost:
        _remove(tx, secret, task)
        if task:
            tx.audit.add([Change.of(task, actor, "webhook-lost", tx.now)])
        else:
            tx.audit.add([Change(secret.owner, None, None, None, actor, SECRET_LOST, tx.now, {"secret": secret.name})])
    return (
        [label(tx, secret.owner, secret.name) for secret, task in lost if not task],
        [label(tx, task.owner, task.name) for _, task in lost if task and task.state is not State.DELETED],
    )


def _under_key_of(home: Home, secret: Secret, old_home: Home) -> Secret | None:
    if home == old_home or opened(home, secret) is not None:
        return secret
    if (value := opened(old_home, secret)) is None:
        return None
    return replace(secret, sealed=vault.seal(home, secret.owner, secret.name, value, existing=None))


def _put(tx: Transaction, secret: Secret, task: Task | None) -> None:
    if task:
        tx.webhook_secrets.put(task, secret.sealed, secret.set_by, secret.set_at)
    else:
        tx.secrets.put(secret)


def _remove(tx: Transaction, secret: Secret, task: Task | None) -> None:
    if task:
        RestoreQueries.within(tx).remove_webhook_secret(task.id)
    else:
        tx.secrets.delete(secret.owner, secret.name)
