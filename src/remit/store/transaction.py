"""A transaction on the store, through which each collection of queries is reached as `tx.NAME`."""

from datetime import datetime
from typing import TYPE_CHECKING, Generic, TypeVar

from sqlalchemy import Connection

from remit.home import Home
from remit.store.collections.attempts import Attempts
from remit.store.collections.base import Repository
from remit.store.collections.cluster_settings import Marks
from remit.store.collections.events import Events, Hooks
from remit.store.collections.feed import Arrivals
from remit.store.collections.grants import Grants
from remit.store.collections.history import History
from remit.store.collections.idempotency import Replies
from remit.store.collections.inbox_audit import Audit, Halts, Inbox
from remit.store.collections.metrics import Figures
from remit.store.collections.nodes import Nodes
from remit.store.collections.outbox import Outbox
from remit.store.collections.paging import Pages
from remit.store.collections.people import Owners, Tokens
from remit.store.collections.proposals import Proposals
from remit.store.collections.queue import Queue
from remit.store.collections.ready import Ready
from remit.store.collections.retention import Leftovers
from remit.store.collections.runs import Runs
from remit.store.collections.secrets import Secrets
from remit.store.collections.spent_slots import SpentSlots
from remit.store.collections.starts import Starts
from remit.store.collections.tasks import Tasks
from remit.store.collections.workers import Workers

if TYPE_CHECKING:
    from remit.store.files import Files
    from remit.store.run_files import RunFiles


_Q = TypeVar("_Q", bound=Repository)


class _LazyCollection(Generic[_Q]):
    """An attribute that creates its collection on first use, as a transaction uses few of them."""

    def __init__(self, queries_class: type[_Q]) -> None:
        self._queries_class = queries_class

    def __set_name__(self, _owner: type, name: str) -> None:
        self._name = name

    def __get__(self, tx: "Transaction", _owner: type) -> _Q:
        queries = vars(tx)[self._name] = self._queries_class(tx._connection)
        return queries


class Transaction:
    """One open transaction. `now` is its time, which stays the same throughout."""

    is_shared = False
    owners = _LazyCollection(Owners)
    tasks = _LazyCollection(Tasks)
    grants = _LazyCollection(Grants)
    runs = _LazyCollection(Runs)
    queue = _LazyCollection(Queue)
    ready = _LazyCollection(Ready)
    attempts = _LazyCollection(Attempts)
    workers = _LazyCollection(Workers)
    nodes = _LazyCollection(Nodes)
    marks = _LazyCollection(Marks)
    inbox = _LazyCollection(Inbox)
    audit = _LazyCollection(Audit)
    secrets = _LazyCollection(Secrets)
    starts = _LazyCollection(Starts)
    outbox = _LazyCollection(Outbox)
    halts = _LazyCollection(Halts)
    tokens = _LazyCollection(Tokens)
    hooks = _LazyCollection(Hooks)
    events = _LazyCollection(Events)
    proposals = _LazyCollection(Proposals)
    replies = _LazyCollection(Replies)
    pages = _LazyCollection(Pages)
    metrics = _LazyCollection(Figures)
    arrivals = _LazyCollection(Arrivals)
    history = _LazyCollection(History)
    leftovers = _LazyCollection(Leftovers)
    spent_slots = _LazyCollection(SpentSlots)

    def __init__(self, connection: Connection, now: datetime, home: Home) -> None:
        self._connection = connection
        self.now = now
        self.home = home
        """The Remit home, where the runs' files are."""
        self.concerns_others = False
        """Set this to wake other workers on commit: there is new work for a free one, or for a later time."""

    @property
    def files(self) -> "Files":
        """Queries on stored files. Only a shared store has any."""
        from remit.store.files import Files

        return Files(self._connection)

    @property
    def run_files(self) -> "RunFiles":
        """Access to runs' files, for reading within this transaction."""
        from remit.store.run_files import LocalRunFiles

        return LocalRunFiles(self.home)

    def prepare_commit(self) -> None:
        """Do any last work before a writing transaction commits. On SQLite there is none."""
