"""A transaction on the store, through which each collection of queries is reached as `tx.NAME`."""

from datetime import datetime
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from remit.home import Home

if TYPE_CHECKING:
    from remit.store.collections.attempts import AttemptQueries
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
    from remit.store.files import FileQueries
    from remit.store.run_files import RunFiles


class _LazyCollection:
    """An attribute that imports and creates its collection on first use, as a command uses few of them.

    The attribute's annotation names the class.
    """

    def __init__(self, module: str) -> None:
        self._module = f"remit.store.collections.{module}"

    def __set_name__(self, _owner: type, name: str) -> None:
        self._name = name

    @cached_property
    def queries_class(self) -> Any:
        return getattr(import_module(self._module), Transaction.__annotations__[self._name])

    def __get__(self, tx: "Transaction", _owner: type) -> Any:
        queries = vars(tx)[self._name] = self.queries_class(tx._connection)
        return queries


def _collection(module: str) -> Any:
    return _LazyCollection(module)


def import_collections() -> list[type]:
    """Import every collection now, for a process that must go on working while an upgrade replaces Remit's files."""
    attributes = list(vars(Transaction).values())  # from Python 3.14, reading a class's annotations adds one
    return [each.queries_class for each in attributes if isinstance(each, _LazyCollection)]


class Transaction:
    """One open transaction. `now` is its time, which stays the same throughout."""

    is_shared = False
    owners: "OwnerQueries" = _collection("people")
    tasks: "TaskQueries" = _collection("tasks")
    renames: "RenameQueries" = _collection("renames")
    grants: "GrantQueries" = _collection("grants")
    scripts: "ScriptQueries" = _collection("scripts")
    runs: "RunQueries" = _collection("runs")
    queue: "QueueQueries" = _collection("queue")
    ready_runs: "ReadyRunQueries" = _collection("ready_runs")
    attempts: "AttemptQueries" = _collection("attempts")
    workers: "WorkerQueries" = _collection("workers")
    node_limits: "NodeLimitQueries" = _collection("node_limits")
    cluster_settings: "ClusterSettingQueries" = _collection("cluster_settings")
    inbox: "InboxQueries" = _collection("inbox_audit")
    audit: "AuditQueries" = _collection("inbox_audit")
    secrets: "SecretQueries" = _collection("secrets")
    starts: "StartQueries" = _collection("starts")
    outbox: "OutboxQueries" = _collection("outbox")
    channels: "ChannelQueries" = _collection("channels")
    bots: "BotQueries" = _collection("bots")
    halts: "HaltQueries" = _collection("inbox_audit")
    tokens: "TokenQueries" = _collection("people")
    webhook_secrets: "WebhookSecretQueries" = _collection("events")
    events: "EventQueries" = _collection("events")
    polls: "PollQueries" = _collection("polls")
    proposals: "ProposalQueries" = _collection("proposals")
    idempotency: "IdempotencyQueries" = _collection("idempotency")
    history: "HistoryQueries" = _collection("history")
    paging: "PagingQueries" = _collection("paging")
    metrics: "MetricQueries" = _collection("metrics")
    feed: "FeedQueries" = _collection("feed")
    run_retention: "RunRetentionQueries" = _collection("run_retention")
    retention: "RetentionQueries" = _collection("retention")
    spent_slots: "SpentSlotQueries" = _collection("spent_slots")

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
