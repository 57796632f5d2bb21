"""A transaction on the store, through which each collection of queries is reached as `tx.NAME`."""

from datetime import datetime
from typing import TYPE_CHECKING, Generic, TypeVar

from sqlalchemy import Connection

from remit.home import Home
from remit.store.collections.attempts import AttemptQueries
from remit.store.collections.base import Queries
from remit.store.collections.bots import BotQueries
from remit.store.collections.channels import ChannelQueries
from remit.store.collections.cluster_settings import ClusterSettingQueries
from remit.store.collections.events import EventQueries, WebhookSecretQueries
from remit.store.collections.feed import FeedQueries
from remit.store.collections.grants import GrantQueries
from remit.store.collections.history import HistoryQueries
from remit.store.collections.idempotency import IdempotencyQueries
from remit.store.collections.inbox_audit import AuditQueries, HaltQueries, InboxQueries
from remit.store.collections.metrics import MetricQueries
from remit.store.collections.node_limits import NodeLimitQueries
from remit.store.collections.outbox import OutboxQueries
from remit.store.collections.paging import PagingQueries
from remit.store.collections.people import OwnerQueries, TokenQueries
from remit.store.collections.polls import PollQueries
from remit.store.collections.proposals import ProposalQueries
from remit.store.collections.queue import QueueQueries
from remit.store.collections.ready_runs import ReadyRunQueries
from remit.store.collections.renames import RenameQueries
from remit.store.collections.retention import RetentionQueries
from remit.store.collections.run_retention import RunRetentionQueries
from remit.store.collections.runs import RunQueries
from remit.store.collections.scripts import ScriptQueries
from remit.store.collections.secrets import SecretQueries
from remit.store.collections.spent_slots import SpentSlotQueries
from remit.store.collections.starts import StartQueries
from remit.store.collections.tasks import TaskQueries
from remit.store.collections.workers import WorkerQueries

if TYPE_CHECKING:
    from remit.store.files import FileQueries
    from remit.store.run_files import RunFiles


_Q = TypeVar("_Q", bound=Queries)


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
    owners = _LazyCollection(OwnerQueries)
    tasks = _LazyCollection(TaskQueries)
    renames = _LazyCollection(RenameQueries)
    grants = _LazyCollection(GrantQueries)
    scripts = _LazyCollection(ScriptQueries)
    runs = _LazyCollection(RunQueries)
    queue = _LazyCollection(QueueQueries)
    ready_runs = _LazyCollection(ReadyRunQueries)
    attempts = _LazyCollection(AttemptQueries)
    workers = _LazyCollection(WorkerQueries)
    node_limits = _LazyCollection(NodeLimitQueries)
    cluster_settings = _LazyCollection(ClusterSettingQueries)
    inbox = _LazyCollection(InboxQueries)
    audit = _LazyCollection(AuditQueries)
    secrets = _LazyCollection(SecretQueries)
    starts = _LazyCollection(StartQueries)
    outbox = _LazyCollection(OutboxQueries)
    channels = _LazyCollection(ChannelQueries)
    bots = _LazyCollection(BotQueries)
    halts = _LazyCollection(HaltQueries)
    tokens = _LazyCollection(TokenQueries)
    webhook_secrets = _LazyCollection(WebhookSecretQueries)
    events = _LazyCollection(EventQueries)
    polls = _LazyCollection(PollQueries)
    proposals = _LazyCollection(ProposalQueries)
    idempotency = _LazyCollection(IdempotencyQueries)
    history = _LazyCollection(HistoryQueries)
    paging = _LazyCollection(PagingQueries)
    metrics = _LazyCollection(MetricQueries)
    feed = _LazyCollection(FeedQueries)
    run_retention = _LazyCollection(RunRetentionQueries)
    retention = _LazyCollection(RetentionQueries)
    spent_slots = _LazyCollection(SpentSlotQueries)

    def __init__(self, connection: Connection, now: datetime, home: Home) -> None:
        self._connection = connection
        self.now = now
        self.home = home
        """The Remit home, where the runs' files are."""
        self.should_wake_workers = False
        """Set this to wake other workers on commit: there is new work for a free one, or for a later time."""

    @property
    def files(self) -> "FileQueries":
        """Queries on stored files. Only a shared store has any."""
        from remit.store.files import FileQueries

        return FileQueries(self._connection)

    @property
    def run_files(self) -> "RunFiles":
        """Access to runs' files, for reading within this transaction."""
        from remit.store.run_files import LocalRunFiles

        return LocalRunFiles(self.home)

    def prepare_commit(self) -> None:
        """Do any last work before a writing transaction commits. On SQLite there is none."""
