"""The profile that the real srt writes for macOS, read by Seatbelt's rule that the last match wins. No Mac is asked."""

import json
import re
from dataclasses import replace

import pytest

from remit.sandbox.choose import SandboxUnavailable
from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.srt.macos import MacOSBackend
from remit.sandbox.srt.rules import SrtRules
from remit.sandbox.srt.runtime import SrtRuntime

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
    def __init__(self, world, sockets=(), **grant):
        self.path_rules, runtime = PathRules(with_sockets(world.confinement(**grant), sockets)), SrtRuntime.find()
        self.rules = SrtRules(self.path_rules, (*runtime.code_paths, str(world / "outside/folder")))
        argv = MacOSBackend(runtime).command_line("true", self.rules, PORT, [str(world / "link/file")])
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
