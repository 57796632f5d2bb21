"""Helpers for absolute, normalised paths."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from remit.fd_path import path_of
from remit.model.access.permissions import covers_path

ONLY_TO_NAME: int = getattr(os, "O_PATH", os.O_RDONLY | os.O_NONBLOCK)

_MOST_LINKS = 40
_LONGEST_REMEMBERED = 200


def within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies inside it."""
    return path == folder or path.startswith(folder if folder == "/" else folder + "/")


def within_any(path: str, folders: Iterable[str]) -> bool:
    return any(path.startswith(folder) and within(path, folder) for folder in folders)


def parents(path: str) -> Iterable[str]:
    """Nearest first, ending with the root."""
    return _remembered_parents(path) if len(path) <= _LONGEST_REMEMBERED else _parents(path)


def _parents(path: str) -> Iterator[str]:
    while len(path) > 1:
        yield (path := path.rpartition("/")[0] or "/")


@lru_cache(maxsize=512)  # each start asks about the same few dozen, many times over
def _remembered_parents(path: str) -> tuple[str, ...]:
    return tuple(_parents(path))


def outermost(paths: Iterable[str]) -> tuple[str, ...]:
    """Those that lie inside no other, sorted."""
    given = set(paths)
    return tuple(sorted(path for path in given if given.isdisjoint(parents(path))))


def entry_towards(path: str, folder: str) -> str:
    """The entry of `folder` that is, or holds, a path inside it."""
    return os.path.join(folder, path[len(folder) :].lstrip("/").partition("/")[0])


def matches(path: str, pattern: str) -> bool:
    """Whether the path is one of the entries that a pattern stands for."""
    return path.rpartition("/")[0] == pattern.rpartition("/")[0] and covers_path(pattern, path)


def matching(pattern: str) -> list[str]:
    """The entries that a pattern matches now. Links are left out, since it grants nothing that they lead to."""
    found = (entry for entry in entries(os.path.dirname(pattern)) if matches(entry.path, pattern))
    return sorted(entry.path for entry in found if not entry.is_symlink())


def entries(folder: str) -> list[os.DirEntry[str]]:
    """What a folder holds; nothing if it cannot be listed."""
    try:
        with os.scandir(folder) as found:
            return list(found)
    except OSError:
        return []


def links_on_the_way(path: str) -> dict[str, str]:
    """Every link that is followed to resolve `path`, with its text."""
    links: dict[str, str] = {}
    here, ahead, followed = "/", path.split("/"), 0
    while ahead and followed < _MOST_LINKS:
        step = os.path.normpath(os.path.join(here, ahead.pop(0)))
        try:
            links[step] = text = os.readlink(step)
        except OSError:
            here = step
        else:
            here, ahead, followed = "/" if text.startswith("/") else here, text.split("/") + ahead, followed + 1
    return links


def links_to(paths: Iterable[str]) -> dict[str, str]:
    return {link: text for path in paths if os.path.isabs(path) for link, text in links_on_the_way(path).items()}


def visible_links(folder: str) -> list[str]:
    return [entry.path for entry in entries(folder) if entry.is_symlink() and not entry.name.startswith(".")]


def spelling_on_disk(path: str) -> str:
    """Where a disk ignores letter case, a path has many spellings. It is left as it is if it cannot be opened."""
    try:
        descriptor = os.open(path, ONLY_TO_NAME)
    except OSError:
        return path
    try:
        return path_of(descriptor)
    finally:
        os.close(descriptor)


def handle(descriptor: int) -> str:
    """A path that leads to exactly this open file, whatever has become of its name."""
    return f"/proc/self/fd/{descriptor}"


def can_enter(folder: str) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.X_OK)


def would_work(path: str, mode: int, *, or_owned: bool = False) -> bool:
    """Whether it would work with no sandbox. If not, it is the machine that says no."""
    if not os.path.lexists(path):
        return False
    return os.geteuid() == 0 or os.access(path, mode) or (or_owned and os.lstat(path).st_uid == os.geteuid())


def below(root: str) -> Iterator[str]:
    """What to add to the path to name each thing in its tree, starting with itself."""
    yield ""
    pending = [root] if os.path.isdir(root) and not os.path.islink(root) else []
    while pending:
        for entry in entries(pending.pop()):
            yield entry.path[len(root) :]
            with suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
