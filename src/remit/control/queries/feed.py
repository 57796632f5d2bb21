"""Polls the store for what is new to an owner: changes of a run's status, notices, and entries in the audit trail.

This is the source of the API's event stream. A *position* is a cursor from which a client can resume it.
"""

import re
from dataclasses import dataclass
from itertools import islice

from remit.control.authenticate import refresh_session
from remit.control.queries.inspect import Receipt, load_receipts
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.errors import BadInput
from remit.model.notices import AuditEntry, Notice
from remit.model.outcome import Status
from remit.store import Transaction

_BATCH_SIZE = 50
_MAX_LIVE_IN_POSITION = 32
"""The most live runs that a position lists. Resuming from it repeats every run that came after those."""
_POSITION = re.compile(rf"[0-9]{{1,18}}(\.[0-9]{{1,18}}){{2,{2 + _MAX_LIVE_IN_POSITION}}}")


@dataclass(frozen=True)
class FeedItem:
    """One item of the feed."""

    item: Receipt | Notice | AuditEntry
    position: str
    """The position from which to resume after this item."""


@dataclass
class Feed:
    """One client's place in an owner's feed. Each `last_` field is the sequence number of the last row read."""

    session: Session
    last_run: int
    last_notice: int
    last_change: int
    live: dict[int, Status | None]
    """The last reported status of each run whose end has not been reported, by sequence number, oldest first."""

    @property
    def position(self) -> str:
        """The cursor for this place: the three `last_` numbers and then those of live runs, joined by dots."""
        listed = list(islice(self.live, _MAX_LIVE_IN_POSITION))
        last_run = listed[-1] if len(self.live) > len(listed) else self.last_run
        return ".".join(map(str, (last_run, self.last_notice, self.last_change, *listed)))

    def poll(self) -> list[FeedItem]:
        """Return the next batch of items, which is empty once the client has caught up.

        Raises if the session's token is no longer valid.
        """
        self.session = refresh_session(self.session)
        self.session.require(Scope.READ)
        with self.session.store.read() as tx:
            return [*self._poll_changes(tx), *self._poll_runs(tx), *self._poll_notices(tx)]

    def _poll_runs(self, tx: Transaction) -> list[FeedItem]:
        owner, items = self.session.actor.owner, []
        statuses = tx.feed.get_statuses(owner, self.live)
        self.live = {number: reported for number, reported in self.live.items() if number in statuses}
        changed = [number for number, reported in self.live.items() if statuses[number] is not reported]
        found = tx.feed.get_runs(changed[:_BATCH_SIZE]) | tx.feed.get_runs_after(owner, self.last_run, _BATCH_SIZE)
        for number, receipt in zip(found, load_receipts(tx, list(found.values())), strict=True):
            self.last_run, self.live[number] = max(self.last_run, number), receipt.run.status
            if not receipt.run.status.is_live:
                del self.live[number]
            items.append(FeedItem(receipt, self.position))
        return items

    def _poll_notices(self, tx: Transaction) -> list[FeedItem]:
        items = []
        for number, notice in tx.feed.get_notices_after(
            self.session.actor.owner, self.last_notice, _BATCH_SIZE
        ).items():
            self.last_notice = number
            items.append(FeedItem(notice, self.position))
        if len(items) < _BATCH_SIZE:  # or the next poll would look through other people's again
            self.last_notice = tx.feed.get_last_seqs()[1]
        return items

    def _poll_changes(self, tx: Transaction) -> list[FeedItem]:
        items = []
        for number, change in tx.feed.get_changes_after(
            self.session.actor.owner, self.last_change, _BATCH_SIZE
        ).items():
            self.last_change = number
            items.append(FeedItem(change, self.position))
        return items


@needs(Scope.READ)
def follow(session: Session, position: str | None = None) -> Feed:
    """Start a feed from now, or resume one from a position.

    Everything after the position is reported at least once, and a run is reported with its current status.
    """
    if position and not _POSITION.fullmatch(position):
        raise BadInput("That is not the id of an event that this stream gave.", code="bad-cursor")
    with session.store.read() as tx:
        last_seqs = tx.feed.get_last_seqs()
        if not position:
            return Feed(session, *last_seqs, dict(tx.feed.get_live_statuses(session.actor.owner)))
    numbers = [int(part) for part in position.split(".")]
    # A position from before a backup was restored may lie ahead of the store.
    last_run, last_notice, last_change = map(min, numbers, last_seqs)
    return Feed(session, last_run, last_notice, last_change, {n: None for n in sorted(numbers[3:]) if n <= last_run})
