"""An agent's changes are shown and put back, and its owner's are left alone."""

import json
import os
import subprocess
import sys
import threading

import pytest

from remit.control.runs import undo
from remit.model.errors import Refused
from tests.support.cli import wait_for
from tests.support.model_server import call, finish, reply

AGENT = {"prompt": "Tidy up.", "model": "scripted:any"}


def contents(folder):
    return {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
    }


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{name}\n")
    return folder


def changes(receipt, folder):
    return {os.path.relpath(each["path"], folder): each["kind"] for each in receipt["changes"]}


def cli(world, *arguments):
    env = os.environ | {"REMIT_HOME": str(world.home.root)}
    return subprocess.run(
        [sys.executable, "-m", "remit", *arguments], env=env, capture_output=True, text=True, input=""
    )


def test_every_kind_of_change_is_shown_and_put_back(model, confined):
    world = confined
    data = fill(world.work / "data", "written", "edited", "sed", "gone", "mode", "same", "old/a", "old/b/c", "tree/x/y")
    script = """cd data; sed -i s/sed/SED/ sed; rm gone; chmod 600 mode; mv old new; rm -r tree; ln -s sed link
        mkdir -p made/deep; printf '\\0' > made/deep/binary; echo x > passing; rm passing
        cat same > $TMPDIR/s; cp $TMPDIR/s same"""
    model.play(
        reply(
            call("write_file", path="data/written", content="new"),
            call("edit_file", path="data/edited", old_text="edited", new_text="EDITED"),
            call("shell", command=script),
        ),
        finish(),
    )
    before = contents(data)
    receipt = world.ran(**AGENT, permissions={"write": ["data"], "delete": True})
    assert changes(receipt, data) == {
        **dict.fromkeys(("written", "edited", "sed", "mode"), "changed"),
        **dict.fromkeys(("gone", "old/a", "old/b/c", "tree/x/y"), "deleted"),
        **dict.fromkeys(("new/a", "new/b/c", "link", "made/deep/binary"), "added"),
    }
    assert f"--- {data}/edited\n+++ {data}/edited\n@@ -1 +1 @@\n-edited\n+EDITED\n" in receipt["diff"]
    assert (receipt["undo"], receipt["refusals"]) == ({"partial": False, "why": []}, [])
    assert contents(data) != before
    undo.undo_run(world.session, receipt["id"])
    assert contents(data) == before
    assert {step.action for step in undo.undo_run(world.session, receipt["id"]).steps} == {"none"}


def test_its_owners_edits_meanwhile_and_since_are_not_the_runs(model, confined):
    world = confined
    data = fill(world.work / "data", "runs", "both", "later", "owners", "owner-deletes")
    script = "cd data; for f in runs both later; do echo run >> $f; done; until [ -e go ]; do :; done"
    model.play(call("shell", command=script), finish())

    def has_settled():
        lines = [line for each in world.home.root.glob("runs/*/*/undo/journal.jsonl") for line in each.open()]
        return sum(line.endswith("]}\n") for line in lines) == 3

    def owner():
        wait_for(has_settled)
        (data / "owners").write_text("mine")
        (data / "both").write_text("mine")
        (data / "owner-deletes").unlink()
        (data / "go").touch()

    threading.Thread(target=owner, daemon=True).start()
    receipt = world.ran(**AGENT, permissions={"write": ["data"]})
    assert set(changes(receipt, data)) == {"runs", "both", "later"}
    assert "mine" not in receipt["diff"]
    (data / "later").write_text("mine")
    assert "+run" in cli(world, "receipt", "job").stdout
    assert cli(world, "undo", "job").returncode == 3, "it is never done without a yes"
    done = json.loads(cli(world, "undo", "job", "--yes", "--json").stdout)
    assert (done["restored"], done["partial"]) == ([f"{data}/runs"], True)
    assert [each["path"] for each in done["left_alone"]] == [f"{data}/both", f"{data}/later"]
    found = {path.name: path.read_text() for path in data.iterdir()}
    assert found == {"runs": "runs\n", "both": "mine", "later": "mine", "owners": "mine", "go": ""}
    assert json.loads(cli(world, "audit", "--json").stdout)[0]["action"] == "undid"


def test_deleting_what_was_there_needs_delete(model, confined):
    world = confined
    data = fill(world.work / "data", "a", "b", "c", "d", "tree/e")
    script = """cd data; rm a; mv b moved; rm moved; mv c $TMPDIR; rm -r tree
        mv d d~; echo new > d; rm d~; mkdir own; echo x > own/f; mv own mine; rm -r mine"""
    model.play(call("shell", command=script), finish("failure"))
    receipt = world.ran(**AGENT, permissions={"write": ["data"]})
    assert sorted(contents(data)) == ["a", "c", "d", "moved", "tree", "tree/e"]
    assert receipt["refusals"] == [
        {"kind": "delete", "target": f"{data}/{name}"} for name in ("a", "moved", "c", "tree/e")
    ]
    assert (receipt["status"], receipt["repair"]) == ("denied", "remit approve job --allow-delete")


def test_moving_between_folders_is_not_deleting(model, confined):
    world, script = confined, "t=$(mktemp); echo new > $t; mv $t in/a; mv in/b in/tree out; rm in/a out/b"
    fill(world.work, "in/a", "in/b", "in/tree/c", "out/d")
    model.play(call("shell", command=script), finish())
    before = contents(world.work / "in"), contents(world.work / "out")
    receipt = world.ran(**AGENT, permissions={"write": ["in", "out"]})
    assert [each["target"] for each in receipt["refusals"]] == [f"{world.work}/in/a", f"{world.work}/out/b"]
    assert (sorted(contents(world.work / "in")), (world.work / "in/a").read_text()) == (["a"], "new\n")
    undo.undo_run(world.session, "job")
    assert (contents(world.work / "in"), contents(world.work / "out")) == before


def test_a_shell_task_deletes_within_its_write_paths_and_has_no_undo(world):
    data = fill(world.work / "data", "a")
    receipt = world.ran(shell="rm data/a", permissions={"write": ["data"]})
    assert (receipt["status"], receipt["undo"], contents(data)) == ("succeeded", None, {})
    with pytest.raises(Refused, match="shell task"):
        undo.undo_run(world.session, "job")


def test_an_unconfined_agents_file_tools_are_undone_and_its_receipt_says_that_is_partial(model, world):
    data = fill(world.work / "data", "a")
    writes = [call("write_file", path=f"data/{name}", content="new") for name in ("a", "made/b")]
    model.play(reply(*writes, call("shell", command="true")), finish())
    before = contents(data)
    world.approved(**AGENT)
    assert "unconfined" in world.run()["undo"]["why"][0]
    undo.undo_run(world.session, "job")
    assert contents(data) == before
