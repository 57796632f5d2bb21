"""sandbox-runtime on macOS, where it writes a Seatbelt profile. This has never been run on a Mac."""

import os
import re
import socket
from collections.abc import Iterable
from contextlib import ExitStack

from remit.model.access.hosts import allows_host
from remit.model.access.sockets import ABSTRACT
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.paths import within, within_any
from remit.sandbox.policy.system import DEVICES
from remit.sandbox.policy.variables import LOOPBACK
from remit.sandbox.port import SandboxUnavailable
from remit.sandbox.processes.child import Launch, spawn
from remit.sandbox.srt.rules import Rules, cannot_grant, is_speakable
from remit.sandbox.srt.runtime import Runtime
from remit.sandbox.srt.wrapped import ProxyListener, Wrapped, launcher

_DEVICES = (*DEVICES, "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/dtracehelper")
_SECOND_NAME = "/System/Volumes/Data"
"""Every file of the user's can be reached below this too."""
_PIN = ".remit-pin"
_LAST_PLAIN_CHARACTER = re.compile(r"([A-Za-z0-9])([^A-Za-z0-9]*)$")
_SOME_PORTS = (1, 65535)
_SHOW_WHAT_EXISTS = "\n(allow file-read-metadata)"
"""srt allows this only for folders, so `test -e` would take a closed file to be absent."""


class MacOS:
    caveats = (
        "Confinement on macOS is untested, beyond the trial that Remit has just made here.",
        "srt lets a run read apps' preferences, list processes, share POSIX memory with other programs, and call some "
        "of the system's services, among them the keychain's.",
        "A process that leaves its session, its parent and its environment at once can outlive the run, still "
        "confined. Compressed memory and files that have no name count against no limit.",
    )
    has_own_shared_memory = False

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def check(self, rules: Rules) -> None:
        permissions = rules.reach.confinement.authority.permissions
        for name in permissions.sockets:
            if name.startswith(ABSTRACT) or not is_speakable(name):
                raise cannot_grant(f"the socket {name!a}", "Name a socket by a path with no *, ?, [ or ]")
        for host in () if permissions.any_host else (LOOPBACK, "localhost"):
            if all(allows_host(permissions.network, host, port) for port in _SOME_PORTS):
                raise SandboxUnavailable(
                    f"Under srt, every port of {host} would take in the proxies of other runs. Name the port."
                )

    def start(self, launch: Launch, rules: Rules, door: ProxyListener, cleanup: ExitStack) -> Wrapped:
        port = door.open(socket.create_server((LOOPBACK, 0)))[1]
        script, variables = launcher(launch, port, any_host=door.any_host)
        argv = self.command_line(script, rules, port, launch.used_paths)
        return Wrapped(
            launch, ["/usr/bin/env", *argv[1:]], variables, cleanup, lambda it: spawn(it, keep=[launch.output])
        )

    def command_line(self, script: str, rules: Rules, port: int, used_paths: Iterable[str]) -> list[str]:
        links = [link for link in rules.links(used_paths) if rules.reach.access(link) < Access.READ]
        readable = [*rules.readable, *_DEVICES, *filter(is_speakable, links)]
        # A plain ban inside an open folder would also close whatever is open inside it. A pattern spares that.
        closed = [
            _as_pattern(path) if path != "/" and any(within(each, path) for each in readable) else path
            for path in (*rules.closed, _SECOND_NAME)
        ]
        # A ban keeps the folders above it in place. Without one, a write path could be swapped for a link.
        pins = [os.path.join(path, _PIN) for path in rules.writable if not within_any(path, rules.read_only)]
        confinement = rules.reach.confinement
        sockets = [*confinement.authority.permissions.sockets, *map(os.path.realpath, confinement.private)]
        parameters = {
            "allowUnixSockets": sockets,
            "httpProxyPort": port,
            "readConfig": {
                "denyOnly": [*closed, *(os.path.join(home, ".*") for home in rules.homes)],
                "allowWithinDeny": readable,
            },
            "writeConfig": {"allowOnly": [*rules.writable, *_DEVICES], "denyWithinAllow": [*rules.read_only, *pins]},
        }
        argv = self._runtime.wrap("MacOS", script, parameters)
        argv[argv.index("-p") + 1] += _SHOW_WHAT_EXISTS
        return argv


def _as_pattern(path: str) -> str:
    """One that matches only this path."""
    return _LAST_PLAIN_CHARACTER.sub(r"[\1]\2", path)
