"""Turns a reach into the four lists of paths that sandbox-runtime takes."""

import os
import re
from collections.abc import Iterable, Sequence

from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.policy.paths import entries, links_to, parents, within_any
from remit.sandbox.port import SandboxUnavailable

_UNSPEAKABLE = re.compile(r"[*?\[\]\x00-\x1f\ud800-\udfff]|__GLOBSTAR")
"""It would read these as a pattern, or they would not survive the way to the profile."""


class Rules:
    """Raises SandboxUnavailable for a reach that cannot be put in its terms."""

    def __init__(self, reach: PathRules, own_code: Sequence[str]) -> None:
        self.reach = reach
        self.homes = reach.open_homes()
        self.left_out: list[str] = []
        """Entries of a granted folder that needed a rule of their own, and whose names cannot be given."""
        # A home's hidden entries are closed as one, since more may come. Those that are granted need a rule each.
        regions = {
            path: access
            for path, access in reach.regions().items()
            if access >= Access.READ or os.path.dirname(path) not in self.homes or path == reach.remit_home
        }
        named = (entry.path for home in self.homes for entry in entries(home) if entry.name.startswith("."))
        regions |= {path: access for path in named if (access := reach.access(path)) >= Access.READ}
        for path in (*regions, *self.homes, reach.remit_home):
            _require_speakable(path)
        self.readable = [path for path, access in regions.items() if access >= Access.READ]
        self.closed = [path for path in regions if path not in self.readable]
        if "/" not in self.readable:
            self.closed.insert(0, "/")
        # A ban on writing allows no exception, and the run's own folders lie in Remit's home. So a write path that
        # holds a home is given entry by entry, and needs no ban.
        holders = {folder for home in (reach.remit_home, *self.homes) for folder in (home, *parents(home))}
        self.split = sorted(folder for folder in holders if reach.access(folder) is Access.WRITE)
        granted = [path for path, access in regions.items() if access is Access.WRITE]
        self.writable = sorted({*granted, *self._entries_of(self.split, Access.WRITE)} - {*self.split})
        for path in self.writable:
            if within_any(path, own_code):
                raise SandboxUnavailable(f"{path} is part of srt's own code, which no run that it confines may change.")
        fixed = [*(path for path, access in regions.items() if access is not Access.WRITE), *own_code]
        self.read_only = [_require_speakable(path) for path in fixed if within_any(path, self.writable)]

    def _entries_of(self, folders: Iterable[str], needed: Access) -> list[str]:
        found = [entry.path for folder in folders for entry in entries(folder) if not entry.is_symlink()]
        allowed = [path for path in found if self.reach.access(path) >= needed]
        self.left_out += [path for path in allowed if not is_speakable(path) and path not in self.left_out]
        return list(filter(is_speakable, allowed))

    def links(self, used_paths: Iterable[str]) -> dict[str, str]:
        return self.reach.system.links() | links_to(self.reach.known_paths(used_paths))


def cannot_grant(what: str, instead: str) -> SandboxUnavailable:
    return SandboxUnavailable(
        f"srt cannot grant {what}. {instead}. Or use bubblewrap or Landlock on Linux, or give the task "
        "`permissions: {unconfined: true}`."
    )


def is_speakable(path: str) -> bool:
    return not _UNSPEAKABLE.search(path)


def _require_speakable(path: str) -> str:
    if not is_speakable(path):
        raise SandboxUnavailable(
            f"srt cannot make a rule for {path!a}, as it takes no path with *, ?, [, ] or an unprintable character. "
            "Rename it, or grant the folder that holds it."
        )
    return path
