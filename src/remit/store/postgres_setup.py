"""Creates a PostgreSQL store's tables, or upgrades them, in one transaction."""

from sqlalchemy import Connection, text

from remit.model.errors import Refused
from remit.model.people import Person
from remit.store.collections.cluster_settings import ClusterSettingQueries
from remit.store.collections.people import OwnerQueries
from remit.store.errors import StoreOutdated, store_in_use_error, store_too_new_error
from remit.store.postgres import Postgres
from remit.store.postgres_driver import get_driver
from remit.store.schema import VERSION, metadata

_TABLES = text("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
_COLUMNS_TO_COLLATE = text(
    "SELECT table_name, column_name FROM information_schema.columns "
    "WHERE table_schema = current_schema() AND data_type = 'text' AND collation_name IS DISTINCT FROM 'C'"
)
_COUNT_LIVE_WORKERS = text(
    "SELECT count(*) FROM workers JOIN procrastinate_workers AS beats ON beats.id = workers.heartbeat_id "
    "WHERE extract(epoch FROM clock_timestamp() - last_heartbeat) < (about ->> 'lease')::float8"
)


def create_or_upgrade(database: Postgres, first_owner: str, *, upgrade: bool) -> None:
    """Create the tables in an empty database. Upgrade an older format if `upgrade` is set, and refuse it otherwise."""
    with database.begin("read") as (connection, _):
        if not _needs_migration(connection, database.location, upgrade):
            return
    from remit.store.migrations import migrate

    with database.begin("write") as (connection, _):
        if not _needs_migration(connection, database.location, upgrade):
            return  # another process has done it meanwhile
        version = read_format_version(connection, database.location)
        if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
            raise Refused(
                f"{database.location} has the encoding {encoding}. Make it with: createdb -E UTF8 -T template0"
            )
        connection.execute(text("SET LOCAL lock_timeout = '1min'"))
        if version:
            _require_sole_use(connection, database.location)
        migrate(connection)
        _set_byte_collation(connection)
        if not version:
            _create_procrastinate_tables(connection)
            OwnerQueries(connection).add(Person(first_owner, is_admin=True))


def read_format_version(connection: Connection, location: str) -> str | None:
    """Return the store's format version, or None if the database is empty. Refuses one that is not Remit's."""
    if not (tables := set(connection.scalars(_TABLES))):
        return None
    if not {"alembic_version", "grants", "revisions"} <= tables:
        raise Refused(
            f"{location} has tables that are not Remit's, such as {min(tables)}. Give Remit a database of its own.",
            code="store-foreign",
        )
    return str(connection.scalar(text("SELECT version_num FROM alembic_version")))


def _needs_migration(connection: Connection, location: str, upgrade: bool) -> bool:
    if not (version := read_format_version(connection, location)) or version == VERSION:
        return not version
    from remit.store.migrations import is_known

    if not is_known(version):
        raise store_too_new_error(location, version)
    if not upgrade:
        raise StoreOutdated(location, version)
    return True


def _require_sole_use(connection: Connection, location: str) -> None:
    """Block other processes from opening the store, and refuse if any is using it.

    Whoever opens the store reads its version first, so that table is locked. A worker that is cut off has no
    connection, but still has a lease.
    """
    connection.execute(text("LOCK TABLE alembic_version"))
    if ClusterSettingQueries(connection).has_other_connections() or connection.scalar(_COUNT_LIVE_WORKERS):
        raise store_in_use_error(location)


def _set_byte_collation(connection: Connection) -> None:
    """Make every text column sort by bytes, as in SQLite. Paging and searches by prefix rely on that order."""
    columns = connection.execute(_COLUMNS_TO_COLLATE).all()
    for table in metadata.tables:
        if changes := [
            f'ALTER "{column}" TYPE text COLLATE "C"' for its_table, column in columns if its_table == table
        ]:
            connection.execute(text(f'ALTER TABLE "{table}" {", ".join(changes)}'))


def _create_procrastinate_tables(connection: Connection) -> None:
    """Create Procrastinate's tables. Its version is pinned, since a later one may need a migration of ours."""
    from procrastinate.schema import SchemaManager

    get_driver(connection).execute(SchemaManager.get_schema().encode(), prepare=False)
