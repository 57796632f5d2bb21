"""An index by which the scheduler finds the polls that are due."""

from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_index("polls_due", "polls", ["due_at"])
