"""Which paths a run may read and write. The sandboxes and the agent's file tools take their rules from here."""

import os
import sys
from collections.abc import Iterable
from enum import IntEnum
from functools import cache, cached_property, lru_cache

import remit
from remit.fd_path import path_of_descriptor
from remit.model.access.permissions import can_be_created, is_pattern
from remit.model.confinement import Confinement
from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.policy.path_translation import FilesystemView
from remit.sandbox.policy.paths import (
    O_PATH_OR_READ,
    entry_towards,
    expand_pattern,
    is_named_pipe,
    is_within,
    is_within_any,
    list_entries,
    matches_pattern,
    outermost,
    parents,
    real_path,
)
from remit.sandbox.policy.system import KERNEL_FOLDERS, SHARED_FOLDERS, SHARED_MEMORY, SystemPaths, home_folders

_SHARED_PREFIXES = ("/", "/usr", "/usr/local", "/opt", "/opt/homebrew", "~", "~/.local")
_MAX_DECISIONS = 512


class Access(IntEnum):
    """What a run may do with a path. Each level includes those before it."""

    NONE = 0
    NAMES = 1
    """File contents are closed, but a sandbox need not hide the names in a folder."""
    READ = 2
    WRITE = 3


def why_ungrantable(path: str, remit_home: str, *, write: bool) -> str | None:
    """Return why no grant can allow this resolved path, or None if one can."""
    if is_within(path, os.path.realpath(remit_home)):
        return f"{path} is in Remit's home, which no confined run may reach."
    if is_within_any(path, KERNEL_FOLDERS) and not _is_grantable_kernel_path(path, write=write):
        return f"{path} belongs to the kernel. Of /proc, /sys and /dev, a grant can only read /sys and use /dev/shm."
    if write and is_within_any(path, code_paths()):
        return f"{path} is part of Remit's own code, which no confined run may change."
    return None


class PathRules:
    """The access that one run has to each path on the host.

    A run reads the system's folders, its toolchains, its workspace and its read paths. It writes its write paths and
    its private folders. Some *carve-outs* hold even inside a granted folder: Remit's home is closed, Remit's code is
    read-only, and the hidden entries of a home folder must be granted by name.

    The constructor raises AttemptEnded if the workspace or a granted path has become a symlink since approval.
    """

    def __init__(self, confinement: Confinement, system: SystemPaths | None = None) -> None:
        authority, permissions = confinement.authority, confinement.authority.permissions
        self.confinement = confinement
        self.system = system or SystemPaths()
        self.remit_home = real_path(confinement.remit_home)
        self.homes = home_folders(authority.user_home)
        self._private = set(map(self._resolve_in_remit_home, (*confinement.private, *confinement.own_temp.values())))
        self._private_prefixes = tuple(self._private)
        self.write_patterns = [path for path in permissions.write if is_pattern(path)]
        write_paths = [path for path in permissions.write if path not in self.write_patterns]
        self.read_patterns = [path for path in permissions.read if is_pattern(path) and not os.path.lexists(path)]
        read_paths = [path for path in permissions.read if path not in self.read_patterns]
        self._approved_paths = {confinement.workspace, *read_paths, *write_paths}
        self.check_no_symlink_swap()
        self._system_paths = self.system.readable_folders(network=bool(permissions.network))
        implied = [confinement.workspace, *(path for path in authority.toolchains if not _has_symlink(path))]
        self._grants = {
            **{path: Access.READ for path in implied if not self._needs_explicit_grant(path)},
            **{path: Access.READ for pattern in self.read_patterns for path in expand_pattern(pattern)},
            **dict.fromkeys(read_paths, Access.READ),
            **dict.fromkeys(write_paths, Access.WRITE),
        }
        self._root_only_paths = self.system.root_only()
        grant = (frozenset(self._grants.items()), tuple(self.write_patterns), self.homes, self.remit_home)
        self._decisions = _decisions_for(*grant, self._system_paths, self._root_only_paths)
        self._writable_files = {path for path in write_paths if os.path.isfile(path) or is_named_pipe(path)}
        self._writable_files.update(confinement.placeholders)
        self.missing_write_paths = {path for path in write_paths if not os.path.lexists(path)}
        """The write paths that do not exist yet, which the run itself may create."""
        self.view = self._build_view()
        """Translates the paths that the run sees to host paths."""

    def check_no_symlink_swap(self) -> None:
        """Raise AttemptEnded if an approved path now leads through a symlink."""
        for path in self._approved_paths:
            if _has_symlink(path):
                raise _symlink_swap_error(path)

    def may_read(self, path: str) -> bool:
        """Whether the run may read an absolute path, given as the run sees it. Symlinks are followed."""
        return self._has_access(path, Access.READ)

    def may_write(self, path: str) -> bool:
        """Whether the run may write an absolute path, given as the run sees it. Symlinks are followed."""
        return self._has_access(path, Access.WRITE)

    def is_private(self, path: str) -> bool:
        """Whether a host path is in the run's own folders, inside Remit's home."""
        return path.startswith(self.remit_home) and is_within_any(path, self._private)

    def access(self, path: str) -> Access:
        """Return the run's access to a host path that has no symlinks in it. The other rules build on this one."""
        if path.startswith(self._private_prefixes) and is_within_any(path, self._private):
            return Access.WRITE
        if (access := self._decisions.get(path)) is None:
            access = self._decide_access(path)
            if len(self._decisions) < _MAX_DECISIONS and not path.startswith(self.remit_home):
                self._decisions[path] = access
        return access

    def _decide_access(self, path: str) -> Access:
        """Return the access to a path that is not private. It may depend only on what `_decisions_for` is given."""
        lineage = {path, *parents(path)}
        if self.remit_home in lineage:
            return Access.NONE
        is_kernel_path = not lineage.isdisjoint(KERNEL_FOLDERS)
        root_only = not self._root_only_paths.isdisjoint(lineage)
        matched = filter(self._matches_write_pattern, lineage) if self.write_patterns else ()
        access = Access.WRITE if any(not self._is_hidden_from(match, path) for match in matched) else Access.NONE
        for granted in lineage.intersection(self._grants):
            if not (self._is_hidden_from(granted, path) or (is_kernel_path and granted == "/")):
                access = max(access, Access.NAMES if root_only and granted == "/" else self._grants[granted])
        for system_path in lineage & self._system_paths:
            if lineage.isdisjoint(self.homes) or not self._is_in_home_below(system_path, path):
                access = max(access, Access.NAMES if root_only else Access.READ)
        if is_kernel_path and not _is_grantable_kernel_path(path, write=access is Access.WRITE):
            return Access.NONE
        return Access.READ if access is Access.WRITE and not lineage.isdisjoint(code_paths()) else access

    def may_list(self, folder: str) -> bool:
        """Whether the run may list a folder. A pattern allows that for its folder, or no match could be found."""
        patterns = (*self.write_patterns, *self.read_patterns)
        return self.access(folder) >= Access.NAMES or any(os.path.dirname(pattern) == folder for pattern in patterns)

    def leads_to_grant(self, folder: str) -> bool:
        """Whether the workspace or a granted path is this folder, or lies inside it."""
        return any(is_within(path, folder) for path in self._approved_paths)

    def is_too_broad(self, folder: str) -> bool:
        """Whether the folder holds too many other programs' files to be suggested as a path to grant."""
        return folder == "/" or folder in self.homes or folder in SHARED_FOLDERS

    def may_change_entry(self, path: str) -> bool:
        """Whether the run may create, replace or remove this name in its folder.

        A granted folder cannot itself be removed or renamed, unless its parent is writable too.
        """
        if self.access(path) is not Access.WRITE or path in self._pinned_folders:
            return False
        is_named = self.is_granted_by_name(path) or self._matches_write_pattern(path)
        return is_named or self.access(os.path.dirname(path)) is Access.WRITE

    def is_granted_by_name(self, path: str) -> bool:
        """Whether the path is a write path that is a file or is yet to be created, in a folder that is not writable."""
        is_named = path in self._writable_files or path in self.missing_write_paths
        return is_named and self.access(os.path.dirname(path)) is not Access.WRITE

    def regions(self) -> dict[str, Access]:
        """Return every existing path whose access differs from its folder's, with that access. Parents come first."""
        candidates = set(self.boundaries)
        candidates.update(
            entry.path for home in self.readable_homes() for entry in list_entries(home) if entry.name.startswith(".")
        )
        candidates.update(path for pattern in self.write_patterns for path in expand_pattern(pattern))
        regions: dict[str, Access] = {}
        for path in sorted(candidates):
            inherited = next((regions[parent] for parent in parents(path) if parent in regions), Access.NONE)
            if (access := self.access(path)) != inherited and os.path.lexists(path):
                regions[path] = access
        return regions

    @cached_property
    def boundaries(self) -> frozenset[str]:
        """The paths whose access may differ from their folder's, except a home's hidden entries and pattern matches."""
        others = (*self.homes, *code_paths(), *KERNEL_FOLDERS, self.remit_home)
        return frozenset((*self._grants, *self._system_paths, *self._private, *self._root_only_paths, *others))

    def readable_homes(self) -> list[str]:
        """Return the home folders that are granted. That leaves out their hidden entries, present or future."""
        return [home for home in self.homes if self.access(home) >= Access.READ and os.path.isdir(home)]

    def is_hidden_in_home(self, path: str) -> bool:
        """Whether the path is, or lies inside, a dot-entry of a home folder."""
        return any(path.startswith(os.path.join(home, ".")) for home in self.homes)

    def known_paths(self, used_paths: Iterable[str]) -> set[str]:
        """Return the paths that a run will use, unresolved. The symlinks in them need rules of their own."""
        authority = self.confinement.authority
        return {*used_paths, *authority.toolchains, *self.confinement.private, authority.user_home}

    def open_for_rule(self, path: str) -> int | None:
        """Open a path with O_PATH, to attach a rule or mount to, so that no symlink can be swapped in later.

        Returns None for a path to skip: one that is missing or leads through a symlink. For an approved path, a symlink
        raises AttemptEnded.
        """
        try:
            descriptor = os.open(path, O_PATH_OR_READ)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return None
        if path_of_descriptor(descriptor) == path:
            return descriptor
        os.close(descriptor)
        if path in self._approved_paths:
            raise _symlink_swap_error(path)
        return None

    def _build_view(self) -> FilesystemView:
        """Decide which folders the run gets private versions of.

        A run keeps the host's /tmp if that is granted, or if the run is to create something there for others to see.
        """
        confinement, authority = self.confinement, self.confinement.authority
        needed = {*self._grants, *self._approved_paths, *self.homes, *self.write_patterns, self.remit_home}
        needed.update(authority.permissions.sockets, authority.toolchains)
        creation_folders = {
            os.path.dirname(path)
            for path in (*self.missing_write_paths, *self.write_patterns)
            if not can_be_created(path)
        }
        mounted = {
            folder: self._resolve_in_remit_home(private)
            for folder, private in confinement.own_temp.items()
            if folder not in needed and folder not in creation_folders and self.access(folder) < Access.READ
        }
        host_entries = {entry_towards(path, folder) for folder in mounted for path in needed if is_within(path, folder)}
        redirected = {
            run_path: self._resolve_in_remit_home(private) for run_path, private in confinement.redirects.items()
        }
        unredirected = [path for path in needed if is_within_any(os.path.dirname(path), redirected)]
        return FilesystemView(mounted, host_entries, redirected, unredirected)

    @cached_property
    def _pinned_folders(self) -> set[str]:
        """The folders that must keep their names, since moving one would take a carve-out out from under its rule."""
        carve_outs = (*self.homes, self.remit_home, *code_paths(), *self._private)
        return {folder for path in carve_outs for folder in (path, *parents(path))}

    def _matches_write_pattern(self, path: str) -> bool:
        return any(matches_pattern(path, pattern) for pattern in self.write_patterns)

    def _resolve_in_remit_home(self, folder: str) -> str:
        """Resolve a folder that Remit created. Only the path to Remit's home can contain a symlink."""
        return self.remit_home + folder.removeprefix(self.confinement.remit_home)

    def _has_access(self, path: str, needed: Access) -> bool:
        if "\0" in path or not os.path.isabs(path) or (run_path := self.view.resolve(path)) is None:
            return False
        return run_path == os.devnull or self.access(self.view.host_path(run_path)) >= needed

    def _needs_explicit_grant(self, path: str) -> bool:
        """Whether being the workspace or a toolchain adds nothing: the path is a system folder, or contains a home."""
        return path in self._system_paths or any(is_within(home, path) for home in self.homes)

    def _is_hidden_from(self, granted: str, path: str) -> bool:
        """Whether the path is in a hidden entry of a home that `granted` contains, and so is left out of that grant."""
        return any(is_within(home, granted) and path.startswith(os.path.join(home, ".")) for home in self.homes)

    def _is_in_home_below(self, system_path: str, path: str) -> bool:
        """Whether the path is in a home folder that lies inside a system folder, such as /usr/home."""
        # Some system accounts have a folder of programs for a home, which is nobody's private place.
        homes = [home for home in self.homes if is_within(path, home) and not home.endswith(("/bin", "/sbin"))]
        return any(home != system_path and is_within(home, system_path) for home in homes)


@lru_cache(maxsize=16)
def _decisions_for(*_grant: object) -> dict[str, Access]:
    """Return the decisions that runs with the same grant share, since each start asks about the same paths."""
    return {}


def _is_grantable_kernel_path(kernel_path: str, *, write: bool) -> bool:
    return is_within(kernel_path, SHARED_MEMORY) or (is_within(kernel_path, "/sys") and not write)


def _has_symlink(path: str) -> bool:
    return real_path(path) != path


def _symlink_swap_error(path: str) -> AttemptEnded:
    detail = f"{path} now leads through a link to {os.path.realpath(path)}, which is not what was approved."
    return AttemptEnded(Reason.WORKSPACE_UNREACHABLE, detail)


@cache
def code_paths() -> tuple[str, ...]:
    """Return the paths of Remit's own code and of the Python that runs it, which no confined run may change."""
    package = os.path.dirname(os.path.realpath(remit.__file__))
    # The rest of sys.path is the current folder or someone's PYTHONPATH, which the user may grant.
    libraries = [entry for entry in sys.path if os.path.basename(entry) in ("site-packages", "dist-packages")]
    containers = [os.path.dirname(package), sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix]
    paths = [
        package,
        sys.executable,
        os.path.dirname(os.__file__),
        os.path.join(sys.prefix, "pyvenv.cfg"),
        *libraries,
        *(folder for folder in containers if not _is_shared_prefix(os.path.realpath(folder))),
    ]
    return outermost(os.path.realpath(path) for path in paths if os.path.exists(path))


def _is_shared_prefix(folder: str) -> bool:
    """Whether the folder is a general prefix such as /usr, or a source checkout, and so holds more than Remit."""
    shared = (os.path.realpath(os.path.expanduser(prefix)) for prefix in _SHARED_PREFIXES)
    return folder in shared or os.path.exists(os.path.join(folder, "pyproject.toml"))
