"""A store of each earlier format opens whole, and goes on working."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from remit.control import lifecycle
from remit.control.session import Session
from remit.store import Store

FORMATS = sorted(Path(__file__).with_name("formats").glob("*.sql"))


def contents(database, like=None):
    with closing(sqlite3.connect(database)) as connection:
        tables = like or {
            name: [column[1] for column in connection.execute(f"PRAGMA table_info({name})")]
            for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            if name != "alembic_version"
        }
        rows = {
            name: connection.execute(f"""SELECT "{'", "'.join(columns)}" FROM {name} ORDER BY rowid""").fetchall()
            for name, columns in tables.items()
        }
    return tables, rows


@pytest.mark.sqlite
@pytest.mark.parametrize("dump", FORMATS, ids=lambda path: path.stem)
def test_an_earlier_store_is_upgraded_whole(world, dump):
    world.store.close()
    world.home.database.unlink()
    with closing(sqlite3.connect(world.home.database)) as connection:
        connection.executescript(dump.read_text())
    tables, before = contents(world.home.database)

    world.store = Store(world.home.database, "unused", clock=world.store.clock)
    world.session = Session(world.store, world.home, world.session.actor)

    assert contents(world.home.database, tables)[1] == before
    assert world.session.person.is_admin
    assert [(run["task"], run["status"]) for run in world.runs(None)] == [("check", "succeeded"), ("repair", "failed")]
    lifecycle.resume(world.session, "check")
    world.advance(hours=1)
    assert world.tick().succeeded == 1
