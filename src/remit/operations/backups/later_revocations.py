"""Takes away again, in a restored store, whatever people took away after the backup was made.

The store that is being replaced (the "old" store) is the record of that. A restore must not bring back a task that was
deleted or paused, or a right that was revoked.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any

from remit.model.access.tokens import Token, TokenKind
from remit.model.grants.grant import Grant
from remit.model.grants.narrowing import has_same_addresses, has_same_terms, intersect_grants, intersect_permissions
from remit.model.ids import new_id
from remit.model.notices import AuditEntry, Halt
from remit.model.outcome import Outcome, Reason
from remit.model.people import Person
from remit.model.revision import Revision
from remit.model.rules.gate import DAY
from remit.model.run import Run
from remit.model.secrets.secret import Secret
from remit.model.task import State, Task
from remit.store import Transaction
from remit.store.admin.restore_queries import KeyedRun, RestoreQueries
from remit.transitions.finish_runs import save_task_change

SECRET_LOST = "secret-lost"
"""The audit action for a secret that a restore removed because no key opened it."""
_RAN_SINCE = "It started after the backup that the store was restored from, so only its key is known."


@dataclass(frozen=True)
class OldStore:
    """What the store that is being replaced held."""

    is_later: bool
    """The store continued from the backup, so whatever it lacks was taken away. If not, only its revocations count."""
    people: dict[str, Person]
    tasks: dict[str, Task]
    last_grants: dict[str, Grant]
    """Each task's latest grant, by task id, whatever its revision and even if it is revoked."""
    revoked_grants: set[str]
    revoked_tokens: set[str]
    live_tokens: dict[str, str]
    """The names of the live bearer tokens, by id."""
    secrets: dict[tuple[str, str], Secret]
    """Every secret, tasks' webhook secrets included, by owner and name."""
    lost_secrets: set[tuple[str, str]]
    """The secrets that it lacks because an earlier restore had no key to them, and not because a person deleted them.
    """
    halt: Halt | None
    starts: list[dict[str, Any]]
    """The recent starts, which count against tasks' caps and budgets."""
    keyed_runs: list[KeyedRun]


@dataclass
class CarriedOver:
    """The names of the things that are not as the backup had them. The fields' names are keys in `--json`."""

    deleted: list[str] = field(default_factory=list)
    paused: list[str] = field(default_factory=list)
    narrowed: list[str] = field(default_factory=list)
    revoked: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    """Tasks that were changed since in more than their rights. They are drafts."""
    people: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    """What was made since, and so is not in the backup, such as `task nightly`."""


def read_old_store(old: Transaction, restored: Transaction, made_at: datetime) -> OldStore:
    """Read what a restore needs from the store that it replaces. `made_at` is when the backup was made."""
    tasks, queries = {task.id: task for task in list_all_tasks(old)}, RestoreQueries.within(old)
    return OldStore(
        _has_backup_history(old, tasks, restored, made_at),
        {person.name: person for person in old.owners.list_all()},
        tasks,
        {task.id: last for task in tasks.values() if (last := task.grant or old.grants.get_latest(task.id))},
        queries.get_revoked_grant_ids(),
        {token.id for token in old.tokens.list_for_owner(None) if token.revoked_at},
        {token.id: token.name for token in old.tokens.list_for_owner(None) if _is_live_bearer(token, old.now)},
        {(secret.owner, secret.name): secret for secret, _ in iter_all_secrets(old)},
        _find_lost_secrets(queries),
        old.halts.get_current(),
        queries.list_recent_starts(restored.now),
        queries.list_keyed_runs(made_at - DAY),
    )


def list_all_tasks(tx: Transaction) -> list[Task]:
    """List every owner's tasks, deleted ones included."""
    return [task for person in tx.owners.list_all() for task in tx.tasks.list_for_owner(person.name, with_deleted=True)]


def iter_all_secrets(tx: Transaction) -> Iterator[tuple[Secret, Task | None]]:
    """Yield every owner's secrets, each with its task if it is a webhook's secret."""
    for person in tx.owners.list_all():
        yield from ((secret, None) for secret in tx.secrets.get_for_owner(person.name).values())
    tasks = sorted(tx.tasks.get_by_ids(tx.webhook_secrets.get_task_ids()).values(), key=lambda task: task.name)
    yield from ((secret, task) for task in tasks if (secret := tx.webhook_secrets.get_for_task(task)))


def name_with_owner(tx: Transaction, owner: str, name: str) -> str:
    """Name a task or a secret for an admin, who sees everyone's: with its owner, unless that is the first owner."""
    return name if owner == tx.owners.get_first().name else f"{name} ({owner}'s)"


def carry_over(tx: Transaction, actor: str, old: OldStore, *, revive: bool) -> CarriedOver:
    """Apply the old store's restrictions to the restored one, and copy over its recent starts and run keys.

    With `revive`, tasks come back as the backup had them, as far as their owners' present bounds allow.
    """
    carried = CarriedOver()
    for person in tx.owners.list_all():
        if (later := old.people.get(person.name)) and _restrict_person(tx, person, later, is_later=old.is_later):
            carried.people.append(person.name)
    tasks = {task.id: task for task in list_all_tasks(tx)}
    old = _undo_renames(tx, actor, old, tasks)
    for task_id in () if revive else tasks:
        if (task := tx.tasks.get_by_ids([task_id])[task_id]).state is not State.DELETED:
            _restrict_task(tx, actor, task, old, carried)
    if revive:
        _revoke_beyond_bounds(tx, actor, carried)
    carried.gone = _list_made_since(tx, old, tasks)
    RestoreQueries.within(tx).add_starts(old.starts, tasks, tx.now)
    _use_up_run_keys(tx, old.keyed_runs, tasks)
    return carried


def _undo_renames(tx: Transaction, actor: str, old: OldStore, tasks: dict[str, Task]) -> OldStore:
    """Record that the tasks which were renamed since have their names back, as their manifests may have the later ones.

    Return the old store with those names in its tasks' `after`, so that following a rename does not count as a change.
    """
    names = {}
    for task in tasks.values():
        later = old.tasks.get(task.id)
        if later and later.name != task.name and State.DELETED not in (task.state, later.state):
            names[task.owner, later.name] = task.name
            tx.renames.add_former_name(task, later.name, tx.now)
            tx.audit.add([AuditEntry.for_task(task, actor, "renamed", tx.now, **{"from": later.name, "to": task.name})])
    children = {
        child.id: replace(child, revision=child.revision.with_parent(parent))
        for child in (old.tasks.values() if names else ())
        if (after := child.definition.after) and (parent := names.get((child.owner, after.task)))
    }
    return replace(old, tasks=old.tasks | children)


def _list_made_since(tx: Transaction, old: OldStore, tasks: dict[str, Task]) -> list[str]:
    """Name the tasks, secrets, people and tokens that the old store has and the backup lacks."""
    people = {person.name for person in tx.owners.list_all()}
    tokens = {token.id for token in tx.tokens.list_for_owner(None)}
    secrets = {(secret.owner, secret.name) for secret, _ in iter_all_secrets(tx)}
    new_tasks = (task for task in old.tasks.values() if task.id not in tasks and task.state is not State.DELETED)
    return [
        *(f"task {name_with_owner(tx, task.owner, task.name)}" for task in new_tasks),
        *(f"secret {name_with_owner(tx, *key)}" for key in old.secrets if key not in secrets and key[1].isidentifier()),
        *(f"person {name}" for name in old.people if name not in people),
        *(f"token {name}" for token_id, name in old.live_tokens.items() if token_id not in tokens),
    ]


def _is_live_bearer(token: Token, now: datetime) -> bool:
    return token.kind is TokenKind.BEARER and token.status(now) == "live"


def _find_lost_secrets(queries: RestoreQueries) -> set[tuple[str, str]]:
    removals = sorted(
        [*queries.list_changes(SECRET_LOST), *queries.list_changes("secret-deleted")], key=lambda change: change.at
    )
    latest = {(change.owner, change.detail["secret"]): change.action for change in removals}
    return {secret for secret, action in latest.items() if action == SECRET_LOST}


def _has_backup_history(old: Transaction, old_tasks: dict[str, Task], restored: Transaction, made_at: datetime) -> bool:
    """Tell whether the old store has all of the backup's past. A new home, an older copy and a fork do not."""
    old_audit, backup_audit = RestoreQueries.within(old), RestoreQueries.within(restored)
    for earlier_restore in old_audit.list_changes("restored"):
        went_back_to = datetime.fromisoformat(earlier_restore.detail["of"])
        if went_back_to < made_at and not backup_audit.has_change(earlier_restore):
            return False
    if not (last := backup_audit.get_last_change()) or old_audit.has_change(last):
        return True
    # Retention may have removed that audit record, with age or with its deleted task.
    first, latest = old_audit.get_first_change(), old_audit.get_last_change()
    if not (first and latest and latest.at > last.at):
        return False
    is_removed = first.at > last.at or (last.task_id is not None and last.task_id not in old_tasks)
    made_the_backup = any(
        change.detail.get("of") == made_at.isoformat() for change in old_audit.list_changes("backed-up")
    )
    return is_removed and (made_the_backup or any(task.id in old_tasks for task in list_all_tasks(restored)))


def _restrict_person(tx: Transaction, before: Person, later: Person, *, is_later: bool) -> bool:
    """Narrow or disable a person as the old store had, and return whether that changed them."""
    person = before
    if before.is_first:
        return False
    if is_later and not later.is_admin:
        bounds = later.bounds if before.is_admin else intersect_permissions(before.bounds, later.bounds)
        person = replace(person, is_admin=False, bounds=bounds)
    if later.disabled_at and not before.disabled_at:
        person = replace(person, disabled_at=tx.now)
        approved = (task for task in tx.tasks.list_for_owner(person.name) if task.state is not State.DRAFT)
        tx.tasks.save([task.as_needing_attention(Reason.OWNER_DISABLED) for task in approved])
    tx.owners.save(person)
    return person != before


def _restrict_task(tx: Transaction, actor: str, task: Task, old: OldStore, carried: CarriedOver) -> None:
    """Delete, stop, narrow or revoke a task as the old store had, and add its name to `carried`."""
    later, name = old.tasks.get(task.id), partial(name_with_owner, tx, task.owner, task.name)
    if later.state is State.DELETED if later else old.is_later:
        _save_and_audit(tx, actor, task, task.as_deleted(), "deleted")
        carried.deleted.append(name())
        return
    if not later:
        return
    if old.is_later and (stopped := _stop_like(task, later)) is not task:
        task = _save_and_audit(tx, actor, task, stopped, "paused")
        carried.paused.append(name())
    last = task.grant or tx.grants.get_latest(task.id)
    was_revoked = last is not None and last.id in old.revoked_grants
    # Even for a draft, since its next grant starts from its last.
    narrowed = _narrow_grant(tx, actor, task, last, old.last_grants.get(task.id)) if old.is_later and last else None
    task = narrowed or task
    if old.is_later and not last:
        _keep_denials(tx, task, old.last_grants.get(task.id))
    if not task.grant:
        if was_revoked:
            tx.grants.revoke_all(task.id, tx.now)
    elif was_revoked:
        _revoke_task(tx, actor, task)
        carried.revoked.append(name())
    elif old.is_later and not (
        later.grant
        and has_same_terms(task.definition, later.definition)
        and has_same_addresses(task.grant, later.grant)
    ):
        _return_to_draft(tx, actor, task)
        carried.changed.append(name())
    elif narrowed:
        carried.narrowed.append(name())


def _stop_like(task: Task, later: Task) -> Task:
    """Return the task, stopped as far as its later self was. If it needs no change, return the same object."""
    if task.state is State.DRAFT and later.paused_for and not task.paused_for:
        return replace(task, paused_for=later.paused_for, resumes_to=later.resumes_to)
    if task.state not in (State.ENABLED, State.NEEDS_ATTENTION):
        return task
    was_never_enabled = later.state is State.READY and (task.resumes_to or task.state) is State.ENABLED
    if (later.paused_for or was_never_enabled) and not task.paused_for:
        paused = task.as_paused(later.paused_for or "requested")
        task = paused if task.state is State.ENABLED else paused.as_needing_attention(task.state_reason or "")
    if later.state is State.NEEDS_ATTENTION and task.state is not State.NEEDS_ATTENTION:
        task = task.as_needing_attention(later.state_reason or "")
    return task


def _revoke_beyond_bounds(tx: Transaction, actor: str, carried: CarriedOver) -> None:
    """Revoke the grants that exceed the bounds of a person who has been narrowed."""
    for person in map(tx.owners.get_by_name, carried.people):
        for task in tx.tasks.list_for_owner(person.name):
            definition = task.definition
            if task.grant and person.list_beyond_bounds(
                task.grant.authority.permissions, definition.workspace, definition.repository
            ):
                _revoke_task(tx, actor, task)
                carried.revoked.append(name_with_owner(tx, task.owner, task.name))


def _use_up_run_keys(tx: Transaction, keyed_runs: list[KeyedRun], tasks: dict[str, Task]) -> None:
    """Add a finished run for each key used since the backup, so that an event which is sent again does not rerun."""
    for keyed in keyed_runs:
        if (task := tasks.get(keyed.task_id)) and not tx.runs.find_key_holder(task.id, keyed.key):
            run = replace(
                Run.for_task(task, keyed.trigger, keyed.origin, keyed.created_at, keyed.created_at), key=keyed.key
            )
            tx.runs.add([replace(run.as_finished(Outcome(Reason.RESTORED, _RAN_SINCE), tx.now), attempts=1)])


def _revoke_task(tx: Transaction, actor: str, task: Task) -> None:
    tx.grants.revoke_all(task.id, tx.now)
    _save_and_audit(tx, actor, task, task.as_revoked(), "revoked")


def _return_to_draft(tx: Transaction, actor: str, task: Task) -> None:
    """Make a task a draft, with a new revision of the same text.

    Its grant is not revoked, so the next grant starts from that one as usual.
    """
    draft = task.with_revision(Revision(task.revision.number + 1, task.revision.text, actor, tx.now))
    tx.tasks.add_revisions([draft])
    _save_and_audit(tx, actor, task, draft, "changed")


def _keep_denials(tx: Transaction, task: Task, later: Grant | None) -> None:
    """Carry a later grant's denials over to a task that was never approved in the backup.

    They are stored in a revoked grant, which gives nothing but passes its denials on to the next.
    """
    if later and later.authority.denied:
        permissions = intersect_permissions(task.definition.permissions, later.authority.permissions)
        authority = replace(later.authority, permissions=permissions)
        tx.grants.add(task.id, replace(later, id=new_id(), revision=task.revision.number, authority=authority))
        tx.grants.revoke_all(task.id, tx.now)


def _narrow_grant(tx: Transaction, actor: str, task: Task, last: Grant, later: Grant | None) -> Task | None:
    """Add a grant of only what both grants give, and return the task. Return None if `last` loses nothing."""
    if not later or later.id == last.id:
        return None
    if (narrowed := intersect_grants(last, tx.tasks.get_revision(task.id, last.revision).definition, later)) == last:
        return None
    tx.grants.add(task.id, grant := replace(narrowed, id=new_id(), grantor=later.grantor, granted_at=tx.now))
    if task.grant:
        tx.tasks.save([task := task.with_grant(grant)])
        permissions = grant.authority.permissions.to_json()
        tx.audit.add([AuditEntry.for_task(task, actor, "approved", tx.now, grant=grant.id, permissions=permissions)])
    return task


def _save_and_audit(tx: Transaction, actor: str, before: Task, after: Task, action: str) -> Task:
    tx.audit.add([AuditEntry.for_task(after := save_task_change(tx, before, after), actor, action, tx.now)])
    return after
