"""Approves tasks in two steps: `make_offers` works out the grants to review, and `approve` stores exactly those."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import Literal

from remit.control import lifecycle
from remit.control.approval import coding_agents, destinations
from remit.control.approval.carried_rights import check_fits_definition, find_starting_rights
from remit.control.approval.granting import store_grants
from remit.control.approval.ignored_refusals import update_ignored_targets
from remit.control.approval.model_key import find_model_keys
from remit.control.approval.offer import Offer
from remit.control.approval.script_pins import pin_scripts, resume_after_review
from remit.control.approval.server_tools import pin_server_tools
from remit.control.session import Session, needs
from remit.engines.pipelines import find_pipeline_shell
from remit.manifest.paths import PathResolver, real_path, real_socket
from remit.model.access.actor import Scope
from remit.model.access.permission_kind import PermissionKind, ValueType
from remit.model.access.permissions import PERMISSION_KINDS, Permissions, Right
from remit.model.access.sockets import ABSTRACT
from remit.model.confinement import Confinement
from remit.model.errors import BadInput
from remit.model.grants.carried_rights import compute_denied_rights, start_from_request
from remit.model.grants.grant import Rights, amend_permissions, list_rights, reach_credential_hosts
from remit.model.people import Person
from remit.model.request import Authority
from remit.model.revision import Revision
from remit.model.task import Task
from remit.model.text.durations import parse_duration
from remit.sandbox.choose import choose_sandbox
from remit.sandbox.policy.toolchains import find_toolchains
from remit.store import Transaction

_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


@dataclass(frozen=True)
class GrantTerms:
    """The changes that the approver asks for in a new grant.

    They apply to the task's present grant or, for a draft, to what is carried over from its last one.
    """

    allow: Rights = field(default_factory=Rights)
    deny: Rights = field(default_factory=Rights)
    expires: timedelta | Literal["never"] | None = None
    """How long the grant lasts. None follows the last grant."""
    ignore: tuple[str, ...] = ()
    """Targets, as typed, whose refusal is not to count against a run."""
    no_ignore: tuple[str, ...] = ()
    """Targets, as typed, that are no longer to be ignored."""
    as_requested: bool = False
    """Start from what the task requests, without any change that was made to its grants."""
    keeps_path: bool = False
    """Give a task that has a grant the PATH of that grant, and not the approver's."""


def parse_rights(session: Session, typed: Rights, *, allow: bool, task: Task | None = None) -> Rights:
    """Check the rights that a person typed, and return them in their stored spelling.

    Relative paths are resolved for the task, if there is one. A path that is to be denied need not exist any more.
    """

    def resolve_path(kind: PermissionKind, written: str) -> str:
        is_socket = kind.value_type is ValueType.SOCKETS
        base = session.get_base_folder("/" if is_socket and written.startswith(ABSTRACT) else written, task)
        if allow:
            return PathResolver(session.home, session.person).resolve_entry(kind, written, base)
        return real_socket(written, base) if is_socket else real_path(written, base)

    def parse_entries(kind: PermissionKind) -> tuple[str, ...]:
        entries = typed.get_entries(kind)
        if kind.is_path:
            return tuple(resolve_path(kind, written) for written in entries)
        if kind.value_type in (ValueType.NAMES, ValueType.GITHUB):
            return tuple(map(kind.parse_entry, entries))
        return kind.normalize(entries)

    return Rights.from_keys({kind.key: parse_entries(kind) for kind in PERMISSION_KINDS})


def parse_expiry(text: str | None) -> timedelta | Literal["never"] | None:
    """Parse how long a grant or a token is to last: a duration, or "never"."""
    return None if text is None else "never" if text.lower() == "never" else parse_duration(text)


def find_task_to_approve(session: Session, name: str, revision: int | None) -> Task:
    """Find a task by name or id. It is refused if it is deleted, or is not at the given revision."""
    with session.store.read() as tx:
        return session.find_task_to_change(tx, name, revision)


def list_starting_rights(session: Session, task: Task) -> tuple[list[Right], list[str]]:
    """Return the rights and the ignored targets that the task's next grant starts with."""
    with session.store.read() as tx:
        start = find_starting_rights(session, tx, task)
    return list_rights(start.permissions), list(start.ignored)


def make_terms_from_form(
    session: Session, task: Task, wanted: Sequence[Right], ignored: Sequence[str], expires: str | None
) -> GrantTerms:
    """Turn a review form, which lists all that a grant is to hold, into changes to what the grant starts with."""
    held, ignored_now = list_starting_rights(session, task)
    allow = parse_rights(
        session, Rights.from_rights([right for right in wanted if right not in held]), allow=True, task=task
    )
    return GrantTerms(
        allow,
        Rights.from_rights([right for right in held if right not in wanted]),
        parse_expiry(expires or None),
        ignore=tuple(target for target in ignored if target not in ignored_now),
        no_ignore=tuple(target for target in ignored_now if target not in ignored),
    )


def make_offers(
    session: Session,
    names: Sequence[str] | None,
    terms: GrantTerms,
    revision: int | None = None,
    *,
    in_bulk: bool = False,
) -> list[Offer]:
    """Work out the grant that approving each named task would give. Nothing is stored.

    With `names` None, it covers every task that lacks a live grant. `in_bulk` says that no person typed the names.
    """
    with session.store.read() as tx:
        if names is None:
            tasks = [task for task in tx.tasks.list_for_owner(session.actor.owner) if not task.has_live_grant(tx.now)]
        else:
            tasks = [session.find_task_to_change(tx, name, revision) for name in names]
    return make_offers_for_tasks(session, tasks, terms, in_bulk=in_bulk or names is None)


def make_offers_for_tasks(
    session: Session, tasks: Sequence[Task], terms: GrantTerms, *, in_bulk: bool = False
) -> list[Offer]:
    """Work out the grant that approving each task would give. The tasks need not have been stored."""
    with session.store.read() as tx:
        person = tx.owners.get_by_name(session.actor.owner)
        capture = cache(partial(_capture_environment, session, person))
        unique_tasks = {task.id: task for task in tasks}.values()
        new_offers = [
            _make_offer(session, tx, task, capture(_find_earlier_path(tx, task, terms)), terms, in_bulk=in_bulk)
            for task in unique_tasks
        ]
    new_offers = pin_scripts(session, new_offers)
    if not person.is_admin:
        return new_offers
    # Outside the transaction, since it asks each MCP server.
    authorities = pin_server_tools(session, [offer.authority for offer in new_offers])
    return [replace(offer, authority=authority) for offer, authority in zip(new_offers, authorities, strict=True)]


def make_offer_for_revision(session: Session, tx: Transaction, task: Task, revision: Revision) -> Offer | None:
    """Work out the grant that approving a next revision would give, or None if the task has no live grant.

    Its PATH, home folder, umask and scripts are that grant's, wherever the approver now is. Nothing is stored.
    """
    if not (task.grant and task.has_live_grant(tx.now)):
        return None
    held = task.grant.authority
    toolchains = find_toolchains(held.path, held.user_home, str(session.home.root))
    base = Authority(
        Permissions(), held.path, toolchains, held.user_home, held.umask, pipeline_shell=held.pipeline_shell
    )
    base = replace(base, scripts=held.scripts)
    offer = _make_offer(session, tx, task.with_revision(revision), base, GrantTerms(), in_bulk=False)
    return replace(offer, task=replace(task, revision=revision))


def find_revoked_offers(session: Session, offered: Sequence[Offer]) -> list[Offer]:
    """Return the offers made in bulk whose task's last grant was revoked.

    Approving in bulk must not undo a revocation: such a task has to be reviewed, or named.
    """
    with session.store.read() as tx:
        return [
            offer
            for offer in offered
            if offer.in_bulk and (last_grant := tx.grants.get_latest(offer.task.id)) and last_grant.revoked_at
        ]


@needs(Scope.APPROVE)
def approve(session: Session, accepted: Sequence[Offer], *, enable: bool) -> list[Task]:
    """Store a grant for each accepted offer, all or none, and enable the tasks if asked.

    Enabling ends a pause only for a task that was named.
    """
    for offer in accepted:
        check_sandbox(session, offer)
    with session.begin_change() as tx:
        tasks = [resume_after_review(session, tx, task) for task in store_grants(session, tx, accepted)]
        if not enable:
            return tasks
        return [_enable_unless_paused(session, tx, offer, task) for offer, task in zip(accepted, tasks, strict=True)]


def check_sandbox(session: Session, offer: Offer) -> None:
    """Raise a RemitError if the sandbox could not hold a run to the offer."""
    if not offer.authority.permissions.unconfined:
        confinement = Confinement.from_definition(offer.task.definition, offer.authority, str(session.home.root))
        choose_sandbox(session.config.sandbox.use).check(confinement)


def _enable_unless_paused(session: Session, tx: Transaction, offer: Offer, task: Task) -> Task:
    # Go by the task as it is now, since it may have been paused during the review.
    if replace(offer, task=task).keeps_pause:
        return lifecycle.keep_paused(session, tx, task)
    return lifecycle.enable_unless_spent(session, tx, task)


def _find_earlier_path(tx: Transaction, task: Task, terms: GrantTerms) -> str | None:
    """Return the PATH that a task is to keep, if there is one.

    Learned permissions leave out what was on the watched run's PATH, so their first grant needs that PATH too.
    """
    if task.grant:
        return task.grant.authority.path if terms.keeps_path else None
    proposal = task.revision.number > 1 and tx.proposals.find_allowed_learned(task.id, task.revision.number - 1)
    if not (proposal and proposal.run_id):
        return None
    runs = tx.runs.get_by_ids([proposal.run_id]).values()
    grants = tx.grants.get_by_ids([run.grant_id for run in runs if run.grant_id]).values()
    return next((grant.authority.path for grant in grants), None)


def _capture_environment(session: Session, person: Person, earlier_path: str | None) -> Authority:
    """Capture the approver's PATH, toolchains, home folder and umask, as an authority with no permissions yet."""
    # What is on this process's PATH is readable by a run, and may lie in the account's own folders.
    search_path = (earlier_path or os.environ.get("PATH", os.defpath)) if person.is_admin else _SYSTEM_PATH
    folders = [folder for folder in search_path.split(os.pathsep) if os.path.isabs(folder)]
    path, user_home = os.pathsep.join(dict.fromkeys(folders)), os.path.realpath(Path.home())
    os.umask(umask := os.umask(0o077))
    toolchains = find_toolchains(path, user_home, str(session.home.root))
    return Authority(Permissions(), path, toolchains, user_home, umask, pipeline_shell=find_pipeline_shell())


def _make_offer(
    session: Session, tx: Transaction, task: Task, base_authority: Authority, terms: GrantTerms, *, in_bulk: bool
) -> Offer:
    definition = task.definition
    start = start_from_request(definition) if terms.as_requested else find_starting_rights(session, tx, task)
    ignored = start.ignored
    try:
        permissions = reach_credential_hosts(amend_permissions(start.permissions, terms.allow, terms.deny), terms.allow)
        check_fits_definition(definition, permissions)
        if terms.ignore and permissions.unconfined:
            raise BadInput("an unconfined task is refused nothing, so there is nothing to ignore.")
        if terms.ignore or terms.no_ignore:
            ignored = update_ignored_targets(session, tx, task, ignored, terms.ignore, terms.no_ignore)
    except BadInput as error:
        raise BadInput(f"{task.name}: " + error.message) from error
    toolchains = () if permissions.unconfined else base_authority.toolchains
    denied = compute_denied_rights(start, permissions, definition.permissions, base_authority.user_home)
    authority = replace(base_authority, permissions=permissions, toolchains=toolchains, ignored=ignored, denied=denied)
    authority = coding_agents.pin_agent(session, definition, authority)
    authority = destinations.pin_destinations(session, definition, authority)
    expires_at, duration = _choose_expiry(tx, task, terms)
    return Offer(task, authority, expires_at, find_model_keys(session, tx, definition), duration, start, in_bulk)


def _choose_expiry(tx: Transaction, task: Task, terms: GrantTerms) -> tuple[datetime | None, timedelta | None]:
    """Return when the new grant would expire, and its duration if that is counted from now.

    Unless the terms say otherwise, a live grant's expiry is kept, and one that has ended is renewed for as long as it
    was first given. Only `never` makes an expiring grant permanent.
    """
    last_grant = task.grant or tx.grants.get_latest(task.id)
    if isinstance(terms.expires, timedelta):
        return tx.now + terms.expires, terms.expires
    if terms.expires == "never" or not (last_grant and last_grant.expires_at):
        return None, None
    if not (last_grant.revoked_at or last_grant.has_expired(tx.now)):
        return last_grant.expires_at, None
    first_granted_at = tx.grants.get_first_granted_at(task.id, last_grant.expires_at)
    duration = timedelta(seconds=round((last_grant.expires_at - first_granted_at).total_seconds()))
    return tx.now + duration, duration
