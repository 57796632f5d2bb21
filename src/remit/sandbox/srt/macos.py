"""Runs a command under sandbox-runtime on macOS, where srt writes a Seatbelt profile. This has never run on a Mac."""

import os
import re
import socket
from collections.abc import Iterable
from contextlib import ExitStack

from remit.model.access.hosts import allows_host
from remit.model.access.sockets import ABSTRACT
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.paths import is_within, is_within_any
from remit.sandbox.policy.system import DEVICES
from remit.sandbox.policy.variables import LOOPBACK
from remit.sandbox.port import SandboxUnavailable
from remit.sandbox.processes.child import Launch, LoopbackAccess, spawn
from remit.sandbox.srt.rules import SrtRules, cannot_grant_error, is_expressible
from remit.sandbox.srt.runtime import SrtRuntime
from remit.sandbox.srt.wrapped import ProxyListener, WrappedProcess, build_launcher

_DEVICES = (*DEVICES, "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/dtracehelper")
_DATA_VOLUME = "/System/Volumes/Data"
"""Every file of the user's has a second path below this."""
_PIN = ".remit-pin"
"""The name of a file that need not exist. A ban on writing it keeps its folder from being renamed."""
_LAST_PLAIN_CHARACTER = re.compile(r"([A-Za-z0-9])([^A-Za-z0-9]*)$")
_SOME_PORTS = (1, 65535)
_ALLOW_METADATA = "\n(allow file-read-metadata)"
"""srt allows this only for folders, so `test -e` would take a closed file to be absent."""
_DENY_KEYCHAIN = '\n(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc"))'
"""srt allows these two services, which hand out the logins that other programs have stored."""
_NETWORK_SETTINGS = "com.apple.SystemConfiguration.configd"
"""Codex asks this service for the system's proxy settings as it starts, and crashes if it is refused."""


class MacOSBackend:
    """The part of the srt sandbox that is particular to macOS."""

    caveats = (
        "Confinement on macOS is untested, beyond the trial that Remit has just made here.",
        "srt lets a run read apps' preferences, list processes, share POSIX memory with other programs, and call some "
        "of the system's services, though not the keychain's.",
        "A process that leaves its session, its parent and its environment at once can outlive the run, still "
        "confined. Compressed memory and files that have no name count against no limit.",
    )
    has_own_shared_memory = False

    def __init__(self, runtime: SrtRuntime) -> None:
        self._runtime = runtime

    def check(self, rules: SrtRules) -> None:
        """Raise SandboxUnavailable for a grant that srt cannot enforce on macOS."""
        permissions = rules.path_rules.confinement.authority.permissions
        if (agent := rules.path_rules.confinement.authority.agent) and agent.listens and not agent.is_told_its_port:
            raise SandboxUnavailable(
                f"On macOS, the port at which {agent.name} listens must be known before it starts. Pass it "
                f"{{{{port}}}} under [agents.{agent.name}] in the config, if it has a table there, and approve again."
            )
        for name in permissions.sockets:
            if name.startswith(ABSTRACT) or not is_expressible(name):
                raise cannot_grant_error(f"the socket {name!a}", "Name a socket by a path with no *, ?, [ or ]")
        for host in () if permissions.any_host else (LOOPBACK, "localhost"):
            if all(allows_host(permissions.network, host, port) for port in _SOME_PORTS):
                raise SandboxUnavailable(
                    f"Under srt, every port of {host} would take in the proxies of other runs. Name the port."
                )

    def start(
        self, launch: Launch, rules: SrtRules, proxy_listener: ProxyListener, cleanup: ExitStack
    ) -> WrappedProcess:
        port = proxy_listener.open(socket.create_server((LOOPBACK, 0)))[1]
        script, variables = build_launcher(launch, port, any_host=proxy_listener.any_host)
        launch.loopback.listen_on_host()
        argv = self.command_line(script, rules, port, launch.used_paths, launch.loopback)
        return WrappedProcess(
            launch,
            ["/usr/bin/env", *argv[1:]],
            variables,
            cleanup,
            lambda outer: spawn(outer, pass_fds=[launch.output]),
        )

    def command_line(
        self, script: str, rules: SrtRules, port: int, used_paths: Iterable[str], loopback: LoopbackAccess
    ) -> list[str]:
        """Return the command line that runs the script under the Seatbelt profile for these rules."""
        links = [link for link in rules.symlinks(used_paths) if rules.path_rules.access(link) < Access.READ]
        readable = [*rules.readable, *_DEVICES, *filter(is_expressible, links)]
        # A ban by plain path would also close the readable paths inside it. A ban by pattern does not.
        closed = [
            _as_pattern(path) if path != "/" and any(is_within(allowed, path) for allowed in readable) else path
            for path in (*rules.closed, _DATA_VOLUME)
        ]
        # A ban keeps the folders above it in place. Without one, a write path could be swapped for a link.
        pins = [os.path.join(path, _PIN) for path in rules.writable if not is_within_any(path, rules.read_only)]
        confinement = rules.path_rules.confinement
        sockets = [*confinement.authority.permissions.sockets, *map(os.path.realpath, confinement.private)]
        parameters = {
            "allowMachLookup": [_NETWORK_SETTINGS] if confinement.has_coding_agent else [],
            "allowUnixSockets": sockets,
            "httpProxyPort": port,
            "readConfig": {
                "denyOnly": [*closed, *(os.path.join(home, ".*") for home in rules.homes)],
                "allowWithinDeny": readable,
            },
            "writeConfig": {"allowOnly": [*rules.writable, *_DEVICES], "denyWithinAllow": [*rules.read_only, *pins]},
        }
        argv = self._runtime.wrap("MacOS", script, parameters)
        argv[argv.index("-p") + 1] += _ALLOW_METADATA + _DENY_KEYCHAIN + _allow_loopback(loopback)
        return argv


def _allow_loopback(loopback: LoopbackAccess) -> str:
    """Return the rules that let a command connect to Remit's services, and use its own port.

    They have the form of srt's rules for its proxy. Its option `allowLocalBinding` would open every local port.
    """
    own = [loopback.own_port] if loopback.own_port else []
    rules = [f'network-outbound (remote ip "localhost:{port}")' for port in (*loopback.services, *own)]
    rules += [f'network-{way} (local ip "localhost:{port}")' for port in own for way in ("bind", "inbound")]
    return "".join(f"\n(allow {rule})" for rule in rules)


def _as_pattern(path: str) -> str:
    """Return a glob pattern that matches only this path."""
    return _LAST_PLAIN_CHARACTER.sub(r"[\1]\2", path)
