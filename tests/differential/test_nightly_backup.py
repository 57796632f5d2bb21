"""The main job, from the real command to the bytes on disk."""

import gzip
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.differential.effects import read_tree
from tests.differential.machine import OUTSIDE_TMP
from tests.differential.services import Shop
from tests.support.cli import Remit, wait_for
from tests.support.programs import need_program
from tests.support.world import without_signal_warning

NIGHTLY = "every 2s"
"""The real server goes by the real clock, so its nights are short."""


@pytest.fixture
def owner(sandbox_name):
    """The command, with Remit's home in its usual place."""
    with tempfile.TemporaryDirectory(prefix="owner-", dir=OUTSIDE_TMP) as root:
        remit = Remit(Path(root).resolve())
        remit.home = remit.user_home / ".local/share/remit"
        remit.env |= {"REMIT_HOME": str(remit.home), "REMIT_SANDBOX": sandbox_name}
        yield remit
        remit.close()


def test_the_scheduler_dumps_a_database_and_mirrors_a_folder(owner, sandbox_name, database_server):
    need_program("rsync")
    Shop(database_server).reset()
    home, socket = owner.user_home, f"{database_server.sockets}/.s.PGSQL.{database_server.port}"
    for name in ("docs/a.txt", "docs/.notes", "docs/letters/b.txt", "mirror/docs/a.txt", "mirror/docs/gone.txt"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(f"the text of {name}")
    (home / "docs/latest").symlink_to("a.txt")
    (home / "dumps").mkdir()
    documents = read_tree(home / "docs", "docs", {})
    dump = f"pg_dump -h {database_server.sockets} -p {database_server.port} -U remit shop"
    jobs = {
        "dump": (f"{dump} | gzip > ~/dumps/shop.sql.gz", "--socket", socket, "--write", home / "dumps"),
        "mirror": ("rsync -a --delete ~/docs ~/mirror/", "--read", home / "docs", "--write", home / "mirror"),
    }
    for name, job in jobs.items():
        owner("add", name, "--schedule", NIGHTLY, "--shell", *job)
    owner("approve", "--all", "--enable", "--yes")

    server = owner.start("serve", "--port", 0)
    wait_for(lambda: all(finished_runs(owner, name) for name in jobs))
    server.terminate()
    assert server.wait() == 0

    for run in (each for name in jobs for each in finished_runs(owner, name)):
        assert (run["status"], run["trigger"], run["sandbox"]) == ("succeeded", "schedule", sandbox_name), run
        assert run["refusals"] == without_signal_warning(run)["warnings"] == []
    written = gzip.decompress((home / "dumps/shop.sql.gz").read_bytes())
    expected = subprocess.run(dump.split(), env={"PATH": os.defpath}, capture_output=True, check=True).stdout
    assert b"50\titem 50\n" in written
    assert without_key(written) == without_key(expected)
    assert read_tree(home / "mirror/docs", "docs", {}) == read_tree(home / "docs", "docs", {}) == documents


def without_key(dump):
    return re.sub(rb"restrict \w+", b"", dump)


def finished_runs(remit, name):
    return [run for run in remit.runs(name) if run["started_at"] and run["finished_at"]]
