"""The owner of each notice and delivery, so that a person's lists read only their own rows."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    for table in ("notices", "deliveries"):
        op.add_column(table, sa.Column("owner", sa.Text(), nullable=False, server_default=""))
        op.execute(f"UPDATE {table} SET owner = (SELECT owner FROM tasks WHERE tasks.id = {table}.task_id)")
        op.create_index(f"{table}_by_owner", table, ["owner", "seq"])
    op.create_index("deliveries_by_status", "deliveries", ["owner", "status", "seq"])
    op.drop_index("notices_open", "notices")
    _index_notices("notices_open", ["owner", "seq"], "dismissed_at IS NULL")
    _index_notices("notices_open_by_task", ["task_id", "kind"], "dismissed_at IS NULL")
    _index_notices("notices_subject", ["subject"], "subject IS NOT NULL")


def _index_notices(name: str, columns: list[str], where: str) -> None:
    op.create_index(name, "notices", columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))
