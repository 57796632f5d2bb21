"""The next steps in notices and deliveries, as data. Earlier messages have none, and are shown as plain text."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for table, column in (("notices", "message_steps"), ("deliveries", "body_steps"), ("deliveries", "error_steps")):
        op.add_column(table, sa.Column(column, sa.JSON(none_as_null=True)))
