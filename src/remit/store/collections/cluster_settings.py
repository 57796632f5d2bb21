"""Queries on cluster settings: the few named values that all nodes of a shared store must agree on."""

import time
from enum import StrEnum

from sqlalchemy import delete, func, insert, select, text

from remit.store.collections.base import Queries
from remit.store.schema import marks

_TABLE_OIDS = text("SELECT concat_ws(' ', 'marks'::regclass::oid, 'runs'::regclass::oid, 'tasks'::regclass::oid)")
_OTHER_CONNECTIONS = text(
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND application_name = 'remit' AND pid <> pg_backend_pid()"
)


class ClusterSetting(StrEnum):
    """The name of a row in the `marks` table."""

    SECRETS_KEY = "secrets-key"
    """A fixed text sealed with the secrets key, by which a node checks that it has the same key. Never the key."""
    KEY_HOST = "key-host"
    """The home and host of the node that first used the secrets key."""
    SIGNING_KEY = "signing-key"
    """The signing key in the clear, as format 0003 kept it. The first node to find it swaps it for the next two."""
    SIGNING_KEY_DIGEST = "signing-key-digest"
    SIGNING_KEY_SEALED = "signing-key-sealed"
    """The signing key, sealed with the secrets key."""
    TABLES = "tables"
    """The result of `get_table_oids` when it was last recorded. A difference shows a restore from a dump."""
    ARRIVING = "arriving"
    """The node whose SQLite store is being copied in."""


class ClusterSettingQueries(Queries):
    def get_all(self) -> dict[str, str]:
        return {row.name: row.value for row in self._rows(select(marks))}

    def put(self, setting: ClusterSetting, value: str) -> None:
        self.remove(setting)
        self._write(insert(marks), [{"name": setting.value, "value": value}])

    def remove(self, setting: ClusterSetting) -> None:
        self._connection.execute(delete(marks).where(marks.c.name == setting.value))

    def get_table_oids(self) -> str:
        """Return PostgreSQL's object ids for three of the tables, as one string.

        A replica and pg_upgrade keep these ids. Tables made from a dump get new ones.
        """
        return str(self._rows(_TABLE_OIDS)[0][0])

    def has_other_connections(self) -> bool:
        """Whether Remit has another connection to the database, from any machine or from this process."""
        for pause in (0, 0.1, 0.4):  # the server takes a moment to see that a process has gone
            time.sleep(pause)
            self._connection.execute(select(func.pg_stat_clear_snapshot()))
            if not self._rows(_OTHER_CONNECTIONS)[0][0]:
                return False
        return True
