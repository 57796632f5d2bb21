"""Every refusal is named, with a repair. Each kind is tried here by typing it."""

import os
import socket
import subprocess
import uuid

import pytest

from tests.runner.receipts import python, refused, repaired, succeeded, write
from tests.support.programs import need_program


@pytest.fixture
def daemon(tmp_path):
    """A process that is not the run's, with a name of its own."""
    (program := tmp_path / f"d{uuid.uuid4().hex[:10]}").symlink_to(need_program("sleep"))
    with subprocess.Popen([program, "120"], start_new_session=True) as process:
        process.name = program.name
        yield process
        process.kill()


@pytest.mark.parametrize("network", [[], "any"])
@pytest.mark.parametrize("is_abstract", [False, True])
def test_a_socket(confined, anywhere, in_tmp, network, is_abstract):
    name = f"\0{in_tmp.name}" if is_abstract else str(in_tmp)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(name)
        server.listen()
        send = python(f"import socket; s = socket.socket(socket.AF_UNIX); s.connect({name!r}); s.send(b'hi')")
        receipt = confined.ran(shell=f"{send} 2> /dev/null || true", permissions={"network": network})
        shown = name.replace("\0", "@")
        assert refused(receipt) == [("socket", shown)]
        succeeded(repaired(confined, receipt, "--allow-socket", shown))
        with server.accept()[0] as connection:
            assert connection.recv(2) == b"hi"


@pytest.mark.parametrize("way", ["logger", "sendto"])
def test_a_datagram_socket_such_as_syslogs(confined, in_tmp, way):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(str(in_tmp))
        server.settimeout(20)
        send_to = python(f"import socket; socket.socket(socket.AF_UNIX, 2).sendto(b'done', '{in_tmp}')")
        receipt = confined.ran(shell=f"{need_program('logger')} -u {in_tmp} done" if way == "logger" else send_to)
        succeeded(repaired(confined, receipt, "--allow-socket", in_tmp))
        assert server.recv(1000).endswith(b"done")


def test_a_socket_that_is_not_there_is_no_refusal(confined):
    assert (
        succeeded(
            confined.ran(
                shell=f"{need_program('logger')} --socket-errors=on -u ../absent hello 2> /dev/null || echo down"
            )
        )
        == "down"
    )


@pytest.mark.parametrize(
    "look",
    ["pgrep -x {name}", "ps -p {pid}", "pidof {name}", "kill -0 {pid}", "grep -qa {name} /proc/{pid}/cmdline"],
)
def test_a_look_at_other_processes(confined, daemon, look):
    need_program(look.split()[0])
    script = f"if {look.format(name=daemon.name, pid=daemon.pid)} > /dev/null 2>&1; then echo UP; else echo DOWN; fi"
    receipt = confined.ran(shell=script)
    assert (receipt["status"], refused(receipt)) == ("denied", [("processes", "processes")])
    assert succeeded(repaired(confined, receipt, "--allow-processes")) == "UP"


def test_another_process_does_not_seem_absent(confined, daemon, sandbox_name):
    receipt = confined.ran(shell=f"if [ -d /proc/{daemon.pid} ]; then echo UP; fi")
    if sandbox_name == "bubblewrap":
        receipt = repaired(confined, receipt, "--allow-processes")
    assert succeeded(receipt) == "UP"


def test_another_process_does_not_seem_to_have_no_files_open(confined):
    with write(confined.work / "upload").open() as file, subprocess.Popen(["sleep", "60"], stdin=file) as user:
        script = f"ls /proc/{user.pid}/fd > /dev/null 2>&1 || true"
        receipt = confined.ran(shell=script, permissions={"processes": True})
        user.kill()
    assert (receipt["status"], refused(receipt), receipt["repair"]) == ("denied", [("read", "/proc/*/fd")], None)


def test_a_look_at_listening_ports(confined):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"grep -ci ':{server.getsockname()[1]:04x} 00000000:0000 0A' /proc/net/tcp || echo DOWN"
        assert succeeded(repaired(confined, confined.ran(shell=script), "--allow-processes")) == "1"


def test_a_signal_to_another_process_has_no_repair(confined, daemon):
    receipt = confined.ran(shell=f"kill -HUP {daemon.pid} 2> /dev/null || true", permissions={"processes": True})
    assert (receipt["status"], refused(receipt)) == ("denied", [("signal", f"process {daemon.name}")])
    assert (receipt["repair"], daemon.poll()) == (None, None)


def test_a_run_can_look_at_its_own_processes(confined):
    script = "sleep 9 & kill -0 $!; test -d /proc/$!; ls /proc/self/fd /proc/$$/task > /dev/null; kill $!; wait || :"
    succeeded(confined.ran(shell=f"{script}; ! kill -0 $! 2> /dev/null"))


def test_a_port_of_this_machine(confined):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        connect = python(f"import socket; socket.create_connection(('localhost', {port}))")
        receipt = confined.ran(shell=f"{connect} 2> /dev/null || echo DOWN")
        assert succeeded(repaired(confined, receipt, "--allow-host", f"127.0.0.1:{port}")) is None


def test_udp(confined):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        script = f"echo up > /dev/udp/127.0.0.1/{server.getsockname()[1]} || true"
        succeeded(repaired(confined, confined.ran(shell=["bash", "-c", script]), "--allow-host", "any"))
        assert server.recv(9) == b"up\n"


def test_a_lock_file_that_already_exists(confined, home):
    lock = write(home / "run/job.lock")
    receipt = confined.ran(shell="flock -n ~/run/job.lock echo ran || true")
    assert succeeded(repaired(confined, receipt, "--allow-write", lock)) == "ran"


def test_each_settings_file_that_it_could_not_read(confined, home):
    files = [write(home / ".toolrc", "a"), write(home / ".config/tool/tool.toml", "b")]
    source = """import os
for name in ("~/.toolrc", "~/.config/tool/tool.toml", "~/.absent"):
    try: print(open(os.path.expanduser(name)).read())
    except OSError: pass"""
    write(confined.work / "tool.py", source)
    receipt = confined.ran(shell="/usr/bin/python3 tool.py")
    assert (receipt["status"], refused(receipt)) == ("denied", [("read", str(each)) for each in files])
    confined.repair(receipt)
    assert succeeded(confined.run()) == "a\nb"


def test_a_failure_beside_a_common_settings_file_stays_a_failure(confined, home):
    settings = write(home / ".npmrc")
    write(confined.work / "tool.py", "import os\nopen(os.environ['HOME'] + '/.npmrc')")
    receipt = confined.ran(shell="/usr/bin/python3 -m tool 2> /dev/null")
    assert (receipt["reason"], receipt["message"].endswith(receipt["repair"])) == ("exit-code", True)
    succeeded(repaired(confined, receipt, "--allow-read", settings))


@pytest.mark.parametrize("shell", ["~/tools/job || true", ["{home}/tools/job"]])
def test_a_program(confined, home, shell):
    program = write(home / "tools/job", "#!/bin/sh\necho ran\n", 0o755)
    receipt = confined.ran(shell=shell if isinstance(shell, str) else [str(program)])
    assert succeeded(repaired(confined, receipt, "--allow-read", program)) == "ran"


def test_git_in_a_subfolder(confined):
    subprocess.run([need_program("git"), "init", "-q", confined.work], check=True)
    (confined.work / "sub").mkdir()
    receipt = confined.ran(shell="git rev-parse --show-prefix", workspace="sub")
    assert succeeded(repaired(confined, receipt, "--allow-read", confined.work)) == "sub/"


def test_a_folder_that_the_command_names_is_not_offered_piece_by_piece(confined, home):
    for name in ("a/file", "b/file"):
        write(confined.work / "site" / name, "new"), write(home / "mirror" / name, "old")
    receipt = confined.ran(shell="cp -r site/. ~/mirror")
    succeeded(repaired(confined, receipt, "--allow-write", home / "mirror"))
    assert (home / "mirror/b/file").read_text() == "new"


def test_a_dated_file_in_the_home(confined, home):
    receipt = confined.ran(shell="date > ~/report-$(date +%F)-$$.txt")
    succeeded(repaired(confined, receipt, "--allow-write", home / "report-*.txt"))
    succeeded(confined.run())
    assert len(os.listdir(home)) == 2


def test_a_folder_that_is_removed_and_made_again(confined, home):
    write(home / "site/old")
    receipt = confined.ran(shell="rm -rf ~/site; mkdir ~/site; touch ~/site/new", permissions={"write": ["~/site"]})
    succeeded(repaired(confined, receipt, "--allow-write", home / "site*"))
    assert os.listdir(home / "site") == ["new"]


def test_a_copy_that_would_land_elsewhere_if_its_folder_were_made_for_it(confined, home):
    write(confined.work / "data/file")
    succeeded(repaired(confined, confined.ran(shell="cp -r data ~/copy"), "--allow-write", home / "copy"))
    assert os.listdir(home / "copy") == ["file"]


def test_a_link_that_is_moved_each_night(confined, home):
    receipt = confined.ran(shell="ln -sfn backup-$$ ~/latest", permissions={"write": ["~/latest"]})
    succeeded(repaired(confined, receipt, "--allow-write", home / "latest*"))
    first = os.readlink(home / "latest")
    succeeded(confined.run())
    assert os.readlink(home / "latest") != first


def test_a_sensor_in_sys(confined):
    path = "/sys/devices/virtual/net/lo/mtu"
    receipt = confined.ran(shell="cat /sys/class/net/lo/mtu || true")
    assert succeeded(repaired(confined, receipt, "--allow-read", path)).isdigit()
