"""As on WSL 2 with mirrored networking, whose init holds the one seccomp listener that Linux allows."""

import json
import subprocess
import sys

from tests.support.cli import PROGRAM

INIT = """
import subprocess, sys, pyseccomp
relay = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
relay.add_rule(pyseccomp.NOTIFY, "acct")
relay.load()
sys.exit(subprocess.call(sys.argv[1:]))
"""


def test_the_run_and_doctor_name_the_cause_and_the_setting(remit):
    def under_init(*arguments):
        command = [sys.executable, "-c", INIT, PROGRAM, *arguments, "--json"]
        return json.loads(subprocess.run(command, env=remit.env, cwd=remit.work, capture_output=True).stdout)

    remit.approved(shell="true")
    run = under_init("run", "job")
    assert run["reason"] == "sandbox-unavailable"
    for message in (run["message"], json.dumps(under_init("doctor"))):
        assert "seccomp listener" in message and "networkingMode=nat" in message
