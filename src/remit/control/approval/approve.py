"""Approval in two steps: an offer, which a person reviews, and a grant of exactly that offer."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from remit.control import lifecycle
from remit.control.approval import coding_agents, destinations
from remit.control.approval.carried_rights import check_fit, starting_point
from remit.control.approval.granting import grant_all
from remit.control.approval.ignored_refusals import ignored_after
from remit.control.approval.model_key import find_model_key
from remit.control.approval.offer import Offer
from remit.control.approval.server_tools import described_tools
from remit.control.session import Session, needs
from remit.engines.pipelines import find_pipeline_shell
from remit.manifest.paths import Paths, real_path, real_socket
from remit.model.access.actor import Scope
from remit.model.access.permission_kind import Holds, PermissionKind
from remit.model.access.permissions import PERMISSION_KINDS, Permissions, Right
from remit.model.access.sockets import ABSTRACT
from remit.model.confinement import Confinement
from remit.model.errors import BadInput
from remit.model.grants.carried_rights import as_requested, denied_after
from remit.model.grants.grant import Rights, amend, rights_in
from remit.model.people import Person
from remit.model.request import Authority
from remit.model.task import Task
from remit.model.text.durations import parse_duration
from remit.sandbox.choose import choose_sandbox
from remit.sandbox.policy.toolchains import find_toolchains
from remit.store import Transaction

_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


@dataclass(frozen=True)
class Terms:
    """How a new grant is to differ from the task's present one or, for a draft, from what is carried over to it."""

    allow: Rights = field(default_factory=Rights)
    deny: Rights = field(default_factory=Rights)
    expires: timedelta | Literal["never"] | None = None
    ignore: tuple[str, ...] = ()
    """Targets, as typed, whose refusal is not to count against a run."""
    no_ignore: tuple[str, ...] = ()
    as_requested: bool = False
    """Start from what the task requests, without any change that was made to its grants."""


def read_rights(session: Session, typed: Rights, *, allow: bool, task: Task | None = None) -> Rights:
    """Check the rights that a person typed, and return them in their stored spelling.

    Relative paths are resolved for the task, if there is one. A path that is to be denied need not exist any more.
    """

    def resolve_path(kind: PermissionKind, written: str) -> str:
        is_socket = kind.holds is Holds.SOCKETS
        base = session.base_of("/" if is_socket and written.startswith(ABSTRACT) else written, task)
        if allow:
            return Paths(session.home, session.person).resolve_entry(kind, written, base)
        return real_socket(written, base) if is_socket else real_path(written, base)

    def parse_entries(kind: PermissionKind) -> tuple[str, ...]:
        entries = typed.get_entries(kind)
        if kind.is_path:
            return tuple(resolve_path(kind, written) for written in entries)
        return tuple(map(kind.parse_entry, entries)) if kind.holds is Holds.NAMES else kind.normalize(entries)

    return Rights.from_keys({kind.key: parse_entries(kind) for kind in PERMISSION_KINDS})


def read_expiry(text: str | None) -> timedelta | Literal["never"] | None:
    return None if text is None else "never" if text.lower() == "never" else parse_duration(text)


def task_to_approve(session: Session, name: str, revision: int | None) -> Task:
    with session.store.read() as tx:
        return session.find_to_change(tx, name, revision)


def held_by(session: Session, task: Task) -> tuple[list[Right], list[str]]:
    """The rights and the ignored targets that the task's next grant starts with."""
    with session.store.read() as tx:
        start = starting_point(session, tx, task)
    return rights_in(start.permissions), list(start.ignored)


def terms_for(
    session: Session, task: Task, wanted: Sequence[Right], ignored: Sequence[str], expires: str | None
) -> Terms:
    """For a form, which says what a grant is to hold, and not how it is to differ."""
    held, ignored_now = held_by(session, task)
    allow = read_rights(session, Rights.of([each for each in wanted if each not in held]), allow=True, task=task)
    return Terms(
        allow,
        Rights.of([each for each in held if each not in wanted]),
        read_expiry(expires or None),
        ignore=tuple(each for each in ignored if each not in ignored_now),
        no_ignore=tuple(each for each in ignored_now if each not in ignored),
    )


def offers(
    session: Session, names: Sequence[str] | None, terms: Terms, revision: int | None = None, *, in_bulk: bool = False
) -> list[Offer]:
    """For the named tasks or, given None, for all that lack a live grant. `in_bulk`: no person gave those names."""
    with session.store.read() as tx:
        if names is None:
            tasks = [task for task in tx.tasks.list_for_owner(session.actor.owner) if not task.has_live_grant(tx.now)]
        else:
            tasks = [session.find_to_change(tx, name, revision) for name in names]
        here, in_bulk = (
            _surroundings(session, person := tx.owners.get_by_name(session.actor.owner)),
            in_bulk or names is None,
        )
        unique = {task.id: task for task in tasks}.values()
        made = [_offer(session, tx, task, here, terms, in_bulk=in_bulk) for task in unique]
    if not person.is_admin:
        return made
    # Outside the transaction, since it asks each MCP server.
    authorities = described_tools(session, [offer.authority for offer in made])
    return [replace(offer, authority=authority) for offer, authority in zip(made, authorities, strict=True)]


def revoked_among(session: Session, offered: Sequence[Offer]) -> list[Offer]:
    """Those that came along with others, and whose last grant was revoked. Only a review or a name undoes that."""
    with session.store.read() as tx:
        return [
            each
            for each in offered
            if each.in_bulk and (last := tx.grants.get_latest(each.task.id)) and last.revoked_at
        ]


@needs(Scope.APPROVE)
def approve(session: Session, accepted: Sequence[Offer], *, enable: bool) -> list[Task]:
    """All of them or none. Enabling ends a pause only for a task that was named."""
    for offer in accepted:
        if not offer.authority.permissions.unconfined:
            confinement = Confinement.of(offer.task.definition, offer.authority, str(session.home.root))
            choose_sandbox(session.config.sandbox.use).check(confinement)
    with session.changing() as tx:
        tasks = grant_all(session, tx, accepted)
        return [_enabled(session, tx, *each) for each in zip(accepted, tasks, strict=True)] if enable else tasks


def _enabled(session: Session, tx: Transaction, offer: Offer, task: Task) -> Task:
    # By the task as it is now, since it may have been paused during the review.
    if replace(offer, task=task).keeps_pause:
        return lifecycle.stay_paused(session, tx, task)
    return lifecycle.enable_unless_spent(session, tx, task)


def _surroundings(session: Session, person: Person) -> Authority:
    """The approver's PATH, toolchains, home and umask, with no permissions yet."""
    # What is on this process's PATH is readable by a run, and may lie in the account's own folders.
    searched = os.environ.get("PATH", os.defpath) if person.is_admin else _SYSTEM_PATH
    folders = [each for each in searched.split(os.pathsep) if os.path.isabs(each)]
    path, user_home = os.pathsep.join(dict.fromkeys(folders)), os.path.realpath(Path.home())
    os.umask(umask := os.umask(0o077))
    toolchains = find_toolchains(path, user_home, str(session.home.root))
    return Authority(Permissions(), path, toolchains, user_home, umask, pipeline_shell=find_pipeline_shell())


def _offer(
    session: Session, tx: Transaction, task: Task, surroundings: Authority, terms: Terms, *, in_bulk: bool
) -> Offer:
    definition = task.definition
    start = as_requested(definition) if terms.as_requested else starting_point(session, tx, task)
    ignored = start.ignored
    try:
        permissions = amend(start.permissions, terms.allow, terms.deny)
        check_fit(definition, permissions)
        if terms.ignore and permissions.unconfined:
            raise BadInput("an unconfined task is refused nothing, so there is nothing to ignore.")
        if terms.ignore or terms.no_ignore:
            ignored = ignored_after(session, tx, task, ignored, terms.ignore, terms.no_ignore)
    except BadInput as error:
        raise BadInput(f"{task.name}: " + error.message) from error
    toolchains = () if permissions.unconfined else surroundings.toolchains
    denied = denied_after(start, permissions, definition.permissions, surroundings.user_home)
    authority = replace(surroundings, permissions=permissions, toolchains=toolchains, ignored=ignored, denied=denied)
    authority = destinations.pinned(session, definition, coding_agents.pinned(session, definition, authority))
    expires_at, lasts = _expiry(tx, task, terms)
    return Offer(task, authority, expires_at, find_model_key(session, tx, definition), lasts, start, in_bulk)


def _expiry(tx: Transaction, task: Task, terms: Terms) -> tuple[datetime | None, timedelta | None]:
    """When the grant would end, and the term if that is counted from now. Only `never` makes a grant permanent."""
    last = task.grant or tx.grants.get_latest(task.id)
    if isinstance(terms.expires, timedelta):
        return tx.now + terms.expires, terms.expires
    if terms.expires == "never" or not (last and last.expires_at):
        return None, None
    if not (last.revoked_at or last.has_expired(tx.now)):
        return last.expires_at, None
    term = timedelta(
        seconds=round((last.expires_at - tx.grants.get_first_granted_at(task.id, last.expires_at)).total_seconds())
    )
    return tx.now + term, term
