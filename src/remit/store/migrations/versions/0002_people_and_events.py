"""People and their tokens, event triggers, models' proposals, and the replies kept for idempotency keys."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _sequence() -> sa.Column[int]:
    return sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True)


def upgrade() -> None:
    _people()
    _events()
    op.create_table(
        "proposals",
        _sequence(),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), sa.ForeignKey("tasks.id", name="proposals_task"), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("definition", sa.Text()),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("proposer", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("decided_by", sa.Text()),
        sa.Column("decided_at", sa.BigInteger()),
        sa.UniqueConstraint("id", name="proposals_id"),
    )
    op.create_index("proposals_by_task", "proposals", ["task_id", "status"])
    op.create_index("proposals_by_expiry", "proposals", ["status", "expires_at"])
    op.create_table(
        "replies",
        sa.Column("token_id", sa.Text(), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("status", sa.Integer()),
        sa.Column("body", sa.Text()),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
    )
    op.create_index("replies_by_age", "replies", ["created_at"])


def _people() -> None:
    op.add_column("owners", sa.Column("is_admin", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("owners", sa.Column("bounds", sa.JSON()))
    op.add_column("owners", sa.Column("disabled_at", sa.BigInteger()))
    op.execute("UPDATE owners SET is_admin = true WHERE seq = (SELECT min(seq) FROM owners)")
    op.add_column("runs", sa.Column("owner", sa.Text(), nullable=False, server_default=""))
    op.execute("UPDATE runs SET owner = (SELECT owner FROM tasks WHERE tasks.id = runs.task_id)")
    op.create_index("runs_by_owner", "runs", ["owner", "seq"])
    op.create_index("changes_by_owner", "changes", ["owner", "seq"])
    op.create_index("tasks_by_state", "tasks", ["owner", "state", "name"])
    op.create_table(
        "tokens",
        _sequence(),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), sa.ForeignKey("owners.name", name="tokens_owner"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("scopes", sa.JSON(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger()),
        sa.Column("revoked_at", sa.BigInteger()),
        sa.UniqueConstraint("id", name="tokens_id"),
        sa.UniqueConstraint("digest", name="tokens_digest"),
    )


def _events() -> None:
    op.create_table(
        "hooks",
        sa.Column("task_id", sa.Text(), sa.ForeignKey("tasks.id", name="hooks_task"), primary_key=True),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.Column("set_by", sa.Text(), nullable=False),
        sa.Column("set_at", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "events",
        _sequence(),
        sa.Column("run_id", sa.Text(), sa.ForeignKey("runs.id", name="events_run"), nullable=False),
        sa.Column("task_id", sa.Text(), sa.ForeignKey("tasks.id", name="events_task"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("bytes", sa.Integer(), nullable=False),
        sa.Column("is_kept", sa.Boolean(), nullable=False),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.UniqueConstraint("run_id", name="events_run_id"),
    )
    op.create_index("events_by_time", "events", ["task_id", "received_at"])
    op.create_index("events_kept", "events", ["task_id", "is_kept", "seq"])
