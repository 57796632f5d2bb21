"""Use cases that read long lists a page at a time. A cursor stays valid while items are added and changed."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, Generic, TypeVar

from remit.control.queries.inspect import Receipt, TaskOverview, load_overviews, load_receipts
from remit.control.queries.trouble import list_troubled_tasks
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.delivery import Delivery, DeliveryStatus
from remit.model.errors import BadInput, NotFound
from remit.model.grants.grant import Grant
from remit.model.limits import PAGE_ITEMS
from remit.model.notices import AuditEntry, Notice
from remit.model.outcome import Status
from remit.model.revision import Revision
from remit.model.rules.run_filter import ALL_RUNS, RunFilter, choose_statuses
from remit.model.task import State
from remit.model.text.storable import make_storable
from remit.store import Transaction
from remit.store.collections.paging import ResultPage

T = TypeVar("T")


@dataclass(frozen=True)
class PageWindow:
    """Which page of a list is wanted: where it starts, and how many items it may have."""

    cursor: str | None = None
    """The cursor that came with the previous page, or None for the first page."""
    limit: int = 50

    def __post_init__(self) -> None:
        if not 1 <= self.limit <= PAGE_ITEMS:
            raise BadInput(f"A page has 1 to {PAGE_ITEMS} items.")

    @property
    def key(self) -> str | None:
        """The sort key that the cursor encodes."""
        try:
            return make_storable(urlsafe_b64decode(self.cursor + "==").decode()) if self.cursor else None
        except ValueError:
            raise _bad_cursor() from None

    @property
    def number(self) -> int | None:
        """The cursor's key as a number, for a list that is sorted by one."""
        if (key := self.key) is not None and not (key.isascii() and key.isdigit() and len(key) < 19):
            raise _bad_cursor()
        return int(key) if key else None


def encode_cursor(key: str) -> str:
    """Encode a sort key as the cursor that `PageWindow.key` decodes."""
    return urlsafe_b64encode(key.encode()).decode().rstrip("=")


@dataclass(frozen=True)
class CursorPage(Generic[T]):
    """One page of a list."""

    items: Sequence[T]
    cursor: str | None
    """The cursor for the next page, or None on the last."""


@needs(Scope.READ)
def list_tasks(
    session: Session,
    window: PageWindow,
    state: State | None = None,
    search: str | None = None,
    *,
    needs_you: bool = False,
) -> CursorPage[TaskOverview]:
    """List the owner's tasks by name. Each word of `search` must be in a task's name, description or work.

    Deleted tasks are listed only if `state` asks for them. `needs_you` keeps the tasks that have some trouble.
    """
    owner = session.actor.owner
    with session.store.read() as tx:
        among = {each.task.id for each in list_troubled_tasks(tx, owner)} if needs_you else None
        page = tx.paging.list_tasks(owner, state, search and search[:200], window.key, window.limit, among)
        return CursorPage(load_overviews(tx, page.items), _next_cursor(page))


@needs(Scope.READ)
def list_task_names(session: Session, limit: int) -> list[str]:
    with session.store.read() as tx:
        return tx.paging.list_task_names(session.actor.owner, limit)


def parse_run_filter(
    session: Session,
    status: Status | None,
    since: str | None,
    until: str | None,
    *,
    failed: bool = False,
    zone: tzinfo | None = None,
) -> RunFilter:
    """Make a filter from what a person typed. Its days are those of `zone`, or else this machine's."""
    statuses = choose_statuses(status, failed=failed)
    if not (since or until):
        return RunFilter(statuses)
    from remit.schedule.spans import parse_span  # most lists need no dates

    with session.store.read() as tx:
        return RunFilter(statuses, *parse_span(since, until, zone, tx.now))


@needs(Scope.READ)
def list_runs(
    session: Session, window: PageWindow, task: str | None = None, wanted: RunFilter = ALL_RUNS
) -> CursorPage[Receipt]:
    with session.store.read() as tx:
        page = tx.paging.list_runs(
            session.actor.owner, _find_task_id(session, tx, task), wanted, window.number, window.limit
        )
        return CursorPage(load_receipts(tx, page.items), _next_cursor(page))


@needs(Scope.READ)
def list_notices(session: Session, window: PageWindow, *, dismissed_too: bool = False) -> CursorPage[Notice]:
    with session.store.read() as tx:
        return _to_cursor_page(tx.paging.list_notices(session.actor.owner, dismissed_too, window.number, window.limit))


@needs(Scope.READ)
def list_deliveries(session: Session, window: PageWindow, status: DeliveryStatus | None = None) -> CursorPage[Delivery]:
    with session.store.read() as tx:
        return _to_cursor_page(tx.paging.list_deliveries(session.actor.owner, status, window.number, window.limit))


@needs(Scope.READ)
def list_changes(session: Session, window: PageWindow, task: str | None = None) -> CursorPage[AuditEntry]:
    with session.store.read() as tx:
        return _to_cursor_page(
            tx.paging.list_changes(session.actor.owner, _find_task_id(session, tx, task), window.number, window.limit)
        )


@needs(Scope.READ)
def list_revisions(session: Session, window: PageWindow, task: str) -> CursorPage[Revision]:
    with session.store.read() as tx:
        return _to_cursor_page(tx.paging.list_revisions(session.find_task(tx, task).id, window.number, window.limit))


@needs(Scope.READ)
def get_revision(session: Session, task: str, number: int) -> Revision:
    with session.store.read() as tx:
        found = session.find_task(tx, task)
        tried = tx.tasks.find_last_trial_revision(found.id) if number < 0 else None
        if not (tried.number <= number if tried else 1 <= number <= found.revision.number):
            raise NotFound(f"{found.name} has no such revision: its latest is {found.revision.number}.")
        return tx.tasks.get_revision(found.id, number)


@needs(Scope.READ)
def list_grants(session: Session, window: PageWindow, task: str) -> CursorPage[Grant]:
    with session.store.read() as tx:
        return _to_cursor_page(tx.paging.list_grants(session.find_task(tx, task).id, window.number, window.limit))


def _find_task_id(session: Session, tx: Transaction, task: str | None) -> str | None:
    return session.find_task(tx, task).id if task else None


def _to_cursor_page(page: ResultPage[T]) -> CursorPage[T]:
    return CursorPage(page.items, _next_cursor(page))


def _next_cursor(page: ResultPage[Any]) -> str | None:
    return page.next and encode_cursor(page.next)


def _bad_cursor() -> BadInput:
    return BadInput("That is not a cursor that this list gave.", code="bad-cursor")
