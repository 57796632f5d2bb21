"""A real server on a real disk that fills. Run in a mount namespace of its own, with an empty folder to work in."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

from remit.control import dashboard
from remit.model.errors import Refused
from remit.model.worker import Role
from remit.operations.backups.create import back_up
from remit.runfiles import reserve
from remit.store import Store
from tests.support.cli import Remit, wait_for
from tests.support.world import World


def refusal(action):
    try:
        action()
    except Refused as error:
        return error
    raise AssertionError("It was not refused.")


def fill(filler, *, but):
    with suppress(OSError), filler.open("ab", buffering=0) as file:
        while (status := os.statvfs(filler)).f_bavail * status.f_frsize > but:
            file.write(bytes(4096))


def main(root):
    remit = Remit(root)
    (small := root / "small").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", small], check=True)
    world, filler = World(small), small / "filler"
    world.store.clock = lambda: datetime.now().astimezone()
    remit.home = world.home.root
    remit.env["REMIT_HOME"] = str(remit.home)
    world.configure("[api]\nenabled = false")
    server = remit.serve()
    try:
        world.enabled(schedule="every 1s")
        wait_for(lambda: "succeeded" in world.outcomes())

        fill(filler, but=1 << 20)
        wait_for(lambda: "no-capacity" in world.outcomes())
        assert dashboard.measure_home_disk(world.session).is_full
        assert "The disk was full" in remit.runs(status="missed")[-1]["message"]
        assert refusal(lambda: world.loop(Role.RUN)).code == "disk-full"
        succeeded = world.outcomes().count("succeeded")

        fill(filler, but=0)
        missed = len(world.outcomes())
        wait_for(lambda: len(world.outcomes()) > missed)
        assert "nothing can be stored" not in server.log.read_text()

        shutil.rmtree(world.home.root / reserve.FOLDER)
        with world.store.read() as tx:  # a reader keeps the log from being reused
            tx.tasks.get_by_ids(["none"])
            fill(filler, but=0)
            refusal(lambda: [world.execute(f"UPDATE tasks SET failures = {each % 2}") for each in range(1, 10_000)])
            wait_for(lambda: "nothing can be stored" in server.log.read_text())
            assert refusal(lambda: world.approved("other")).code == "disk-full"
        assert "No backup was written" in refusal(lambda: back_up(world.session, small / "backup")).message
        assert back_up(world.session, root / "rescued.tar.gz").bytes
        assert world.outcomes().count("succeeded") == succeeded

        filler.unlink()
        wait_for(lambda: world.outcomes().count("succeeded") > succeeded)
    finally:
        server.terminate()
        server.wait()
        print(log := server.log.read_text())
    assert server.returncode == 0
    assert [log.count(each) for each in ("goes on by itself", "nothing can be stored", "Runs start again")] == [1, 1, 1]
    assert sum("The disk was full" in each for each in world.messages()) == 1
    runs = world.runs()
    first, last = (datetime.fromisoformat(run["due_at"]) for run in (runs[0], runs[-1]))
    assert sum(run["missed_count"] or 1 for run in runs[1:]) == (last - first).seconds
    with closing(sqlite3.connect(world.home.database)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

    # With nobody at the store, SQLite has no room even for the index that a reader needs.
    world.store.backend.engine.dispose()
    shutil.rmtree(world.home.root / reserve.FOLDER)
    fill(filler, but=0)
    before = world.home.database.read_bytes()
    assert [task["name"] for task in remit.json("list")] == ["job"]
    remit("backup", root / "last.tar.gz")
    with world.store.read():
        assert world.runs() == runs
    assert refusal(lambda: world.approved("other")).code == "disk-full"
    assert world.home.database.read_bytes() == before
    filler.unlink()
    world.approved("other")

    (old := small / "old").mkdir()
    with closing(sqlite3.connect(old / "remit.db")) as connection:
        connection.executescript(min(Path(__file__).parents[1].glob("store/formats/*.sql")).read_text())
    before = (old / "remit.db").read_bytes()
    fill(filler, but=len(before))
    assert "is free. Make room" in refusal(lambda: Store(old / "remit.db", "unused")).message
    assert (old / "remit.db").read_bytes() == before


if __name__ == "__main__":
    main(Path(sys.argv[1]))
