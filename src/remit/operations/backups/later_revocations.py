"""Takes from a restored store whatever people have taken away since, as the store that it replaces tells it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from remit.model.access.tokens import Token, TokenKind
from remit.model.gate import DAY
from remit.model.grants.grant import Grant
from remit.model.grants.narrowing import common_grant, common_permissions, has_same_addresses, has_same_terms
from remit.model.ids import new_id
from remit.model.notices import Change, Halt
from remit.model.outcome import Outcome, Reason
from remit.model.people import Person
from remit.model.revision import Revision
from remit.model.run import Run
from remit.model.secrets.secret import Secret
from remit.model.task import State, Task
from remit.store import Transaction
from remit.store.admin.restore_queries import KeyedRun, RestoreQueries
from remit.transitions.finish_runs import save_change

SECRET_LOST = "secret-lost"
_RAN_SINCE = "It started after the backup that the store was restored from, so only its key is known."


@dataclass(frozen=True)
class OldStore:
    """What the replaced store held."""

    is_later: bool
    """It went on from the backup, so whatever it lacks was taken away. Else only what it revoked can be trusted."""
    people: dict[str, Person]
    tasks: dict[str, Task]
    last_grants: dict[str, Grant]
    """By task, whatever the revision, and revoked or not."""
    revoked_grants: set[str]
    revoked_tokens: set[str]
    live_tokens: dict[str, str]
    """The names of those that programs use, by id."""
    secrets: dict[tuple[str, str], Secret]
    """Every secret, tasks' webhook secrets included, by owner and name."""
    lost_secrets: set[tuple[str, str]]
    """Those that it lacks because an earlier restore had no key to them, and not because a person deleted them."""
    halt: Halt | None
    starts: list[dict[str, Any]]
    keyed_runs: list[KeyedRun]


@dataclass
class CarriedOver:
    """The names of what is not as the backup had it."""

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
    tasks, queries = {task.id: task for task in all_tasks(old)}, RestoreQueries.within(old)
    return OldStore(
        _goes_on_from(old, tasks, restored, made_at),
        {person.name: person for person in old.owners.list_all()},
        tasks,
        {task.id: last for task in tasks.values() if (last := task.grant or old.grants.get_latest(task.id))},
        queries.get_revoked_grant_ids(),
        {token.id for token in old.tokens.list_for_owner(None) if token.revoked_at},
        {each.id: each.name for each in old.tokens.list_for_owner(None) if _is_in_use(each, old.now)},
        {(secret.owner, secret.name): secret for secret, _ in all_secrets(old)},
        _lost_secrets(queries),
        old.halts.get_current(),
        queries.list_recent_starts(restored.now),
        queries.list_keyed_runs(made_at - DAY),
    )


def all_tasks(tx: Transaction) -> list[Task]:
    return [task for person in tx.owners.list_all() for task in tx.tasks.list_for_owner(person.name, with_deleted=True)]


def all_secrets(tx: Transaction) -> Iterator[tuple[Secret, Task | None]]:
    """A webhook's secret comes with its task."""
    for person in tx.owners.list_all():
        yield from ((secret, None) for secret in tx.secrets.get_for_owner(person.name).values())
    yield from ((secret, task) for task in all_tasks(tx) if (secret := tx.webhook_secrets.get_for_task(task)))


def label(tx: Transaction, owner: str, name: str) -> str:
    """Names a task or a secret to an admin, who sees everyone's."""
    return name if owner == tx.owners.get_first().name else f"{name} ({owner}'s)"


def carry_over(tx: Transaction, actor: str, old: OldStore, *, revive: bool) -> CarriedOver:
    """With `revive`, tasks come back as the backup had them."""
    done = CarriedOver()
    for person in tx.owners.list_all():
        if (later := old.people.get(person.name)) and _restrict_person(tx, person, later, is_later=old.is_later):
            done.people.append(person.name)
    tasks = {task.id: task for task in all_tasks(tx)}
    for task_id in () if revive else tasks:
        if (task := tx.tasks.get_by_ids([task_id])[task_id]).state is not State.DELETED:
            _restrict_task(tx, actor, task, old, done)
    if revive:
        _hold_to_bounds(tx, actor, done)
    done.gone = _made_since(tx, old, tasks)
    RestoreQueries.within(tx).add_starts(old.starts, tasks, tx.now)
    _use_up_keys(tx, old.keyed_runs, tasks)
    return done


def _made_since(tx: Transaction, old: OldStore, tasks: dict[str, Task]) -> list[str]:
    people, tokens = {each.name for each in tx.owners.list_all()}, {each.id for each in tx.tokens.list_for_owner(None)}
    secrets = {(secret.owner, secret.name) for secret, _ in all_secrets(tx)}
    new_tasks = (each for each in old.tasks.values() if each.id not in tasks and each.state is not State.DELETED)
    return [
        *(f"task {label(tx, each.owner, each.name)}" for each in new_tasks),
        *(f"secret {label(tx, *each)}" for each in old.secrets if each not in secrets and each[1].isidentifier()),
        *(f"person {name}" for name in old.people if name not in people),
        *(f"token {name}" for token_id, name in old.live_tokens.items() if token_id not in tokens),
    ]


def _is_in_use(token: Token, now: datetime) -> bool:
    return token.kind is TokenKind.BEARER and token.status(now) == "live"


def _lost_secrets(old: RestoreQueries) -> set[tuple[str, str]]:
    removals = sorted([*old.list_changes(SECRET_LOST), *old.list_changes("secret-deleted")], key=lambda each: each.at)
    latest = {(each.owner, each.detail["secret"]): each.action for each in removals}
    return {secret for secret, action in latest.items() if action == SECRET_LOST}


def _goes_on_from(old: Transaction, old_tasks: dict[str, Task], restored: Transaction, made_at: datetime) -> bool:
    """Whether the old store has all of the backup's past. A new home, an older copy and a fork do not."""
    theirs, ours = RestoreQueries.within(old), RestoreQueries.within(restored)
    for restoring in theirs.list_changes("restored"):
        if datetime.fromisoformat(restoring.detail["of"]) < made_at and not ours.has_change(restoring):
            return False
    if not (last := ours.get_last_change()) or theirs.has_change(last):
        return True
    # Retention may have removed that line, with age or with its deleted task.
    first, latest = theirs.get_first_change(), theirs.get_last_change()
    if not (first and latest and latest.at > last.at):
        return False
    is_removed = first.at > last.at or (last.task_id is not None and last.task_id not in old_tasks)
    made_it = any(each.detail.get("of") == made_at.isoformat() for each in theirs.list_changes("backed-up"))
    return is_removed and (made_it or any(task.id in old_tasks for task in all_tasks(restored)))


def _restrict_person(tx: Transaction, before: Person, later: Person, *, is_later: bool) -> bool:
    person = before
    if before.is_first:
        return False
    if is_later and not later.is_admin:
        bounds = later.bounds if before.is_admin else common_permissions(before.bounds, later.bounds)
        person = replace(person, is_admin=False, bounds=bounds)
    if later.disabled_at and not before.disabled_at:
        person = replace(person, disabled_at=tx.now)
        approved = (task for task in tx.tasks.list_for_owner(person.name) if task.state is not State.DRAFT)
        tx.tasks.save([task.needing_attention(Reason.OWNER_DISABLED) for task in approved])
    tx.owners.save(person)
    return person != before


def _restrict_task(tx: Transaction, actor: str, task: Task, old: OldStore, done: CarriedOver) -> None:
    later, name = old.tasks.get(task.id), label(tx, task.owner, task.name)
    if later.state is State.DELETED if later else old.is_later:
        _change(tx, actor, task, task.deleted(), "deleted")
        done.deleted.append(name)
        return
    if not later:
        return
    if old.is_later and (stopped := _stopped_like(task, later)) is not task:
        task = _change(tx, actor, task, stopped, "paused")
        done.paused.append(name)
    last = task.grant or tx.grants.get_latest(task.id)
    was_revoked = last is not None and last.id in old.revoked_grants
    # Even for a draft, since its next grant starts from its last.
    narrowed = _narrow(tx, actor, task, last, old.last_grants.get(task.id)) if old.is_later and last else None
    task = narrowed or task
    if old.is_later and not last:
        _keep_denials(tx, task, old.last_grants.get(task.id))
    if not task.grant:
        if was_revoked:
            tx.grants.revoke_all(task.id, tx.now)
    elif was_revoked:
        _revoke(tx, actor, task)
        done.revoked.append(name)
    elif old.is_later and not (
        later.grant
        and has_same_terms(task.definition, later.definition)
        and has_same_addresses(task.grant, later.grant)
    ):
        _return_to_draft(tx, actor, task)
        done.changed.append(name)
    elif narrowed:
        done.narrowed.append(name)


def _stopped_like(task: Task, later: Task) -> Task:
    """The task itself if it is stopped as far as the later one, or if that one was not stopped."""
    if task.state is State.DRAFT and later.paused_for and not task.paused_for:
        return replace(task, paused_for=later.paused_for, resumes_to=later.resumes_to)
    if task.state not in (State.ENABLED, State.NEEDS_ATTENTION):
        return task
    was_never_enabled = later.state is State.READY and (task.resumes_to or task.state) is State.ENABLED
    if (later.paused_for or was_never_enabled) and not task.paused_for:
        paused = task.paused(later.paused_for or "requested")
        task = paused if task.state is State.ENABLED else paused.needing_attention(task.state_reason or "")
    if later.state is State.NEEDS_ATTENTION and task.state is not State.NEEDS_ATTENTION:
        task = task.needing_attention(later.state_reason or "")
    return task


def _hold_to_bounds(tx: Transaction, actor: str, done: CarriedOver) -> None:
    """Revokes what a person who has been narrowed may no longer grant."""
    for person in map(tx.owners.get_by_name, done.people):
        for task in tx.tasks.list_for_owner(person.name):
            definition = task.definition
            if task.grant and person.excess(
                task.grant.authority.permissions, definition.workspace, definition.repository
            ):
                _revoke(tx, actor, task)
                done.revoked.append(label(tx, task.owner, task.name))


def _use_up_keys(tx: Transaction, found: list[KeyedRun], tasks: dict[str, Task]) -> None:
    """So that an event which ran after the backup does not run again when it is sent again."""
    for each in found:
        if (task := tasks.get(each.task_id)) and not tx.runs.find_key_holder(task.id, each.key):
            run = replace(Run.of(task, each.trigger, each.origin, each.created_at, each.created_at), key=each.key)
            tx.runs.add([replace(run.finished(Outcome(Reason.RESTORED, _RAN_SINCE), tx.now), attempts=1)])


def _revoke(tx: Transaction, actor: str, task: Task) -> None:
    tx.grants.revoke_all(task.id, tx.now)
    _change(tx, actor, task, task.revoked(), "revoked")


def _return_to_draft(tx: Transaction, actor: str, task: Task) -> None:
    """By a new revision of the same text. Nobody revoked its grant, so the next one starts from that as usual."""
    draft = task.revised(Revision(task.revision.number + 1, task.revision.text, actor, tx.now))
    tx.tasks.add_revisions([draft])
    _change(tx, actor, task, draft, "changed")


def _keep_denials(tx: Transaction, task: Task, later: Grant | None) -> None:
    """For a task that the backup has never approved. A revoked grant gives nothing, and its denials are carried."""
    if later and later.authority.denied:
        permissions = common_permissions(task.definition.permissions, later.authority.permissions)
        authority = replace(later.authority, permissions=permissions)
        tx.grants.add(task.id, replace(later, id=new_id(), revision=task.revision.number, authority=authority))
        tx.grants.revoke_all(task.id, tx.now)


def _narrow(tx: Transaction, actor: str, task: Task, last: Grant, later: Grant | None) -> Task | None:
    """Adds a grant of only what both give. None if that is all of `last`."""
    if not later or later.id == last.id:
        return None
    if (narrowed := common_grant(last, tx.tasks.get_revision(task.id, last.revision).definition, later)) == last:
        return None
    tx.grants.add(task.id, grant := replace(narrowed, id=new_id(), grantor=later.grantor, granted_at=tx.now))
    if task.grant:
        tx.tasks.save([task := task.approved(grant)])
        permissions = grant.authority.permissions.to_json()
        tx.audit.add([Change.of(task, actor, "approved", tx.now, grant=grant.id, permissions=permissions)])
    return task


def _change(tx: Transaction, actor: str, before: Task, after: Task, action: str) -> Task:
    tx.audit.add([Change.of(after := save_change(tx, before, after), actor, action, tx.now)])
    return after
