"""Which paths a run may read and write. The sandboxes and the agent's file tools take their rules from here."""

import os
from collections.abc import Iterable
from enum import IntEnum
from functools import cached_property

from remit.model.confinement import Confinement
from remit.model.descriptors import path_of
from remit.model.outcome import AttemptEnded, Reason
from remit.model.permissions import can_be_made
from remit.sandbox.installation import code_paths
from remit.sandbox.paths import ONLY_TO_NAME, entries, parents, within, within_any
from remit.sandbox.system import KERNEL_FOLDERS, System, home_folders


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
    if within_any(path, KERNEL_FOLDERS):
        return f"{path} belongs to the kernel: nothing in /proc, /sys or /dev can be granted."
    if write and within_any(path, code_paths()):
        return f"{path} is part of Remit's own code, which no confined run may change."
    return None


class Reach:
    """Raises AttemptEnded if the workspace or a granted path has been swapped for a link since approval."""

    def __init__(self, confinement: Confinement, system: System | None = None) -> None:
        authority = confinement.authority
        self.confinement = confinement
        self.system = system or System()
        self.remit_home = os.path.realpath(confinement.remit_home)
        self.homes = home_folders(authority.user_home)
        self._private = {self._in_remit_home(folder) for folder in confinement.private}
        self._reviewed = {confinement.workspace, *authority.permissions.read, *authority.permissions.write}
        self.require_unswapped()
        self._public = self.system.public(network=bool(authority.permissions.network))
        implied = [confinement.workspace, *(path for path in authority.toolchains if not _is_diverted(path))]
        grants = {
            **{path: Access.READ for path in implied if not self._must_be_named(path)},
            **dict.fromkeys(authority.permissions.read, Access.READ),
            **dict.fromkeys(authority.permissions.write, Access.WRITE),
        }
        self._grants = {path: access for path, access in grants.items() if os.path.exists(path)}

    def require_unswapped(self) -> None:
        for path in self._reviewed:
            if _is_diverted(path):
                raise _swapped(path)

    def may_read(self, path: str) -> bool:
        return self._may(path, Access.READ)

    def may_write(self, path: str) -> bool:
        return self._may(path, Access.WRITE)

    def is_private(self, path: str) -> bool:
        return within_any(path, self._private)

    def allowance(self, path: str, *, write: bool, is_folder: bool = False) -> str | None:
        """The narrowest path that a grant could name to allow this access; None when there is none that is narrow."""
        if "\0" in path or ungrantable(path := os.path.realpath(path), self.remit_home, write=write):
            return None
        lineage = (path, *parents(path))
        missing = next(depth for depth, each in enumerate(lineage) if os.path.exists(each))
        if missing and not write:
            return None
        # The first missing folder will do, since a run's start makes it.
        in_home = missing > 0 and lineage[missing] in self.homes
        is_made = (missing > 1 or (missing == 1 and is_folder)) and can_be_made(lineage[missing - 1])
        nearest = lineage[missing - is_made]
        return None if nearest == "/" or (in_home and not is_made) or self._is_hidden_from(nearest, path) else nearest

    def access(self, path: str) -> Access:
        """The rule itself, for a path with no links in it."""
        lineage = {path, *parents(path)}
        if not self._private.isdisjoint(lineage):
            return Access.WRITE
        if self.remit_home in lineage or not lineage.isdisjoint(KERNEL_FOLDERS):
            return Access.NONE
        root_only = not self._root_only.isdisjoint(lineage)
        access = Access.NONE
        for granted in lineage.intersection(self._grants):
            if not self._is_hidden_from(granted, path):
                access = max(access, Access.NAMES if root_only and granted == "/" else self._grants[granted])
        for public in lineage & self._public:
            if lineage.isdisjoint(self.homes) or not self._is_in_home_below(public, path):
                access = max(access, Access.NAMES if root_only else Access.READ)
        return Access.READ if access is Access.WRITE and not lineage.isdisjoint(code_paths()) else access

    def regions(self) -> dict[str, Access]:
        """Every existing path whose access differs from its folder's, parents first."""
        edges = {*self._grants, *self._public, *self._private, *self._root_only, *self.homes}
        edges.update(code_paths(), KERNEL_FOLDERS, [self.remit_home])
        edges.update(entry.path for home in self.open_homes() for entry in entries(home) if entry.name.startswith("."))
        regions: dict[str, Access] = {}
        for path in sorted(edges):
            outside = next((regions[parent] for parent in parents(path) if parent in regions), Access.NONE)
            if (access := self.access(path)) != outside and os.path.lexists(path):
                regions[path] = access
        return regions

    def open_homes(self) -> list[str]:
        """The home folders that are granted: all but their hidden entries, present or to come."""
        return [home for home in self.homes if self.access(home) >= Access.READ and os.path.isdir(home)]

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

    @cached_property
    def _root_only(self) -> frozenset[str]:
        return self.system.root_only()

    def _in_remit_home(self, folder: str) -> str:
        """Remit has made these folders itself, so only the way to its home can hold a link."""
        return self.remit_home + folder.removeprefix(self.confinement.remit_home)

    def _may(self, path: str, needed: Access) -> bool:
        if "\0" in path or not os.path.isabs(path):
            return False
        resolved = os.path.realpath(path)
        # At a loop of links realpath gives up, and may return a path that still has links in it.
        return resolved == os.devnull or (not _is_diverted(resolved) and self.access(resolved) >= needed)

    def _must_be_named(self, path: str) -> bool:
        return path in self._public or any(within(home, path) for home in self.homes)

    def _is_hidden_from(self, granted: str, path: str) -> bool:
        return any(within(home, granted) and path.startswith(os.path.join(home, ".")) for home in self.homes)

    def _is_in_home_below(self, public: str, path: str) -> bool:
        # Some system accounts have a folder of programs for a home, which is nobody's private place.
        homes = [home for home in self.homes if within(path, home) and not home.endswith(("/bin", "/sbin"))]
        return any(home != public and within(home, public) for home in homes)


def _is_diverted(path: str) -> bool:
    return os.path.realpath(path) != path


def _swapped(path: str) -> AttemptEnded:
    detail = f"{path} now leads through a link to {os.path.realpath(path)}, which is not what was approved."
    return AttemptEnded(Reason.WORKSPACE_UNREACHABLE, detail)
