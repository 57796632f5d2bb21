"""Tasks, their revisions and grants, runs, the inbox and the audit trail."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _one_of(column: str, words: str, name: str) -> sa.CheckConstraint:
    return sa.CheckConstraint(" OR ".join(f"{column} = '{word}'" for word in words.split()), name=name)


def upgrade() -> None:
    op.create_table(
        "halts",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_table(
        "owners",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
        sa.UniqueConstraint("name", name="owners_name"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("beat", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "secrets",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.Column("set_by", sa.Text(), nullable=False),
        sa.Column("set_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["owner"], ["owners.name"], name="secrets_owner"),
        sa.PrimaryKeyConstraint("owner", "name"),
    )
    op.create_table(
        "tasks",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("held_name", sa.Text()),
        sa.Column("source", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("state_reason", sa.Text()),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("grant_id", sa.Text()),
        sa.Column("lapses_at", sa.BigInteger()),
        sa.Column("next_run_at", sa.BigInteger()),
        sa.Column("planned_at", sa.BigInteger()),
        sa.Column("resumes_to", sa.Text()),
        sa.Column("paused_for", sa.Text()),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("incident", sa.JSON()),
        sa.Column("check_at", sa.BigInteger()),
        sa.Column("after", sa.Text()),
        sa.Column("pool", sa.Text()),
        sa.Column("queues", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.CheckConstraint("state IN ('draft', 'deleted') OR grant_id IS NOT NULL", name="tasks_granted"),
        sa.CheckConstraint("state = 'enabled' OR next_run_at IS NULL", name="tasks_planned"),
        _one_of("state", "draft ready enabled paused needs_attention completed deleted", "tasks_state"),
        sa.ForeignKeyConstraint(["owner"], ["owners.name"], name="tasks_owner"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("owner", "held_name", name="tasks_held_name"),
    )
    op.create_index(
        "tasks_after",
        "tasks",
        ["owner", "after"],
        sqlite_where=sa.text("after IS NOT NULL"),
        postgresql_where=sa.text("after IS NOT NULL"),
    )
    op.create_index(
        "tasks_check_at",
        "tasks",
        ["check_at"],
        sqlite_where=sa.text("check_at IS NOT NULL"),
        postgresql_where=sa.text("check_at IS NOT NULL"),
    )
    op.create_index(
        "tasks_lapses_at",
        "tasks",
        ["lapses_at"],
        sqlite_where=sa.text("lapses_at IS NOT NULL"),
        postgresql_where=sa.text("lapses_at IS NOT NULL"),
    )
    op.create_index(
        "tasks_next_run_at",
        "tasks",
        ["next_run_at"],
        sqlite_where=sa.text("next_run_at IS NOT NULL"),
        postgresql_where=sa.text("next_run_at IS NOT NULL"),
    )
    op.create_index(
        "tasks_planned_at",
        "tasks",
        ["planned_at"],
        sqlite_where=sa.text("planned_at IS NOT NULL"),
        postgresql_where=sa.text("planned_at IS NOT NULL"),
    )
    op.create_table(
        "changes",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text()),
        sa.Column("revision", sa.Integer()),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("detail", sa.JSON(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["owner"], ["owners.name"], name="changes_owner"),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name="changes_task"),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index("changes_by_task", "changes", ["task_id", "seq"])
    op.create_table(
        "deliveries",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text()),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("next_try_at", sa.BigInteger()),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("parts_sent", sa.Integer(), nullable=False),
        sa.Column("worker", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("delivered_at", sa.BigInteger()),
        _one_of("status", "pending delivered dead", "deliveries_status"),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name="deliveries_task"),
        sa.PrimaryKeyConstraint("seq"),
        sa.UniqueConstraint("id", name="deliveries_id"),
    )
    op.create_index(
        "deliveries_due",
        "deliveries",
        ["next_try_at"],
        sqlite_where=sa.text("next_try_at IS NOT NULL"),
        postgresql_where=sa.text("next_try_at IS NOT NULL"),
    )
    op.create_index("deliveries_in_line", "deliveries", ["status", "task_id", "channel", "seq"])
    op.create_index(
        "deliveries_run",
        "deliveries",
        ["run_id"],
        sqlite_where=sa.text("run_id IS NOT NULL"),
        postgresql_where=sa.text("run_id IS NOT NULL"),
    )
    op.create_table(
        "notices",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text()),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("dismissed_at", sa.BigInteger()),
        sa.Column("dismissed_by", sa.Text()),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name="notices_task"),
        sa.PrimaryKeyConstraint("seq"),
        sa.UniqueConstraint("id", name="notices_id"),
    )
    op.create_index("notices_by_task", "notices", ["task_id", "seq"])
    op.create_index("notices_open", "notices", ["dismissed_at", "seq"])
    op.create_index(
        "notices_run",
        "notices",
        ["run_id"],
        sqlite_where=sa.text("run_id IS NOT NULL"),
        postgresql_where=sa.text("run_id IS NOT NULL"),
    )
    op.create_table(
        "revisions",
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name="revisions_task"),
        sa.PrimaryKeyConstraint("task_id", "number"),
    )
    op.create_table(
        "starts",
        sa.Column("lease", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("cost", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name="starts_task"),
        sa.PrimaryKeyConstraint("lease"),
    )
    op.create_index("starts_by_task", "starts", ["task_id", "at"])
    op.create_index("starts_by_time", "starts", ["at"])
    op.create_table(
        "grants",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("authority", sa.Text(), nullable=False),
        sa.Column("grantor", sa.Text(), nullable=False),
        sa.Column("granted_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger()),
        sa.Column("revoked_at", sa.BigInteger()),
        sa.ForeignKeyConstraint(
            ["task_id", "revision"], ["revisions.task_id", "revisions.number"], name="grants_revision"
        ),
        sa.PrimaryKeyConstraint("seq"),
        sa.UniqueConstraint("id", name="grants_id"),
    )
    op.create_index("grants_task", "grants", ["task_id", "seq"])
    op.create_table(
        "runs",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("grant_id", sa.Text()),
        sa.Column("trigger", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("slot", sa.BigInteger()),
        sa.Column("key", sa.Text()),
        sa.Column("parent", sa.Text()),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("start_at", sa.BigInteger()),
        sa.Column("start_by", sa.BigInteger()),
        sa.Column("timed_at", sa.BigInteger()),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("story", sa.JSON()),
        sa.Column("missed_count", sa.BigInteger(), nullable=False),
        sa.Column("reserved_for", sa.Text()),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("message", sa.Text()),
        sa.Column("outcome", sa.JSON()),
        sa.Column("cancel_reason", sa.Text()),
        sa.Column("cancelled_by", sa.Text()),
        sa.Column("cancelled_at", sa.BigInteger()),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.BigInteger()),
        sa.Column("finished_at", sa.BigInteger()),
        sa.CheckConstraint("started_at IS NULL OR grant_id IS NOT NULL", name="runs_granted"),
        sa.CheckConstraint("(finished_at IS NULL OR status = 'succeeded') = (reason IS NULL)", name="runs_reason"),
        _one_of(
            "status",
            "queued waiting running retrying succeeded failed denied cancelled ambiguous skipped missed",
            "runs_status",
        ),
        sa.ForeignKeyConstraint(["grant_id"], ["grants.id"], name="runs_grant"),
        sa.ForeignKeyConstraint(
            ["task_id", "revision"], ["revisions.task_id", "revisions.number"], name="runs_revision"
        ),
        sa.PrimaryKeyConstraint("seq"),
        sa.UniqueConstraint("id", name="runs_id"),
        sa.UniqueConstraint("task_id", "slot", name="runs_slot"),
    )
    op.create_index("runs_by_status", "runs", ["status", "seq"])
    op.create_index(
        "runs_key",
        "runs",
        ["task_id", "key"],
        unique=True,
        sqlite_where=sa.text("key IS NOT NULL"),
        postgresql_where=sa.text("key IS NOT NULL"),
    )
    op.create_index(
        "runs_parent",
        "runs",
        ["parent"],
        sqlite_where=sa.text("parent IS NOT NULL"),
        postgresql_where=sa.text("parent IS NOT NULL"),
    )
    op.create_index("runs_task", "runs", ["task_id", "seq"])
    op.create_index("runs_task_status", "runs", ["task_id", "status"])
    op.create_index(
        "runs_timed",
        "runs",
        ["status", "timed_at"],
        sqlite_where=sa.text("timed_at IS NOT NULL"),
        postgresql_where=sa.text("timed_at IS NOT NULL"),
    )
    op.create_table(
        "tolerated",
        sa.Column("grant_id", sa.Text(), nullable=False),
        sa.Column("refusal", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["grant_id"], ["grants.id"], name="tolerated_grant"),
        sa.PrimaryKeyConstraint("grant_id", "refusal"),
    )
    op.create_table(
        "attempts",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("lease", sa.Text(), nullable=False),
        sa.Column("worker", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("exit_code", sa.Integer()),
        sa.Column("pool", sa.Text()),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.BigInteger()),
        _one_of(
            "status",
            "queued waiting running retrying succeeded failed denied cancelled ambiguous skipped missed",
            "attempts_status",
        ),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="attempts_run"),
        sa.PrimaryKeyConstraint("run_id", "number"),
    )
