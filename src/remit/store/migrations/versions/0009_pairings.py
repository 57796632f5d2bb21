"""Two-way channels: pairings, the messages that bots have sent and heard, and who listens to each bot."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    token = sa.ForeignKey("tokens.id", name="pairings_token", ondelete="CASCADE")
    op.create_table(
        "pairings",
        sa.Column("token_id", sa.Text(), token, primary_key=True),
        sa.Column("bot", sa.Text(), nullable=False),
        sa.Column("service", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("account", sa.Text()),
        sa.Column("account_name", sa.Text()),
        sa.Column("chat", sa.Text()),
    )
    delivery = sa.ForeignKey("deliveries.id", name="chat_posts_delivery", ondelete="CASCADE")
    op.create_table(
        "chat_posts",
        sa.Column("bot", sa.Text(), primary_key=True),
        sa.Column("chat", sa.Text(), primary_key=True),
        sa.Column("message", sa.Text(), primary_key=True),
        sa.Column("delivery_id", sa.Text(), delivery, nullable=False),
        sa.Column("open", sa.Boolean()),
    )
    op.create_index("chat_posts_by_delivery", "chat_posts", ["delivery_id"])
    is_open = sa.text("open IS NOT NULL")
    op.create_index("chat_posts_open", "chat_posts", ["bot", "open"], sqlite_where=is_open, postgresql_where=is_open)
    op.create_table(
        "chat_events",
        sa.Column("bot", sa.Text(), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("at", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "bot_listeners",
        sa.Column("bot", sa.Text(), primary_key=True),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("renewed_at", sa.BigInteger(), nullable=False),
        sa.Column("error", sa.Text()),
    )
