"""A run with process ids of its own may use one that a process of the machine's has too."""

import subprocess

from tests.sandbox.conftest import require_sandbox


def test_clearing_up_a_group_that_has_ended_is_no_refusal(world, monkeypatch):
    monkeypatch.setenv("REMIT_SANDBOX", require_sandbox("bubblewrap"))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as namesake:  # which leads no group
        run = world.ran(shell=f"kill -TERM -{namesake.pid} || true")
        assert (run["status"], run["refusals"], namesake.poll()) == ("succeeded", [], None)
