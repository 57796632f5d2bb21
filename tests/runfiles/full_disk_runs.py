"""Runs, file tools and undo on real disks that fill. Run in a mount namespace of its own: FOLDER SANDBOX CASE..."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path

from remit.control.runs import undo
from remit.model.limits import KIB, MIB
from remit.runfiles import reserve
from remit.runfiles.disk_space import measure_disk
from tests.runfiles.small_disk import fill
from tests.support.cli import wait_for
from tests.support.model_server import ModelServer, call, finish, reply
from tests.support.world import World

AGENT = {"prompt": "Tidy up.", "model": "scripted:any"}
WAITS = "touch began; until [ -e go ]; do sleep 0.02; done"
OWN_PLACES = ("$TMPDIR", "/tmp", "$REMIT_CACHE", "$REMIT_NOTES", "$REMIT_ARTIFACTS")


def mount(folder, options):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], check=True)
    return folder


def use_up_inodes(folder):
    folder.mkdir()
    with suppress(OSError):
        for number in count():
            (folder / str(number)).touch()


def remit(world, *arguments):
    command, env = [sys.executable, "-m", "remit", *arguments], os.environ | {"REMIT_HOME": str(world.home.root)}
    return subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True)


def ran(world, name, meanwhile=None, **keys):
    """`meanwhile` is done once the job has begun, and the job then goes on."""

    def act():
        wait_for((world.work / "began").exists)
        meanwhile()
        (world.work / "go").touch()

    for flag in ("began", "go"):
        (world.work / flag).unlink(missing_ok=True)
    world.approved(name, confined=True, **{"permissions": {"write": ["."]}} | keys)
    if meanwhile:
        threading.Thread(target=act, daemon=True).start()
    return world.run(name)


def a_job_that_prints_goes_on(world, _):
    filler = world.root / "filler"
    script = f"echo first; echo small > $TMPDIR/own; {WAITS}; seq 400000; touch done; echo last; exit 3"
    run = ran(world, "prints", lambda: fill(filler, but=0), shell=script)
    assert (run["reason"], run["summary"][-4:], (world.work / "done").exists()) == ("exit-code", "last", True), run
    assert "bytes of its output were lost" in run["warnings"][-1]
    assert world.output(run).startswith("first\n")
    assert "prints failed (exit-code)" in world.messages()[-1]
    filler.unlink()

    def fill_for_a_while():
        fill(filler, but=0)
        threading.Thread(target=make_room).start()

    def make_room():
        wait_for((world.work / "printed").exists)
        filler.write_bytes(b"")  # or the job might find it gone before its room is free
        filler.unlink()

    script = f"{WAITS}; seq 400000; touch printed; while [ -e {filler} ]; do sleep 0.02; done; echo last"
    run = ran(world, "recovers", fill_for_a_while, shell=script, permissions={"unconfined": True})
    assert run["status"] == "succeeded" and world.output(run).endswith("400000\nlast\n"), run
    assert "left out here, as Remit's disk was full" in world.output(run)

    run = ran(world, "inodes", lambda: use_up_inodes(world.root / "many"), shell=f"{WAITS}; echo last")
    assert (run["status"], run["summary"]) == ("succeeded", "last"), run
    subprocess.run(["rm", "-r", world.root / "many"], check=True)


def one_task_cannot_fill_the_disk(world, _):
    places = [each for each in OWN_PLACES if each != "/tmp" or os.environ["REMIT_SANDBOX"] == "bubblewrap"]
    for number, place in enumerate(places):
        old = "echo kept > $REMIT_NOTES/small"
        run = ran(world, f"hog-{number}", shell=f"{old}; cat /dev/zero > {place}/big || sleep 100")
        assert run["reason"] in ("disk-full", "notes-limit")[: 1 + ("NOTES" in place)], run
        assert not measure_disk(world.home.root).is_full, place
        assert Path(world.home.notes(run["task_id"]), "small").read_text() == "kept\n"
    assert "ambiguous (disk-full)" in world.messages()[0]
    script = "cd $REMIT_CACHE; i=0; while true > $i; do i=$((i+1)); done"
    for name, end in (("files", "sleep 100"), ("quick", "exit 1")):
        run = ran(world, name, shell=f"{script}; {end}")
        assert run["status"] != "succeeded" and not measure_disk(world.home.root).is_full, run
    script = "head -c 8M /dev/zero > $REMIT_ARTIFACTS/big; echo small > $REMIT_ARTIFACTS/small"
    world.approved("artifacts", shell=script)
    runs = [world.run("artifacts") for _ in range(5)]
    assert [len(run["artifacts"]) for run in (runs[0], runs[-1])] == [2, 1]
    assert "too little room" in runs[-1]["warnings"][0] and not measure_disk(world.home.root).is_full


def an_agent_goes_on(world, model):
    filler, original = world.root / "filler", world.work / "original"
    original.write_bytes(content := os.urandom(MIB))
    model.play(call("shell", command=f"{WAITS}; mv original moved"), call("shell", command="seq 9000"), finish())
    run = ran(world, "agent", lambda: fill(filler, but=0), **AGENT)
    assert (run["status"], run["undo"]["partial"]) == ("succeeded", True), run
    filler.unlink()
    assert undo.undo_run(world.session, run["id"]).is_partial
    assert (world.work / "moved").read_bytes() == content


def files_stay_whole(world, model):
    data = mount(world.work / "data", "size=1m")
    names, old, new = ("plain", "linked", "edited"), "old\n" * 10 * KIB, "new\n" * 20 * KIB
    for name in (*names, "moved"):
        (data / name).write_text(old + name)
        (data / name).chmod(0o751)
    os.link(data / "linked", data / "twin")
    (data / "link").symlink_to("plain")
    calls = [call("write_file", path=f"data/{name}", content=new) for name in ("link", "linked", "fresh")]
    calls.append(call("edit_file", path="data/edited", old_text="edited", new_text=new))
    world.approved(confined=True, permissions={"write": ["data"]}, **AGENT)
    fill(filler := data / "filler", but=8 * KIB)
    before = {path.name: path.read_bytes() for path in data.iterdir()}
    model.play(reply(*calls), finish())
    assert world.run()["changes"] == []
    assert ["No space left" in each for each in model.requests[-1].results] == [True] * 4, model.requests[-1].results
    assert {path.name: path.read_bytes() for path in data.iterdir()} == before

    filler.unlink()
    shortened = (call("write_file", path=f"data/{name}", content="short") for name in ("link", "linked", "edited"))
    model.play(reply(*calls, *shortened, call("shell", command="mv data/moved data/there")), finish())
    run = world.run()
    assert {(data / name).read_text() for name in (*names, "twin")} == {"short"} and (data / "link").is_symlink()
    assert {(data / name).stat().st_mode & 0o777 for name in names} == {0o751}

    (data / "fresh").unlink()
    fill(filler, but=0)
    done = remit(world, "undo", "job", "--yes")
    assert done.returncode == 1 and "Nothing was put back" in done.stdout, done
    assert {(data / name).read_text() for name in names} == {"short"} and (data / "there").read_text() == f"{old}moved"

    world.approved("report", shell="seq 50000 > $REMIT_ARTIFACTS/report")
    done = remit(world, "artifact", world.run("report")["id"], "report", "--output", data / "link")
    assert done.returncode == 2 and (data / "link").read_text() == "short", done

    filler.unlink()
    assert not undo.undo_run(world.session, run["id"]).is_partial
    assert {path.name: path.read_bytes() for path in data.iterdir()} | {"filler": before["filler"]} == before


def main(root, sandbox, *cases):
    os.environ["REMIT_SANDBOX"] = sandbox
    for case in cases:
        world = World(mount(Path(root, case), "size=32m,nr_inodes=1500"))
        world.work.rmdir()
        mount(world.work, "size=16m")
        with ModelServer() as model:
            world.home.config.write_text(model.provider("scripted"))
            globals()[case](world, model)
        assert (world.home.root / reserve.FOLDER).is_dir()


if __name__ == "__main__":
    main(*sys.argv[1:])
