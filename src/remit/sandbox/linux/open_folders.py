"""Keeps the entries of the system's split folders open from one start to the next.

A run of root's must be kept from files such as /etc/shadow, so every other entry of /etc needs a Landlock rule of its
own. Opening those anew would be a third of the cost of a start.
"""

import os
import resource
import time
import weakref
from typing import NamedTuple

from remit.file_times import SETTLED_SECONDS
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import list_paths_but_symlinks
from remit.sandbox.policy.system import cache_period

_MIN_DESCRIPTOR_LIMIT, _MAX_OPEN = 1024, 500


class OpenEntry(NamedTuple):
    """A file or folder that is held open with O_PATH."""

    descriptor: int
    status: os.stat_result


class OpenFolder:
    """A folder's entries, except its symlinks, by path. They are closed once this object is dropped."""

    def __init__(self, paths: list[str], path_rules: PathRules, version: object) -> None:
        self.version, self.entries = version, dict[str, OpenEntry]()
        weakref.finalize(self, _close_all, self.entries)
        for path in paths:
            if (descriptor := path_rules.open_for_rule(path)) is not None:
                self.entries[path] = OpenEntry(descriptor, os.fstat(descriptor))


_kept: dict[str, OpenFolder] = {}


def keep_open(folder: str, path_rules: PathRules) -> OpenFolder | None:
    """Return a folder's entries as they are now, or None if they cannot be kept open."""
    try:
        status = os.stat(folder)
    except OSError:
        return None
    version = (status.st_dev, status.st_ino, status.st_ctime_ns, cache_period())  # a new mount changes no time
    if (kept := _kept.get(folder)) and kept.version == version:
        return kept
    _kept.pop(folder, kept := None)
    paths = list_paths_but_symlinks(folder)
    has_room = len(paths) + sum(len(other.entries) for other in _kept.values()) <= _MAX_OPEN
    is_settled = time.time() - status.st_ctime > SETTLED_SECONDS
    if has_room and is_settled and resource.getrlimit(resource.RLIMIT_NOFILE)[0] >= _MIN_DESCRIPTOR_LIMIT:
        _kept[folder] = kept = OpenFolder(paths, path_rules, version)
    return kept


def _close_all(entries: dict[str, OpenEntry]) -> None:
    for entry in entries.values():
        os.close(entry.descriptor)
