import os
import shutil

import pytest

from remit.control.tasks import propose
from remit.manifest import reader
from tests.support.world import apply_file


@pytest.fixture
def manifest(world, write):
    path = write("a.yaml", job={}, other={})
    apply_file(world.session, path)
    return path


def drifts(cli):
    return {task["name"]: task["drift"]["kind"] for task in cli("list --json") if "drift" in task}


def test_an_edit_shows_until_it_is_applied(cli, write, manifest):
    manifest.write_text(manifest.read_text() + "\n# only a comment\n")
    assert drifts(cli) == {}
    write("a.yaml", job={"shell": "date"}, other={})
    os.utime(manifest, (0, 0))
    assert drifts(cli) == {"job": "file-edited"}
    assert f"remit apply --dry-run {manifest}" in cli("list")
    assert "Its manifest has been edited" in cli("show job")
    cli("apply a.yaml")
    assert "drift" not in cli("list").lower()


def test_an_edit_elsewhere(world, cli, write, manifest):
    propose.revise_task(world.session, "job", {"shell": "date"}, 1)
    assert drifts(cli) == {"job": "task-edited"}
    assert "would undo the edit" in cli("apply a.yaml --dry-run")
    write("a.yaml", job={"shell": "id"}, other={})
    assert drifts(cli) == {"job": "both-edited"}


def test_an_unchanged_file_is_not_parsed(world, cli, write, manifest, monkeypatch):
    write("a.yaml", job={})
    assert drifts(cli) == {"other": "removed"}
    cli("apply a.yaml")
    manifest.touch()
    monkeypatch.delattr(reader, "parse_document")
    assert drifts(cli) == {"other": "removed"}


def test_without_its_stamp_a_file_is_parsed(world, cli, write, manifest):
    shutil.rmtree(world.home.root / "applied")
    write("a.yaml", job={"shell": "date"}, other={})
    assert drifts(cli) == {"job": "differs"}
    assert not (world.home.root / "applied").exists()


def test_a_file_that_is_at_fault_or_gone(cli, write, manifest):
    write("a.yaml", job={"shedule": "@daily"}, other={})
    assert drifts(cli) == {"job": "unreadable"}
    assert "a.yaml:5: job.shedule" in cli("show job --json")["drift"]["message"]
    manifest.write_text("tasks: [")
    assert drifts(cli) == {"job": "unreadable", "other": "unreadable"}
    manifest.unlink()
    assert drifts(cli) == {"job": "file-gone", "other": "file-gone"}
    os.mkfifo(manifest)
    assert drifts(cli) == {"job": "unreadable", "other": "unreadable"}
