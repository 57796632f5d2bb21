"""Writes that programs try in passing and do without. They are no refusal to report, and no change to undo."""

import os
import re
from collections.abc import Callable

_CACHES = re.compile(
    r"/(?:__pycache__|\.pytest_cache|pytest-cache-files-[^/]*|\.hypothesis)(?:/|$)"
    r"|/\.git/opencode$"  # where OpenCode notes its name for a repository
    r"|^/(?:tmp/hsperfdata_|var/cache/fontconfig)"
)
_SQLITE = b"SQLite format 3\0"
_LOOKING = ("status", "diff", "describe")
_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree")


def is_cache(path: str) -> bool:
    return bool(_CACHES.search(path))


def is_database(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb", buffering=0) as file:
        return file.read(len(_SQLITE)) == _SQLITE


def is_gits_habit(path: str, command_line: Callable[[], list[str]], *, is_slight: bool) -> bool:
    """It links objects where it can, and copies them otherwise. Even when it only looks, it refreshes its index."""
    if not path.endswith("/index.lock"):
        return is_slight and "git/objects/" in path
    words = iter(command_line()[1:])
    for word in words:
        if word in _OPTIONS_WITH_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word in _LOOKING
    return False
