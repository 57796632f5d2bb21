"""Queued runs by owner, keys that an unstarted run gives back, a delivery's Retry-After, and drafts' pauses."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.drop_index("runs_key", "runs")
    _index_runs("runs_key", ["task_id", "key"], "key IS NOT NULL")
    _index_runs(
        "runs_key_taken", ["task_id", "key"], "key IS NOT NULL AND (finished_at IS NULL OR attempts > 0)", unique=True
    )
    _index_runs("runs_queued", ["owner", "seq"], "status = 'queued'")
    op.add_column("deliveries", sa.Column("not_before", sa.BigInteger()))
    # An edit used to forget a pause, but the audit trail has it.
    last_move = """
        SELECT CASE WHEN action <> 'paused' THEN NULL WHEN actor = 'scheduler' THEN 'failures' ELSE 'requested' END
        FROM changes WHERE task_id = tasks.id AND action IN ('paused', 'resumed', 'enabled') ORDER BY seq DESC LIMIT 1
    """
    op.execute(
        f"UPDATE tasks SET paused_for = ({last_move}), resumes_to = 'enabled' "
        f"WHERE state = 'draft' AND ({last_move}) IS NOT NULL"
    )


def _index_runs(name: str, columns: list[str], where: str, *, unique: bool = False) -> None:
    op.create_index(name, "runs", columns, unique=unique, sqlite_where=sa.text(where), postgresql_where=sa.text(where))
