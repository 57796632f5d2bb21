"""The profile that the real srt writes for macOS, read by Seatbelt's rule that the last match wins. No Mac is asked."""

import json
import os
import re
from contextlib import closing
from dataclasses import replace

import pytest

from remit.agents.choice import find_agent_program
from remit.engines.acp.listeners import LoopbackListeners
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.choose import SandboxUnavailable
from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.processes.child import Launch, LoopbackAccess
from remit.sandbox.srt.macos import MacOSBackend
from remit.sandbox.srt.rules import SrtRules
from remit.sandbox.srt.runtime import SrtRuntime
from remit.sandbox.srt.sandbox import SrtSandbox

PORT = 50_000
GRANTS = {
    "nothing": {},
    "nested": {"read": ["out", "outside/file"], "write": ["out/folder"]},
    "a home to read": {"read": ["home", "home/.hidden"]},
    "a home to write": {"write": ["home", "home/.hidden/file"]},
    "above the home": {"write": ["."]},
    "the machine": {"read": ["/"], "write": ["out"]},
}


def with_sockets(confinement, sockets):
    authority = confinement.authority
    permissions = replace(authority.permissions, sockets=tuple(map(str, sockets)))
    return replace(confinement, authority=replace(authority, permissions=permissions))


class Profile:
    def __init__(self, world, sockets=(), loopback=None, **grant):
        confinement = replace(with_sockets(world.confinement(**grant), sockets), has_coding_agent=bool(loopback))
        self.path_rules, runtime, loopback = PathRules(confinement), SrtRuntime.find(), loopback or LoopbackAccess()
        self.rules = SrtRules(self.path_rules, (*runtime.code_paths, str(world / "outside/folder")))
        argv = MacOSBackend(runtime).command_line("true", self.rules, PORT, [str(world / "link/file")], loopback)
        stack = [[]]
        for token in re.findall(r'"(?:\\.|[^"\\])*"|;.*|[()]|[^\s()]+', argv[argv.index("-p") + 1]):
            if token == "(":
                stack.append([])
            elif token == ")":
                stack[-2].append(stack.pop())
            elif token[0] != ";":
                stack[-1].append(json.loads(token) if token[0] == '"' else token)
        self.forms = stack[0]

    def allows(self, operation, path):
        """A rule for the very operation comes before one for its family."""
        for name in (operation, f"{operation.rpartition('-')[0]}*"):
            for verdict, *rest in reversed(self.forms):
                filters = [each for each in rest if isinstance(each, list) and each[0] != "with"]
                if name in rest and (not filters or any(matches(each, str(path)) for each in filters)):
                    return verdict == "allow"
        return False


def matches(form, path):
    kind, *given = form
    return {
        "literal": lambda: path == given[0],
        "subpath": lambda: f"{path}/".startswith(f"{given[0].rstrip('/')}/"),
        "global-name": lambda: path == given[0],
        "regex": lambda: re.search(given[0], path),
        "require-all": lambda: all(matches(each, path) for each in given),
        "require-not": lambda: not matches(given[0], path),
        "vnode-type": lambda: path == "/dev/null",
    }[kind]()


@pytest.fixture
def world(world, srt):
    world.put_remit_home("home/Library/Application Support (1)/remit")
    (world / "link").symlink_to("outside")
    return world


@pytest.mark.parametrize("grant", GRANTS)
def test_it_allows_what_the_grant_does_and_no_more(world, grant):
    profile = Profile(world, **GRANTS[grant])
    present = [path for path in world.root.rglob("*") if not path.is_symlink()]
    to_come = [folder / name for folder in present if folder.is_dir() for name in ("new", ".new", ".git/config")]
    for path in (*present, *to_come):
        access = profile.path_rules.access(str(path))
        assert profile.allows("file-read-data", path) == (access >= Access.READ), path
        assert profile.allows("file-read-metadata", path), f"{path} would seem absent"
        holder = str(next(each for each in (path, *path.parents) if each.exists()))
        withheld = holder in profile.rules.split or path.is_relative_to(world / "outside/folder")
        assert profile.allows("file-write-data", path) == (access is Access.WRITE and not withheld), path
        for operation in ("file-write-create", "file-write-unlink"):
            stays = str(path) in profile.rules.writable
            assert profile.allows(operation, path) == (access is Access.WRITE and not withheld and not stays), path
    for path in ("/tmp/claude/file", "/private/tmp/claude/file", "/dev/disk0"):
        assert not profile.allows("file-write-data", path)
    for path in (f"/System/Volumes/Data{world.remit_home}/remit.db", "/dev/disk0"):
        assert not profile.allows("file-read-data", path)
    assert all(profile.allows("file-read-data", path) for path in ("/usr/bin/env", "/dev/null", world / "link"))


def network_rules(profile, kind):
    return {
        (form[1], str(form[2][2]))
        for form in profile.forms
        if str(form[1]).startswith("network") and form[2][1] == kind
    }


def test_the_proxys_port_is_all_of_the_network_even_with_any(world):
    profile = Profile(world, network=True)
    assert {form[2][1] for form in profile.forms if str(form[1]).startswith("network")} == {"ip", "unix-socket"}
    assert network_rules(profile, "ip") == {
        (f"network-{way}", f"localhost:{PORT}") for way in ("bind", "inbound", "outbound")
    }


@pytest.mark.parametrize("own_port", [0, 50_003])
def test_a_coding_agent_gets_the_ports_of_its_services_and_its_own_and_no_others(world, own_port):
    profile = Profile(world, loopback=LoopbackAccess(dict.fromkeys((50_001, 50_002)), own_port=own_port))
    both_ways = filter(None, (PORT, own_port))
    assert network_rules(profile, "ip") == {
        *(("network-outbound", f"localhost:{port}") for port in (50_001, 50_002)),
        *((f"network-{way}", f"localhost:{port}") for port in both_ways for way in ("bind", "inbound", "outbound")),
    }


@pytest.mark.parametrize("is_coding_agent", [False, True])
def test_the_keychain_the_name_server_and_other_apps_are_closed(world, is_coding_agent):
    profile = Profile(world, loopback=LoopbackAccess() if is_coding_agent else None)
    for service in ("SecurityServer", "securityd.xpc", "secd", "dnssd.service", "coreservices.appleevents"):
        assert not profile.allows("mach-lookup", f"com.apple.{service}"), service
    assert not any(profile.allows(operation, "") for operation in ("lsopen", "job-creation", "appleevent-send"))
    assert "mDNSResponder" not in str(profile.forms)
    assert profile.allows("mach-lookup", "com.apple.system.opendirectoryd.libinfo")
    assert profile.allows("mach-lookup", "com.apple.SystemConfiguration.configd") == is_coding_agent


def test_its_services_listen_once_a_command_starts(world, monkeypatch):
    write_command_line, sandbox = MacOSBackend.command_line, SrtSandbox(runtime := SrtRuntime.find())
    monkeypatch.setattr(sandbox, "_backend", MacOSBackend(runtime))
    # Without sandbox-exec and its profile.
    monkeypatch.setattr(MacOSBackend, "command_line", lambda *given: ["env", *write_command_line(*given)[-3:]])

    def answer(connection):
        with connection:
            connection.sendall(b"served")

    with closing(LoopbackListeners(listen=False)) as listeners, open(world / "printed", "wb") as output:
        argv = ("/bin/bash", "-c", f"cat < /dev/tcp/127.0.0.1/{listeners.open(answer)}")
        loopback = LoopbackAccess(listeners.services, listen_on_host=listeners.listen)
        launch = Launch(argv[0], argv, {"PATH": os.defpath}, "/", 0, output.fileno(), loopback=loopback)
        for _ in ("the agent's start", "its restart after a failed check"):
            with closing(sandbox.start(launch, AccessRecorder(PathRules(world.confinement())))) as child:
                os.waitpid(child.pid, 0)
    assert (world / "printed").read_text() == "served" * 2


def test_an_agent_that_listens_must_be_told_its_port(world):
    def check(program):
        plain = world.confinement()
        confinement = replace(plain, authority=replace(plain.authority, agent=program))
        MacOSBackend(SrtRuntime.find()).check(SrtRules(PathRules(confinement), ()))

    check(opencode := find_agent_program("opencode", {}))
    with pytest.raises(SandboxUnavailable, match=r"Pass it \{\{port\}\} under \[agents.opencode\]"):
        check(replace(opencode, command=("opencode", "acp")))


@pytest.mark.parametrize("granted", [[], ["outside/database.sock"]])
def test_its_sockets_are_those_that_are_granted_and_those_in_its_own_folders(world, granted):
    sockets = [world / name for name in granted]
    assert network_rules(Profile(world, sockets), "unix-socket") == {
        (f"network-{way}", str(["subpath", str(path)]))
        for way in ("bind", "outbound")
        for path in (*sockets, world.private)
    }


@pytest.mark.parametrize("name", ["@bus", "/run/a[1].sock"])
def test_a_socket_that_it_has_no_rule_for_is_refused(world, name):
    with pytest.raises(SandboxUnavailable, match="cannot grant the socket"):
        MacOSBackend(SrtRuntime.find()).check(SrtRules(PathRules(with_sockets(world.confinement(), [name])), ()))


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_every_port_of_this_machine_is_refused_since_proxies_listen_there(world, host):
    system = MacOSBackend(SrtRuntime.find())
    system.check(SrtRules(PathRules(world.confinement(network=[f"{host}:8080"])), ()))
    with pytest.raises(SandboxUnavailable, match="Name the port"):
        system.check(SrtRules(PathRules(world.confinement(network=[host])), ()))
