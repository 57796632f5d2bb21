"""Use cases for the inbox: listing, counting and dismissing an owner's notices."""

from collections.abc import Sequence

from remit.control.session import Session, find_by_prefix, needs
from remit.model.access.actor import Scope
from remit.model.advice import Command, next_step
from remit.model.errors import Refused
from remit.model.ids import shorten_id
from remit.model.notices import CONFIRMATION, KINDS_OF_WAITING_RUNS, UNDISMISSABLE_KINDS, Notice, NoticeKind
from remit.store import Transaction
from remit.transitions.notices import expire_proposals


@needs(Scope.READ)
def list_notices(session: Session, limit: int, *, dismissed_too: bool = False) -> list[Notice]:
    with session.store.read() as tx:
        return tx.inbox.list_newest(session.actor.owner, limit, dismissed_too=dismissed_too)


@needs(Scope.READ)
def count_open(session: Session) -> int:
    with session.store.read() as tx:
        return tx.inbox.count_open(session.actor.owner)


@needs(Scope.WRITE)
def dismiss(session: Session, prefixes: Sequence[str] | None) -> list[str]:
    """Dismiss the notices whose ids start with `prefixes`, and return their ids. They stay in the store.

    If `prefixes` is None, every notice that does not wait for a decision is dismissed.
    """
    with session.store.write() as tx:
        expire_proposals(tx)
        if prefixes is None:
            open_notices = tx.inbox.list_newest(session.actor.owner, None)
            chosen = [notice for notice in open_notices if notice.kind not in UNDISMISSABLE_KINDS]
        else:
            chosen = [_find_dismissable(session, tx, prefix) for prefix in prefixes]
        ids = [notice.id for notice in chosen]
        tx.inbox.dismiss(ids, tx.now, session.actor.name)
        return ids


def _find_dismissable(session: Session, tx: Transaction, prefix: str) -> Notice:
    """Find a notice by the start of its id. Refuses one on which a run or a proposal still waits."""
    owner = session.actor.owner
    notice = find_by_prefix(
        prefix,
        lambda start: tx.inbox.list_newest(owner, 2, dismissed_too=True, prefix=start),
        "notice",
        Command("inbox"),
    )
    if notice.kind in KINDS_OF_WAITING_RUNS and not notice.dismissed_at:
        if notice.subject == CONFIRMATION:
            drop = next_step("To drop them", Command("reject", shorten_id(notice.id)))
            raise Refused("A run's requests to GitHub are waiting on that. " + drop, code="waiting")
        raise Refused(
            "A run is waiting on that. " + next_step("To end it", Command("cancel", shorten_id(notice.run_id or ""))),
            code="waiting",
        )
    if notice.kind is NoticeKind.PROPOSAL and not notice.dismissed_at:
        raise Refused(
            "That proposal is open. " + next_step("To turn it down", Command("reject", shorten_id(notice.id))),
            code="waiting",
        )
    return notice
