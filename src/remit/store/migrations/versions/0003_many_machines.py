"""Workers on many machines: their labels, the jobs that offer runs to them, and the files that they share."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _workers()
    _files()
    _marks()


def _workers() -> None:
    op.add_column("tasks", sa.Column("runs_on", sa.Text()))
    op.add_column("attempts", sa.Column("node", sa.Text()))
    op.add_column("workers", sa.Column("about", sa.JSON()))
    op.add_column("workers", sa.Column("heartbeat_id", sa.BigInteger()))
    op.create_table(
        "offers",
        sa.Column("run_id", sa.Text(), sa.ForeignKey("runs.id", name="offers_run"), primary_key=True),
        sa.Column("job_id", sa.BigInteger()),
    )
    is_held = sa.text("job_id IS NULL")
    op.create_index("offers_held", "offers", ["run_id"], sqlite_where=is_held, postgresql_where=is_held)
    op.create_table(
        "nodes",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("pools", sa.JSON(), nullable=False),
        sa.Column("day_budget", sa.Double()),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "undoings",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("run_id", sa.Text(), sa.ForeignKey("runs.id", name="undoings_run"), nullable=False),
        sa.Column("actor", sa.Text()),
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("answer", sa.JSON(none_as_null=True)),
    )
    op.create_index("undoings_by_run", "undoings", ["run_id"])


def _files() -> None:
    op.create_table(
        "files",
        sa.Column("id", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("holder", "kind", "name", "digest")),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("mode", "attempt")),
        *(
            sa.Column(name, sa.BigInteger(), nullable=False)
            for name in ("bytes", "modified", "resumed_at", "stored_at")
        ),
    )
    op.create_index("files_by_holder", "files", ["holder"])
    op.create_table(
        "chunks",
        sa.Column(
            "file_id", sa.Text(), sa.ForeignKey("files.id", name="chunks_file", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("start", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )


def _marks() -> None:
    op.create_table(
        "marks", sa.Column("name", sa.Text(), primary_key=True), sa.Column("value", sa.Text(), nullable=False)
    )
