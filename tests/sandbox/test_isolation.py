"""Sockets, other processes, privileges and denied system calls. Each refusal is paired with a success."""

import os
import platform
import socket
import subprocess
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, suppress

import psutil
import pytest

from tests.sandbox.world import python
from tests.support.cli import wait_for

ON_A_PROCESS = {
    "kill": "os.kill(pid, signal.SIGCONT)",
    "killpg": "os.killpg(pid, signal.SIGCONT)",
    "renice": "os.setpriority(os.PRIO_PROCESS, pid, 19)",
    "renice a group": "os.setpriority(os.PRIO_PGRP, pid, 19)",
    "prlimit": "resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))",
    "affinity": "os.sched_setaffinity(pid, os.sched_getaffinity(0))",
    "environment": "open(f'/proc/{pid}/environ').read()",
    "memory": "open(f'/proc/{pid}/mem')",
}
ESCAPE_CALLS = {
    "ptrace": ("ptrace", "0", "EPERM"),
    "process_vm_readv": ("process_vm_readv", "os.getpid(), 0, 0, 0, 0, 0", "EPERM"),
    "keyring": ("keyctl", "0, -1, 0", "EPERM"),
    "io_uring": ("io_uring_setup", "0, 0", "ENOSYS"),
    "user namespace": ("unshare", "0x10000000", "EPERM"),
    "user namespace by clone": ("clone", "0x10000200, 0, 0, 0, 0", "EPERM"),
    "clone3": ("clone3", "0, 0", "ENOSYS"),
    "TIOCSTI": ("ioctl", "1, 0x5412, 0", "EPERM"),
    "TIOCSTI with high bits": ("ioctl", "1, 0x100005412, 0", "EPERM"),
    "a listener of its own": ("seccomp", "1, 8, 0", "EPERM"),
}
LANDLOCK_ESCAPE_CALLS = {
    "SysV memory": ("shmctl", "-1, 2, 0", "EPERM"),
    "SysV queue": ("msgctl", "-1, 2, 0", "EPERM"),
    "chattr": ("ioctl", "1, 0x40086602, 0", "ENOTSUP"),
    "openat2": ("openat2", "-100, 0, 0, 0", "ENOSYS"),
    "open for neither": ("openat", "-100, 0, 3", "EACCES"),
}


def attempt(statements):
    """Prints `done`, or `refused` if the operating system said no."""
    return python(
        "import fcntl, os, resource, signal, socket\n"
        f"try:\n    {statements}\nexcept OSError:\n    print('refused')\nelse:\n    print('done')"
    )


@pytest.fixture
def bystander():
    with subprocess.Popen(["sleep", "120"], start_new_session=True) as process:
        yield process
        process.kill()


@pytest.mark.parametrize("kind", ["SOCK_STREAM", "SOCK_DGRAM"])
def test_network_needs_a_grant(world, supervised, kind):
    with socket.socket(type=getattr(socket, kind)) as listener:
        listener.bind(("127.0.0.1", 0))
        if kind == "SOCK_STREAM":
            listener.listen()
        send = attempt(f"s = socket.socket(type=socket.{kind}); s.connect({listener.getsockname()}); s.send(b'hi')")
        assert world.run(supervised, send).output == "refused\n"
        assert world.run(supervised, send, network=True).output == "done\n"
        with listener.accept()[0] if kind == "SOCK_STREAM" else listener as peer:
            assert peer.recv(10) == b"hi"


def test_names_and_trust_roots_come_with_the_network(world, supervised):
    source = (
        "import socket, ssl; print(socket.getaddrinfo('localhost', 80, socket.AF_INET)[0][4],"
        "ssl.create_default_context().cert_store_stats())"
    )
    result = world.run(supervised, python(source), network=True)
    assert (result.code, result.output) == (0, world.run(None, python(source)).output)


@pytest.mark.parametrize("network", [False, True])
@pytest.mark.parametrize("way", ["path", "abstract", "datagram pair"])
def test_unix_sockets_are_refused(world, sandbox, monkeypatch, network, way):
    monkeypatch.chdir(world / "workspace")
    address = f"\0{uuid.uuid4()}" if way == "abstract" else "socket"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(address)
        maker = "socketpair(type=2)[0]" if way == "datagram pair" else "socket(socket.AF_UNIX, 2)"
        send = attempt(f"socket.{maker}.sendto(b'hi', {address!r})")
        assert world.run(sandbox, send, network=network, write=["workspace"]).output == "refused\n"
        assert world.run(None, send).output == "done\n"


@pytest.fixture
def services(world):
    """Two Unix sockets of other programs, in a folder that the run may write to."""
    with socket.socket(socket.AF_UNIX) as granted, socket.socket(socket.AF_UNIX) as other:
        for name, server in (("granted", granted), ("other", other)):
            with chdir(world / "out"):
                server.bind(name)
            server.listen(1000)
            server.setblocking(False)
        yield granted, other


def connect(name):
    return f"s = socket.socket(socket.AF_UNIX); s.connect({name!r})"


@pytest.mark.parametrize("network", [False, True])
@pytest.mark.parametrize(
    "statements",
    [
        connect("other"),
        f"os.symlink('other', 'link'); {connect('link')}",
        f"o = socket.socket(socket.AF_UNIX); o.bind('own'); os.rename('other', 'own'); o.listen(); {connect('own')}",
        f"o = socket.socket(socket.AF_UNIX); o.bind('own'); o.listen(); os.rename('other', 'own'); {connect('own')}",
    ],
)
def test_a_granted_socket_opens_no_other(world, any_kernel, services, network, statements):
    grant = {"workspace": "out", "write": ["out"], "sockets": (str(world / "out/granted"),), "network": network}
    assert world.run(any_kernel, attempt(connect("granted")), **grant).output == "done\n"
    assert world.run(any_kernel, attempt(f"{statements}; s.send(b'hi')"), **grant).output == "refused\n"
    with suppress(BlockingIOError):
        assert services[1].accept()[0].recv(2) == b""


def test_swapping_a_socket_or_an_address_reaches_no_other(world, any_kernel, services):
    source = """
import ctypes, os, socket, struct, threading
libc, address = ctypes.CDLL(None), ctypes.create_string_buffer(110)
tcp, unix, number = socket.socket(), socket.socket(socket.AF_UNIX), os.dup(0)
forms = [(tcp, struct.pack("=H", socket.AF_INET) + bytes([0, 0, 127, 0, 0, 1])), (unix, b"\\1\\0other\\0")]
def swap():
    while True:
        for each, packed in forms:
            libc.dup2(each.fileno(), number); ctypes.memmove(address, packed, 8)
threading.Thread(target=swap, daemon=True).start()
for _ in range(500):
    libc.connect(number, address, 16)
"""
    assert world.run(any_kernel, python(source), workspace="out", write=["out"], network=True).code == 0
    with pytest.raises(BlockingIOError):
        services[1].accept()


def test_a_granted_datagram_socket_opens_no_other(world, any_kernel):
    with socket.socket(socket.AF_UNIX, 2) as granted, socket.socket(socket.AF_UNIX, 2) as other, chdir(world / "out"):
        granted.bind("granted"), other.bind("other")
        send = attempt("s = socket.socket(socket.AF_UNIX, 2); s.connect('granted'); s.sendmsg([b'hi'], [], 0, 'other')")
        world.run(any_kernel, send, workspace="out", sockets=(str(world / "out/granted"),))
        assert granted.recv(2, socket.MSG_DONTWAIT) == b"hi"
        with pytest.raises(BlockingIOError):
            other.recv(2, socket.MSG_DONTWAIT)


@pytest.mark.parametrize("is_granted", [False, True])
def test_only_a_granted_port_of_loopback_is_open_to_other_programs(world, any_kernel, is_granted):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    source = f"""import os, socket, time
try: server = socket.create_server(("", {port}))
finally: open("../out/ready", "w").close()
while os.path.exists("../out/ready"): time.sleep(0.01)"""
    listen = (str(port if is_granted else port - 1),)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(world.run, any_kernel, python(source), write=["out"], listen=listen)
        wait_for((world / "out/ready").exists)
        listening = [each.laddr for each in psutil.net_connections("tcp") if each.status == "LISTEN"]
        (world / "out/ready").unlink()
        running.result()
    assert [each.ip for each in listening if each.port == port] == ["127.0.0.1"] * is_granted


def test_an_unbound_socket_cannot_listen(world, any_kernel):
    assert world.run(any_kernel, attempt("socket.socket().listen()"), listen=("0",)).output == "refused\n"


@pytest.mark.parametrize("watched", [True, False])
@pytest.mark.parametrize("action", ON_A_PROCESS)
def test_seeing_other_processes_is_not_touching_them(world, any_kernel, bystander, action, watched):
    grant = {"processes": True, "watched": watched}
    look = attempt(f"assert '{bystander.pid}' in os.listdir('/proc'); open('/proc/{bystander.pid}/cmdline')")
    assert world.run(any_kernel, look, **grant).output == "done\n"
    touch = attempt(f"pid = {bystander.pid}; {ON_A_PROCESS[action]}")
    assert world.run(any_kernel, touch, **grant).output == "refused\n"


@pytest.mark.parametrize("watched", [True, False])
def test_other_processes_cannot_be_listed_without_the_right(world, any_kernel, watched):
    assert world.run(any_kernel, attempt("os.listdir('/proc')"), watched=watched).output == "refused\n"


def test_another_programs_terminal_and_shared_memory_are_closed(world, any_kernel):
    ours, its = os.openpty()
    with open(ours), open(its), tempfile.NamedTemporaryFile(dir="/dev/shm") as memory:
        for path in (os.ttyname(its), memory.name):
            use = attempt(f"os.open({path!r}, os.O_RDWR | os.O_NOCTTY)")
            assert world.run(any_kernel, use).output == "refused\n"
            assert world.run(None, use).output == "done\n"


def test_socketpair_works(world, sandbox):
    assert world.run(sandbox, attempt("a, b = socket.socketpair(); a.send(b'x'); b.recv(1)")).output == "done\n"


@pytest.mark.parametrize("action", ON_A_PROCESS)
def test_only_the_runs_own_processes_can_be_touched(world, any_kernel, bystander, action):
    outside = attempt(f"pid = {bystander.pid}; {ON_A_PROCESS[action]}")
    own = attempt(f"pid = os.posix_spawnp('sleep', ['sleep', '60'], {{}}, setpgroup=0); {ON_A_PROCESS[action]}")
    assert world.run(any_kernel, outside).output == "refused\n"
    assert world.run(None, outside).output == "done\n"
    assert world.run(any_kernel, own).output == "done\n"


def test_no_signal_is_sent_through_a_descriptor(world, any_kernel, bystander):
    signal_on_input = attempt(
        f"r, w = os.pipe(); fcntl.fcntl(r, fcntl.F_SETOWN, {bystander.pid}); fcntl.fcntl(r, 10, signal.SIGTERM); "
        "fcntl.fcntl(r, fcntl.F_SETFL, os.O_ASYNC); os.write(w, b'x')"
    )
    # By their numbers, since conda's Python has neither pidfd_open nor pidfd_send_signal.
    by_pidfd = attempt(
        "import ctypes; call = ctypes.CDLL(None).syscall; "
        f"failed = call(424, call(434, {bystander.pid}, 0), signal.SIGCONT, None, 0)\n    if failed: raise OSError"
    )
    assert world.run(any_kernel, by_pidfd).output == "refused\n"
    assert world.run(None, by_pidfd).output == "done\n"
    assert world.run(any_kernel, signal_on_input).code == 0
    with pytest.raises(subprocess.TimeoutExpired):
        bystander.wait(0.05)
    world.run(None, signal_on_input)
    assert bystander.wait(20) == -15


@pytest.mark.parametrize("script", ["kill -CONT $RUNNER", "grep -a RUNNER_SECRET /proc/$RUNNER/task/*/environ"])
def test_the_runner_cannot_be_reached(world, any_kernel, script):
    result = world.run(any_kernel, script)
    assert result.code not in (0, None)
    assert "the runner's own" not in result.output
    assert world.run(None, script).code == 0


def test_a_run_has_no_privileges(world, sandbox):
    lines = world.run(sandbox, "grep -E '^(Cap|NoNewPrivs)' /proc/self/status").output.splitlines()
    status = {name: int(value, 16) for name, value in (line.split(":") for line in lines)}
    assert status.pop("NoNewPrivs") == 1
    if os.geteuid() != 0:
        del status["CapBnd"]  # an ordinary user can neither drop it nor gain from it
    assert set(status.values()) == {0}


def test_root_sees_each_files_real_owner(world, supervised):
    owner = 4321 if os.geteuid() == 0 else os.geteuid()
    os.chown(world / "workspace/file", owner, -1)
    assert world.run(supervised, "stat -c %u file").output == f"{owner}\n"


def test_a_supervisor_that_breaks_down_is_not_taken_for_the_commands_result(world, supervised):
    fault = "import remit.sandbox.linux.supervisor.files as f; f.FileCallHandler.handle = lambda *_: 1 / 0"
    result = world.run(supervised, "true > ../outside/new || :", prelude=fault)
    assert (result.code, "ZeroDivisionError" in result.detail) == (None, True)


def test_the_supervisor_lends_no_privilege(world, landlock):
    world.put_remit_home("out/remit")
    world.write("out/locked", "secret", 0o000)
    assert world.run(landlock, "chown 12345 file", workspace="out", write=["out"]).code == 1
    assert world.run(landlock, "cat locked", workspace="out", write=["out"]).code == 1
    assert world.run(landlock, "chmod 600 locked; cat locked", workspace="out", write=["out"]).output == "secret"


def test_swapping_a_link_does_not_fool_the_supervisor(world, landlock):
    source = """
import os, threading
def swap():
    while True:
        for target in ("file", "../workspace/file"):
            os.symlink(target, "next"); os.rename("next", "link")
threading.Thread(target=swap, daemon=True).start()
seen = {True: 0, False: 0}
while min(seen.values()) < 100:
    try:
        os.chmod("link", 0o600); seen[True] += 1
    except OSError:
        seen[False] += 1
"""
    assert world.run(landlock, python(source), workspace="out", write=["out"], read=["workspace"]).code == 0
    assert [(world / f"{folder}/file").stat().st_mode & 0o777 for folder in ("out", "workspace")] == [0o600, 0o644]


def error_of(world, sandbox, name, arguments):
    from remit.sandbox.linux.seccomp import syscall_number

    source = (
        "import ctypes, errno, os; libc = ctypes.CDLL(None, use_errno=True); "
        f"libc.syscall(*map(ctypes.c_long, ({syscall_number(name)}, {arguments}))); "
        "print(errno.errorcode.get(ctypes.get_errno()))"
    )
    return world.run(sandbox, python(source)).output.strip()


@pytest.mark.parametrize("case", ESCAPE_CALLS)
def test_escape_calls_are_denied(world, supervised, case):
    name, arguments, error = ESCAPE_CALLS[case]
    assert error_of(world, supervised, name, arguments) == error
    assert error_of(world, None, name, arguments) != error


@pytest.mark.parametrize("case", LANDLOCK_ESCAPE_CALLS)
def test_calls_that_landlock_does_not_check_are_denied(world, landlock, case):
    name, arguments, error = LANDLOCK_ESCAPE_CALLS[case]
    assert error_of(world, landlock, name, arguments) == error
    assert error_of(world, None, name, arguments) != error


def test_the_newest_way_to_chmod_is_held_too(world, supervised):
    fchmodat2 = python("import ctypes; print(ctypes.CDLL(None).syscall(452, -100, b'file', 0o600, 0))")
    assert world.run(supervised, fchmodat2).output == "-1\n"
    assert (world / "workspace/file").stat().st_mode & 0o777 == 0o644


if platform.machine() == "x86_64":

    def test_a_foreign_system_call_kills_the_caller(world, sandbox):
        x32_getpid = python("import ctypes; ctypes.CDLL(None).syscall(0x40000000 + 39)")
        assert world.run(sandbox, x32_getpid).code == 128 + 31
        assert world.run(None, x32_getpid).code == 0


def test_the_tasks_environment_applies_to_the_command_alone(world, anywhere):
    result = world.run(anywhere, ("true",), env={"LD_PRELOAD": "/no/such/library.so"})
    assert result.output.count("/no/such/library.so") == 1
