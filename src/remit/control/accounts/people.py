"""Use cases for an admin to manage people: adding them, setting what each may grant, and disabling them.

A person is an admin or a member. A member's *bounds* are the folders, hosts and other rights that they may grant.
"""

import os
from dataclasses import replace
from pathlib import Path

from remit.control.approval.approve import parse_rights
from remit.control.approval.socket_warnings import SocketWarnings, find_socket_warnings
from remit.control.lifecycle import revoke_grant
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.access.permission_kind import ValueType
from remit.model.access.permissions import BOUNDED_KINDS, Permissions, is_pattern
from remit.model.advice import Command, linked_step
from remit.model.errors import BadInput, NotFound, Refused
from remit.model.grants.grant import Rights, amend_permissions, list_rights, remove_rights
from remit.model.messages.wording import format_count
from remit.model.outcome import Reason
from remit.model.people import Person, check_person_name
from remit.model.task import State, Task
from remit.model.text.spelling import did_you_mean
from remit.sandbox.policy.paths import is_within
from remit.sandbox.policy.system import home_folders
from remit.store import Transaction
from remit.transitions.finish_runs import cancel_run, stop_for_attention


class WouldRevoke(Refused):
    """A change to a person would revoke more of their grants than the admin has agreed to."""

    def __init__(self, person: Person, count: int) -> None:
        super().__init__(
            f"This would stop {format_count(count, 'task')} of {person.name}'s: each loses its grant, and any run that "
            "is going is cancelled. Nothing has been changed yet.",
            code="would-revoke",
        )
        self.count = count


@needs(Scope.ADMIN)
def get(session: Session, name: str) -> Person:
    with session.store.read() as tx:
        return find_person(tx, name)


@needs(Scope.ADMIN)
def list_people(session: Session) -> list[Person]:
    with session.store.read() as tx:
        return tx.owners.list_all()


@needs(Scope.ADMIN)
def add(session: Session, name: str, *, admin: bool = False, allow: Rights = Rights()) -> Person:
    """Add a person. `allow` gives a member's bounds."""
    person = _amend_bounds(session, Person(check_person_name(name), admin), allow, Rights())
    with session.begin_change() as tx:
        if any(other.name.lower() == person.name for other in tx.owners.list_all()):
            raise Refused(f"There is already a person named {person.name}.", code="name-taken")
        tx.owners.add(person)
        _audit_person_change(session, tx, "person-added", person)
    return person


@needs(Scope.ADMIN)
def change(
    session: Session, name: str, *, admin: bool | None = None, allow: Rights = Rights(), deny: Rights = Rights()
) -> tuple[Person, int]:
    """Change a person's role or bounds, and revoke each of their grants that lies beyond the new bounds.

    Returns the person, and the number of tasks whose grants were revoked.
    """
    with session.begin_change() as tx:
        before = find_person(tx, name)
        role = replace(before, is_admin=before.is_admin if admin is None else admin)
        person = _amend_bounds(session, role, allow, deny)
        return person, _save_change(session, tx, before, person)


@needs(Scope.ADMIN)
def set_from_form(session: Session, name: str, *, admin: bool, wanted: Rights, seen: str, may_revoke: int = 0) -> int:
    """Give a person a role and, if that is member, exactly the bounds `wanted`. Returns how many grants were revoked.

    `seen` is the person's `digest` when the form was shown. Nothing changes if someone has changed them since, or if
    more than `may_revoke` grants would be revoked.
    """
    with session.begin_change() as tx:
        if (before := find_person(tx, name)).digest != seen:
            raise Refused(f"{before.name} has been changed since this page was loaded.", code="person-changed")
        person = replace(before, is_admin=admin)
        if not admin:
            # What they have already is not resolved again, as a folder may have gone, or have become a link.
            held, typed = set(list_rights(before.bounds)), set(list_rights(Permissions(**vars(wanted))))
            kept = replace(person, bounds=remove_rights(before.bounds, held - typed))
            person = _amend_bounds(session, kept, Rights.from_rights(sorted(typed - held)), Rights())
        if (revoked := _save_change(session, tx, before, person)) > may_revoke:
            raise WouldRevoke(person, revoked)  # which rolls the change back
        return revoked


@needs(Scope.ADMIN)
def disable(session: Session, name: str) -> Person:
    """Disable a person: revoke their tokens, cancel their runs and stop their tasks."""
    with session.begin_change() as tx:
        if (person := find_person(tx, name)).is_first:
            hint = linked_step("To stop everything", Command("halt"), on_page="Halt Remit to stop everything")
            raise Refused(f"{person.name} is the first owner. " + hint, code="first-owner")
        if person.disabled_at:
            return person
        tx.owners.save(person := replace(person, disabled_at=tx.now))
        tx.tokens.revoke(
            [*(token.id for token in tx.tokens.list_for_owner(person.name)), *_list_tokens_made_for_others(tx, person)],
            tx.now,
        )
        _audit_person_change(session, tx, "person-disabled", person)
        for task in tx.tasks.list_for_owner(person.name, with_deleted=True):
            for run in tx.runs.list_live_for_task(task.id):
                cancel_run(tx, run, task, Reason.OWNER_DISABLED, session.actor.name)
            if task.state not in (State.DRAFT, State.DELETED):
                why = f"{session.actor.name} has disabled its owner."
                stop_for_attention(tx, task, task.as_needing_attention(Reason.OWNER_DISABLED), why)
        return person


@needs(Scope.ADMIN)
def enable(session: Session, name: str) -> Person:
    """Enable a disabled person again. They need new tokens, and their tasks stay stopped until they resume them."""
    with session.begin_change() as tx:
        if not (person := find_person(tx, name)).disabled_at:
            return person
        tx.owners.save(person := replace(person, disabled_at=None))
        _audit_person_change(session, tx, "person-enabled", person)
        stopped = [task for task in tx.tasks.list_for_owner(person.name) if task.state_reason == Reason.OWNER_DISABLED]
        tx.tasks.save([task.as_needing_attention("owner-was-disabled") for task in stopped])
        return person


def get_socket_warnings(person: Person) -> SocketWarnings:
    """Return warnings about the sockets within a member's bounds, for the admin who sets them."""
    return find_socket_warnings(() if person.is_admin else person.bounds.sockets, os.path.realpath(Path.home()))


def find_person(tx: Transaction, name: str) -> Person:
    """Find a person by name, in any case. Raises NotFound if there is none."""
    known = {person.name.lower(): person for person in tx.owners.list_all()}
    if name.lower() not in known:
        hint = did_you_mean(name, known, linked_step("See them all", Command("user list")))
        raise NotFound(f"There is no person named {name[:80]!r}. " + hint)
    return known[name.lower()]


def _save_change(session: Session, tx: Transaction, before: Person, person: Person) -> int:
    """Save a person's new role and bounds, revoke their grants that lie beyond those, and return how many that was."""
    if person.is_first and not person.is_admin:
        raise Refused(f"{person.name} is the first owner, and stays an admin.", code="first-owner")
    if person == before:
        return 0
    tx.owners.save(person)
    _audit_person_change(session, tx, "person-changed", person)
    if before.is_admin and not person.is_admin:
        tx.tokens.revoke(_list_tokens_made_for_others(tx, person), tx.now)
    tasks = tx.tasks.list_for_owner(person.name, with_deleted=True)
    beyond = [task for task in tasks if _exceeds_bounds(tx, task, person, was_admin=before.is_admin)]
    for task in beyond:
        revoke_grant(session, tx, task, why=f"{session.actor.name} has narrowed what you may grant.")
    return len(beyond)


def _amend_bounds(session: Session, person: Person, allow: Rights, deny: Rights) -> Person:
    """Return the person with `allow` added to their bounds and `deny` taken away. Refuses bounds that are unsafe."""
    allow, deny = parse_rights(session, allow, allow=True), parse_rights(session, deny, allow=False)
    if person.is_admin and allow != Rights():
        raise BadInput("An admin may grant anything, so folders, hosts and the like would not hold them.")
    paths = [(kind, path) for kind in BOUNDED_KINDS if kind.is_path for path in allow.get_entries(kind)]
    if pattern := next((path for kind, path in paths if kind.value_type is ValueType.PATHS and is_pattern(path)), None):
        raise BadInput(f"{pattern} is a pattern. Give them a folder, within which they may grant patterns.")
    for _, path in paths:
        # Within a folder they may name anything, and the home's hidden entries are only hidden until named.
        if any(is_within(home, path) for home in home_folders(os.path.realpath(Path.home()))):
            raise BadInput(f"{path} takes in your home folder, with its keys and settings. Give narrower folders.")
    return replace(person, bounds=amend_permissions(person.bounds, allow, deny))


def _list_tokens_made_for_others(tx: Transaction, maker: Person) -> list[str]:
    """List the ids of the tokens that an admin made for other people. The admin saw each, and could have kept it.

    A token's `created_by` is an actor's name, in the form that `actor_for_token` gives it.
    """
    others = (token for token in tx.tokens.list_for_owner(None) if token.owner != maker.name)
    return [token.id for token in others if token.created_by.startswith(f"{maker.name} (")]


def _exceeds_bounds(tx: Transaction, task: Task, person: Person, *, was_admin: bool) -> bool:
    """Whether a task's grant, or an earlier one under which a run is still live, exceeds the person's bounds."""
    in_use = tx.grants.get_by_ids({run.grant_id for run in tx.runs.list_live_for_task(task.id) if run.grant_id})
    grants = [*in_use.values(), *([task.grant] if task.grant and task.state is not State.DELETED else [])]
    if was_admin and not person.is_admin:
        return bool(grants)  # an admin's grant also reads the toolchains in the account's own folders
    approved = (
        (grant.authority.permissions, tx.tasks.get_revision(task.id, grant.revision).definition) for grant in grants
    )
    return any(
        person.list_beyond_bounds(granted, definition.workspace, definition.repository)
        for granted, definition in approved
    )


def _audit_person_change(session: Session, tx: Transaction, action: str, person: Person) -> None:
    role = "admin" if person.is_admin else "member"
    session.audit_change(
        tx, action, also_for=person.name, person=person.name, role=role, permissions=person.bounds.to_json()
    )
