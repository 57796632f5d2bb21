"""One transaction, and the collections that can be reached in it."""

from datetime import datetime
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from remit.home import Home
from remit.store.attempts import Attempts
from remit.store.events import Events, Hooks
from remit.store.feed import Arrivals
from remit.store.grants import Grants
from remit.store.history import History
from remit.store.leftovers import Leftovers
from remit.store.marks import Marks
from remit.store.nodes import Nodes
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
from remit.store.starts import Starts
from remit.store.tasks import Tasks
from remit.store.waiting import Waiting
from remit.store.workers import Workers

if TYPE_CHECKING:
    from remit.store.cabinet import Cabinet
    from remit.store.files import Files


class Transaction:
    is_shared = False

    def __init__(self, connection: Connection, now: datetime, home: Home) -> None:
        self._connection = connection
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
        self.nodes = Nodes(connection)
        self.marks = Marks(connection)
        self.waiting = Waiting(connection)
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

    @property
    def files(self) -> "Files":
        """Only a shared store has any."""
        from remit.store.files import Files

        return Files(self._connection)

    @property
    def cabinet(self) -> "Cabinet":
        from remit.store.cabinet import cabinet_in

        return cabinet_in(self)

    def prepare_commit(self) -> None:
        """The last that is done in a transaction that writes."""
