"""What each grant's runs have shown about the cost of watching them."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "watch_histories",
        sa.Column("grant_id", sa.Text(), sa.ForeignKey("grants.id", name="watch_histories_grant"), primary_key=True),
        sa.Column("is_costly", sa.Boolean(), nullable=False),
        sa.Column("needs_look", sa.Boolean(), nullable=False),
        sa.Column("assists", sa.JSON(), nullable=False),
    )
