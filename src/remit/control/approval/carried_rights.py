"""What a task's next grant starts from, and what review says of the changes that it carries over."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from remit.control.approval import coding_agents
from remit.control.approval.offer import Offer
from remit.control.session import Session, needs
from remit.manifest.paths import Paths
from remit.model.access.actor import Scope
from remit.model.access.permissions import KINDS_BY_NAME, Permissions, Right
from remit.model.advice import terminal_only
from remit.model.definition import Definition
from remit.model.engines import CODING_AGENT
from remit.model.errors import BadInput
from remit.model.grants.carried_rights import Carried, Coverage, as_granted, as_requested, carry, stating
from remit.model.grants.grant import Grant, Rights, amend, right_in_words, rights_in
from remit.model.people import NO_WORKSPACE, Person
from remit.model.secrets.secret import check_no_clash
from remit.model.task import Task
from remit.store import Transaction


def starting_point(session: Session, tx: Transaction, task: Task) -> Carried:
    """Its present grant, or else its request with the changes that were made to its last grant."""
    definition = task.definition
    if task.grant:
        return as_granted(task.grant, definition)
    if not (last := tx.grants.get_latest(task.id)):
        return as_requested(definition)
    approved = tx.tasks.get_revision(task.id, last.revision).definition

    def check(permissions: Permissions, right: Right) -> None:
        check_fit(definition, permissions)
        coding_agents.check_permissions(session, definition, permissions)
        _check_grantable(session, tx.owners.get_by_name(task.owner), right)

    return carry(last, approved, definition, check, has_fixed_tools=definition.engine is CODING_AGENT)


def check_fit(definition: Definition, permissions: Permissions) -> None:
    check_no_clash(permissions.secrets, definition.env)
    if permissions.pull_request and not definition.is_on_github:
        raise BadInput("a pull request needs a `repository` that is written as github:owner/name.")


def definition_as_granted(session: Session, tx: Transaction, task: Task) -> Definition:
    """Its definition, requesting what it has been granted or, as a draft, would be."""
    return stating(task.definition, starting_point(session, tx, task))


@needs(Scope.READ)
def exported(session: Session, tasks: Iterable[Task]) -> dict[str, Definition]:
    with session.store.read() as tx:
        return {task.name: definition_as_granted(session, tx, task) for task in tasks}


def differences(offer: Offer) -> tuple[list[Right], list[Right]]:
    """What it grants beyond the request, and what of the request it withholds."""
    asked, offered = rights_in(offer.task.definition.permissions), rights_in(offer.authority.permissions)
    return [each for each in offered if each not in asked], Coverage(offer.authority.user_home).lacking(asked, offered)


def warnings(last: Grant, offer: Offer, now: datetime) -> Iterator[str]:
    """What becomes of the changes that a person made to the last grant."""
    task = offer.task
    if last.revoked_at:
        yield "Its last grant was revoked."
    elif last.has_expired(now):
        yield f"Its last grant has expired, and this one {'renews it' if offer.expires_at else 'has no expiry'}."
    if not (carried := offer.carried) or (task.grant and task.grant.revision == task.revision.number):
        return
    (added, withheld), start = differences(offer), rights_in(carried.permissions)
    if added := [each for each in added if each in start]:
        said = f"The last grant was widened, and this one keeps {_listed(added)}."
        yield said + terminal_only(f" To undo that: {_options('deny', added)}")
    if withheld := [each for each in withheld if each not in start]:
        said = f"The last grant was narrowed, so this one leaves out {_listed(withheld)}."
        yield said + terminal_only(f" To undo that: {_options('allow', withheld)}")
    kept = (each for each in offer.authority.ignored if each in carried.ignored)
    if ignored := [each for each in kept if each not in task.definition.ignore]:
        options = " ".join(f"--no-ignore {shlex.quote(each)}" for each in ignored)
        yield f"The last grant ignored a refusal of {', '.join(ignored)}, and so does this one." + terminal_only(
            f" To undo that: {options}"
        )
    offered = rights_in(offer.authority.permissions)
    for right, why in carried.dropped.items():
        if right not in offered:
            yield f"The last grant was widened by {right_in_words(right)}, and this one is not: {why}"
    for right, why in carried.regained.items():
        yield f"The last grant was narrowed by {right_in_words(right)}, which this one gives back: {why}"


def _check_grantable(session: Session, person: Person, right: Right) -> None:
    """Raise BadInput unless the person could grant this right today. Bounds, links and the config may have changed."""
    alone = amend(Permissions(tools=()), Rights.of([right]), Rights())
    if person.excess(alone, NO_WORKSPACE):
        raise BadInput("it is more than an admin has let you grant.")
    if alone.server_tools:
        session.config.tool_servers(alone.server_tools)
    kind = KINDS_BY_NAME[right.kind]
    if kind.is_path and Paths(session.home, person).resolve_entry(kind, right.target, Path("/")) != right.target:
        raise BadInput("a link now leads it elsewhere.")


def _listed(rights: Sequence[Right]) -> str:
    return ", ".join(map(right_in_words, rights))


def _options(verb: str, rights: Sequence[Right]) -> str:
    return " ".join(right.as_option(verb) for right in rights)
