"""The built-in agent's file tools and its shell see the same machine, and are told no alike."""

import os
import tempfile
from pathlib import Path

import pytest

from remit.control.runs.undo import undo_run
from tests.sandbox.world import SANDBOXES, with_srt
from tests.support.model_server import call, finish

TASK = {"prompt": "Tidy up.", "model": "scripted:any"}


def shell(command):
    return call("shell", command=command)


def write(path, content="by tool"):
    return call("write_file", path=str(path), content=content)


def read(path):
    return call("read_file", path=str(path))


@pytest.fixture
def home(confined):
    return confined.root / "user"


@pytest.fixture
def in_tmp():
    """A file that another program has left in the machine's /tmp."""
    with tempfile.NamedTemporaryFile("w", dir="/tmp", suffix=".txt") as file:
        print("the machine's", end="", file=file, flush=True)
        yield Path(file.name)


@pytest.mark.parametrize("sandbox_name", ["bubblewrap"])
def test_both_have_the_tasks_own_tmp(confined, model):
    one, two = (f"/tmp/{os.urandom(8).hex()}" for _ in range(2))
    edit = call("edit_file", path=two, old_text="by", new_text="from")
    steps = write(one), shell(f"cat {one}; printf 'by shell' > {two}"), edit, read(two), call("list_files", path="/tmp")
    model.play(*steps, finish())
    run = confined.ran(**TASK)
    _, by_shell, _, by_tool, listed = model.requests[-1].results
    assert (run["status"], run["refusals"], run["changes"]) == ("succeeded", [], [])
    assert (by_shell, by_tool, os.path.basename(two) in listed) == ("by tool", "from shell", True)
    assert not (os.path.exists(one) or os.path.exists(two))
    assert "/tmp, which is this task's own" in model.requests[0].text


@pytest.mark.parametrize("sandbox_name", ["landlock"])
def test_with_no_tmp_of_its_own_it_is_not_told_of_one(confined, model):
    model.play(write(path := f"/tmp/{os.urandom(8).hex()}.txt"), finish())
    assert confined.ran(**TASK)["refusals"] == [{"kind": "write", "target": path}]
    assert "this task's own" not in model.requests[0].text


@pytest.mark.parametrize("tool", [read, write])
def test_a_file_in_the_machines_tmp_is_refused_and_the_repair_works(confined, model, in_tmp, tool):
    model.play(tool(in_tmp), finish())
    run = confined.ran(**TASK)
    assert run["status"] == ("denied" if tool is write else "succeeded")
    assert run["refusals"] == [{"kind": tool.__name__, "target": str(in_tmp)}]
    confined.repair(run)
    model.play(tool(in_tmp), read(in_tmp), shell(f"cat {in_tmp}"), finish())
    assert confined.run()["status"] == "succeeded"
    assert model.requests[-1].results[1:] == [in_tmp.read_text()] * 2
    assert in_tmp.read_text() == ("by tool" if tool is write else "the machine's")


@pytest.mark.parametrize("name", ["report.md", ".count", "notes/today.md", "TODO"])
def test_the_home_folder_is_the_real_one_and_the_repair_works(confined, model, home, name):
    model.play(write(f"~/{name}"), finish())
    run = confined.ran(**TASK)
    assert (run["status"], run["refusals"]) == ("denied", [{"kind": "write", "target": str(home / name)}])
    confined.repair(run)
    model.play(write(f"~/{name}"), shell(f"cat ~/{name}"), read(f"$HOME/{name}"), finish())
    assert confined.run()["status"] == "succeeded"
    assert [*model.requests[-1].results[1:], (home / name).read_text()] == ["by tool"] * 3


@pytest.mark.parametrize("name", ["report.md", "TODO"])
@pytest.mark.parametrize("by", ["tool", "shell"])
def test_a_granted_file_that_is_missing_can_be_made_and_undone(confined, model, name, by):
    made = write(name, "one") if by == "tool" else shell(f"printf one > {name}")
    edit = call("edit_file", path=name, old_text="one", new_text="two")
    model.play(read(name), made, edit, shell(f"cat {name}"), finish())
    run = confined.ran(**TASK, permissions={"write": [name]})
    absent, _, _, seen = model.requests[-1].results
    assert (run["status"], run["refusals"], "No such file" in absent, seen) == ("succeeded", [], True, "two")
    assert run["changes"] == [{"kind": "added", "path": str(confined.work / name)}]
    undo_run(confined.session, run["id"])
    assert not (confined.work / name).exists()


def test_a_pattern_opens_the_same_names_to_both(confined, model):
    folder = confined.outside
    edit = call("edit_file", path=f"{folder}/1.log", old_text="tool", new_text="edit")
    listings = call("list_files", path=str(folder)), shell(f"ls {folder}")
    model.play(write(folder / "1.log"), edit, shell(f"cat {folder}/*.log"), *listings, read(folder / "file"), finish())
    run = confined.ran(**TASK, permissions={"write": [f"{folder}/*.log"]})
    assert model.requests[-1].results[2:5] == ["by edit", "1.log\nfile\n", "1.log\nfile\n"]
    assert run["refusals"] == [{"kind": "read", "target": str(folder / "file")}]


def test_a_refused_read_is_a_tool_error_on_the_receipt_and_the_schedule_goes_on(confined, model):
    missing, file = confined.outside / "missing", confined.outside / "file"
    looks = read(missing), call("search", pattern=".", path=str(file)), call("list_files", path=str(confined.outside))
    (by_command := confined.root / "by-command").touch()
    model.play(*looks, shell(f"cat {by_command}"), finish())
    confined.enabled(confined=True, **TASK)
    confined.minute()
    [run] = confined.runs()
    assert (run["status"], confined.state()) == ("succeeded", ("enabled", None))
    targets = [str(path) for path in (missing, file, confined.outside, by_command)]
    assert run["refusals"] == [{"kind": "read", "target": target} for target in targets]
    for target, told in zip(targets, model.requests[-1].results, strict=True):
        assert f" to read {target}." in told
    assert "refusal" in confined.notices()


@pytest.mark.parametrize("sandbox_name", SANDBOXES)
def test_only_a_commands_write_where_it_may_read_denies_the_run(confined, model, monkeypatch):
    monkeypatch.setenv("PATH", with_srt(os.environ["PATH"]))
    model.play(shell(f"cat {confined.outside}/file; touch {confined.outside}/new"), finish())
    run = confined.ran(**TASK)
    assert (run["status"], [each["kind"] for each in run["refusals"]]) == ("succeeded", ["read", "write"])

    model.play(shell("touch new || true"), finish())
    run = confined.run()
    assert (run["status"], run["refusals"]) == ("denied", [{"kind": "write", "target": str(confined.work / "new")}])
    assert f"The grant did not allow it to write to {confined.work / 'new'}" in model.requests[-1].results[0]
