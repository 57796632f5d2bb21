"""Grants for one run, watched tasks and learned proposals; tasks' former names; the texts of approved scripts."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("grants", sa.Column("run_id", sa.Text()))
    op.add_column("tasks", sa.Column("learns_next", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("proposals", sa.Column("run_id", sa.Text()))
    op.add_column("proposals", sa.Column("notes", sa.JSON(none_as_null=True)))
    op.create_table(
        "former_names",
        sa.Column("task_id", sa.Text(), sa.ForeignKey("tasks.id", name="former_names_task"), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("renamed_at", sa.BigInteger(), nullable=False),
        sa.Column("may_be_in_manifest", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "task_scripts",
        sa.Column("task_id", sa.Text(), sa.ForeignKey("tasks.id", name="task_scripts_task"), primary_key=True),
        sa.Column("texts", sa.JSON(), nullable=False),
        sa.Column("noticed", sa.JSON(), nullable=False),
        sa.Column("needs_review", sa.Boolean(), nullable=False),
    )
