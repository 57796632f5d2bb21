"""A store of each earlier format opens whole, and goes on working."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from remit.control import lifecycle
from remit.control.queries import inspect
from remit.control.session import Session
from remit.model.rules.watch_history import WatchHistory
from remit.store import Store
from tests.support.in_process import commands
from tests.support.pages import Person
from tests.support.served import served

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


def open_dump(world, dump):
    """Gives its tables and rows as they were before it was opened."""
    world.store.close()
    world.home.database.unlink()
    with closing(sqlite3.connect(world.home.database)) as connection:
        connection.executescript(dump.read_text())
    before = contents(world.home.database)
    world.store = Store(world.home.database, "unused", clock=world.store.clock)
    world.session = Session(world.store, world.home, world.session.actor)
    return before


@pytest.mark.sqlite
@pytest.mark.parametrize("dump", FORMATS, ids=lambda path: path.stem)
def test_an_earlier_store_is_upgraded_whole(world, dump):
    tables, before = open_dump(world, dump)

    assert contents(world.home.database, tables)[1] == before
    assert world.session.person.is_admin
    ran = [(run["task"], run["status"]) for run in world.runs(None)]
    assert ran[:2] == [("check", "succeeded"), ("repair", "failed")] and len(ran) == len(before["runs"])
    lifecycle.resume(world.session, "check")
    world.advance(hours=1)
    assert world.tick().succeeded == 1


@pytest.mark.sqlite
def test_a_task_that_was_paused_and_then_edited_in_format_0003_stays_paused(world, tmp_path):
    edited = """
        UPDATE tasks SET state = 'draft', state_reason = 'changed', grant_id = NULL, next_run_at = NULL,
            paused_for = NULL, resumes_to = NULL WHERE name IN ('check', 'archive');
        INSERT INTO changes (owner, task_id, actor, action, detail, at)
            SELECT owner, id, owner, 'paused', '{}', created_at FROM tasks WHERE name = 'check';
    """
    (dump := tmp_path / "edited.sql").write_text(FORMATS[0].with_name("0003.sql").read_text() + edited)
    open_dump(world, dump)
    assert [world.task(name)["paused_for"] for name in ("check", "archive")] == ["requested", None]


@pytest.mark.sqlite
def test_a_confined_task_of_format_0003_keeps_its_grant_and_its_receipt(world, monkeypatch, capsys):
    open_dump(world, FORMATS[0].with_name("0003.sql"))
    grant = inspect.get_task(world.session, "archive").task.grant
    assert (grant.authority.pipeline_shell, grant.authority.ignored) == ((), ())
    with world.store.read() as tx:
        assert (
            len(tx.grants.get_tolerated_refusals(grant.id)) == 1
            and tx.grants.get_watch_history(grant.id) == WatchHistory()
        )

    [run] = world.runs("archive")
    assert (run["status"], run["sandbox"], run["watched"]) == ("succeeded", "bubblewrap", None)
    assert run["refusals"] == [{"kind": "write", "target": "/home/owner/archive"}]
    monkeypatch.setenv("REMIT_HOME", str(world.home.root))
    assert "write /home/owner/archive" in commands(capsys)("receipt archive")
    with served(world) as http:
        assert "/home/owner/archive" in Person(http).get(f"/runs/{run['id']}")
    assert world.approve("archive").grant.authority.pipeline_shell
