"""Queued runs by owner, keys that a run which never started gives back, and a delivery's Retry-After."""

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


def _index_runs(name: str, columns: list[str], where: str, *, unique: bool = False) -> None:
    op.create_index(name, "runs", columns, unique=unique, sqlite_where=sa.text(where), postgresql_where=sa.text(where))
