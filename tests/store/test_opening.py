import sqlite3
import stat
import subprocess
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine

from remit.model.errors import Refused
from remit.store import Store, schema
from remit.store.migrations import _config
from remit.store.sqlite import open_database

pytestmark = pytest.mark.sqlite


@pytest.fixture
def database(world):
    world.apply(**{f"task-{number}": {"shell": "true"} for number in range(100)})
    world.store.close()
    return world.home.database


def test_the_store_is_made_on_first_use_and_kept_private(remit):
    assert remit.json("list") == []
    assert stat.S_IMODE(remit.home.stat().st_mode) == 0o700
    assert stat.S_IMODE((remit.home / "remit.db").stat().st_mode) == 0o600


def test_a_folder_with_other_uses_keeps_its_mode(remit):
    remit.home.mkdir(mode=0o755)
    (remit.home / "notes.txt").touch()
    remit("list")
    assert stat.S_IMODE(remit.home.stat().st_mode) == 0o755
    assert stat.S_IMODE((remit.home / "runs").stat().st_mode) == 0o700


def test_many_first_uses_at_once_make_one_store(remit):
    adders = [remit.start("add", f"task-{number}", "--shell", "true", stdout=subprocess.DEVNULL) for number in range(5)]
    assert [(each.wait(), each.log.read_text()) for each in adders] == [(0, "")] * 5
    assert len(remit.json("list")) == 5


def test_every_connection_is_durable(database):
    engine = open_database(database, "owner", thorough=False)
    with engine.connect() as connection:
        names = ("journal_mode", "synchronous", "foreign_keys")
        assert [connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in names] == ["wal", 2, 1]
    engine.dispose()


def test_migrations_build_the_schema(database):
    assert ScriptDirectory.from_config(_config()).get_current_head() == schema.VERSION
    engine = create_engine(f"sqlite:///{database}")
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        built = " ".join(connection.exec_driver_sql("SELECT sql FROM sqlite_master WHERE type = 'table'").scalars())
    engine.dispose()
    checks = [
        each for table in schema.metadata.tables.values() for each in table.constraints if hasattr(each, "sqltext")
    ]
    assert checks
    assert [each.name for each in checks if str(each.sqltext) not in built] == []


def scribble(path):
    content = bytearray(path.read_bytes())
    content[-3 * 4096 : -4096] = b"\xff" * 8192
    path.write_bytes(content)


def foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE recipes (name)")


def newer(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda path: path.write_bytes(b"not a database" * 500), "store-damaged"),
        (lambda path: path.write_bytes(b""), "store-damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:30_000]), "store-damaged"),
        (scribble, "store-damaged"),
        (foreign, "store-damaged"),
        (newer, "store-too-new"),
    ],
)
def test_a_spoilt_store_is_refused_and_left_untouched(database, spoil, code):
    spoil(database)
    before = database.read_bytes()
    with pytest.raises(Refused) as refusal:
        Store(database, "owner")
    assert refusal.value.code == code
    assert database.read_bytes() == before


def test_the_command_line_reports_damage(remit):
    remit("list")
    (remit.home / "remit.db").write_bytes(b"x" * 5000)
    for command in (["list"], ["serve"], ["add", "job", "--shell", "true"]):
        assert remit.json(*command, expect=3)["error"]["code"] == "store-damaged"
    assert (remit.home / "remit.db").read_bytes() == b"x" * 5000


def test_a_log_left_without_its_database_is_kept_aside(database):
    database.unlink()
    database.with_name("remit.db-wal").write_bytes(b"earlier work")
    Store(database, "owner").close()
    assert database.with_name("orphaned-remit.db-wal").read_bytes() == b"earlier work"
