"""Ordinary jobs under srt, from the manifest to the receipt. Each does its work, or is told no and loses nothing."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from remit.sandbox.choose import SandboxUnavailable
from tests import conftest
from tests.repository.checkouts import make_checkout
from tests.runner.receipts import python, refused, repaired, succeeded, write
from tests.sandbox.world import with_srt
from tests.support.programs import need_program

any_world = conftest.world


@pytest.fixture
def world(srt, any_world, monkeypatch):
    monkeypatch.setenv("PATH", with_srt(os.environ["PATH"]))
    monkeypatch.setenv("REMIT_SANDBOX", srt)
    return any_world


@pytest.fixture
def home(world):
    return world.root / "user"


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_a_backup_of_a_folder_in_the_home_is_the_real_one(world, home):
    need_program("rsync")
    write(home / "d/new", "new"), write(home / "bk/d/old", "old")
    succeeded(world.ran(shell="rsync -a --delete ~/d ~/bk/", permissions={"read": ["~/d"], "write": ["~/bk"]}))
    assert (files_in(home / "bk"), (home / "bk/d").is_symlink()) == ({"d/new": "new"}, False)


def test_files_are_not_moved_to_a_folder_that_is_not_granted(world, home):
    write(world.work / "data/a.csv", "rows")
    run = world.ran(shell="mkdir -p ~/archive && mv data/*.csv ~/archive/", permissions={"write": ["data"]})
    assert (run["status"], refused(run)) == ("denied", [("write", str(home / "archive"))])
    assert files_in(world.work / "data") == {"a.csv": "rows"}
    succeeded(repaired(world, run, "--allow-write", home / "archive"))
    assert files_in(home / "archive") == {"a.csv": "rows"}


def test_a_backup_of_a_folder_that_is_granted_in_part_deletes_nothing(world, home):
    need_program("rsync")
    write(home / "proj/a/file", "a"), write(home / "proj/b/file", "b"), write(home / "bk/b/file", "b")
    run = world.ran(shell="rsync -a --delete ~/proj/ ~/bk/", workspace="~/proj/a", permissions={"write": ["~/bk"]})
    assert (run["status"], (home / "bk/b/file").read_text()) == ("denied", "b")
    succeeded(repaired(world, run, "--allow-read", home / "proj"))
    assert files_in(home / "bk") == {"a/file": "a", "b/file": "b"}
    assert (home / "bk").stat().st_mode == (home / "proj").stat().st_mode


def test_a_copy_of_the_home_does_not_pass_over_a_withheld_file_in_silence(world, home):
    write(home / ".token", "withheld"), write(home / "notes", "granted")
    subprocess.run([need_program("rsync"), "-a", f"{home}/", world.work / "bk"], check=True)
    os.utime(home / ".token", (1, 1)), os.utime(world.work / "bk/.token", (1, 1))
    run = world.ran(shell="rsync -a ~/ bk/", permissions={"read": ["~"], "write": ["bk"]})
    assert run["status"] != "succeeded"
    assert (world.work / "bk/.token").stat().st_mode == (home / ".token").stat().st_mode


def test_a_counter_in_the_home_counts_or_is_refused(world, home):
    script = "n=$(cat ~/.count || echo 0); echo $((n+1)) > ~/.count"
    run = world.ran(shell=script)
    assert (run["status"], refused(run), os.listdir(home)) == ("denied", [("write", str(home / ".count"))], [])
    write(home / ".count", "1\n")
    succeeded(repaired(world, world.run(), "--allow-write", home / ".count"))
    succeeded(world.run())
    assert (home / ".count").read_text() == "3\n"


def test_a_dump_over_a_socket_fails_with_its_pipeline(world):
    need_program("pg_dump")
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/.s.PGSQL.5432")
        server.listen()
        run = world.ran(shell="pg_dump shop | gzip > out/db.gz", env={"PGHOST": folder}, permissions={"write": ["out"]})
    assert (run["status"], "Permission denied" in run["summary"]) == ("failed", True)


@pytest.mark.parametrize("look", ["pgrep -x shop-server", "pidof shop-server", "ps ax | grep -q [s]hop-server"])
def test_a_look_for_a_process_is_refused_and_not_answered_with_none(world, look):
    need_program("pgrep")
    with subprocess.Popen([shutil.copy("/bin/sleep", world.root / "shop-server"), "120"]) as server:
        try:
            run = world.ran(shell=f"({look}) > /dev/null 2>&1 || echo DOWN")
        finally:
            server.kill()
    assert (run["status"], refused(run)) == ("denied", [("processes", "processes")]), run["summary"]


def test_git_works_quietly_for_an_owner_with_settings(world, home):
    write(home / ".config/git/config", "[user]\nname = Owner\nemail = owner@example.com\n")
    subprocess.run([need_program("git"), "init", "-q", world.work], check=True)
    run = world.ran(shell="git add -A && git commit -qm x && git log --format=%an", permissions={"write": ["."]})
    assert succeeded(run) == "Owner"


def test_work_in_a_clone_is_kept(world):
    need_program("git")
    run = world.ran(repository=str(make_checkout(world.root / "shop")), shell="echo new > lid.txt")
    assert (succeeded(run), run["changes"]) == (None, [{"kind": "changed", "path": "lid.txt"}])


def test_a_precheck_that_cannot_read_its_feed_has_failed(world):
    assert world.ran(precheck="cat /no/such/feed")["reason"] == "precheck-failed"


def test_the_machines_tmp_takes_no_write_and_hides_no_file(world):
    with tempfile.NamedTemporaryFile(dir="/tmp") as other:
        run = world.ran(shell=f"test -e {other.name} || exit 1; touch {other.name}.new || true")
    assert (run["status"], refused(run)) == ("denied", [("write", f"{other.name}.new")])


def test_shared_memory_works_and_what_is_put_there_lasts(world):
    name = f"/dev/shm/{os.urandom(8).hex()}"
    lock = python("import multiprocessing; multiprocessing.Lock()")
    assert succeeded(world.ran(shell=f"{lock} && echo run >> {name} && cat {name}")) == "run"
    assert (succeeded(world.run()), Path(name).exists()) == ("run\nrun", False)


@pytest.mark.parametrize(
    ("permissions", "message"),
    [
        ({"sockets": ["database.sock"]}, "the socket .*database.sock"),
        ({"listen": [8080]}, "a port to listen on"),
        ({"processes": True}, "the sight of other processes"),
        ({"write": ["report-*.csv"]}, r"the pattern .*report-\*.csv"),
        ({"write": ["report.csv"]}, "report.csv while it does not exist. Create it first"),
        ({"write": ["/dev/shm"]}, "/dev/shm"),
    ],
)
def test_a_right_that_it_cannot_give_is_refused_at_approval(world, permissions, message):
    with pytest.raises(SandboxUnavailable, match=f"srt cannot grant .*{message}"):
        world.approved(confined=True, permissions=permissions)
    assert world.task()["grant"] is None
