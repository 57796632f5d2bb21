"""Where srt differs from the other sandboxes. The tests in the folder above run on it too."""

import errno
import json
import os
import socket
import threading
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest

from remit.model.outcome import Reason
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.choose import SandboxUnavailable, choose_sandbox
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.srt import wrapped
from remit.sandbox.srt.runtime import PACKAGE, VERSION
from tests.sandbox.world import ROOT, python
from tests.support.web import Website


def caveats(world, **grant):
    return " ".join(choose_sandbox("srt").caveats(PathRules(world.confinement(**grant))))


def test_the_tests_and_the_manual_name_the_version_that_remit_takes():
    assert json.loads((ROOT / "tests/engines/acp/package.json").read_text())["dependencies"][PACKAGE] == VERSION
    assert f"{PACKAGE}@{VERSION}" in (ROOT / "docs/sandbox.md").read_text()


@pytest.mark.parametrize(
    ("about", "message"), [({"name": "subtitles"}, "is not installed"), ({"name": PACKAGE}, "is at 9.0.0")]
)
def test_another_program_or_version_is_refused_with_the_fix(world, monkeypatch, about, message):
    world.write("package/package.json", json.dumps(about | {"version": "9.0.0"}))
    for name in ("srt", "node"):
        world.write(f"package/bin/{name}", mode=0o755)
    monkeypatch.setenv("PATH", str(world / "package/bin"))
    with pytest.raises(SandboxUnavailable, match=f"{message}.*npm install -g {PACKAGE}@{VERSION}"):
        choose_sandbox.__wrapped__("srt")


@pytest.mark.parametrize("name", ["ou[t]", "o*/ut", "ou?", "a\nb", "caf\udce9"])
def test_a_path_that_it_would_misread_is_refused(world, srt, name):
    (world / name).mkdir(parents=True)
    result = world.run(srt, "echo ran", write=[name])
    assert (result.reason, result.output) == (Reason.SANDBOX_UNAVAILABLE, "")
    assert "Rename it" in result.detail


def test_odd_words_arrive_as_they_are(world, srt):
    folder, words = 'it\'s a "$(folder)" é', ["", "a b", "'\"\\\n", "$A0 ${V0} #", "-i"]
    tool = world.write(f"{folder}/a=b", '#!/bin/sh\nprintf "<%s>" "$@" "$ODD" "$UID" "$PWD"', 0o755)
    result = world.run(srt, (str(tool), *words), workspace=folder, env={"ODD": " '\\_${V1}\n#", "UID": "5"})
    assert result.output == "".join(f"<{each}>" for each in (*words, " '\\_${V1}\n#", "5", world / folder))


def test_a_write_path_that_holds_remits_home_is_given_entry_by_entry(world, srt):
    world.put_remit_home("out/data/remit")
    world.write("out/fil[e]")
    assert f"directly in {world / 'out'} or {world / 'out/data'}," in caveats(world, write=["out"])
    assert "fil[e]" in caveats(world, write=["out"])
    world.write("home/diar[y]", "read")
    assert world.run(srt, "cat $W/home/diar?y?", read=["home"]).output == "read"
    script = "for name in file folder/new new data/new 'fil[e]'; do (echo > $name) 2> /dev/null && echo $name; done"
    assert world.run(srt, script, workspace="out", write=["out"]).output.split() == ["file", "folder/new"]


def test_review_warns_that_a_refusal_protects_no_files(world, srt):
    assert ["goes on after a refusal" in caveats(world, write=paths) for paths in (["out"], [])] == [True, False]


def test_its_own_code_is_read_only(world, srt):
    prelude = f"type(sandbox._runtime).code_paths = ({str(world / 'out/folder')!r},)"
    result = world.run(srt, "echo > new; echo > folder/file", workspace="out", write=["out"], prelude=prelude)
    assert "folder/file: Read-only" in result.output
    assert "srt's own code" in world.run(srt, "true", write=["out/folder/file"], prelude=prelude).detail


def test_even_any_host_is_reached_only_through_the_proxy(world, srt):
    assert "Only programs that use HTTP_PROXY" in caveats(world, network=True)
    with Website() as site:
        url = f"http://127.0.0.1:{site.port}/"
        result = world.run(srt, f"curl -fs {url}; curl -fs --noproxy '*' {url}", network=True)
    assert (result.code, result.output) == (7, "hello")


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_no_socket_gets_out(world, srt, kind):
    with socket.socket(type=kind) as listener:
        listener.bind(("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        source = (
            f"import socket; s = socket.socket(type={int(kind)}); s.connect({listener.getsockname()}); s.send(b'.')"
        )
        assert [world.run(where, python(source)).code for where in (srt, None)] == [1, 0]


def test_the_relays_which_have_no_filter_are_out_of_reach(world, srt):
    script = """for process in $(seq -f /proc/%g $$); do
        read name < $process/comm || continue
        if (exec 3<> $process/mem) || cat $process/root$W/outside/file; then echo $name open; else echo $name closed; fi
    done 2> /dev/null"""
    assert set(world.run(srt, script).output.splitlines()) == {"bwrap closed", "socat closed", "sh open"}


def test_what_rests_on_seeing_each_call_is_refused(world, srt):
    def check(*, coding=False, **keys):
        plain = world.confinement(write=["out"])
        authority = replace(plain.authority, permissions=replace(plain.authority.permissions, **keys))
        choose_sandbox(srt).check(replace(plain, authority=authority, has_coding_agent=coding))

    check(tools=("shell",), delete=True)
    check(tools=("shell",), write=())
    check(tools=("write_file",))
    with pytest.raises(SandboxUnavailable, match="delete: true"):
        check(tools=("shell",))
    with pytest.raises(SandboxUnavailable, match="delete: true"):
        check(coding=True)
    check(coding=True, delete=True)
    check(coding=True, write=())


@pytest.mark.parametrize("folder", ["/proc", "/dev", "/sys", "/tmp", "/var", "$W", "$W/home", "$W/outside", "$REMIT"])
def test_a_folder_is_listed_whole_or_not_at_all(world, srt, folder):
    result = world.run(srt, f"cd {folder}; echo entered; ls", read=["home/folder", "outside/file"])
    assert (result.code, result.output.split()[0], "Permission denied" in result.output) == (2, "entered", True)


def test_the_root_and_a_granted_home_are_listed_whole(world, srt):
    (world / "home/.link").symlink_to("file")
    script = "ls -A / $W/home; df --output=size /"
    assert world.run(srt, script, read=["home"]).output == world.run(None, script).output


def test_what_is_withheld_is_there_and_refuses_to_open(world, srt):
    facts = "cd $W/outside; stat -c '%n %F %s %Y' file; test -d folder; test ! -e absent; test -d /proc/$OTHER"
    grant = {"read": ["outside/granted"], "env": {"OTHER": str(os.getpid())}}
    world.write("outside/granted")
    if os.getpid() <= 4096:  # an id that the run may have for its own
        grant["env"]["OTHER"] = "1"
    result = world.run(srt, facts, **grant)
    assert (result.code, result.output) == (0, world.run(None, facts, **grant).output)
    for path in ("outside/file", "outside/folder/file", "home/.profile", "home/.hidden/file"):
        assert world.run(srt, f"cat $W/{path}", **grant).output.endswith("Permission denied\n")


def test_a_run_has_its_own_entries_in_proc_and_its_devices(world, srt):
    source = """import os, pty
print(open(f"/proc/{os.getpid()}/comm").read() == open("/proc/self/comm").read(), len(os.listdir("/dev/fd")) > 2)
print(os.isatty(pty.openpty()[1]), len(open("/dev/urandom", "rb").read(1)), "MemTotal" in open("/proc/meminfo").read())
"""
    assert world.run(srt, python(source)).output == "True True\nTrue 1 True\n"


def test_a_folder_with_too_many_entries_to_show_cannot_be_listed(world, srt):
    prelude = "import remit.sandbox.srt.masks as masks; masks.MAX_ENTRIES = 2"
    result = world.run(srt, "cat $W/home/file; ls $W/home", read=["home"], prelude=prelude)
    assert (result.output[:4], result.output.endswith("Permission denied\n")) == ("home", True)


def test_the_proxy_listener_pauses_while_descriptors_have_run_out(world, monkeypatch):
    class Starved(socket.socket):
        def accept(self):
            if not pauses:
                raise OSError(errno.EMFILE, "Too many open files")
            return super().accept()

    pauses, used = [], threading.Event()
    monkeypatch.setattr("remit.sandbox.connections.time", SimpleNamespace(sleep=pauses.append))
    with ExitStack() as cleanup:
        listener = wrapped.ProxyListener(AccessRecorder(PathRules(world.confinement())), cleanup)
        address = listener.open(Starved(fileno=socket.create_server(("127.0.0.1", 0)).detach()), used.set)
        cleanup.enter_context(socket.create_connection(address))
        assert used.wait(30)
    assert len(pauses) == 1
