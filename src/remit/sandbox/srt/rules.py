"""Turns a run's `PathRules` into the four lists of paths that sandbox-runtime takes."""

import os
import re
from collections.abc import Iterable, Sequence

from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.policy.paths import is_within_any, list_entries, parents, symlinks_in_paths
from remit.sandbox.port import SandboxUnavailable

_INEXPRESSIBLE = re.compile(r"[*?\[\]\x00-\x1f\ud800-\udfff]|__GLOBSTAR")
"""srt would read these as a pattern, or they would be mangled on the way to the profile."""


class SrtRules:
    """The paths that are `readable`, `closed`, `writable` and `read_only` for one run.

    The constructor raises SandboxUnavailable if srt cannot express the path rules.
    """

    def __init__(self, path_rules: PathRules, srt_code: Sequence[str]) -> None:
        self.path_rules = path_rules
        self.homes = path_rules.readable_homes()
        self.left_out: list[str] = []
        """Entries of a granted folder that needed a rule of their own, but whose names srt cannot express."""
        # A home's hidden entries are closed as one, since more may come. Those that are granted need a rule each.
        regions = {
            path: access
            for path, access in path_rules.regions().items()
            if access >= Access.READ or os.path.dirname(path) not in self.homes or path == path_rules.remit_home
        }
        hidden = (entry.path for home in self.homes for entry in list_entries(home) if entry.name.startswith("."))
        regions |= {path: access for path in hidden if (access := path_rules.access(path)) >= Access.READ}
        for path in (*regions, *self.homes, path_rules.remit_home):
            _require_expressible(path)
        self.readable = [path for path, access in regions.items() if access >= Access.READ]
        self.closed = [path for path in regions if path not in self.readable]
        if "/" not in self.readable:
            self.closed.insert(0, "/")
        # A ban on writing allows no exception, and the run's own folders lie in Remit's home. So a write path that
        # holds a home is given entry by entry, and needs no ban.
        around_homes = {folder for home in (path_rules.remit_home, *self.homes) for folder in (home, *parents(home))}
        self.split = sorted(folder for folder in around_homes if path_rules.access(folder) is Access.WRITE)
        """The writable folders that are granted entry by entry."""
        granted = [path for path, access in regions.items() if access is Access.WRITE]
        self.writable = sorted({*granted, *self._allowed_entries(self.split, Access.WRITE)} - {*self.split})
        for path in self.writable:
            if is_within_any(path, srt_code):
                raise SandboxUnavailable(f"{path} is part of srt's own code, which no run that it confines may change.")
        unwritable = [*(path for path, access in regions.items() if access is not Access.WRITE), *srt_code]
        self.read_only = [_require_expressible(path) for path in unwritable if is_within_any(path, self.writable)]

    def _allowed_entries(self, folders: Iterable[str], needed: Access) -> list[str]:
        found = [entry.path for folder in folders for entry in list_entries(folder) if not entry.is_symlink()]
        allowed = [path for path in found if self.path_rules.access(path) >= needed]
        self.left_out += [path for path in allowed if not is_expressible(path) and path not in self.left_out]
        return list(filter(is_expressible, allowed))

    def symlinks(self, used_paths: Iterable[str]) -> dict[str, str]:
        """Return the symlinks that the run must be able to follow, with their targets."""
        return self.path_rules.system.symlinks() | symlinks_in_paths(self.path_rules.known_paths(used_paths))


def cannot_grant_error(what: str, instead: str) -> SandboxUnavailable:
    """Return the error for a permission that srt cannot enforce, with what to do `instead`."""
    return SandboxUnavailable(
        f"srt cannot grant {what}. {instead}. Or use bubblewrap or Landlock on Linux, or give the task "
        "`permissions: {unconfined: true}`."
    )


def is_expressible(path: str) -> bool:
    """Whether the path can be named in a rule for srt."""
    return not _INEXPRESSIBLE.search(path)


def _require_expressible(path: str) -> str:
    if not is_expressible(path):
        raise SandboxUnavailable(
            f"srt cannot make a rule for {path!a}, as it takes no path with *, ?, [, ] or an unprintable character. "
            "Rename it, or grant the folder that holds it."
        )
    return path
