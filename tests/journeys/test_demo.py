import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.model_server import ModelServer, call, finish
from tests.support.programs import need_program

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.sqlite


def demo(remit):
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / "demo.py"],
        env=remit.env | {"REMIT_DATABASE_URL": "one that the demo must not use"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def latest_subject():
    return subprocess.check_output([need_program("git"), "log", "-1", "--format=%s"], cwd=ROOT, text=True).strip()


def test_the_demo_digests_this_repository_with_no_terminal_and_no_key(remit):
    subject, printed = latest_subject(), demo(remit)
    for words in ("It may never", "fired by scheduler", "git-digest succeeded", subject, "REMIT_MODEL="):
        assert words in printed
    assert not remit.home.exists()


def test_with_a_model_an_agent_reads_the_history_too(remit):
    with ModelServer(call("shell", command="git log -1 --format=%s"), finish("success", "All is well.")) as server:
        remit.configure(server.provider("scripted"))
        remit.env["REMIT_MODEL"] = "scripted:any"
        printed = demo(remit)
    assert latest_subject() in server.requests[1].results[0]
    assert "All is well." in printed
    assert "REMIT_MODEL=" not in printed
