"""One transaction, and the collections that can be reached in it."""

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
from remit.store.collections.waiting import Waiting
from remit.store.collections.workers import Workers

if TYPE_CHECKING:
    from remit.store.files import Files
    from remit.store.run_files import RunFiles


_Kind = TypeVar("_Kind", bound=Repository)


class _Collection(Generic[_Kind]):
    """Made when it is first used, as a transaction uses few of them."""

    def __init__(self, kind: type[_Kind]) -> None:
        self._kind = kind

    def __set_name__(self, _owner: type, name: str) -> None:
        self._name = name

    def __get__(self, tx: "Transaction", _owner: type) -> _Kind:
        made = vars(tx)[self._name] = self._kind(tx._connection)
        return made


class Transaction:
    is_shared = False
    owners = _Collection(Owners)
    tasks = _Collection(Tasks)
    grants = _Collection(Grants)
    runs = _Collection(Runs)
    queue = _Collection(Queue)
    ready = _Collection(Ready)
    attempts = _Collection(Attempts)
    workers = _Collection(Workers)
    nodes = _Collection(Nodes)
    marks = _Collection(Marks)
    waiting = _Collection(Waiting)
    inbox = _Collection(Inbox)
    audit = _Collection(Audit)
    secrets = _Collection(Secrets)
    starts = _Collection(Starts)
    outbox = _Collection(Outbox)
    halts = _Collection(Halts)
    tokens = _Collection(Tokens)
    hooks = _Collection(Hooks)
    events = _Collection(Events)
    proposals = _Collection(Proposals)
    replies = _Collection(Replies)
    pages = _Collection(Pages)
    arrivals = _Collection(Arrivals)
    history = _Collection(History)
    leftovers = _Collection(Leftovers)
    spent_slots = _Collection(SpentSlots)

    def __init__(self, connection: Connection, now: datetime, home: Home) -> None:
        self._connection = connection
        self.now = now
        self.home = home
        """Where the runs' files are."""
        self.concerns_others = False
        """Something has been left for whichever worker is free, or for a later time."""

    @property
    def files(self) -> "Files":
        """Only a shared store has any."""
        from remit.store.files import Files

        return Files(self._connection)

    @property
    def run_files(self) -> "RunFiles":
        from remit.store.run_files import LocalRunFiles

        return LocalRunFiles(self.home)

    def prepare_commit(self) -> None:
        """The last that is done in a transaction that writes."""
