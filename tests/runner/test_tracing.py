"""A traced job does what it does untraced, whatever becomes of the tracing."""

import os
import shutil
import signal
import socket
import subprocess

import pytest

from remit.model.errors import Refused
from tests.support.learning import learn

TRACER = "$(sed -n 's/^TracerPid:\\s*//p' /proc/$$/status)"
UNTRACED = f'until [ "{TRACER}" = 0 ]; do sleep 0.02; done'


def trace(world, shell, **keys):
    world.approved(shell=shell, **keys)
    receipt, learned = learn(world)
    assert receipt["status"] == "succeeded", (receipt["message"], world.output(receipt))
    return world.output(receipt), learned


def test_a_signal_that_it_ignores_interrupts_no_call(world):
    code = """
import ctypes, os, select, time
libc, poll, (reader, writer) = ctypes.CDLL(None, use_errno=True), select.epoll(), os.pipe()
poll.register(reader, select.EPOLLIN)
if not os.fork():
    for _ in range(20):
        time.sleep(0.005)
        os.kill(os.getppid(), 28)  # SIGWINCH
    os.write(writer, b"x")
    os._exit(0)
print(libc.epoll_wait(poll.fileno(), ctypes.create_string_buffer(16), 1, -1), ctypes.get_errno())
"""
    output, learned = trace(world, ["python3", "-c", code])
    assert output == "1 0\n" and learned.permissions


def test_signals_that_it_handles_and_job_control_work(world):
    shell = """trap 'echo handled' USR1; kill -USR1 $$
        sleep 60 & kill -STOP $!
        until grep -q '^State:.[tT]' /proc/$!/status; do sleep 0.01; done
        kill -CONT $!; kill $!; wait $! 2> /dev/null || echo $?"""
    output, learned = trace(world, shell)
    assert output == "handled\n143\n" and not learned.permissions.processes


@pytest.mark.parametrize("how", ["KILL", "STOP"])
def test_it_goes_on_if_its_tracer_dies_or_stops(world, how):
    """The signal is sent from outside the run, since the tracer gives up at a job that signals another program."""
    os.mkfifo(pipe := world.work / "tracer")
    with subprocess.Popen(["sh", "-c", f"kill -{how} $(cat {pipe})"]):
        output, learned = trace(world, f"echo {TRACER} > {pipe}; {UNTRACED}; echo done", verify="true")
    assert output == "done\n" and not learned.permissions and "went on without it" in learned.obstacle


def test_a_timeout_still_ends_it(world):
    world.approved(shell="setsid sleep 600 & echo $! > pid; sleep 600", timeout="1s")
    receipt, learned = learn(world)
    assert (receipt["reason"], learned.permissions) == ("timeout", None)
    if (pid := world.work / "pid").exists() and pid.read_text():
        assert not os.path.exists(f"/proc/{pid.read_text().strip()}")


def test_tracing_ends_before_a_program_that_takes_on_other_rights(world):
    shutil.copy("/bin/grep", world.work / "sudo")
    output, learned = trace(world, "name=$(echo sudo); ./$name TracerPid /proc/self/status")
    assert output == "TracerPid:\t0\n" and learned.obstacle.startswith("It runs sudo")


@pytest.mark.parametrize("shell", ["nice sudo -n true", "sh outer.sh"])
def test_sudo_is_seen_before_any_run(world, shell):
    (world.work / "outer.sh").write_text("sh inner.sh\n")
    (world.work / "inner.sh").write_text("if true; then /usr/bin/sudo true; fi\n")
    world.approved(shell=shell)
    with pytest.raises(Refused, match="It runs sudo"):
        learn(world)


def test_sudo_in_a_comment_or_an_argument_is_no_obstacle(world):
    assert trace(world, "echo 'a; sudo b' # sudo c")[1].permissions


def test_a_python_module_that_is_run_from_the_home_needs_only_its_file(world):
    (data := world.work / "in.json").write_text("[]")
    _, learned = trace(world, f"cd && python3 -m json.tool {data}", workspace=str(world.root / "user"))
    assert learned.permissions.read == (str(data),)


def test_a_job_that_cannot_be_confined_finishes_and_is_told_why(world):
    with subprocess.Popen(["sleep", "600"]) as other, socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        send = f"import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {receiver.getsockname()})"
        for shell, why in {
            f"kill {other.pid}": "signal to another program (sleep)",
            f'python3 -c "{send}"': "sends UDP to 127.0.0.1",
            "du ~": "your whole home folder",
        }.items():
            output, learned = trace(world, f"{shell}; echo done")
            assert output.endswith("done\n") and not learned.permissions and why in learned.obstacle
        assert other.wait() == -signal.SIGTERM and receiver.recv(1) == b"x"
