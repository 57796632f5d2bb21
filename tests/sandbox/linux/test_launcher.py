"""One launcher serves a runner's commands in turn, and nothing of one command reaches the next."""

import pytest

from remit.sandbox.policy.system import SystemPaths

EARLIER = """
import signal, threading
from remit.sandbox.process import CommandSpec, run_process
from remit.sandbox.processes.stop_signal import StopSignal

def earlier(script):
    command = CommandSpec(("/bin/sh", "-c", script), {"PATH": os.defpath, "EARLIER": "private"}, "/")
    ending = run_process(command, on_output, StopSignal(os.pipe()[0], 60), sandbox=sandbox, recorder=new_recorder())
    assert ending.code == 0, ending
"""


@pytest.mark.parametrize(
    "before",
    [
        "earlier('true'); os.kill(sandbox._launcher._pid, signal.SIGKILL)",
        "sandbox._launcher.stop(); (t := threading.Thread(target=earlier, args=['true'])).start(); t.join()",
    ],
    ids=["it was killed", "the thread that started it has ended"],
)
def test_a_launcher_that_is_gone_is_replaced(world, supervised, before):
    result = world.run(supervised, "sleep 0.1; echo ran; exit 3", prelude=EARLIER + before)
    assert (result.code, result.output, result.detail) == (3, "ran\n", None)


def test_a_command_inherits_nothing_from_the_one_before(world, supervised):
    before = "earlier('umask 777; ulimit -n 20; trap \"\" TERM; sleep 60 &')"
    script = 'echo "[$EARLIER]"; umask; ulimit -n; grep SigIgn /proc/self/status; ls /proc/self/fd'
    alone = world.run(supervised, script)
    assert alone.output.startswith("[]\n")
    assert world.run(supervised, script, prelude=EARLIER + before).output == alone.output


def test_each_command_has_namespaces_of_its_own(world, bubblewrap):
    before = "earlier('ipcmk -Q > /dev/null && ipcs -q | grep -c ^0x')"
    assert world.run(bubblewrap, "ipcs -q | grep -c ^0x", prelude=EARLIER + before).output == "1\n0\n"


def test_the_launcher_never_holds_a_commands_variables(world, supervised):
    search = """
earlier('true')
pid, found = sandbox._launcher._pid, b""
with open(f"/proc/{pid}/mem", "rb", 0) as memory:
    for start, end in (line.split()[0].split("-") for line in open(f"/proc/{pid}/maps") if " rw" in line):
        found += os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
on_output(f"{b'_become_command' in found} {b'EARLIER' in found}".encode())
"""
    assert world.run(supervised, "true", prelude=EARLIER + search).output == "True False"


def test_a_system_file_that_was_replaced_since_the_last_command_is_read(world, supervised):
    world.write("outside/closed", "secret", 0o600)
    world.write("outside/open", "old", 0o644)
    world.write("work/new", "new", 0o644)
    folder = str(world / "outside")
    system = SystemPaths((*SystemPaths().folders, folder), (folder,), as_root=True)
    before = f"""
import time
from remit.sandbox.linux import open_folders
time.sleep(0.03); earlier('cat {folder}/open')
assert {folder!r} in open_folders._kept
os.rename({str(world / "work/new")!r}, {folder + "/open"!r})
"""
    script = "cat $W/outside/open; cat $W/outside/closed 2>&-"
    result = world.run(supervised, script, system=system, watched=False, prelude=EARLIER + before)
    assert (result.code, result.output, result.detail) == (1, "oldnew", None)
