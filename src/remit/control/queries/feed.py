"""An owner's news, by polling: runs whose status has changed, new notices, and new lines of the audit trail."""

import re
from dataclasses import dataclass
from itertools import islice

from remit.control.authenticate import renewed
from remit.control.queries.inspect import Receipt, receipts_in
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.errors import BadInput
from remit.model.notices import Change, Notice
from remit.model.outcome import Status
from remit.store import Transaction

_BATCH = 50
_LIVE_NAMED = 32
"""In a position. Going on from it gives every run after those again."""
_POSITION = re.compile(rf"[0-9]{{1,18}}(\.[0-9]{{1,18}}){{2,{2 + _LIVE_NAMED}}}")


@dataclass(frozen=True)
class News:
    item: Receipt | Notice | Change
    position: str
    """To go on from, after this."""


@dataclass
class Feed:
    session: Session
    last_run: int
    last_notice: int
    last_change: int
    live: dict[int, Status | None]
    """The runs whose end has not been told, oldest first, each with the status that was."""

    @property
    def position(self) -> str:
        named = list(islice(self.live, _LIVE_NAMED))
        last_run = named[-1] if len(self.live) > len(named) else self.last_run
        return ".".join(map(str, (last_run, self.last_notice, self.last_change, *named)))

    def poll(self) -> list[News]:
        """Some of what has happened since: ask until there is none. It raises once the token is no longer good."""
        self.session = renewed(self.session)
        self.session.require(Scope.READ)
        with self.session.store.read() as tx:
            return [*self._changes(tx), *self._runs(tx), *self._notices(tx)]

    def _runs(self, tx: Transaction) -> list[News]:
        owner, news = self.session.actor.owner, []
        statuses = tx.feed.get_statuses(owner, self.live)
        self.live = {number: told for number, told in self.live.items() if number in statuses}
        moved = [number for number, told in self.live.items() if statuses[number] is not told]
        found = tx.feed.get_runs(moved[:_BATCH]) | tx.feed.get_runs_after(owner, self.last_run, _BATCH)
        for number, receipt in zip(found, receipts_in(tx, list(found.values())), strict=True):
            self.last_run, self.live[number] = max(self.last_run, number), receipt.run.status
            if not receipt.run.status.is_live:
                del self.live[number]
            news.append(News(receipt, self.position))
        return news

    def _notices(self, tx: Transaction) -> list[News]:
        news = []
        for number, notice in tx.feed.get_notices_after(self.session.actor.owner, self.last_notice, _BATCH).items():
            self.last_notice = number
            news.append(News(notice, self.position))
        if len(news) < _BATCH:  # or the next poll would look through other people's again
            self.last_notice = tx.feed.get_last_seqs()[1]
        return news

    def _changes(self, tx: Transaction) -> list[News]:
        news = []
        for number, change in tx.feed.get_changes_after(self.session.actor.owner, self.last_change, _BATCH).items():
            self.last_change = number
            news.append(News(change, self.position))
        return news


@needs(Scope.READ)
def follow(session: Session, position: str | None = None) -> Feed:
    """From now, or from a position. What came after that is given at least once, a run in its present status."""
    if position and not _POSITION.fullmatch(position):
        raise BadInput("That is not the id of an event that this stream gave.", code="bad-cursor")
    with session.store.read() as tx:
        ends = tx.feed.get_last_seqs()
        if not position:
            return Feed(session, *ends, dict(tx.feed.get_live_statuses(session.actor.owner)))
    numbers = [int(each) for each in position.split(".")]
    # One from before a backup was restored may lie ahead of the store.
    last_run, last_notice, last_change = map(min, numbers, ends)
    return Feed(session, last_run, last_notice, last_change, {n: None for n in sorted(numbers[3:]) if n <= last_run})
