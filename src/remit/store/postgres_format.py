"""Making a PostgreSQL store's tables, and bringing them up to date. Each is one transaction."""

from sqlalchemy import Connection, text

from remit.model.errors import Refused
from remit.model.people import Person
from remit.store.collections.cluster_settings import Marks
from remit.store.collections.people import Owners
from remit.store.errors import StoreOutdated, in_use, too_new
from remit.store.postgres import Postgres, driver_of
from remit.store.schema import VERSION, metadata

_TABLES = text("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
_UNSORTED = text(
    "SELECT table_name, column_name FROM information_schema.columns "
    "WHERE table_schema = current_schema() AND data_type = 'text' AND collation_name IS DISTINCT FROM 'C'"
)
_BEATING = text(
    "SELECT count(*) FROM workers JOIN procrastinate_workers AS beats ON beats.id = workers.heartbeat_id "
    "WHERE extract(epoch FROM clock_timestamp() - last_heartbeat) < (about ->> 'lease')::float8"
)


def prepare(database: Postgres, first_owner: str, *, upgrade: bool) -> None:
    """An empty database is set up. One of an older format is refused, without `upgrade`."""
    with database.begin("read") as (connection, _):
        if not _needs_work(connection, database.place, upgrade):
            return
    from remit.store.migrations import migrate

    with database.begin("write") as (connection, _):
        if not _needs_work(connection, database.place, upgrade):
            return  # another process has done it meanwhile
        version = version_in(connection, database.place)
        if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
            raise Refused(f"{database.place} has the encoding {encoding}. Make it with: createdb -E UTF8 -T template0")
        connection.execute(text("SET LOCAL lock_timeout = '1min'"))
        if version:
            _keep_others_out(connection, database.place)
        migrate(connection)
        _sort_as_sqlite_does(connection)
        if not version:
            _add_procrastinate(connection)
            Owners(connection).add(Person(first_owner, is_admin=True))


def version_in(connection: Connection, place: str) -> str | None:
    """None if it is empty."""
    if not (tables := set(connection.scalars(_TABLES))):
        return None
    if not {"alembic_version", "grants", "revisions"} <= tables:
        raise Refused(
            f"{place} has tables that are not Remit's, such as {min(tables)}. Give Remit a database of its own.",
            code="store-foreign",
        )
    return str(connection.scalar(text("SELECT version_num FROM alembic_version")))


def _needs_work(connection: Connection, place: str, upgrade: bool) -> bool:
    if not (version := version_in(connection, place)) or version == VERSION:
        return not version
    from remit.store.migrations import is_known

    if not is_known(version):
        raise too_new(place, version)
    if not upgrade:
        raise StoreOutdated(place, version)
    return True


def _keep_others_out(connection: Connection, place: str) -> None:
    """Whoever opens the store reads its version first. A worker that is cut off has no connection, but a lease."""
    connection.execute(text("LOCK TABLE alembic_version"))
    if Marks(connection).has_company() or connection.scalar(_BEATING):
        raise in_use(place)


def _sort_as_sqlite_does(connection: Connection) -> None:
    """Pages, and searches by the start of an id or a key, count on the order of bytes."""
    columns = connection.execute(_UNSORTED).all()
    for table in metadata.tables:
        if changes := [f'ALTER "{column}" TYPE text COLLATE "C"' for owner, column in columns if owner == table]:
            connection.execute(text(f'ALTER TABLE "{table}" {", ".join(changes)}'))


def _add_procrastinate(connection: Connection) -> None:
    """Its version is pinned, since a later one may need a migration of ours to apply its own."""
    from procrastinate.schema import SchemaManager

    driver_of(connection).execute(SchemaManager.get_schema().encode(), prepare=False)
