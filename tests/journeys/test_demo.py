import subprocess
import sys
from pathlib import Path

from tests.support.programs import need_program

ROOT = Path(__file__).parents[2]


def demo(remit):
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / "demo.py"],
        env=remit.env,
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
