"""A refused read is not seen, but the program usually says which path it could not find or open."""

import os
import re

from remit.sandbox.paths import outermost, within
from remit.sandbox.reach import Reach

TAIL_BYTES = 16 * 1024

_MOST = 5
_BARE = re.compile(r"(?<![\w/.:~-])(?:/|\.\./)[^\s'\"`‘’:,;()<>\[\]{}]+")  # noqa: RUF001
_QUOTED = re.compile(r"['\"`‘]((?:/|\.\./)[^'\"`‘’\n]+)['\"`’]")  # noqa: RUF001
_BETWEEN_COLONS = re.compile(r"(?:^|: |open |to )((?:/|\.\./)[^:\n]+)(?::|$)", re.MULTILINE)


def unreadable_paths(output: str, reach: Reach, private_home: str) -> tuple[str, ...]:
    """Those named in the output that exist, and that a grant could allow and this one does not."""
    confinement = reach.confinement
    named = {found for pattern in (_BARE, _QUOTED, _BETWEEN_COLONS) for found in pattern.findall(output)}
    found = set()
    for each in named | {each.rstrip(".") for each in named if not each.endswith("/..")}:
        path = os.path.normpath(os.path.join(confinement.workspace, each))
        if within(path, private_home):
            path = confinement.authority.user_home + path.removeprefix(private_home)
        # Too wide to be what was wanted, and too wide to suggest.
        is_wide = any(within(home, path) for home in reach.homes) or path.count("/") < 2
        if not is_wide and os.path.exists(path) and not reach.may_read(path):
            found.add(reach.allowance(path, write=False))
    return outermost(filter(None, found))[:_MOST]
