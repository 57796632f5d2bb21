"""Finds the rights that a task's next grant starts from, and warns in review of what is carried over.

A person can widen or narrow a grant, and those changes outlast the revision. `model.grants.carried_rights` has the
rules, and this module feeds them from the store and the config.
"""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from remit.control.approval import coding_agents
from remit.control.approval.offer import Offer
from remit.control.session import Session, needs
from remit.manifest.paths import PathResolver
from remit.model.access.actor import Scope
from remit.model.access.credential_hosts import check_not_held
from remit.model.access.github_rights import READ
from remit.model.access.permissions import KINDS_BY_NAME, Permissions, Right
from remit.model.advice import terminal_only
from remit.model.definition import Definition
from remit.model.engines import CODING_AGENT
from remit.model.errors import BadInput
from remit.model.grants.carried_rights import (
    CarriedRights,
    RightCoverage,
    carry_rights,
    restate_definition,
    start_from_grant,
    start_from_request,
)
from remit.model.grants.grant import Grant, Rights, amend_permissions, describe_right, list_rights
from remit.model.people import NO_WORKSPACE, Person
from remit.model.secrets.secret import check_no_clash
from remit.model.task import Task
from remit.store import Transaction


def find_starting_rights(session: Session, tx: Transaction, task: Task) -> CarriedRights:
    """Return what the task's next grant starts from.

    That is its present grant if it has one, and otherwise its request with the changes that were made to its last
    grant.
    """
    definition = task.definition
    if task.grant:
        return start_from_grant(task.grant, definition)
    if not (last_grant := tx.grants.get_latest(task.id)):
        return start_from_request(definition)
    approved = tx.tasks.get_revision(task.id, last_grant.revision).definition

    def check(permissions: Permissions, right: Right) -> None:
        check_fits_definition(definition, permissions)
        coding_agents.check_permissions(session, definition, permissions)
        _check_grantable(session, tx.owners.get_by_name(task.owner), right)

    return carry_rights(last_grant, approved, definition, check, has_fixed_tools=definition.engine is CODING_AGENT)


def check_fits_definition(definition: Definition, permissions: Permissions) -> None:
    """Raise BadInput if the permissions conflict with the rest of the definition."""
    check_no_clash(permissions.all_secrets, definition.env)
    check_not_held(permissions.credentials, permissions.secrets)
    check_not_held(permissions.setup_credentials, permissions.setup_secrets)
    if (
        permissions.setup_network or permissions.setup_secrets or permissions.setup_credentials
    ) and not definition.setup:
        raise BadInput("it has no `setup` to give that to.")
    if permissions.pull_request and not definition.is_on_github:
        raise BadInput("a pull request needs a `repository` that is written as github:owner/name.")
    if permissions.github and not definition.is_on_github:
        raise BadInput("a right on GitHub needs a `repository` that is written as github:owner/name.")
    if READ in permissions.github and not definition.is_agent:
        raise BadInput("`read` on GitHub gives tools to an agent, and this task runs a command.")


def definition_as_granted(session: Session, tx: Transaction, task: Task) -> Definition:
    """Return the task's definition, changed to request what it has been granted or, as a draft, would be."""
    return restate_definition(task.definition, find_starting_rights(session, tx, task))


@needs(Scope.READ)
def export_definitions(session: Session, tasks: Iterable[Task]) -> dict[str, Definition]:
    """Return each task's definition by name, changed to request what it has been granted."""
    with session.store.read() as tx:
        return {task.name: definition_as_granted(session, tx, task) for task in tasks}


def compare_with_request(offer: Offer) -> tuple[list[Right], list[Right]]:
    """Return the rights that an offer grants beyond the task's request, and the requested ones that it withholds."""
    requested, offered = list_rights(offer.task.definition.permissions), list_rights(offer.authority.permissions)
    return [right for right in offered if right not in requested], RightCoverage(
        offer.authority.user_home
    ).find_uncovered(requested, offered)


def find_warnings(last_grant: Grant, offer: Offer, now: datetime) -> Iterator[str]:
    """Yield warnings about the last grant: that it has ended, and what becomes of the changes made to it."""
    task = offer.task
    if last_grant.revoked_at:
        yield "Its last grant was revoked."
    elif last_grant.has_expired(now):
        yield f"Its last grant has expired, and this one {'renews it' if offer.expires_at else 'has no expiry'}."
    if not (carried := offer.carried) or (task.grant and task.grant.revision == task.revision.number):
        return
    (added, withheld), start = compare_with_request(offer), list_rights(carried.permissions)
    if added := [right for right in added if right in start]:
        warning = f"The last grant was widened, and this one keeps {_join_rights(added)}."
        yield warning + terminal_only(f" To undo that: {_format_options('deny', added)}")
    if withheld := [right for right in withheld if right not in start]:
        warning = f"The last grant was narrowed, so this one leaves out {_join_rights(withheld)}."
        yield warning + terminal_only(f" To undo that: {_format_options('allow', withheld)}")
    kept = (target for target in offer.authority.ignored if target in carried.ignored)
    if ignored := [target for target in kept if target not in task.definition.ignore]:
        options = " ".join(f"--no-ignore {shlex.quote(target)}" for target in ignored)
        warning = f"The last grant ignored a refusal of {', '.join(ignored)}, and so does this one."
        yield warning + terminal_only(f" To undo that: {options}")
    offered = list_rights(offer.authority.permissions)
    for right, reason in carried.dropped.items():
        if right not in offered:
            yield f"The last grant was widened by {describe_right(right)}, and this one is not: " + reason
    for right, reason in carried.regained.items():
        yield f"The last grant was narrowed by {describe_right(right)}, which this one gives back: {reason}"


def _check_grantable(session: Session, person: Person, right: Right) -> None:
    """Raise BadInput unless the person could grant this right today. Bounds, links and the config may have changed."""
    alone = amend_permissions(Permissions(tools=()), Rights.from_rights([right]), Rights())
    if person.list_beyond_bounds(alone, NO_WORKSPACE):
        raise BadInput("it is more than an admin has let you grant.")
    if alone.server_tools:
        session.config.tool_servers(alone.server_tools)
    kind = KINDS_BY_NAME[right.kind]
    if kind.is_path and PathResolver(session.home, person).resolve_entry(kind, right.target, Path("/")) != right.target:
        raise BadInput("a link now leads it elsewhere.")


def _join_rights(rights: Sequence[Right]) -> str:
    return ", ".join(map(describe_right, rights))


def _format_options(verb: str, rights: Sequence[Right]) -> str:
    return " ".join(right.as_option(verb) for right in rights)
