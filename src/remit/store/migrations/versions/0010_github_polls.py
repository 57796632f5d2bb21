"""Polling GitHub: how far each task has read, and what a poll and a webhook both know an event by."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

# A task that turns out not to poll loses its row at its first turn.
_START_POLLS = """
INSERT INTO polls (task_id, since, due_at)
SELECT tasks.id, :now, :now FROM tasks
JOIN revisions ON revisions.task_id = tasks.id AND revisions.number = tasks.revision
WHERE tasks.state = 'enabled' AND revisions.definition LIKE :trigger AND revisions.definition LIKE :repository
"""


def upgrade() -> None:
    op.create_table(
        "polls",
        sa.Column("task_id", sa.Text(), sa.ForeignKey("tasks.id", name="polls_task"), primary_key=True),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.JSON(none_as_null=True)),
        sa.Column("polled_at", sa.BigInteger()),
        sa.Column("error", sa.Text()),
        sa.Column("error_steps", sa.JSON(none_as_null=True)),
    )
    now = sa.bindparam("now", time.time_ns() // 1000, sa.BigInteger())
    op.execute(sa.text(_START_POLLS).bindparams(now, trigger='%"github":{%', repository='%"github:%'))
    op.add_column("events", sa.Column("identity", sa.Text()))
    op.add_column("events", sa.Column("happened_at", sa.BigInteger()))
    has_one = sa.text("identity IS NOT NULL")
    op.create_index(
        "events_identity", "events", ["task_id", "identity"], sqlite_where=has_one, postgresql_where=has_one
    )
