"""What ordinary programs need, a run has with no grant. Where a sandbox cannot make it private, there is a repair."""

import os
import socket
import time

import pytest

from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from remit.runfiles import task_temp
from remit.runfiles.task_temp import TaskTemp
from tests.runner.receipts import PYTHON, python, refused, repaired, succeeded, write
from tests.support.programs import need_program

on_bubblewrap = pytest.mark.parametrize("sandbox_name", ["bubblewrap"])
on_landlock = pytest.mark.parametrize("sandbox_name", ["landlock"])

SERVE_AND_FETCH = """
import http.server, threading, urllib.request
server = http.server.ThreadingHTTPServer(({host!r}, {port}), http.server.SimpleHTTPRequestHandler)
server.RequestHandlerClass.log_message = lambda *_: None
threading.Thread(target=server.serve_forever, daemon=True).start()
for name in ("127.0.0.1", "localhost"):
    print(urllib.request.urlopen(f"http://{{name}}:{{server.server_port}}/file").read().decode())
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_multiprocessing(confined, anywhere, method):
    source = f"""import multiprocessing
from multiprocessing.shared_memory import SharedMemory
if __name__ == "__main__":
    context = multiprocessing.get_context("{method}")
    with context.Pool(2) as pool, context.Manager() as manager:
        memory = SharedMemory(create=True, size=10)
        (again := SharedMemory(memory.name)).buf[0] = 7
        print(pool.map(abs, [-1, -2]), manager.list([3])[0], memory.buf[0])
        memory.unlink()
"""
    write(confined.work / "job.py", source)
    assert succeeded(confined.ran(shell=f"{PYTHON} job.py")) == "[1, 2] 3 7"


@pytest.mark.parametrize("network", [[], "any"])
@pytest.mark.parametrize("place", ["$TMPDIR/tool-1000/a-folder-with-quite-a-long-name/123456.pipe", "out/socket"])
def test_a_unix_socket_in_its_own_folders(confined, anywhere, place, network):
    source = """import os, socket, sys
os.makedirs(os.path.dirname(sys.argv[1]), exist_ok=True)
server = socket.socket(socket.AF_UNIX); server.bind(sys.argv[1]); server.listen()
client = socket.socket(socket.AF_UNIX); client.connect(server.getsockname()); client.send(b"hello")
print(server.accept()[0].recv(5).decode())"""
    receipt = confined.ran(shell=f"{python(source)} {place}", permissions={"write": ["out"], "network": network})
    assert succeeded(receipt) == "hello"


def test_an_ssh_agent_of_its_own(confined):
    need_program("ssh-agent")
    script = """eval "$(ssh-agent)" > /dev/null; ssh-keygen -qN '' -C own -f "$TMPDIR/key"; ssh-add -q "$TMPDIR/key"
        ssh-add -l"""
    assert " own " in succeeded(confined.ran(shell=script))


def test_a_pseudo_terminal(confined):
    need_program("script")
    source = "import os, pty; ours, its = pty.openpty(); os.write(its, b'a\\n'); print(os.read(ours, 9))"
    assert succeeded(confined.ran(shell=python(source))) == r"b'a\r\n'"
    assert succeeded(confined.ran(shell="script -qec 'test -t 1 && echo yes > /dev/tty' /dev/null")) == "yes"


def test_system_v_memory(confined):
    source = (
        "shmwrite($id = shmget(4711, 8, 01600), 'hi', 0, 2) or die $!; shmread(shmget(4711, 8, 0), $_, 0, 2); print"
    )
    assert succeeded(confined.ran(shell=[need_program("perl"), "-e", source])) == "hi"
    assert " 4711 " not in open("/proc/sysvipc/shm").read()  # noqa: SIM115


def test_a_file_with_no_name_in_tmp(confined, anywhere):
    source = "import tempfile; file = tempfile.TemporaryFile(dir='/tmp'); print(file.write(b'abc'))"
    assert succeeded(confined.ran(shell=python(source))) == "3"


@on_bubblewrap
@pytest.mark.parametrize("host", ["127.0.0.1", ""])
def test_a_run_listens_on_a_loopback_of_its_own(confined, host):
    write(confined.work / "file", "own")
    with socket.create_server(("127.0.0.1", 0)) as machines:
        source = SERVE_AND_FETCH.format(host=host, port=machines.getsockname()[1])
        assert succeeded(confined.ran(shell=python(source))) == "own\nown"


@on_landlock
@pytest.mark.parametrize("is_fixed", [True, False])
def test_listening_on_the_machines_loopback_needs_its_port(confined, is_fixed):
    write(confined.work / "file", "own")
    port = free_port() if is_fixed else 0
    receipt = confined.ran(shell=python(SERVE_AND_FETCH.format(host="", port=port)))
    assert [kind for kind, _ in refused(receipt)] == ["listen"]
    assert succeeded(repaired(confined, receipt, "--allow-listen", port)) == "own\nown"


def test_a_script_can_wait_for_its_own_server(confined, sandbox_name):
    need_program("curl")
    write(confined.work / "file", "own")
    port = free_port()
    script = f"""
        (sleep 0.2; exec {PYTHON} -m http.server {port} > /dev/null 2>&1) &
        until curl -fs localhost:{port}/file; do sleep 0.1; done
    """
    listen = [port] if sandbox_name == "landlock" else []
    assert succeeded(confined.ran(shell=script, permissions={"listen": listen}, timeout="60s")) == "own"


def test_a_port_can_be_found_free_and_then_used(confined, sandbox_name):
    source = """import socket
with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0)); address = probe.getsockname()
assert socket.socket().connect_ex(address) == 111
server = socket.socket(); server.bind(address); server.listen(); socket.create_connection(address); print("ok")"""
    listen = [0] if sandbox_name == "landlock" else []
    assert succeeded(confined.ran(shell=python(source), permissions={"listen": listen})) == "ok"


@on_bubblewrap
@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm"])
def test_tmp_is_the_tasks_own_and_lasts(confined, anywhere, in_tmp, folder):
    path = f"{folder}/{in_tmp.name}"
    script = (
        f"mkdir -p {path}.d; echo x >> {path}.d/log; mv {path}.d/log {path}; cp {path} {path}.d/log; wc -l < {path}"
    )
    assert succeeded(confined.ran(shell=script)) == "1"
    assert succeeded(confined.run()) == "2"
    confined.approved("other", confined=True, shell=script)
    assert succeeded(confined.run("other")) == "1"
    assert not os.path.exists(path)


@on_bubblewrap
def test_a_run_by_hand_is_told_that_others_will_not_find_what_it_left_in_tmp(confined, in_tmp):
    assert confined.ran(shell=f"echo $$ > {in_tmp}.pid")["warnings"] == []
    assert f"It left {in_tmp}.csv in its own /tmp" in confined.ran(shell=f"seq 100 > {in_tmp}.csv")["warnings"][0]
    receipt = confined.ran(shell=f"mkdir {in_tmp}-drop; seq 100 > {in_tmp}-drop/a")
    assert f"It left {in_tmp}-drop in its own /tmp" in receipt["warnings"][0]


def test_review_says_whose_tmp_it_is(confined, sandbox_name):
    def says_so(**keys):
        confined.apply(job={"shell": "true", **keys})
        [review] = build_reviews(confined.session, make_offers(confined.session, ["job"], GrantTerms()))
        return any("its own /tmp" in line and "10 days" in line for line in review.allowed["write"])

    assert says_so() is (sandbox_name == "bubblewrap")
    assert not says_so(permissions={"write": ["/tmp"]})


@on_bubblewrap
def test_a_lock_in_tmp_keeps_out_the_tasks_other_run(confined, anywhere, in_tmp):
    script = f"flock -n {in_tmp}.lock sh -c 'touch out/$REMIT_RUN_ID; until [ -e out/go ]; do sleep 0.05; done'"
    keys = {"overlap": "allow", "concurrency": 2, "timeout": "60s", "permissions": {"write": ["out"]}}
    confined.approved(confined=True, shell=f"{script} || touch out/go", **keys)
    confined.fire(), confined.fire()
    assert confined.tick().succeeded == 2
    assert len(os.listdir(confined.work / "out")) == 2


@on_bubblewrap
def test_a_granted_path_under_tmp_is_the_real_one(confined, anywhere, in_tmp):
    state = write(in_tmp.with_suffix(".state"), "old")
    script = f"""
        echo a > {in_tmp}/file; echo own > {in_tmp}.own; cat {state}
        rm {state}; test ! -e {state}; echo new > {state}; test -s {state}; cp {state} {in_tmp}/copy
    """
    assert succeeded(confined.ran(shell=script, permissions={"write": [str(in_tmp), str(state)]})) == "old"
    assert [each.read_text() for each in (in_tmp / "file", state, in_tmp / "copy")] == ["a\n", "new\n", "new\n"]
    assert not in_tmp.with_suffix(".own").exists()


@pytest.mark.parametrize(
    ("script", "option", "suffix"),
    [
        ("if [ -f {0}.flag ]; then cat {0}.flag; fi", "--allow-read", ".flag"),
        ("flock -n {0}.flag cat {0}.flag", "--allow-write", ".flag"),
        ("for each in {0}.fl*; do cat $each 2> /dev/null || :; done", "--allow-write", ".fl*"),
        (python("import glob; [print(open(x).read()) for x in glob.glob('{0}.fl*')]"), "--allow-write", ".fl*"),
        ("mkdir -p {0}; touch {0}/new; cat {0}/file", "--allow-write", ""),
    ],
)
def test_the_machines_files_in_tmp_do_not_seem_absent(confined, anywhere, in_tmp, script, option, suffix):
    write(in_tmp.with_suffix(".flag"), "real")
    write(in_tmp / "file", "real")
    receipt = confined.ran(shell=script.format(in_tmp))
    assert succeeded(repaired(confined, receipt, option, f"{in_tmp}{suffix}")) == "real"


@on_landlock
@pytest.mark.parametrize(
    ("script", "suffix"),
    [
        ("echo x > {0}.out; cat {0}.out; rm {0}.out", ".out"),
        ("echo x > {0}.$$$$; cat {0}.$$$$; rm {0}.$$$$", ".*"),
        ("mkdir {0}; echo x > {0}/file; cat {0}/file; rm -r {0}", ""),
    ],
)
def test_with_no_namespaces_tmp_is_granted_by_the_name(confined, in_tmp, script, suffix):
    receipt = confined.ran(shell=script.format(in_tmp))
    assert succeeded(repaired(confined, receipt, "--allow-write", f"{in_tmp}{suffix}")) == "x"
    assert succeeded(confined.run()) == "x"


@on_landlock
def test_with_no_namespaces_a_random_name_in_tmp_is_granted_by_its_start(confined):
    receipt = confined.ran(shell="d=$(mktemp -d /tmp/remitjob.XXXXXX); cd $d; echo x > file; cat file; rm -r $d")
    assert succeeded(repaired(confined, receipt, "--allow-write", "/tmp/remitjob.*")) == "x"


def test_what_has_lain_untouched_for_ten_days_ages_out(tmp_path):
    (own := TaskTemp(str(tmp_path))).open()
    os.utime(moved_in := write(tmp_path / "tmp/folder/file"), (0, 0))
    own.remove_old_files(time.time() + 11 * 86400)
    assert moved_in.exists(), "a run is using it"
    own.close()
    own.remove_old_files(time.time() + 9 * 86400)
    assert moved_in.exists()
    own.remove_old_files(time.time() + 11 * 86400)
    assert os.listdir(own.temp) == []


def test_the_cache_is_emptied_once_it_is_too_large(tmp_path, monkeypatch):
    monkeypatch.setattr(task_temp, "CACHE_BYTES", 100_000)
    for size, is_kept in ((50_000, True), (150_000, False)):
        (own := TaskTemp(str(tmp_path))).open()
        file = write(tmp_path / "cache/tool/file", "x" * size)
        own.close()
        assert file.exists() is is_kept


@pytest.mark.parametrize(("forks", "counts"), [(False, ["1", "2"]), (True, ["1", "1"])])
def test_the_cache_lasts_unless_the_task_takes_forks(confined, home, forks, counts):
    script = 'echo >> "$XDG_CACHE_HOME/runs"; wc -l < "$XDG_CACHE_HOME/runs"'
    first = confined.ran(shell=script, github={"events": ["pull_request.opened"], "forks": forks})
    assert [succeeded(first), succeeded(confined.run())] == counts
    assert os.listdir(home) == []


def test_a_granted_cache_is_found_where_tools_look(confined, home):
    write(home / ".cache/models/weights", "granted")
    script = 'cat "${XDG_CACHE_HOME:-$HOME/.cache}/models/weights"'
    assert succeeded(confined.ran(shell=script, permissions={"read": ["~/.cache/models"]})) == "granted"
    assert succeeded(confined.ran(shell=script, permissions={"write": ["~/.cache"]})) == "granted"


def test_java_starts_quietly(confined, anywhere):
    write(confined.work / "A.java", 'class A { public static void main(String[] a) { System.out.println("hi"); } }')
    assert succeeded(confined.ran(shell=f"{need_program('java')} A.java")) == "hi"


def test_headless_chromium(confined, anywhere):
    write(confined.work / "page.html", "<script>document.write(6 * 7)</script>")
    quiet = "--disable-background-networking --disable-component-update --disable-sync --no-first-run"
    script = f"{need_program('chromium')} --headless --no-sandbox {quiet} --dump-dom page.html 2> /dev/null"
    receipt = confined.ran(shell=script, timeout="100s")
    assert (receipt["status"], "<body>42" in receipt["summary"]) == ("succeeded", True), receipt["refusals"]
