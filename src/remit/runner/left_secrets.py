"""Looks for a secret that a task's setup has left in a file, where the work could read it.

This guards against a mistake, such as a token in `.npmrc`. It tries small files near the top first, and only briefly.
"""

import os
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress

from remit.model.limits import KIB
from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.policy.paths import list_entries, outermost

_SEARCH_SECONDS = 1.0
_MOST_BYTES = 64 * KIB
_SHORTEST_SECRET = 12
"""A shorter one may be an ordinary word."""
_PASSED_OVER = frozenset(("node_modules", "site-packages", "objects"))


def warn_of_left_secret(secrets: Mapping[str, str], path_rules: PathRules, since: float) -> list[str]:
    """Return a warning about the first file, among those written `since` this time, that holds one of the secrets."""
    wanted = {name: value.encode() for name, value in secrets.items() if len(value) >= _SHORTEST_SECRET}
    for path in _find_new_files(path_rules, since) if wanted else ():
        with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            content = file.read(_MOST_BYTES) or b""
            if name := next((name for name, value in wanted.items() if value in content), None):
                return [f"Its setup left the secret {name} in {path}, which the work can read. Have it remove that."]
    return []


def _find_new_files(path_rules: PathRules, since: float) -> Iterator[str]:
    confinement, deadline = path_rules.confinement, time.monotonic() + _SEARCH_SECONDS
    places = (*confinement.private, *confinement.own_temp.values(), *confinement.authority.permissions.write)
    pending = deque(outermost(map(os.path.realpath, places)))
    while pending and time.monotonic() < deadline:
        with suppress(OSError):
            if os.path.islink(path := pending.popleft()):
                continue
            if os.path.isdir(path):
                pending += (entry.path for entry in list_entries(path) if entry.name not in _PASSED_OVER)
            elif os.path.isfile(path) and os.stat(path).st_ctime >= since and path_rules.access(path) is Access.WRITE:
                yield path
