import os
import subprocess
import sys

import psutil
import pytest

from tests.sandbox.world import AS_MACOS
from tests.support.cli import wait_for

HOLDER = """
import os, sys
from remit.sandbox.long_lived import LongLivedProcess
script = "trap '' TERM; (setsid sleep 600 &); echo started; sleep 600"
process = LongLivedProcess(["sh", "-c", script], {"PATH": os.defpath}, "/", 0o22, stdio=1, errors=2)
sys.stdin.read()
"""


@pytest.mark.parametrize("disguise", [{}, AS_MACOS], ids=["linux", "as macos"])
def test_a_stubborn_program_and_its_orphans_end_when_their_holder_is_killed(disguise):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER], env=os.environ | disguise, **pipes) as holder:
        assert holder.stdout.readline() == b"started\n"
        kept = wait_for(lambda: len(found := psutil.Process(holder.pid).children(recursive=True)) >= 3 and found)
        holder.kill()
        wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in kept))
