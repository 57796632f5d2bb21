"""Writes that programs try in passing and do without. They are no refusal to report, and no change to undo."""

import re
from collections.abc import Callable

_CACHES = re.compile(
    r"/(?:__pycache__|\.pytest_cache|pytest-cache-files-[^/]*|\.hypothesis)(?:/|$)"
    r"|^/(?:tmp/hsperfdata_|var/cache/fontconfig)"
)
_LOOKING = ("status", "diff", "describe")
_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree")


def is_cache(path: str) -> bool:
    return bool(_CACHES.search(path))


def is_index_refresh(path: str, command_line: Callable[[], list[str]]) -> bool:
    """Even when it is only looking, git tries to bring its index up to date."""
    if not path.endswith("/index.lock"):
        return False
    words = iter(command_line()[1:])
    for word in words:
        if word in _OPTIONS_WITH_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word in _LOOKING
    return False
