"""Warns of granted Unix sockets that lend a run its owner's rights or keys, such as Docker's or an ssh-agent's.

A socket is recognised by its path alone.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from glob import escape
from pathlib import PurePosixPath
from urllib.parse import unquote

from remit.model.access.sockets import ABSTRACT
from remit.sandbox.policy.paths import list_entries

_SESSION_BUS, _SYSTEM_BUS, _SSH_AGENT, _GPG_AGENT = "the session bus", "the system bus", "an ssh-agent", "a gpg-agent"
_USUAL_PLACES = {
    "Docker": (
        *("/run/docker.sock", "/run/docker", "/run/user/*/docker.sock", "/run/user/*/docker"),
        *("~/.docker/run", "~/.docker/desktop", "~/.colima", "~/.orbstack/run", "~/.rd/docker.sock"),
    ),
    "Podman": ("/run/podman", "/run/user/*/podman", "~/.local/share/containers/podman/machine"),
    "containerd": ("/run/containerd", "/run/k3s/containerd", "/run/user/*/containerd*"),
    "LXD": ("/var/lib/lxd/unix.socket*", "/var/snap/lxd/common/lxd*/unix.socket", "/run/lxd.socket"),
    "Incus": ("/var/lib/incus/unix.socket*", "/run/incus"),
    "libvirt": ("/run/libvirt", "/run/user/*/libvirt", "~/.cache/libvirt"),
    _SESSION_BUS: ("/run/user/*/bus", "/tmp/dbus-*", "@/tmp/dbus-*"),
    "systemd": ("/run/systemd/private", "/run/user/*/systemd/private"),
    "tmux": ("/tmp/tmux-[0-9]*", "/run/tmux", "/run/user/*/tmux-[0-9]*"),
    "screen": ("/run/screen", "/tmp/screens", "/tmp/uscreens", "~/.screen"),
    "X11": ("/tmp/.X11-unix", "@/tmp/.X11-unix/*"),
    _SYSTEM_BUS: ("/run/dbus/system_bus_socket",),
    _SSH_AGENT: (
        *("/tmp/ssh-*", "~/.ssh/agent", "/run/user/*/ssh-agent*", "/run/user/*/openssh_agent"),
        *("/run/user/*/keyring/ssh", "/run/user/*/gcr/ssh"),
    ),
    _GPG_AGENT: ("~/.gnupg/S.gpg-agent*", "/run/user/*/gnupg"),
}
"""Patterns for each service's sockets, or for folders that hold only those."""
_USUAL_NAMES = {
    "Docker": "docker.sock",
    "Podman": "podman.sock",
    "containerd": "containerd.sock",
    "libvirt": "libvirt-sock",
    _GPG_AGENT: "S.gpg-agent*",
}
"""File names that identify a service's socket in any folder."""
_VARIABLES = (
    ("Docker", "DOCKER_HOST", r"^unix://(/.*)", "{}"),
    ("Podman", "CONTAINER_HOST", r"^unix://(/.*)", "{}"),
    (_SESSION_BUS, "DBUS_SESSION_BUS_ADDRESS", r"[:,]path=(/[^,;]*)", "{}"),
    (_SESSION_BUS, "DBUS_SESSION_BUS_ADDRESS", r"[:,]abstract=([^,;]+)", "@{}"),
    (_SESSION_BUS, "XDG_RUNTIME_DIR", r"^/.*", "{}/bus"),
    ("systemd", "XDG_RUNTIME_DIR", r"^/.*", "{}/systemd/private"),
    ("tmux", "TMUX", r"^/[^,]*", "{}"),
    ("tmux", "TMUX_TMPDIR", r"^/.*", "{}/tmux-[0-9]*"),
    ("screen", "SCREENDIR", r"^/.*", "{}"),
    (_SSH_AGENT, "SSH_AUTH_SOCK", r"^/.*", "{}"),
    (_GPG_AGENT, "GNUPGHOME", r"^/.*", "{}/S.gpg-agent*"),
)
"""The environment variables that say where a service listens.

Each row has the service, the variable, a regex for the part of its value that says where, and a template that makes a
path pattern of that part.
"""
_KEY_AGENTS = (_SSH_AGENT, _GPG_AGENT)


@dataclass
class SocketWarnings:
    """The warnings about some sockets, by how grave they are."""

    grave: list[str] = field(default_factory=list)
    """Warnings of sockets that amount to all of a person's rights."""
    plain: list[str] = field(default_factory=list)
    """Warnings of sockets that lend a person's keys."""


def find_socket_warnings(sockets: Iterable[str], user_home: str) -> SocketWarnings:
    warnings, sockets = SocketWarnings(), list(sockets)
    places = list(_list_places(user_home)) if sockets else []
    for entry in sockets:
        services = _find_services(entry, places)
        if powerful := [service for service in services if service not in _KEY_AGENTS]:
            warnings.grave.append(
                f"ALL YOUR RIGHTS: {entry} lets it reach {_join_with_and(powerful)}, and so run any command as you, "
                "outside the sandbox. It could change Remit's own store, and read its keys."
            )
        elif services:
            warnings.plain.append(
                f"{entry} lets it reach {_join_with_and(services)}, and so sign in or sign as you with your keys."
            )
    return warnings


def _find_services(entry: str, places: Iterable[tuple[str, str]]) -> list[str]:
    """List the services whose socket the granted entry is, holds or would hold."""
    names = (
        [] if entry.startswith(ABSTRACT) else [os.path.basename(entry), *(child.name for child in list_entries(entry))]
    )
    services = {service for service, pattern in places if _overlaps(entry, pattern)}
    services |= {service for service, usual in _USUAL_NAMES.items() if any(fnmatchcase(name, usual) for name in names)}
    # To anyone but root, the system bus gives only what its policy allows.
    return [
        service for service in _USUAL_PLACES if service in services and (service != _SYSTEM_BUS or os.geteuid() == 0)
    ]


def _overlaps(entry: str, pattern: str) -> bool:
    """Whether the entry matches the pattern, or lies above or below something that would."""
    if ABSTRACT in (entry[0], pattern[0]):
        return fnmatchcase(entry, pattern)
    return all(map(fnmatchcase, PurePosixPath(entry).parts, PurePosixPath(pattern).parts))


def _list_places(user_home: str) -> Iterator[tuple[str, str]]:
    """Yield each service with a pattern for a place where it may listen. Links are resolved, as in a grant."""
    usual = [(service, pattern) for service, patterns in _USUAL_PLACES.items() for pattern in patterns]
    usual += [(service, f"/var{pattern}") for service, pattern in usual if pattern.startswith("/run/")]
    for service, pattern in (*usual, *_list_places_in_environment()):
        pattern = escape(user_home) + pattern[1:] if pattern.startswith("~") else pattern
        yield service, pattern
        if not pattern.startswith(ABSTRACT):
            yield service, os.path.realpath(pattern)


def _list_places_in_environment() -> Iterator[tuple[str, str]]:
    for service, variable, regex, template in _VARIABLES:
        for text in re.findall(regex, os.environ.get(variable, "")):
            text = unquote(text).replace("\0", "") if variable.startswith("DBUS") else text
            yield service, template.format(escape(text))


def _join_with_and(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
