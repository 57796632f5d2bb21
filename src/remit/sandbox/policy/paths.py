"""Helpers for absolute, normalised paths."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from remit.fd_path import path_of_descriptor
from remit.model.access.permissions import covers_path

O_PATH_OR_READ: int = getattr(os, "O_PATH", os.O_RDONLY | os.O_NONBLOCK)
"""Flags that open a file only to identify it: O_PATH, or the nearest thing on a system that lacks it."""

_MAX_SYMLINKS = 40
_MAX_CACHED_LENGTH = 200


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies inside it."""
    return path == folder or path.startswith(folder if folder == "/" else folder + "/")


def is_within_any(path: str, folders: Iterable[str]) -> bool:
    """Whether `path` is one of the folders or lies inside one."""
    return path.startswith(folders := tuple(folders)) and any(is_within(path, folder) for folder in folders)


def real_path(path: str) -> str:
    """Return what `os.path.realpath` does. On Linux the kernel resolves a path that exists, which is faster."""
    return (_path_from_kernel(path) if sys.platform == "linux" else None) or os.path.realpath(path)


def parents(path: str) -> Iterable[str]:
    """Return the folders above a path, nearest first and ending with the root."""
    return _cached_parents(path) if len(path) <= _MAX_CACHED_LENGTH else _iter_parents(path)


def _iter_parents(path: str) -> Iterator[str]:
    while len(path) > 1:
        yield (path := path.rpartition("/")[0] or "/")


@lru_cache(maxsize=512)  # each start asks about the same few dozen, many times over
def _cached_parents(path: str) -> tuple[str, ...]:
    return tuple(_iter_parents(path))


def outermost(paths: Iterable[str]) -> tuple[str, ...]:
    """Return, sorted, the paths that lie inside none of the others."""
    unique = set(paths)
    return tuple(sorted(path for path in unique if unique.isdisjoint(parents(path))))


def entry_towards(path: str, folder: str) -> str:
    """Return the entry of `folder` that is or contains `path`: /a/b for the path /a/b/c and the folder /a."""
    return os.path.join(folder, path[len(folder) :].lstrip("/").partition("/")[0])


def matches_pattern(path: str, pattern: str) -> bool:
    """Whether the path is itself one of the entries that a pattern matches, and not something inside one."""
    return path.rpartition("/")[0] == pattern.rpartition("/")[0] and covers_path(pattern, path)


def expand_pattern(pattern: str) -> list[str]:
    """Return the entries that a pattern matches now, except symlinks: a pattern grants nothing that they lead to."""
    found = (entry for entry in list_entries(os.path.dirname(pattern)) if matches_pattern(entry.path, pattern))
    return sorted(entry.path for entry in found if not entry.is_symlink())


def is_named_pipe(path: str) -> bool:
    try:
        return stat.S_ISFIFO(os.stat(path).st_mode)
    except OSError:
        return False


def list_entries(folder: str) -> list[os.DirEntry[str]]:
    """Return a folder's entries, or none if it cannot be listed."""
    try:
        with os.scandir(folder) as found:
            return list(found)
    except OSError:
        return []


def list_paths_but_symlinks(folder: str) -> list[str]:
    """Return the paths of a folder's entries, except its symlinks."""
    return [entry.path for entry in list_entries(folder) if not entry.is_symlink()]


def symlinks_in_path(path: str) -> dict[str, str]:
    """Return every symlink that is followed to resolve `path`, with its target."""
    links: dict[str, str] = {}
    resolved, remaining, followed = "/", path.split("/"), 0
    while remaining and followed < _MAX_SYMLINKS:
        candidate = os.path.normpath(os.path.join(resolved, remaining.pop(0)))
        try:
            links[candidate] = target = os.readlink(candidate)
        except OSError:
            resolved = candidate
        else:
            resolved, remaining, followed = (
                "/" if target.startswith("/") else resolved,
                target.split("/") + remaining,
                followed + 1,
            )
    return links


def symlinks_in_paths(paths: Iterable[str]) -> dict[str, str]:
    return {link: target for path in paths if os.path.isabs(path) for link, target in symlinks_in_path(path).items()}


def list_visible_symlinks(folder: str) -> list[str]:
    """Return the symlinks in a folder, except those whose names start with a dot."""
    return [entry.path for entry in list_entries(folder) if entry.is_symlink() and not entry.name.startswith(".")]


def spelling_on_disk(path: str) -> str:
    """Return the path in the letter case that the disk has for it, or unchanged if it cannot be opened."""
    return _path_from_kernel(path) or path


def _path_from_kernel(path: str) -> str | None:
    """Open a path and ask the kernel what it is called. Return None if either fails."""
    try:
        descriptor = os.open(path, O_PATH_OR_READ)
        try:
            return path_of_descriptor(descriptor)
        finally:
            os.close(descriptor)
    except OSError:
        return None


def proc_fd_path(descriptor: int) -> str:
    """Return a path that leads to exactly this open file, whatever has become of its name."""
    return f"/proc/self/fd/{descriptor}"


def can_enter(folder: str) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.X_OK)


def is_allowed_unconfined(path: str, mode: int, *, or_owned: bool = False) -> bool:
    """Whether the file's permissions allow this access. If they do not, a failure is not the sandbox's doing."""
    if not os.path.lexists(path):
        return False
    return os.geteuid() == 0 or os.access(path, mode) or (or_owned and os.lstat(path).st_uid == os.geteuid())


def walk_suffixes(root: str) -> Iterator[str]:
    """Yield what to append to `root` to name each path in its tree, starting with '' for the root itself."""
    yield ""
    pending = [root] if os.path.isdir(root) and not os.path.islink(root) else []
    while pending:
        for entry in list_entries(pending.pop()):
            yield entry.path[len(root) :]
            with suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
