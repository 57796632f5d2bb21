"""Warns of the Unix sockets that lend a run its owner's rights or keys. They are known by their paths alone."""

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
"""These give a socket away wherever it is."""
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
"""A service, a variable that says where it is, the part of the value that does, and the pattern made from that."""
_HOLD_KEYS = (_SSH_AGENT, _GPG_AGENT)


@dataclass
class SocketWarnings:
    grave: list[str] = field(default_factory=list)
    """For the sockets that amount to all of a person's rights."""
    plain: list[str] = field(default_factory=list)


def socket_warnings(sockets: Iterable[str], user_home: str) -> SocketWarnings:
    found, sockets = SocketWarnings(), list(sockets)
    places = list(_places(user_home)) if sockets else []
    for entry in sockets:
        services = _services_behind(entry, places)
        if powerful := [each for each in services if each not in _HOLD_KEYS]:
            found.grave.append(
                f"ALL YOUR RIGHTS: {entry} lets it reach {_listed(powerful)}, and so run any command as you, "
                "outside the sandbox. It could change Remit's own store, and read its keys."
            )
        elif services:
            found.plain.append(
                f"{entry} lets it reach {_listed(services)}, and so sign in or sign as you with your keys."
            )
    return found


def _services_behind(entry: str, places: Iterable[tuple[str, str]]) -> list[str]:
    """The services whose socket the entry is, holds or would hold."""
    names = (
        [] if entry.startswith(ABSTRACT) else [os.path.basename(entry), *(each.name for each in list_entries(entry))]
    )
    services = {service for service, pattern in places if _overlaps(entry, pattern)}
    services |= {service for service, usual in _USUAL_NAMES.items() if any(fnmatchcase(name, usual) for name in names)}
    # To anyone but root, the system bus gives only what its policy allows.
    return [each for each in _USUAL_PLACES if each in services and (each != _SYSTEM_BUS or os.geteuid() == 0)]


def _overlaps(entry: str, pattern: str) -> bool:
    """Whether the entry matches the pattern, or lies above or below something that would."""
    if ABSTRACT in (entry[0], pattern[0]):
        return fnmatchcase(entry, pattern)
    return all(map(fnmatchcase, PurePosixPath(entry).parts, PurePosixPath(pattern).parts))


def _places(user_home: str) -> Iterator[tuple[str, str]]:
    """Each service, with a pattern for somewhere that it may listen. Links are resolved, as they are in a grant."""
    usual = [(service, each) for service, patterns in _USUAL_PLACES.items() for each in patterns]
    usual += [(service, f"/var{each}") for service, each in usual if each.startswith("/run/")]
    for service, pattern in (*usual, *_places_in_environment()):
        pattern = escape(user_home) + pattern[1:] if pattern.startswith("~") else pattern
        yield service, pattern
        if not pattern.startswith(ABSTRACT):
            yield service, os.path.realpath(pattern)


def _places_in_environment() -> Iterator[tuple[str, str]]:
    for service, variable, part, form in _VARIABLES:
        for text in re.findall(part, os.environ.get(variable, "")):
            text = unquote(text).replace("\0", "") if variable.startswith("DBUS") else text
            yield service, form.format(escape(text))


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
