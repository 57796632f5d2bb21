"""The few facts about a shared store that its nodes must agree on."""

import time
from enum import StrEnum

from sqlalchemy import delete, func, insert, select, text

from remit.store.collections.base import Repository
from remit.store.schema import marks

_TABLE_NUMBERS = text("SELECT concat_ws(' ', 'marks'::regclass::oid, 'runs'::regclass::oid, 'tasks'::regclass::oid)")
_OTHERS = text(
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND application_name = 'remit' AND pid <> pg_backend_pid()"
)


class Mark(StrEnum):
    SECRETS_KEY = "secrets-key"
    """Some words, sealed with it. Never the key."""
    KEY_HOST = "key-host"
    SIGNING_KEY = "signing-key"
    """The key itself, as format 0003 kept it. The first node that finds it puts the next two in its place."""
    SIGNING_KEY_DIGEST = "signing-key-digest"
    SIGNING_KEY_SEALED = "signing-key-sealed"
    """With secrets.key."""
    TABLES = "tables"
    """As `table_numbers` gave them."""
    ARRIVING = "arriving"
    """The node whose SQLite store is being copied in."""


class Marks(Repository):
    def all(self) -> dict[str, str]:
        return {row.name: row.value for row in self._rows(select(marks))}

    def put(self, mark: Mark, value: str) -> None:
        self.remove(mark)
        self._write(insert(marks), [{"name": mark.value, "value": value}])

    def remove(self, mark: Mark) -> None:
        self._connection.execute(delete(marks).where(marks.c.name == mark.value))

    def table_numbers(self) -> str:
        """A replica and pg_upgrade keep PostgreSQL's numbers for tables. Those made from a dump get new ones."""
        return str(self._rows(_TABLE_NUMBERS)[0][0])

    def has_company(self) -> bool:
        """Whether Remit has another connection to the database, from any machine or from this process."""
        for pause in (0, 0.1, 0.4):  # the server takes a moment to see that a process has gone
            time.sleep(pause)
            self._connection.execute(select(func.pg_stat_clear_snapshot()))
            if not self._rows(_OTHERS)[0][0]:
                return False
        return True
