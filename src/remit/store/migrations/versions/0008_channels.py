"""Stored channels and each person's default; how a delivery is rendered; the subject of a notice."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "channels",
        sa.Column("owner", sa.Text(), sa.ForeignKey("owners.name", name="channels_owner"), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("is_shared", sa.Boolean(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("address_secret", sa.Text(), nullable=False),
        sa.Column("other_secrets", sa.JSON(), nullable=False),
        sa.Column("added_at", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "default_channels",
        sa.Column("owner", sa.Text(), sa.ForeignKey("owners.name", name="default_channels_owner"), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
    )
    op.add_column("deliveries", sa.Column("channel_owner", sa.Text(), nullable=False, server_default=""))
    op.add_column("deliveries", sa.Column("body_format", sa.Text(), nullable=False, server_default="text"))
    op.add_column("deliveries", sa.Column("attach", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("deliveries", sa.Column("failing_since", sa.BigInteger()))
    op.add_column("notices", sa.Column("subject", sa.Text()))
