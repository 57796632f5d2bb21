"""A SQLite home goes to PostgreSQL whole, or stays as it was."""

import json
import sqlite3
from contextlib import closing, nullcontext
from datetime import UTC, datetime
from pathlib import Path

import pytest

from remit.app import settle_abandoned_runs
from remit.control import lifecycle, secrets
from remit.control.queries import inspect
from remit.control.runs import undo
from remit.control.session import Session
from remit.control.webhooks import webhook_secrets
from remit.delivery import load_signing_key
from remit.home import Home
from remit.model.errors import Forbidden, Refused
from remit.model.rules.watch_history import WatchHistory
from remit.model.run import Attempt
from remit.operations import move_to_postgres
from remit.operations.backups import restore
from remit.operations.open_store import open_home_store
from remit.store import Store
from remit.store.admin import copy_files
from remit.store.admin import copy_rows as rows
from tests.support.model_server import call, finish
from tests.support.served import member

pytestmark = pytest.mark.sqlite


@pytest.fixture
def url(postgres):
    yield (made := postgres.new_store())
    postgres.drop(made)


def move(world, url):
    return move_to_postgres.move(
        world.session, url, lambda _: True, settle_abandoned_runs, lambda _: nullcontext(lambda *_: None)
    )


def reopen(world, url):
    world.store.close()
    open_home_store(world.home, url).close()
    world.store = Store(world.home.database, "unused", url=url, clock=world._clock)
    world.session = Session(world.store, world.home, world.session.actor)


def refusal(action, *arguments):
    with pytest.raises(Refused) as caught:
        action(*arguments)
    return caught.value


def alter(world, script):
    with closing(sqlite3.connect(world.home.database)) as store:
        store.executescript(script)


def test_all_of_a_home_arrives_and_goes_on(world, model, url):
    world.now = datetime.now(UTC)  # by which the move settles what a dead worker left
    secrets.put(world.session, "TOKEN", "a-private-value")
    model.play(call("write_file", path="new.txt", content="new"), finish("success", "Tab\t, \\N, \\x00 and 雪."))
    world.approved("agent", confined=True, prompt="Write.", model="scripted:any", permissions={"write": ["."]})
    script = 'echo . >> "$REMIT_NOTES/count"; wc -l < "$REMIT_NOTES/count" | tee "$REMIT_ARTIFACTS/count"'
    world.enable_all(job={"shell": script, "schedule": "every 1h", "webhook": True}, lost={}, queued={})
    hook, key = webhook_secrets.rotate(world.session, "job"), load_signing_key(world.home)
    before = [world.run("agent"), world.run()]
    lost = world.fire("lost")
    with world.store.write() as tx:  # as a worker that was killed leaves it
        tx.runs.save([lost.as_running(world.session.find_task(tx, "lost").grant, tx.now)])
        tx.attempts.add([Attempt("lease", lost.id, 1, "gone", tx.now)])
    world.fire("queued")
    task = world.task()

    moved = move(world, url)

    assert (moved.queued, moved.cut_off, moved.rows["runs"]) == (1, 1, 4)
    assert moved.kept.exists() and not list(world.home.root.glob("remit.db*"))
    reopen(world, url)
    assert [world.receipt(each["id"]) for each in before] == before and world.task() == task
    assert secrets.reveal(world.session, ["TOKEN"]) == {"TOKEN": "a-private-value"}
    assert (
        webhook_secrets.reveal_secret(world.home, webhook_secrets.describe(world.session, "job").stored) == hook.secret
    )
    assert undo.undo_run(world.session, before[0]["id"]).paths("remove") == [str(world.work / "new.txt")]
    world.url = url
    other = world.another_node()
    (other.home.root / "secrets.key").write_bytes((world.home.root / "secrets.key").read_bytes())
    open_home_store(other.home, url).close()
    assert (other.output(before[1]), load_signing_key(other.home)) == ("1\n", key)
    assert inspect.get_artifact(other.session, before[1]["id"], "count")[1].open("rb").read() == b"1\n"
    other.tick()
    world.set_clock(task["next_run_at"])
    other.tick()
    assert [each["summary"] for each in world.runs()] == ["1", "2"]
    assert [each["status"] for name in ("lost", "queued") for each in world.runs(name)] == ["ambiguous", "succeeded"]


def test_a_grants_watch_history_arrives(world, url):
    grant, history = world.approved(confined=True).grant, WatchHistory(True, False, ("rename",))
    with world.store.write() as tx:
        tx.grants.save_watch_history(grant.id, history)
    assert move(world, url).rows["watch_histories"] == 1
    reopen(world, url)
    with world.store.read() as tx:
        assert tx.grants.get_watch_history(grant.id) == history


def test_an_earlier_format_by_the_command(remit, postgres):
    Home(remit.home).create()
    with closing(sqlite3.connect(remit.home / "remit.db")) as store:
        store.executescript((Path(__file__).parents[1] / "store/formats/0001.sql").read_text())
    url = postgres.empty_database().replace("remit@", "remit:hunter2@")
    done = remit("move", "--yes", "--json", env={"REMIT_DATABASE_URL": url})
    assert json.loads(done.stdout)["rows"]["runs"] == 2
    assert "hunter2" not in done.stdout + done.stderr + (remit.home / "shared.json").read_text()
    assert postgres.execute("SELECT count(*) FROM changes WHERE detail::text LIKE '%hunter2%'", url) == [(0,)]


def test_neither_store_can_be_mistaken_for_the_other(world, url):
    world.enabled()
    assert refusal(open_home_store, world.home, url).code == "not-moved"
    kept = move(world, url).kept
    assert refusal(open_home_store, world.home, None).message.endswith(f"remit restore {kept}")
    assert refusal(move_to_postgres.require_movable, world.home).code == "nothing-to-move"
    assert not world.home.database.exists()

    world.advance(minutes=3)
    back = restore.restore(world.home, world.session.actor, kept, lambda _: True, world._clock)
    assert back.reconciliation.slots == 3 and "Stop every other node" in back.preview.warnings[0]
    reopen(world, None)
    assert world.state() == ("enabled", None)
    assert refusal(open_home_store, world.home, url).code == "not-moved"


def test_what_stands_in_the_way(world, url, postgres):
    world.approved()
    with pytest.raises(Forbidden):
        move_to_postgres.move(member(world), url, None, None, None)
    assert refusal(move_to_postgres.require_movable, world.home).code == "in-use"
    with closing(open_home_store(world.home, None)):
        assert refusal(move, world, url).code == "in-use"
    (node := Home(world.root / "node")).create()
    with closing(open_home_store(node, url)):
        assert "on every node" in refusal(move, world, url).message
    postgres.execute("INSERT INTO halts (actor, at) VALUES ('someone', 1)", url)
    assert refusal(move, world, url).code == "not-empty"
    assert postgres.execute("SELECT actor FROM halts", url) == [("someone",)]


def test_a_move_that_is_cut_off_leaves_one_store_in_use(world, url, monkeypatch):
    def cut_off(*_):
        raise KeyboardInterrupt

    world.approved(shell="echo printed")
    node = Home(world.root / "node")
    node.create()
    for module, step in ((copy_files, "compare_all"), (Path, "rename")):
        run = world.run()
        with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
            patched.setattr(module, step, cut_off)
            move(world, url)
        assert refusal(open_home_store, node, url).code == "moving"
        reopen(world, None)
    lifecycle.delete(world.session, "job")
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(move_to_postgres, "fsync_path", cut_off)  # just after the old store has been set aside
        move(world, url)
    assert refusal(open_home_store, world.home, None).code == "moved"
    reopen(world, url)
    open_home_store(node, url).close()
    assert (world.state()[0], len(world.runs()), world.output(run)) == ("deleted", 2, "printed\n")


def test_a_copy_that_differs_is_not_used(world, url, postgres, monkeypatch):
    world.approved()
    alter(world, "UPDATE changes SET actor = 'a' || char(0) || 'b'")  # which PostgreSQL cannot hold
    check = rows.find_differing_tables

    def spoilt(*arguments):
        postgres.execute("UPDATE grants SET granted_at = granted_at + 1", url)
        return check(*arguments)

    monkeypatch.setattr(rows, "find_differing_tables", spoilt)
    assert "SQLite. The table grants differs from its copy. Once" in refusal(move, world, url).message
    assert world.home.database.exists()
