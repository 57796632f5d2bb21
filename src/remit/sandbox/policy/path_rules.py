"""Which paths a run may read and write. The sandboxes and the agent's file tools take their rules from here."""

import os
import sys
from collections.abc import Iterable
from enum import IntEnum
from functools import cache, cached_property

import remit
from remit.fd_path import path_of
from remit.model.access.permissions import can_be_made, is_pattern
from remit.model.confinement import Confinement
from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.policy.path_translation import View
from remit.sandbox.policy.paths import (
    ONLY_TO_NAME,
    entries,
    entry_towards,
    matches,
    matching,
    outermost,
    parents,
    within,
    within_any,
)
from remit.sandbox.policy.system import KERNEL_FOLDERS, SHARED_FOLDERS, SHARED_MEMORY, System, home_folders


class Access(IntEnum):
    NONE = 0
    NAMES = 1
    """Contents are closed, but a sandbox need not hide what the files are called."""
    READ = 2
    WRITE = 3


def ungrantable(path: str, remit_home: str, *, write: bool) -> str | None:
    """Why no grant can allow this resolved path; None if one can."""
    if within(path, os.path.realpath(remit_home)):
        return f"{path} is in Remit's home, which no confined run may reach."
    if within_any(path, KERNEL_FOLDERS) and not _is_open_to_grants(path, write=write):
        return f"{path} belongs to the kernel. Of /proc, /sys and /dev, a grant can only read /sys and use /dev/shm."
    if write and within_any(path, code_paths()):
        return f"{path} is part of Remit's own code, which no confined run may change."
    return None


class PathRules:
    """Raises AttemptEnded if the workspace or a granted path has been swapped for a link since approval."""

    def __init__(self, confinement: Confinement, system: System | None = None) -> None:
        authority, permissions = confinement.authority, confinement.authority.permissions
        self.confinement = confinement
        self.system = system or System()
        self.remit_home = os.path.realpath(confinement.remit_home)
        self.homes = home_folders(authority.user_home)
        self._private = set(map(self._in_remit_home, (*confinement.private, *confinement.own_temp.values())))
        self.patterns = [path for path in permissions.write if is_pattern(path)]
        written = [path for path in permissions.write if path not in self.patterns]
        self._read_patterns = [path for path in permissions.read if is_pattern(path) and not os.path.lexists(path)]
        read = [path for path in permissions.read if path not in self._read_patterns]
        self._reviewed = {confinement.workspace, *read, *written}
        self.require_unswapped()
        self._public = self.system.public(network=bool(permissions.network))
        implied = [confinement.workspace, *(path for path in authority.toolchains if not _is_diverted(path))]
        self._grants = {
            **{path: Access.READ for path in implied if not self._must_be_named(path)},
            **{path: Access.READ for pattern in self._read_patterns for path in matching(pattern)},
            **dict.fromkeys(read, Access.READ),
            **dict.fromkeys(written, Access.WRITE),
        }
        self._files = {path for path in written if os.path.isfile(path)}.union(confinement.placeholders)
        self.missing = {path for path in written if not os.path.lexists(path)}
        """The write paths that the run itself may make."""
        self.view = self._view()

    def require_unswapped(self) -> None:
        for path in self._reviewed:
            if _is_diverted(path):
                raise _swapped(path)

    def may_read(self, path: str) -> bool:
        return self._may(path, Access.READ)

    def may_write(self, path: str) -> bool:
        return self._may(path, Access.WRITE)

    def is_private(self, path: str) -> bool:
        return path.startswith(self.remit_home) and within_any(path, self._private)

    def access(self, path: str) -> Access:
        """The rule itself, for a path on the machine with no links in it."""
        lineage = {path, *parents(path)}
        if not self._private.isdisjoint(lineage):
            return Access.WRITE
        if self.remit_home in lineage:
            return Access.NONE
        is_kernels = not lineage.isdisjoint(KERNEL_FOLDERS)
        root_only = not self._root_only.isdisjoint(lineage)
        matched = filter(self._matches, lineage) if self.patterns else ()
        access = Access.WRITE if any(not self._is_hidden_from(each, path) for each in matched) else Access.NONE
        for granted in lineage.intersection(self._grants):
            if not (self._is_hidden_from(granted, path) or (is_kernels and granted == "/")):
                access = max(access, Access.NAMES if root_only and granted == "/" else self._grants[granted])
        for public in lineage & self._public:
            if lineage.isdisjoint(self.homes) or not self._is_in_home_below(public, path):
                access = max(access, Access.NAMES if root_only else Access.READ)
        if is_kernels and not _is_open_to_grants(path, write=access is Access.WRITE):
            return Access.NONE
        return Access.READ if access is Access.WRITE and not lineage.isdisjoint(code_paths()) else access

    def may_list(self, folder: str) -> bool:
        """A pattern opens its folder's names, since a job finds the matching files by listing it."""
        patterns = (*self.patterns, *self._read_patterns)
        return self.access(folder) >= Access.NAMES or any(os.path.dirname(each) == folder for each in patterns)

    def leads_to_grant(self, folder: str) -> bool:
        """Whether the workspace or a granted path is this folder, or lies inside it."""
        return any(within(path, folder) for path in self._reviewed)

    def is_wide(self, folder: str) -> bool:
        """Whether the folder holds too much of other programs' to be offered as a repair."""
        return folder == "/" or folder in self.homes or folder in SHARED_FOLDERS

    def may_change_entry(self, path: str) -> bool:
        """Whether the run may create, replace and remove this name. A folder that is granted alone stays in place."""
        if self.access(path) is not Access.WRITE or path in self._around_carve_outs:
            return False
        is_named = self.is_granted_by_name(path) or self._matches(path)
        return is_named or self.access(os.path.dirname(path)) is Access.WRITE

    def is_granted_by_name(self, path: str) -> bool:
        """Whether it is a write path that is a file, or is yet to be made, in a folder that is not one."""
        is_named = path in self._files or path in self.missing
        return is_named and self.access(os.path.dirname(path)) is not Access.WRITE

    def regions(self) -> dict[str, Access]:
        """Every existing path whose access differs from its folder's, parents first."""
        edges = set(self.edges)
        edges.update(entry.path for home in self.open_homes() for entry in entries(home) if entry.name.startswith("."))
        edges.update(path for pattern in self.patterns for path in matching(pattern))
        regions: dict[str, Access] = {}
        for path in sorted(edges):
            outside = next((regions[parent] for parent in parents(path) if parent in regions), Access.NONE)
            if (access := self.access(path)) != outside and os.path.lexists(path):
                regions[path] = access
        return regions

    @cached_property
    def edges(self) -> frozenset[str]:
        """The paths whose access may differ from their folder's, but for a home's hidden entries and patterns."""
        others = (*self.homes, *code_paths(), *KERNEL_FOLDERS, self.remit_home)
        return frozenset((*self._grants, *self._public, *self._private, *self._root_only, *others))

    def open_homes(self) -> list[str]:
        """The home folders that are granted: all but their hidden entries, present or to come."""
        return [home for home in self.homes if self.access(home) >= Access.READ and os.path.isdir(home)]

    def is_hidden_in_home(self, path: str) -> bool:
        return any(path.startswith(os.path.join(home, ".")) for home in self.homes)

    def known_paths(self, used: Iterable[str]) -> set[str]:
        """The names by which a run knows things. Rules are for resolved paths, so the links in these need their own."""
        authority = self.confinement.authority
        return {*used, *authority.toolchains, *self.confinement.private, authority.user_home}

    def open(self, path: str) -> int | None:
        """An O_PATH descriptor for a sandbox to build on, so that no link can be slipped in later. None: skip it."""
        try:
            descriptor = os.open(path, ONLY_TO_NAME)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return None
        if path_of(descriptor) == path:
            return descriptor
        os.close(descriptor)
        if path in self._reviewed:
            raise _swapped(path)
        return None

    def _view(self) -> View:
        """A run has the machine's /tmp if it is granted, or if the run is to make something there for others to see."""
        confinement, authority = self.confinement, self.confinement.authority
        needed = {*self._grants, *self._reviewed, *self.homes, *self.patterns, self.remit_home}
        needed.update(authority.permissions.sockets, authority.toolchains)
        to_make = {os.path.dirname(path) for path in (*self.missing, *self.patterns) if not can_be_made(path)}
        mounted = {
            folder: self._in_remit_home(own)
            for folder, own in confinement.own_temp.items()
            if folder not in needed and folder not in to_make and self.access(folder) < Access.READ
        }
        real = {entry_towards(path, folder) for folder in mounted for path in needed if within(path, folder)}
        redirected = {seen: self._in_remit_home(own) for seen, own in confinement.redirects.items()}
        kept = [path for path in needed if within_any(os.path.dirname(path), redirected)]
        return View(mounted, real, redirected, kept)

    @cached_property
    def _root_only(self) -> frozenset[str]:
        return self.system.root_only()

    @cached_property
    def _around_carve_outs(self) -> set[str]:
        """The folders that must keep their names, as moving one would take what it holds out from under its rule."""
        kept = (*self.homes, self.remit_home, *code_paths(), *self._private)
        return {each for path in kept for each in (path, *parents(path))}

    def _matches(self, path: str) -> bool:
        return any(matches(path, pattern) for pattern in self.patterns)

    def _in_remit_home(self, folder: str) -> str:
        """Remit has made these folders itself, so only the way to its home can hold a link."""
        return self.remit_home + folder.removeprefix(self.confinement.remit_home)

    def _may(self, path: str, needed: Access) -> bool:
        if "\0" in path or not os.path.isabs(path) or (seen := self.view.resolve(path)) is None:
            return False
        return seen == os.devnull or self.access(self.view.host_path(seen)) >= needed

    def _must_be_named(self, path: str) -> bool:
        return path in self._public or any(within(home, path) for home in self.homes)

    def _is_hidden_from(self, granted: str, path: str) -> bool:
        return any(within(home, granted) and path.startswith(os.path.join(home, ".")) for home in self.homes)

    def _is_in_home_below(self, public: str, path: str) -> bool:
        # Some system accounts have a folder of programs for a home, which is nobody's private place.
        homes = [home for home in self.homes if within(path, home) and not home.endswith(("/bin", "/sbin"))]
        return any(home != public and within(home, public) for home in homes)


def _is_open_to_grants(kernel_path: str, *, write: bool) -> bool:
    return within(kernel_path, SHARED_MEMORY) or (within(kernel_path, "/sys") and not write)


def _is_diverted(path: str) -> bool:
    return os.path.realpath(path) != path


def _swapped(path: str) -> AttemptEnded:
    detail = f"{path} now leads through a link to {os.path.realpath(path)}, which is not what was approved."
    return AttemptEnded(Reason.WORKSPACE_UNREACHABLE, detail)


_SHARED_PREFIXES = ("/", "/usr", "/usr/local", "/opt", "/opt/homebrew", "~", "~/.local")


@cache
def code_paths() -> tuple[str, ...]:
    package = os.path.dirname(os.path.realpath(remit.__file__))
    # The rest of sys.path is the current folder or someone's PYTHONPATH, which are theirs to grant.
    libraries = [entry for entry in sys.path if os.path.basename(entry) in ("site-packages", "dist-packages")]
    containers = [os.path.dirname(package), sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix]
    paths = [
        package,
        sys.executable,
        os.path.dirname(os.__file__),
        os.path.join(sys.prefix, "pyvenv.cfg"),
        *libraries,
        *(folder for folder in containers if not _holds_other_things(os.path.realpath(folder))),
    ]
    return outermost(os.path.realpath(path) for path in paths if os.path.exists(path))


def _holds_other_things(folder: str) -> bool:
    shared = (os.path.realpath(os.path.expanduser(prefix)) for prefix in _SHARED_PREFIXES)
    return folder in shared or os.path.exists(os.path.join(folder, "pyproject.toml"))
