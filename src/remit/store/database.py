"""The store and its transactions."""

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection

from remit.home import Home
from remit.runfiles.locks import share
from remit.runfiles.swap import take_back
from remit.store.attempts import Attempts
from remit.store.copies import copy_store
from remit.store.errors import translated
from remit.store.events import Events, Hooks
from remit.store.feed import Arrivals
from remit.store.grants import Grants
from remit.store.history import History
from remit.store.leftovers import Leftovers
from remit.store.outbox import Outbox
from remit.store.pages import Pages
from remit.store.people import Owners, Tokens
from remit.store.proposals import Proposals
from remit.store.queue import Queue
from remit.store.records import Audit, Halts, Inbox
from remit.store.replies import Replies
from remit.store.runs import Runs
from remit.store.secrets import Secrets
from remit.store.spent import SpentSlots
from remit.store.sqlite import open_database
from remit.store.starts import Starts
from remit.store.tasks import Tasks
from remit.store.workers import Workers

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


class Transaction:
    def __init__(self, connection: Connection, now: datetime, home: Home) -> None:
        self.now = now
        self.home = home
        """Where the runs' files are."""
        self.concerns_others = False
        """Something has been left for whichever worker is free, or for a later time."""
        self.owners = Owners(connection)
        self.tasks = Tasks(connection)
        self.grants = Grants(connection)
        self.runs = Runs(connection)
        self.queue = Queue(connection)
        self.attempts = Attempts(connection)
        self.workers = Workers(connection)
        self.inbox = Inbox(connection)
        self.audit = Audit(connection)
        self.secrets = Secrets(connection)
        self.starts = Starts(connection)
        self.outbox = Outbox(connection)
        self.halts = Halts(connection)
        self.tokens = Tokens(connection)
        self.hooks = Hooks(connection)
        self.events = Events(connection)
        self.proposals = Proposals(connection)
        self.replies = Replies(connection)
        self.pages = Pages(connection)
        self.arrivals = Arrivals(connection)
        self.history = History(connection)
        self.leftovers = Leftovers(connection)
        self.spent_slots = SpentSlots(connection)


class Store:
    def __init__(self, path: Path, first_owner: str, *, clock: Clock = system_clock, thorough: bool = False) -> None:
        """Open the store, making it if there is none. `thorough` checks it for damage however large it is."""
        self.clock = clock
        self._path = path
        self._home = Home(path.parent)
        self._let_go = weakref.finalize(self, os.close, share(self._home))
        try:
            take_back(self._home)
            self._engine = open_database(path, first_owner, thorough=thorough)
        except BaseException:
            self._let_go()
            raise

    def read(self) -> AbstractContextManager[Transaction]:
        """One consistent view, which holds nobody up."""
        return self._transaction("BEGIN")

    def write(self) -> AbstractContextManager[Transaction]:
        """Writers take turns, so what one reads stays true until it commits."""
        return self._transaction("BEGIN IMMEDIATE")

    def copy_to(self, target: Path) -> None:
        """Raises OSError if the copy cannot be written."""
        with translated(self._path):
            copy_store(self._path, target)

    def close(self) -> None:
        self._engine.dispose()
        self._let_go()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Transaction]:
        with translated(self._path), self._engine.begin() as connection:
            connection.connection.cursor().execute(begin)
            # Read after the wait for the lock, so that time never runs backwards from one writer to the next.
            yield Transaction(connection, self.clock(), self._home)
