"""The store's tables in the current format. Migrations build them, and a test checks that the two agree.

A few tables have older names than their queries: `marks` holds cluster settings, `replies` idempotent responses,
`offers` the runs' Procrastinate jobs, and `hooks` webhook secrets.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)

from remit.model.access.tokens import TokenKind
from remit.model.delivery import BodyFormat, DeliveryStatus
from remit.model.notices import NoticeKind
from remit.model.outcome import Reason, Status
from remit.model.run import Trigger
from remit.model.task import State
from remit.model.worker import Role
from remit.store.columns import EnumText, Instant, one_of, partial_index, seq_column, sparse_index

VERSION = "0012"
"""The id of the latest migration. It is repeated here so that opening a current store need not load Alembic."""

metadata = MetaData()

owners = Table(  # a person who may own tasks
    "owners",
    metadata,
    seq_column(),
    Column("name", Text, nullable=False),
    Column("is_admin", Boolean, nullable=False, server_default=false()),
    Column("bounds", JSON),
    Column("disabled_at", Instant),
    UniqueConstraint("name", name="owners_name"),
)

tokens = Table(  # an API token or a browser's sign-in, kept as a digest
    "tokens",
    metadata,
    seq_column(),
    Column("id", Text, nullable=False),
    Column("owner", Text, ForeignKey("owners.name", name="tokens_owner"), nullable=False),
    Column("name", Text, nullable=False),
    Column("kind", EnumText(TokenKind), nullable=False),
    Column("digest", Text, nullable=False),
    Column("scopes", JSON, nullable=False),
    Column("created_by", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("expires_at", Instant),
    Column("revoked_at", Instant),
    UniqueConstraint("id", name="tokens_id"),
    UniqueConstraint("digest", name="tokens_digest"),
)

tasks = Table(  # a task's current state; its definition is in `revisions`
    "tasks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, ForeignKey("owners.name", name="tasks_owner"), nullable=False),
    Column("name", Text, nullable=False),
    Column("held_name", Text),  # the same as `name`, but null once deleted, which frees the name
    Column("source", Text),
    Column("state", EnumText(State), nullable=False),
    Column("state_reason", Text),
    Column("revision", Integer, nullable=False),
    Column("grant_id", Text),
    Column("lapses_at", Instant),  # its grant's expiry, until that has been acted on
    Column("next_run_at", Instant),
    Column("planned_at", Instant),
    Column("resumes_to", EnumText(State)),
    Column("paused_for", Text),
    Column("failures", Integer, nullable=False),
    Column("incident", JSON(none_as_null=True)),
    Column("check_at", Instant),
    Column("after", Text),  # its parent's name, as its revision has it; null once deleted
    Column("pool", Text),
    Column("runs_on", Text),
    Column("queues", Boolean, nullable=False),  # its overlap policy is `queue`
    Column("created_at", Instant, nullable=False),
    Column("learns_next", Boolean, nullable=False, server_default=false()),  # its next run is to be watched
    UniqueConstraint("owner", "held_name", name="tasks_held_name"),
    one_of("state", State, "tasks_state"),
    CheckConstraint("state IN ('draft', 'deleted') OR grant_id IS NOT NULL", name="tasks_granted"),
    CheckConstraint("state = 'enabled' OR next_run_at IS NULL", name="tasks_planned"),
    sparse_index("tasks_next_run_at", "next_run_at"),
    sparse_index("tasks_planned_at", "planned_at"),
    sparse_index("tasks_lapses_at", "lapses_at"),
    sparse_index("tasks_check_at", "check_at"),
    sparse_index("tasks_after", "owner", "after"),
    Index("tasks_by_state", "owner", "state", "name"),
)

revisions = Table(  # one immutable version of a task's definition
    "revisions",
    metadata,
    Column("task_id", Text, ForeignKey("tasks.id", name="revisions_task"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),  # negative if it was only tried
    Column("definition", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
)

grants = Table(  # a person's approval of one revision
    "grants",
    metadata,
    seq_column(),
    Column("id", Text, nullable=False),
    Column("task_id", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("authority", Text, nullable=False),
    Column("grantor", Text, nullable=False),
    Column("granted_at", Instant, nullable=False),
    Column("expires_at", Instant),
    Column("revoked_at", Instant),
    Column("run_id", Text),  # the only run that it allows, if it is not a task's standing grant
    UniqueConstraint("id", name="grants_id"),
    ForeignKeyConstraint(["task_id", "revision"], ["revisions.task_id", "revisions.number"], name="grants_revision"),
    Index("grants_task", "task_id", "seq"),
)

former_names = Table(  # a name that a task had before it was renamed
    "former_names",
    metadata,
    Column("task_id", Text, ForeignKey("tasks.id", name="former_names_task"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("renamed_at", Instant, nullable=False),
    Column("may_be_in_manifest", Boolean, nullable=False),  # the task has a manifest, not applied since
)

task_scripts = Table(  # the scripts that were last approved for a task, and what has come of changes to them
    "task_scripts",
    metadata,
    Column("task_id", Text, ForeignKey("tasks.id", name="task_scripts_task"), primary_key=True),
    Column("texts", JSON, nullable=False),  # by digest
    Column("noticed", JSON, nullable=False),  # the digests of the changes that its owner has been told of
    Column("needs_review", Boolean, nullable=False),
)

tolerated = Table(  # a refusal that a successful run of a grant has met
    "tolerated",
    metadata,
    Column("grant_id", Text, ForeignKey("grants.id", name="tolerated_grant"), primary_key=True),
    Column("refusal", Text, primary_key=True),
)

watch_histories = Table(  # what a grant's runs have shown about the cost of watching their file calls
    "watch_histories",
    metadata,
    Column("grant_id", Text, ForeignKey("grants.id", name="watch_histories_grant"), primary_key=True),
    Column("is_costly", Boolean, nullable=False),
    Column("needs_look", Boolean, nullable=False),
    Column("assists", JSON, nullable=False),
)

runs = Table(  # one firing of a task; once finished, its receipt
    "runs",
    metadata,
    seq_column(),
    Column("id", Text, nullable=False),
    Column("task_id", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("grant_id", Text, ForeignKey("grants.id", name="runs_grant")),
    Column("trigger", EnumText(Trigger), nullable=False),
    Column("origin", Text, nullable=False),
    Column("slot", Instant),
    Column("key", Text),
    Column("parent", Text),
    Column("due_at", Instant, nullable=False),
    Column("start_at", Instant),
    Column("start_by", Instant),
    Column("timed_at", Instant),
    Column("attempts", Integer, nullable=False),
    Column("story", JSON(none_as_null=True)),  # the run's `RunExtras`
    Column("missed_count", BigInteger, nullable=False),
    Column("reserved_for", Text),
    Column("status", EnumText(Status), nullable=False),
    Column("reason", EnumText(Reason)),
    Column("message", Text),
    Column("outcome", JSON(none_as_null=True)),
    Column("cancel_reason", EnumText(Reason)),
    Column("cancelled_by", Text),
    Column("cancelled_at", Instant),
    Column("created_at", Instant, nullable=False),
    Column("started_at", Instant),
    Column("finished_at", Instant),
    Column("owner", Text, nullable=False, server_default=""),  # its task's, so that one index lists an owner's runs
    UniqueConstraint("id", name="runs_id"),
    UniqueConstraint("task_id", "slot", name="runs_slot"),
    ForeignKeyConstraint(["task_id", "revision"], ["revisions.task_id", "revisions.number"], name="runs_revision"),
    one_of("status", Status, "runs_status"),
    CheckConstraint("(finished_at IS NULL OR status = 'succeeded') = (reason IS NULL)", name="runs_reason"),
    CheckConstraint("started_at IS NULL OR grant_id IS NOT NULL", name="runs_granted"),
    sparse_index("runs_key", "task_id", "key"),
    partial_index(
        "runs_key_taken",
        "task_id",
        "key",
        where="key IS NOT NULL AND (finished_at IS NULL OR attempts > 0)",
        unique=True,
    ),
    partial_index("runs_queued", "owner", "seq", where="status = 'queued'"),
    sparse_index("runs_parent", "parent"),
    sparse_index("runs_timed", "status", "timed_at"),
    Index("runs_task", "task_id", "seq"),
    Index("runs_by_owner", "owner", "seq"),
    Index("runs_by_status", "status", "seq"),
    Index("runs_task_status", "task_id", "status"),
)

attempts = Table(  # one execution of a run; until it ends, a worker's lease
    "attempts",
    metadata,
    Column("run_id", Text, ForeignKey("runs.id", name="attempts_run"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("lease", Text, nullable=False),
    Column("worker", Text, nullable=False),
    Column("status", EnumText(Status), nullable=False),
    Column("reason", EnumText(Reason)),
    Column("exit_code", Integer),
    Column("pool", Text),
    Column("node", Text),
    Column("started_at", Instant, nullable=False),
    Column("ended_at", Instant),
    one_of("status", Status, "attempts_status"),
)

starts = Table(  # an attempt that counts towards a daily cap or budget
    "starts",
    metadata,
    Column("lease", Text, primary_key=True),
    Column("task_id", Text, ForeignKey("tasks.id", name="starts_task"), nullable=False),
    Column("at", Instant, nullable=False),
    Column("cost", Double, nullable=False),  # while it is live, the most that it may spend
    Index("starts_by_task", "task_id", "at"),
    Index("starts_by_time", "at"),
)

deliveries = Table(  # one outgoing message or action, to one channel
    "deliveries",
    metadata,
    seq_column(),
    Column("id", Text, nullable=False),
    Column("task_id", Text, ForeignKey("tasks.id", name="deliveries_task"), nullable=False),
    Column("run_id", Text),
    Column("channel", Text, nullable=False),
    Column("event", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("data", JSON, nullable=False),
    Column("status", EnumText(DeliveryStatus), nullable=False),
    Column("next_try_at", Instant),
    Column("not_before", Instant),  # when a Retry-After ends
    Column("tries", Integer, nullable=False),
    Column("parts_sent", Integer, nullable=False),
    Column("worker", Text),
    Column("error", Text),
    Column("body_steps", JSON(none_as_null=True)),  # the next steps in a text, as in model/advice.py
    Column("error_steps", JSON(none_as_null=True)),
    Column("created_at", Instant, nullable=False),
    Column("expires_at", Instant, nullable=False),
    Column("delivered_at", Instant),
    Column("channel_owner", Text, nullable=False, server_default=""),  # empty unless the channel is one person's own
    Column("body_format", EnumText(BodyFormat), nullable=False, server_default="text"),
    Column("attach", JSON, nullable=False, server_default="[]"),
    Column("failing_since", Instant),
    Column("owner", Text, nullable=False, server_default=""),  # its task's, repeated for the indexes
    UniqueConstraint("id", name="deliveries_id"),
    one_of("status", DeliveryStatus, "deliveries_status"),
    sparse_index("deliveries_due", "next_try_at"),
    sparse_index("deliveries_run", "run_id"),
    Index("deliveries_in_line", "status", "task_id", "channel", "seq"),
    Index("deliveries_by_owner", "owner", "seq"),
    Index("deliveries_by_status", "owner", "status", "seq"),
)

channels = Table(  # a channel that a person has added; its address is one of their secrets
    "channels",
    metadata,
    Column("owner", Text, ForeignKey("owners.name", name="channels_owner"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("is_shared", Boolean, nullable=False),
    Column("description", Text, nullable=False),
    Column("address_secret", Text, nullable=False),
    Column("other_secrets", JSON, nullable=False),
    Column("added_at", Instant, nullable=False),
)

default_channels = Table(  # the channel that hears of an owner's tasks that name none
    "default_channels",
    metadata,
    Column("owner", Text, ForeignKey("owners.name", name="default_channels_owner"), primary_key=True),
    Column("name", Text, nullable=False),
)

halts = Table(  # who halted Remit, and why; empty unless it is halted
    "halts",
    metadata,
    seq_column(),
    Column("actor", Text, nullable=False),
    Column("at", Instant, nullable=False),
    Column("reason", Text),
)

workers = Table(  # a process that starts runs, with its last heartbeat
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("role", EnumText(Role), nullable=False),
    Column("beat", Double, nullable=False),
    Column("about", JSON),  # its host, labels and other details
    Column("heartbeat_id", BigInteger),  # in a shared store, its row among Procrastinate's workers
)

offers = Table(  # in a shared store, a queued or executing run, with its Procrastinate job unless it is held
    "offers",
    metadata,
    Column("run_id", Text, ForeignKey("runs.id", name="offers_run"), primary_key=True),
    Column("job_id", BigInteger),
    partial_index("offers_held", "run_id", where="job_id IS NULL"),
)

nodes = Table(  # in a shared store, the limits that one machine's config sets on all runs
    "nodes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("pools", JSON, nullable=False),
    Column("day_budget", Double),
    Column("seen_at", Instant, nullable=False),
)

undoings = Table(  # in a shared store, a request that the node with a run's files undo it, and the answer
    "undoings",
    metadata,
    Column("id", Text, primary_key=True),
    Column("run_id", Text, ForeignKey("runs.id", name="undoings_run"), nullable=False),
    Column("actor", Text),
    Column("job_id", BigInteger, nullable=False),
    Column("answer", JSON(none_as_null=True)),
    Index("undoings_by_run", "run_id"),
)

marks = Table(  # in a shared store, a setting that all nodes must agree on
    "marks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

notices = Table(  # something in the inbox that a task's owner should know or decide
    "notices",
    metadata,
    seq_column(),
    Column("id", Text, nullable=False),
    Column("task_id", Text, ForeignKey("tasks.id", name="notices_task"), nullable=False),
    Column("run_id", Text),
    Column("kind", EnumText(NoticeKind), nullable=False),
    Column("message", Text, nullable=False),
    Column("message_steps", JSON(none_as_null=True)),  # the next steps in the message, as in model/advice.py
    Column("created_at", Instant, nullable=False),
    Column("dismissed_at", Instant),
    Column("dismissed_by", Text),
    Column("subject", Text),  # what it is about, if that is neither its task nor its run
    Column("owner", Text, nullable=False, server_default=""),  # its task's, repeated for the indexes
    UniqueConstraint("id", name="notices_id"),
    Index("notices_by_task", "task_id", "seq"),
    sparse_index("notices_run", "run_id"),
    sparse_index("notices_subject", "subject"),
    Index("notices_by_owner", "owner", "seq"),
    partial_index("notices_open", "owner", "seq", where="dismissed_at IS NULL"),
    partial_index("notices_open_by_task", "task_id", "kind", where="dismissed_at IS NULL"),
)

changes = Table(  # one entry of the audit trail
    "changes",
    metadata,
    seq_column(),
    Column("owner", Text, ForeignKey("owners.name", name="changes_owner"), nullable=False),
    Column("task_id", Text, ForeignKey("tasks.id", name="changes_task")),  # null when it is about no one task
    Column("revision", Integer),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("detail", JSON, nullable=False),
    Column("at", Instant, nullable=False),
    Index("changes_by_task", "task_id", "seq"),
    Index("changes_by_owner", "owner", "seq"),
)

secrets = Table(  # an owner's secret, encrypted
    "secrets",
    metadata,
    Column("owner", Text, ForeignKey("owners.name", name="secrets_owner"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("sealed", Text, nullable=False),
    Column("set_by", Text, nullable=False),
    Column("set_at", Instant, nullable=False),
)

hooks = Table(  # the encrypted secret with which a task's webhook events are signed
    "hooks",
    metadata,
    Column("task_id", Text, ForeignKey("tasks.id", name="hooks_task"), primary_key=True),
    Column("sealed", Text, nullable=False),
    Column("set_by", Text, nullable=False),
    Column("set_at", Instant, nullable=False),
)

events = Table(  # a received webhook event; its body is a file beside its run's transcript
    "events",
    metadata,
    seq_column(),
    Column("run_id", Text, ForeignKey("runs.id", name="events_run"), nullable=False),
    Column("task_id", Text, ForeignKey("tasks.id", name="events_task"), nullable=False),
    Column("name", Text, nullable=False),
    Column("bytes", Integer, nullable=False),
    Column("is_kept", Boolean, nullable=False),  # its body is still on disk
    Column("received_at", Instant, nullable=False),
    Column("identity", Text),  # what GitHub's webhook and a poll both know it by
    Column("happened_at", Instant),  # if that identity can recur
    UniqueConstraint("run_id", name="events_run_id"),
    sparse_index("events_identity", "task_id", "identity"),
    Index("events_by_time", "task_id", "received_at"),
    Index("events_kept", "task_id", "is_kept", "seq"),
)

polls = Table(  # how far a task that polls GitHub has read
    "polls",
    metadata,
    Column("task_id", Text, ForeignKey("tasks.id", name="polls_task"), primary_key=True),
    Column("since", Instant, nullable=False),  # nothing earlier starts a run
    Column("due_at", Instant, nullable=False),
    Column("position", JSON(none_as_null=True)),
    Column("polled_at", Instant),  # the last poll that had no error
    Column("error", Text),
    Column("error_steps", JSON(none_as_null=True)),
    Index("polls_due", "due_at"),
)

proposals = Table(  # a change that a model has asked for or Remit has learned, which a person must decide
    "proposals",
    metadata,
    seq_column(),
    Column("id", Text, nullable=False),
    Column("task_id", Text, ForeignKey("tasks.id", name="proposals_task"), nullable=False),
    Column("revision", Integer, nullable=False),
    Column("action", Text, nullable=False),
    Column("definition", Text),  # what an update would make it
    Column("status", Text, nullable=False),
    Column("proposer", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("expires_at", Instant, nullable=False),
    Column("decided_by", Text),
    Column("decided_at", Instant),
    Column("run_id", Text),  # the run that its permissions were learned from
    Column("notes", JSON(none_as_null=True)),
    UniqueConstraint("id", name="proposals_id"),
    Index("proposals_by_task", "task_id", "status"),
    Index("proposals_by_expiry", "status", "expires_at"),
)

replies = Table(  # the response to an API request that had an idempotency key
    "replies",
    metadata,
    Column("token_id", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("status", Integer),  # null until the request has been carried out
    Column("body", Text),
    Column("created_at", Instant, nullable=False),
    Index("replies_by_age", "created_at"),
)

files = Table(  # in a shared store, one of a run's files or of a task's notes
    "files",
    metadata,
    Column("id", Text, primary_key=True),
    # A run's or task's id. Not a foreign key, so that no content is deleted under the store's write lock.
    Column("holder", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("mode", Integer, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("bytes", BigInteger, nullable=False),
    Column("modified", BigInteger, nullable=False),
    Column("resumed_at", BigInteger, nullable=False),
    Column("stored_at", Instant, nullable=False),
    Index("files_by_holder", "holder"),
)

chunks = Table(  # a piece of a stored file's content, from the byte `start`
    "chunks",
    metadata,
    Column("file_id", Text, ForeignKey("files.id", name="chunks_file", ondelete="CASCADE"), primary_key=True),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),
)

pairings = Table(  # a chat account that acts for a token's owner; with no account, a code that is yet to be used
    "pairings",
    metadata,
    Column("token_id", Text, ForeignKey("tokens.id", name="pairings_token", ondelete="CASCADE"), primary_key=True),
    Column("bot", Text, nullable=False),
    Column("service", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("account", Text),
    Column("account_name", Text),
    Column("chat", Text),
)

chat_posts = Table(  # a message that a bot has sent
    "chat_posts",
    metadata,
    Column("bot", Text, primary_key=True),
    Column("chat", Text, primary_key=True),
    Column("message", Text, primary_key=True),
    Column(
        "delivery_id", Text, ForeignKey("deliveries.id", name="chat_posts_delivery", ondelete="CASCADE"), nullable=False
    ),
    Column("open", Boolean),  # true while it shows a request as waiting, and otherwise null
    Index("chat_posts_by_delivery", "delivery_id"),
    sparse_index("chat_posts_open", "bot", "open"),
)

chat_events = Table(  # a press or a chat message that has been acted on, so that a repeat of it is not
    "chat_events",
    metadata,
    Column("bot", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("at", Instant, nullable=False),
)

bot_listeners = Table(  # the one process that listens to a bot
    "bot_listeners",
    metadata,
    Column("bot", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("renewed_at", Instant, nullable=False),
    Column("error", Text),
)
