"""Translates between *run paths*, which a confined run sees, and *host paths*, where the files really are.

The two differ only in the run's private /tmp and /dev/shm, and in a coding agent's redirected settings.
"""

import os
from collections.abc import Callable, Collection, Mapping

from remit.sandbox.policy.paths import is_within, is_within_any

_MAX_SYMLINKS = 40


class FilesystemView:
    """The file system as one run sees it."""

    def __init__(
        self,
        mounted: Mapping[str, str],
        host_entries: Collection[str],
        redirected: Mapping[str, str],
        unredirected: Collection[str],
    ) -> None:
        self._unredirected = unredirected
        """The paths inside redirected folders that are still the host's."""
        self.mounted = mounted
        """For each folder that is private to the run, such as /tmp, the host folder that is mounted over it."""
        self.host_entries = host_entries
        """The host's entries in those folders that the run still needs, and that are mounted back in."""
        self.redirected = redirected
        """Like `mounted`, but with no mount: the supervisor emulates each call on these paths."""
        self._replacements = {**mounted, **redirected}
        self._prefixes = tuple(self._replacements)

    def host_path(self, run_path: str) -> str:
        """Return where a run path really lies on the host."""
        if run_path.startswith(self._prefixes) and not is_within_any(run_path, self._unredirected):
            for root, replacement in reversed(self._replacements.items()):
                if is_within(run_path, root) and (
                    root in self.redirected or not is_within_any(run_path, self.host_entries)
                ):
                    return replacement + run_path[len(root) :]
        return run_path

    def mount_point_of(self, entry: str) -> str:
        """Return the host path, inside the run's private /tmp, on which one of the `host_entries` is mounted."""
        folder, name = os.path.split(entry)
        return f"{self.mounted[folder]}/{name}"

    def is_redirected(self, run_path: str) -> bool:
        return is_within_any(run_path, self.redirected) and not is_within_any(run_path, self._unredirected)

    def resolve(
        self, path: str, start: str = "/", *, follow: bool = True, read_link: Callable[[str], str | None] | None = None
    ) -> str | None:
        """Resolve a path as the kernel would for the run, and return a run path with no symlinks.

        `follow` says whether a symlink at the end is followed. Returns None for a loop of symlinks, or where
        `read_link` returns ''.
        """
        read_link = read_link or self.read_link
        resolved, remaining, followed = "" if path.startswith("/") else start.rstrip("/"), path.split("/")[::-1], 0
        while remaining:
            if (name := remaining.pop()) == "..":
                resolved = resolved.rpartition("/")[0]
            elif name and name != ".":
                candidate = f"{resolved}/{name}"
                if (link_target := read_link(candidate) if follow or any(remaining) else None) is None:
                    resolved = candidate
                elif not link_target or (followed := followed + 1) > _MAX_SYMLINKS:
                    return None
                else:
                    resolved = "" if link_target.startswith("/") else resolved
                    remaining += link_target.split("/")[::-1]
        return resolved or "/"

    def read_link(self, run_path: str) -> str | None:
        """Return the target of the symlink at a run path, or None if there is no symlink."""
        try:
            return os.readlink(self.host_path(run_path))
        except OSError:
            return None
