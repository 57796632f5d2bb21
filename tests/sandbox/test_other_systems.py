"""The code paths for macOS, on a Linux kernel in disguise, and the refusal on Windows."""

import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from remit.sandbox.processes.stop_signal import StopReason
from tests.sandbox.world import AS_MACOS, Driver, LivenessPipe, World
from tests.support.cli import Remit

IMPORT_ALL = """
import importlib, pathlib, remit
root = pathlib.Path(remit.__file__).parent
for file in root.rglob("*.py"):
    name = ".".join(file.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
    if name not in ("remit.__main__", "remit.store.migrations.env"):
        try:
            importlib.import_module(name)
        except AssertionError:
            assert '\\nassert sys.platform == "linux"\\n' in file.read_text(), name
            print(name)
"""


def as_macos(source):
    done = subprocess.run([sys.executable, "-c", source], env=os.environ | AS_MACOS, capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def disguised():
    with Driver(**AS_MACOS) as driver:
        yield driver


@pytest.fixture
def world(tmp_path, disguised):
    return World(tmp_path.resolve(), disguised)


def test_every_module_loads_but_those_of_linuxs_sandboxes():
    refused = as_macos(IMPORT_ALL).splitlines()
    assert "remit.sandbox.linux.landlock" in refused
    assert [line for line in refused if not line.startswith("remit.sandbox.")] == []


@pytest.mark.parametrize(
    "leftover",
    [
        "sleep 60 &",
        "(setsid sh -c 'sleep 60 & sleep 60 &' &) ;",
        "(env -i bash -mc 'sleep 60 &' &) ; sleep 0.05;",
        "setsid sh -c 'for i in $(seq 100); do sleep 60 & done' & sleep 0.05;",
    ],
    ids=["by its group", "by its mark", "by its session", "forking in a loop"],
)
def test_nothing_outlives_the_main_process(world, leftover):
    liveness = LivenessPipe(world)
    assert world.run(None, f"{LivenessPipe.HOLD} {leftover} exit 3").code == 3
    assert liveness.all_gone()


def test_cancel_ends_a_child_that_has_only_its_parent_to_give_it_away_and_no_bystander(world):
    liveness = LivenessPipe(world)
    script = f"{LivenessPipe.HOLD} setsid env -i sh -c \"trap '' TERM; echo ready; sleep 60\" & wait"
    prelude = """
import subprocess, remit.sandbox.process as process
process.GRACE_SECONDS = 0.2
bystander = subprocess.Popen(["sleep", "60"], start_new_session=True)
on_output(b"%d " % bystander.pid)
"""
    result = world.run(None, script, cancel_on=b"ready", prelude=prelude)
    bystander = int(result.output.split()[0])
    state = Path(f"/proc/{bystander}/stat").read_text().split()[2]
    os.kill(bystander, signal.SIGKILL)
    assert (result.stop, state) == (StopReason.CANCELLED, "S")
    assert liveness.all_gone()


def test_a_killed_runner_takes_the_group_with_it_and_the_worker_finds_the_rest(world):
    liveness, run_id, prelude = LivenessPipe(world), uuid.uuid4().hex, "on_output = lambda _: os.kill(os.getpid(), 9)"
    assert world.run(None, f"{LivenessPipe.HOLD} sleep 60 & echo; wait", prelude=prelude).detail == "runner died: -9"
    assert liveness.all_gone(wait=20)

    (world.private / "liveness").unlink()
    liveness, script = LivenessPipe(world), f"{LivenessPipe.HOLD} setsid sh -c 'echo; sleep 60' & wait"
    world.run(None, script, env={"REMIT_RUN_ID": run_id}, prelude=prelude)
    source = f"from remit.sandbox.processes import tree; tree.kill_by_environment('REMIT_RUN_ID={run_id}')"
    assert as_macos(source) == ""
    assert liveness.all_gone(wait=20)


def test_tasks_run_to_their_timeout_their_limit_and_their_branch(tmp_path):
    remit = Remit(tmp_path)
    remit.env |= AS_MACOS
    commit = "git init -q; git -c user.name=n -c user.email=e@x commit -q --allow-empty -m one"
    subprocess.run(["sh", "-ec", commit], cwd=remit.work, check=True)
    os.mkfifo(held := tmp_path / "held")
    reader = os.open(held, os.O_RDONLY | os.O_NONBLOCK)
    tasks = {
        "slow": {"shell": f"exec 9> {held}; (setsid sleep 60 &); echo $LANG; sleep 60", "timeout": "1s"},
        "crowded": {"shell": "for n in $(seq 9); do sleep 60 & done; wait", "limits": {"processes": "5"}},
        "cloned": {"shell": "echo new > file", "repository": str(remit.work)},
    }
    try:
        unconfined = {"permissions": {"unconfined": True}}
        remit("apply", remit.manifest(**{name: keys | unconfined for name, keys in tasks.items()}))
        remit("approve", "--all", "--yes")
        slow, crowded, cloned = (remit.run(name) for name in tasks)
    finally:
        remit.close()
    assert (slow["reason"], slow["summary"], os.read(reader, 1)) == ("timeout", "en_US.UTF-8", b"")
    assert crowded["reason"] == "process-limit"
    assert (cloned["status"], [each["name"] for each in cloned["artifacts"]]) == ("succeeded", ["changes.patch"])
    os.close(reader)


def test_auto_takes_srt_and_trusts_it_only_after_a_trial(srt):
    source = """
from remit.sandbox.choose import SandboxUnavailable, choose_sandbox
from remit.sandbox.srt.macos import MacOSBackend
def show(name):
    try:
        choose_sandbox(name)
    except SandboxUnavailable as problem:
        print(problem)
show("landlock")
show("auto")
wrap = MacOSBackend.command_line
MacOSBackend.command_line = lambda *given: ["env", *wrap(*given)[-3:]]  # without sandbox-exec and its profile
show("auto")
"""
    landlock, absent, idle = as_macos(source).splitlines()
    assert landlock.startswith("landlock needs Linux.")
    assert "/usr/bin/sandbox-exec" in absent
    assert "(a test command could read outside its grant)" in idle


def test_windows_is_told_to_use_wsl():
    source = """
import sys, typer
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
sys.platform, sys.argv = "win32", ["remit", "list"]
import remit.__main__
"""
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (3, "", 1)
    assert "use WSL" in done.stderr
