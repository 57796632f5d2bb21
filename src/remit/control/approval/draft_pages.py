"""Reviews an owner's drafts a page at a time, with all the tasks that share a change on one page."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.key_changes import KeyChangeFinder
from remit.control.approval.offer import Offer
from remit.control.approval.review_groups import ReviewGroup, group_reviews
from remit.control.queries.paging import CursorPage, PageWindow, encode_cursor
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, Refused
from remit.model.task import State, Task


@dataclass(frozen=True)
class DraftPage(CursorPage[ReviewGroup]):
    """One page of drafts to review."""

    faults: dict[str, str]
    """Why a draft on this page cannot be reviewed, by its name."""
    draft_count: int
    """How many drafts there are, on all pages."""


@needs(Scope.READ)
def review_drafts(session: Session, window: PageWindow) -> DraftPage:
    """Review a page of drafts, by name. Those with the same edit count as one, and come with the first of them."""
    by_edit = _list_drafts_by_edit(session)
    remaining = [tasks for tasks in by_edit if tasks[0].name > (window.key or "")]
    shown, faults = remaining[: window.limit], dict[str, str]()
    offers = _make_possible_offers(session, [task for tasks in shown for task in tasks], faults)
    cursor = encode_cursor(shown[-1][0].name) if remaining[window.limit :] else None
    return DraftPage(group_reviews(session, offers), cursor, faults, sum(map(len, by_edit)))


def _list_drafts_by_edit(session: Session) -> list[list[Task]]:
    """List the drafts, with those together that have had the same edit since they were approved."""
    finder, by_edit = KeyChangeFinder(), defaultdict[Hashable, list[Task]](list)
    with session.store.read() as tx:
        for task in sorted(tx.tasks.list_for_owner(session.actor.owner), key=lambda task: task.name):
            if task.as_of(tx.now).state is not State.DRAFT:
                continue
            edit: Hashable = task.id
            if (grant := tx.grants.get_latest(task.id)) and not grant.revoked_at:
                changes = finder.compare(tx.tasks.get_revision(task.id, grant.revision), task.revision)
                edit = tuple(change.effect for change in changes)
            by_edit[edit].append(task)
    return list(by_edit.values())


def _make_possible_offers(session: Session, tasks: Sequence[Task], faults: dict[str, str]) -> list[Offer]:
    """Make the tasks' offers, and note in `faults` each that cannot be made, so that it does not hide the others."""
    try:
        return make_offers(session, [task.id for task in tasks], GrantTerms(), in_bulk=True)
    except (BadInput, Refused) as error:
        if middle := len(tasks) // 2:
            halves = tasks[:middle], tasks[middle:]
            return [offer for half in halves for offer in _make_possible_offers(session, half, faults)]
        faults |= {task.name: error.message for task in tasks}
        return []
