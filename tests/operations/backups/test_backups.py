import gzip
import io
import json
import os
import sqlite3
import stat
import tarfile
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

from remit import vault
from remit.control import deliveries, halt, lifecycle, secrets
from remit.control.accounts import people, tokens
from remit.control.authenticate import authenticate
from remit.control.queries import inspect
from remit.control.runs import run_actions
from remit.control.session import Session
from remit.model.access.actor import Actor, Scope
from remit.model.errors import BadInput, Forbidden, Refused, Unauthenticated
from remit.model.outcome import Reason
from remit.model.rules.watch_history import WatchHistory
from remit.operations.backups.create import back_up
from remit.operations.backups.restore import restore
from remit.store import Store
from remit.store.sqlite_copies import copy_store
from tests.repository.checkouts import make_checkout, sh
from tests.support.history import CHANNEL, by_hand, days_pass, folders, ids, run_retention, slots, start
from tests.support.in_process import commands
from tests.support.programs import need_program

OLD_FORMAT = Path(__file__).parents[2] / "store" / "formats"


@pytest.fixture
def file(world):
    return world.root / "backup.tar.gz"


def reopen(world):
    world.store = Store(world.home.database, "unused", clock=world.store.clock)
    world.session = Session(world.store, world.home, world.session.actor)


def put_back(world, file, agree=lambda _: True):
    world.store.close()
    try:
        return restore(world.home, world.session.actor, file, agree, world.store.clock)
    finally:
        reopen(world)


def contents(world):
    found = (path for name in ("runs", "notes") for path in (world.home.root / name).rglob("*"))
    files = {path: path.read_bytes() for path in (*found, world.home.config) if path.is_file()}
    return files, world.runs(None)


def test_a_home_comes_back_whole_and_what_it_replaces_is_kept(world, file):
    world.configure("[budget]\nday = 7")
    task = world.approved()
    secrets.put(world.session, "TOKEN", "a-long-enough-value")
    by_hand(world)
    (notes := Path(world.home.notes(task.id), "déjà")).mkdir(parents=True)
    (notes / "seen").write_text("17")
    (notes / "seen").chmod(0o755)
    (notes / "out").symlink_to(world.root)
    os.mkfifo(notes / "pipe")
    Path(world.home.scratch("junk")).touch()
    before = contents(world)

    made = back_up(world.session, file)
    assert (stat.S_IMODE(file.stat().st_mode), made.has_keys, made.summary.left_out) == (0o600, True, 1)
    with tarfile.open(file) as archive:
        tops = {name.split("/")[0] for name in archive.getnames()}
    assert tops == {"remit-backup.json", "remit.db", "config.toml", "keys.sealed", "runs", "notes"}
    later = by_hand(world)
    world.home.config.unlink()
    vault.key_file(world.home).unlink()

    done = put_back(world, file)
    assert contents(world) == before
    assert ((notes / "out").readlink(), os.access(notes / "seen", os.X_OK)) == (world.root, True)
    with world.store.read() as tx:
        assert vault.reveal(world.home, tx.secrets.get_for_owner("owner"), ["TOKEN"]) == {
            "TOKEN": "a-long-enough-value"
        }
    assert {"remit.db", later} <= {path.name for path in done.kept.rglob("*")}
    assert inspect.list_changes(world.session, None, 1)[0].action == "restored"


def test_a_grants_watch_history_comes_back(world, file):
    grant, history = world.approved(confined=True).grant, WatchHistory(True, False, ("rename",))
    with world.store.write() as tx:
        tx.grants.save_watch_history(grant.id, history)
    back_up(world.session, file)
    with world.store.write() as tx:
        tx.grants.save_watch_history(grant.id, WatchHistory())
    put_back(world, file)
    with world.store.read() as tx:
        assert tx.grants.get_watch_history(grant.id) == history


def test_a_backup_overwrites_nothing_unasked_and_is_for_admins(world, file):
    file.write_text("mine")
    with pytest.raises(Refused, match="already there"):
        back_up(world.session, file)
    assert file.read_text() == "mine"
    for place in (world.root, world.home.database, world.root / "nowhere" / "file"):
        with pytest.raises(BadInput):
            back_up(world.session, place, replace=True)
    member = replace(world.session.actor, scopes=frozenset(Scope) - {Scope.ADMIN})
    with pytest.raises(Forbidden):
        back_up(Session(world.store, world.home, member), file, replace=True)
    with pytest.raises(Forbidden):
        restore(world.home, member, file, lambda _: True)
    back_up(world.session, file, replace=True)
    assert tarfile.is_tarfile(file)
    assert not list(world.root.glob(".remit*"))


def test_a_restored_store_replays_nothing(world, file):
    world.configure(CHANNEL.format("https://hooks.example/never-called"))
    world.enable_all(
        job={"schedule": "every 1m", "expect_success_within": "2m"},
        once={"schedule": "once at 2030-01-07 08:03"},
        told={"notify": {"to": ["ops"], "when": "always"}},
        retried={"retries": 1},
        going={"idempotent": True, "retries": 1},
        cure={"after": {"task": "going", "on": "failure"}},
        asking={"approval": "required"},
        queued={},
    )
    by_hand(world, "told")
    by_hand(world, "retried", Reason.EXIT_CODE)
    world.fire("going")
    start(world)
    world.fire("asking")
    world.fire("queued")
    back_up(world.session, file)
    world.advance(minutes=5)

    done = put_back(world, file).reconciliation
    assert (done.slots, done.runs, done.deliveries) == (6, 4, 1)
    assert not any(vars(world.tick()).values())
    assert [(run["status"], run["missed_count"]) for run in world.runs()] == [("ambiguous", 5)]
    assert {run["status"] for name in ("once", "retried", "going", "asking", "queued") for run in world.runs(name)} == {
        "ambiguous"
    }
    assert (world.runs("cure"), world.state("once")[0]) == ([], "completed")
    assert [each.status for each in deliveries.list_deliveries(world.session, 9)] == ["dead"]
    assert world.notices() == ["undelivered"]
    with pytest.raises(Refused, match="no missed slot"):
        run_actions.start(world.session, "job", missed=True)
    assert world.minute().succeeded == 1


@pytest.mark.parametrize("is_lost", [False, True])
def test_what_was_revoked_since_stays_revoked_if_the_old_store_can_say(world, file, is_lost):
    world.enabled()
    world.enabled("other")
    revoked, sound = (tokens.create(world.session, name, ["admin"]).text for name in ("revoked", "sound"))
    back_up(world.session, file)
    tokens.revoke(world.session, "revoked")
    lifecycle.revoke(world.session, "job")
    world.store.close()
    if is_lost:
        world.home.database.write_bytes(b"rubbish" * 1000)

    assert put_back(world, file).reconciliation.knows_revocations is not is_lost
    assert authenticate(world.store, world.home, sound)
    assert (world.state()[0], world.state("other")[0]) == ("enabled" if is_lost else "draft", "enabled")
    if not is_lost:
        with pytest.raises(Unauthenticated):
            authenticate(world.store, world.home, revoked)


def test_a_person_who_was_disabled_since_stays_so(world, file):
    people.add(world.session, "anna", admin=True)
    owner, world.session = world.session, Session(world.store, world.home, Actor("anna", "anna"))
    world.enabled()
    back_up(owner, file)
    people.disable(owner, "anna")
    put_back(world, file)
    assert [bool(each.disabled_at) for each in people.list_people(world.session)] == [False, True]
    assert (world.state(), world.task()["next_run_at"]) == (("needs_attention", "owner-disabled"), None)


def test_a_halt_that_was_set_since_stays(world, file):
    back_up(world.session, file)
    begun, _ = halt.halt(world.session, "a leak")
    assert put_back(world, file).halt == halt.get_current(world.session) == begun


def test_links_and_foreign_entries_are_named_before_the_question(world, file):
    world.approved()
    by_hand(world)
    back_up(world.session, file)
    assert put_back(world, file).preview.warnings == ()
    (world.home.root / "runs").rename(elsewhere := world.root / "big-disk")
    (world.home.root / "runs").symlink_to(elsewhere)
    (elsewhere / "stays").touch()
    (world.home.root / "notes" / "mine.txt").touch()
    offers = []
    with pytest.raises(Refused, match="Nothing was restored"):
        put_back(world, file, offers.append)
    link, foreign = offers[0].warnings
    assert f"runs is a link to {elsewhere}" in link
    assert foreign.endswith(": notes/mine.txt.")


def test_the_history_in_an_old_backup_is_not_pruned_at_once(world, file):
    world.enabled()
    slots(world, 3)
    back_up(world.session, file)
    world.advance(days=400)
    put_back(world, file)
    days_pass(world, 2)
    assert len(folders(world)) == 3


def with_members(*added, label=None):
    def spoil(content):
        output = io.BytesIO()
        with tarfile.open(fileobj=io.BytesIO(content)) as old, tarfile.open(fileobj=output, mode="w:gz") as new:
            for member in old:
                data = label if label and member.name.endswith(".json") else None
                member.size = len(data) if data else member.size
                new.addfile(member, io.BytesIO(data) if data else old.extractfile(member))
            for name, kind in added:
                member = tarfile.TarInfo(name)
                member.type, member.linkname = kind, "../../../../../work"
                new.addfile(member)
        return output.getvalue()

    return spoil


def with_store(change):
    return lambda content: gzip.compress(change(gzip.decompress(content)), 1)


FILE, FOLDER, LINK = tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE
SPOILT = [
    (lambda content: b"", "not a backup"),
    (lambda content: gzip.compress(b"text" * 500), "damaged"),
    (lambda content: content[: len(content) // 2], "damaged"),
    (lambda content: content[:-4], "damaged"),
    (lambda content: content[:-8] + bytes(4) + content[-4:], "damaged"),
    (with_store(lambda tar: tar.replace(b"SQLite format 3", b"SQLite format 9")), "store is not sound"),
    (with_members(label=json.dumps({"format": 3}).encode()), "newer version"),
    (with_members(label=b"[]"), "not a backup"),
    (with_members(("runs/../../../../work/out", FILE)), "no place"),
    (with_members(("/runs/out", FILE)), "no place"),
    (with_members(("workers", FOLDER)), "no place"),
    (with_members(("runs/link", LINK)), "no place"),
    (with_members(("runs/hard", tarfile.LNKTYPE)), "no place"),
    (with_members(("remit.db", FILE)), "damaged"),
    (with_members(("notes/a", FOLDER), ("notes/a/b", LINK), ("notes/a/b/out", FILE)), "not in a folder"),
]


def test_a_bad_backup_is_refused_before_anything_is_asked_or_touched(world, file):
    world.approved()
    back_up(world.session, file)
    by_hand(world)
    sound, before = file.read_bytes(), contents(world)
    world.store.close()
    for spoil, words in SPOILT:
        file.write_bytes(spoil(sound))
        with pytest.raises((BadInput, Refused), match=words):
            restore(world.home, world.session.actor, file, pytest.fail)
    file.write_bytes(sound)
    with pytest.raises(Refused, match="Nothing was restored"):
        put_back(world, file, lambda _: False)
    assert contents(world) == before
    assert (os.listdir(world.home.root / "scratch"), os.listdir(world.work)) == ([], ["remit.yaml"])


def test_no_restore_while_anything_has_the_store_open(world, file):
    back_up(world.session, file)
    with pytest.raises(Refused, match="Remit is running"):
        restore(world.home, world.session.actor, file, pytest.fail)
    with pytest.raises(Refused, match="Remit is running"):
        put_back(world, file, lambda _: reopen(world) or True)


def test_a_restore_that_dies_at_any_step_leaves_the_old_home(world, file):
    world.approved()
    by_hand(world)
    secrets.put(world.session, "TOKEN", "a-long-enough-value")
    back_up(world.session, file)
    by_hand(world)
    world.configure("# not in the backup")
    before, rename = contents(world), os.rename

    def die_after(renames):
        def dying(*arguments):
            rename(*arguments)
            if next(done) == renames:
                os._exit(0)

        done, os.rename = count(1), dying
        try:
            restore(world.home, world.session.actor, file, lambda _: True, world.store.clock)
        finally:
            os._exit(1)

    for renames in range(1, 99):
        world.store.close()
        status = os.waitpid(os.fork() or die_after(renames), 0)[1]
        reopen(world)
        if status:
            break
        assert contents(world) == before
    assert renames > 9
    assert len(ids(world)) == 1


def test_a_store_is_copied_before_a_migration_and_the_copy_can_be_restored(world):
    world.store.close()
    world.home.database.unlink()
    with closing(sqlite3.connect(world.home.database)) as connection:
        connection.executescript(min(OLD_FORMAT.glob("*.sql")).read_text())
    (folder := world.home.root / "backups").touch()
    before = world.home.database.read_bytes()
    with pytest.raises(Refused, match="has been left as it is"):
        reopen(world)
    assert world.home.database.read_bytes() == before

    folder.unlink()
    folder.mkdir()
    for name in ("0007", "0008", "0009"):
        (folder / f"remit-{name}.db").touch()
    reopen(world)
    assert sorted(os.listdir(folder)) == ["remit-0001.db", "remit-0008.db", "remit-0009.db"]
    with closing(sqlite3.connect(copy := folder / "remit-0001.db")) as connection:
        assert connection.execute("SELECT * FROM alembic_version").fetchall() == [("0001",)]
    world.approved()
    made = by_hand(world)
    assert not put_back(world, copy).preview.is_whole
    assert (inspect.list_task_names(world.session), folders(world)) == (["check", "later", "repair"], set())
    assert [path.name for path in world.home.root.glob("replaced/*/runs/*/*")] == [made]


def test_a_store_alone_takes_with_it_the_files_that_only_it_knows(world):
    early, known = world.approved(), by_hand(world)
    copy_store(world.home.database, copy := world.root / "copy.db")
    late, unknown = world.approved("late"), by_hand(world, "late")
    for task in (early, late):
        Path(world.home.notes(task.id)).mkdir(exist_ok=True)
    kept = put_back(world, copy).kept
    assert (folders(world), os.listdir(world.home.root / "notes")) == ({known}, [early.id])
    assert (os.listdir(kept / "runs" / unknown[:2]), os.listdir(kept / "notes")) == ([unknown], [late.id])


def test_the_commands(world, file, monkeypatch, capsys):
    remit = commands(capsys)
    monkeypatch.setattr("remit.cli.commands.upkeep.backup.open_session", lambda: world.session)
    world.approved()
    halt.halt(world.session)
    assert remit(f"backup {file} --json")["replaced"] is False
    monkeypatch.setenv("REMIT_HOME", str(world.root / "new-home"))
    with pytest.raises(Refused, match="--yes"):
        remit(f"restore {file}")
    said = remit(f"restore {file} --yes")
    assert "Restored 1 task" in said
    assert "Revoke them again" in said
    assert "HALTED" in said
    assert "What was here" not in said


def test_a_kept_branch_keeps_its_mirror_in_a_backup_and_from_retention(world, file):
    need_program("git")
    shop = make_checkout(world.root / "projects" / "shop")
    run = world.ran(repository=str(shop), shell="echo new > lid.txt")
    [mirror] = (path for path in world.home.mirrors.iterdir() if path.is_dir())
    (cache := world.home.mirrors / "unused").mkdir()
    back_up(world.session, file)
    put_back(world, file)
    assert not cache.exists()
    sh(world.root, f"git -C {world.home.branch(run['id'])} fsck --full --no-dangling")

    world.configure("[retention]\nruns = 1")
    run_retention(world)
    assert mirror.exists()
    by_hand(world)
    days_pass(world, 0)
    assert not mirror.exists()
