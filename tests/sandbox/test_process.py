import os
import signal
import subprocess
import sys
import uuid

import pytest

from remit.model.outcome import Reason
from remit.sandbox.processes.stop_signal import StopReason
from remit.sandbox.processes.tree import kill_by_environment
from tests.sandbox.world import LivenessPipe, python

HOPPER = """
import os, time
end = time.time() + 60
print("ready", flush=True)
while time.time() < end:
    if os.fork():
        os._exit(0)
    os.setsid()
"""
LEFTOVERS = {
    "background": "sleep 60 &",
    "setsid": "setsid sleep 60 &",
    "double fork": "(setsid sh -c 'sleep 60 & sleep 60 &' &) ;",
    "forking in a loop": "setsid sh -c 'for i in $(seq 300); do sleep 60 & done' & sleep 0.05;",
    "changing its id in a loop": f"\"$PYTHON\" -ISc '{HOPPER}'; sleep 0.05;",
}


@pytest.mark.parametrize(("script", "code"), [("exit 0", 0), ("exit 1", 1), ("exit 42", 42), ("kill -9 $$", 137)])
def test_exit_code_is_the_shells(world, anywhere, script, code):
    result = world.run(anywhere, script)
    assert (result.code, result.stop) == (code, None)


def test_both_streams_arrive_in_order(world, anywhere):
    result = world.run(anywhere, "echo 1; echo 2 >&2; echo 3 > /dev/stdout; echo 4 > /dev/stderr; echo 5 > /dev/null")
    assert (result.code, result.output) == (0, "1\n2\n3\n4\n")


def test_output_that_looks_like_the_sandboxs_is_still_the_commands(world, anywhere):
    result = world.run(anywhere, "echo 'bwrap: execvp x: Permission denied'; exit 1")
    assert (result.code, result.output) == (1, "bwrap: execvp x: Permission denied\n")


def test_big_input_is_echoed_without_deadlock(world, anywhere):
    result = world.run(anywhere, ("cat",), stdin=b"0123456789" * 300_000)
    assert result.output == "0123456789" * 300_000
    assert result.largest_chunk <= 64 * 1024


def test_unread_input_is_dropped(world, anywhere):
    assert world.run(anywhere, "exec <&-; sleep 0.05", stdin=b"x" * 1_000_000).code == 0


def test_child_starts_clean(world, anywhere):
    prelude = """
import signal
from remit.sandbox.processes.child import _ignored_signals
signal.signal(signal.SIGHUP, signal.SIG_IGN)
_ignored_signals.cache_clear()  # as if it had been started that way
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
"""
    # Python makes no descriptor inheritable. A sandbox does not count on that.
    prelude += f"os.set_inheritable(os.open(os.devnull, os.O_RDONLY), {anywhere is not None})\n"
    signals = world.run(anywhere, ("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"), prelude=prelude)
    assert [int(mask, 16) & 0x7FFFFFFF for mask in signals.output.split()[1::2]] == [0, 0]
    assert world.run(anywhere, ("ls", "/proc/self/fd"), prelude=prelude).output.split() == ["0", "1", "2", "3"]
    assert world.run(anywhere, python("import os; print(os.getsid(0))")).output.strip() != str(os.getsid(0))
    assert "RUNNER_SECRET" not in world.run(anywhere, ("env",)).output


@pytest.mark.parametrize(
    ("program", "code", "output"),
    [
        ("tool", 0, "ran\n"),
        ("bin/tool", 0, "ran\n"),
        ("bare", 0, "ran\n"),
        ("absent", 127, "remit: absent: not found\n"),
        ("./absent", 127, "remit: ./absent: not found\n"),
        ("orphan", 127, "remit: orphan: not found\n"),
        ("plain", 126, "remit: plain: cannot be run: Permission denied\n"),
        ("./folder", 126, "remit: ./folder: cannot be run: Permission denied\n"),
    ],
)
def test_program_lookup(world, anywhere, program, code, output):
    world.write("workspace/bin/tool", "#!/bin/sh\necho ran", 0o755)
    world.write("workspace/bin/bare", "echo ran", 0o755)
    world.write("workspace/bin/orphan", "#!/no/such/interpreter", 0o755)
    world.write("workspace/bin/plain", "echo ran")
    result = world.run(anywhere, (program,), env={"PATH": "/nowhere:bin"})
    if (anywhere, program) == ("srt", "orphan"):
        output = "/usr/bin/env: 'orphan': No such file or directory\n"
    assert (result.code, result.output) == (code, output)


def test_program_outside_the_grant_says_so(world, sandbox):
    tool = (str(world.write("outside/tool", "#!/bin/sh", 0o755)),)
    result = world.run(sandbox, tool)
    assert result.code == 126
    assert "grant does not allow reading" in result.output
    assert world.run(sandbox, tool, read=["outside"]).code == 0


def test_missing_workspace(world, anywhere):
    assert world.run(anywhere, "true", workspace="gone").reason is Reason.WORKSPACE_UNREACHABLE


@pytest.mark.parametrize("leftover", LEFTOVERS)
def test_nothing_outlives_the_main_process(world, anywhere, leftover):
    liveness = LivenessPipe(world)
    result = world.run(anywhere, f"{LivenessPipe.HOLD} {LEFTOVERS[leftover]} exit 3")
    assert result.code == 3, result
    assert liveness.all_gone()


@pytest.mark.parametrize("deadline", ["timeout", "limit"])
def test_a_flood_does_not_starve_the_clock(world, anywhere, deadline):
    result = world.run(anywhere, ("yes",), **{deadline: 0.2})
    assert (result.code, result.stop) == (None, StopReason.TIMEOUT)


def test_cancel_lets_a_nested_scripts_trap_finish(world, anywhere):
    world.write("workspace/job", "trap 'sleep 0.1; echo tidied; exit' TERM; echo ready; while :; do sleep 0.05; done")
    result = world.run(anywhere, "sh job; echo unreached", cancel_on=b"ready")
    assert (result.code, result.stop) == (None, StopReason.CANCELLED)
    assert result.output.endswith("tidied\n")


def test_cancel_kills_what_ignores_it(world, anywhere):
    liveness = LivenessPipe(world)
    script = f"{LivenessPipe.HOLD} trap '' TERM; setsid sleep 60 & echo ready; yes"
    prelude = "import remit.sandbox.process as process; process.GRACE_SECONDS = 0.2"
    assert world.run(anywhere, script, cancel_on=b"ready", prelude=prelude).stop is StopReason.CANCELLED
    assert liveness.all_gone()


def test_nothing_outlives_a_failing_callback(world, anywhere):
    liveness = LivenessPipe(world)
    result = world.run(
        anywhere, f"{LivenessPipe.HOLD} setsid sleep 60 & echo; wait", prelude="on_output = lambda _: 1 / 0"
    )
    assert "ZeroDivisionError" in result.detail
    assert liveness.all_gone()


def test_what_cannot_be_killed_is_reported(world):
    prelude = """
from remit.sandbox.processes import tree
tree.send_signal = lambda *_: None
tree.KILL_TIMEOUT_SECONDS = 0.2
"""
    result = world.run(None, "sleep 60 & echo $!", prelude=prelude)
    os.kill(int(result.output), signal.SIGKILL)
    assert result.reason is Reason.CANCEL_UNCONFIRMED
    assert result.output.strip() in result.detail


def test_confined_command_dies_with_its_runner(world, sandbox):
    liveness = LivenessPipe(world)
    prelude = "on_output = lambda _: os.kill(os.getpid(), 9)"
    assert world.run(sandbox, f"{LivenessPipe.HOLD} echo; exec sleep 60", prelude=prelude).detail == "runner died: -9"
    assert liveness.all_gone(wait=20)


def test_strays_of_a_killed_runner_are_ended_and_no_others(world, anywhere):
    liveness, run_id = LivenessPipe(world), uuid.uuid4().hex
    script = f"{LivenessPipe.HOLD} setsid sh -c 'env -i sh -c \"echo; sleep 60\" & wait' & wait"
    with subprocess.Popen(["sleep", "60"], env={"REMIT_RUN_ID": f"{run_id}0", "NOT_REMIT_RUN_ID": run_id}) as bystander:
        world.run(anywhere, script, env={"REMIT_RUN_ID": run_id}, prelude="on_output = lambda _: os._exit(9)")
        kill_by_environment(f"REMIT_RUN_ID={run_id}")
        bystander.terminate()
    assert bystander.returncode == -signal.SIGTERM
    assert liveness.all_gone(wait=20)


def test_unconfined_start_neither_forks_nor_lists_processes(world):
    prelude = """
from remit.sandbox.processes import tree
tree._all_pids = None
os.register_at_fork(before=lambda: os._exit(1))
"""
    assert world.run(None, ("true",), prelude=prelude).code == 0


def test_importing_loads_no_sandbox_library():
    source = "import sys, remit.sandbox.process, remit.sandbox.policy.toolchains; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    assert "remit.sandbox.port" in loaded
    assert not {"pyseccomp", "py_landlock"} & set(loaded)


def test_a_python_built_for_old_systems_runs_a_command(world, anywhere):
    prelude = """
from remit.sandbox.linux.seccomp import compile_deny_filter
compile_deny_filter.cache_clear()
for name in ("memfd_create", "pidfd_open"):
    vars(os).pop(name, None)
def without_sessions(*arguments, setsid, **options):
    raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
os.posix_spawn = without_sessions
"""
    assert world.run(anywhere, "echo ran", prelude=prelude).output == "ran\n"


def test_without_close_range_a_command_starts_and_inherits_nothing(world, supervised):
    """Python then lists its descriptors between fork and exec, and beside a carve-out Landlock's filter traps that."""
    prelude = """
import errno, pyseccomp
old = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
old.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "close_range")
old.load()
os.dup2(os.open("/", os.O_RDONLY), 9)
"""
    world.put_remit_home("out/remit")
    result = world.run(supervised, "true <&9 || echo closed", workspace="out", write=["out"], prelude=prelude)
    assert result.output.endswith("closed\n"), result
