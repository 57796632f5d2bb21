import os

import pytest

from remit.sandbox.choose import SandboxUnavailable
from tests.engines.acp.real import INSTALLED
from tests.sandbox.world import with_srt
from tests.support.model_server import call, reply
from tests.support.programs import need_program

pytestmark = pytest.mark.sqlite


def test_landlock_is_used_where_bubblewrap_does_not_work(remit):
    broken = remit.root / "bin" / "bwrap"
    broken.parent.mkdir()
    broken.write_text("#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2\nexit 1\n")
    broken.chmod(0o755)
    remit.env["PATH"] = f"{broken.parent}:{remit.env['PATH']}"
    remit.approved(shell="touch ran")
    run = remit.run()
    assert (run["sandbox"], run["reason"]) == ("landlock", "permission")

    insist = {"REMIT_SANDBOX": "bubblewrap"}
    assert remit.json("approve", "job", "--yes", env=insist, expect=3)["error"]["code"] == "sandbox-unavailable"
    assert remit.run(env=insist)["reason"] == "sandbox-unavailable"
    assert not (remit.work / "ran").exists()


def test_srt_refuses_what_it_cannot_hold_and_admits_what_it_cannot_see(world, model, monkeypatch):
    need_program(str(INSTALLED / "bin/srt"))
    monkeypatch.setenv("PATH", with_srt(os.environ["PATH"]))
    monkeypatch.setenv("REMIT_SANDBOX", "srt")
    (world.work / "notes").write_text("old")
    task = {"prompt": "Work.", "model": "scripted:any"}
    with pytest.raises(SandboxUnavailable, match="delete: true"):
        world.approved(confined=True, **task, permissions={"write": "."})

    edits = reply(call("write_file", path="notes", content="new"), call("shell", command="echo > unseen"))
    model.play(edits, call("finish", outcome="success", summary="Done."))
    receipt = world.ran(**task, permissions={"write": ".", "delete": True})
    assert (receipt["status"], receipt["sandbox"], (world.work / "unseen").exists()) == ("succeeded", "srt", True)
    assert "does not tell Remit what it refuses" in receipt["warnings"][0]
    assert [each["path"] for each in receipt["changes"]] == [str(world.work / "notes")]
    assert "under srt" in receipt["undo"]["why"][0]
