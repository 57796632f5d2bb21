"""Makes `~/backups` in a script mean what it does in the grant, although the run's home is a private folder."""

import os
from collections.abc import Iterable

from remit.sandbox.paths import entries, outermost, within
from remit.sandbox.reach import Reach


def link_granted(private_home: str, user_home: str, granted: Iterable[str], reach: Reach) -> None:
    """Links give no access of their own. Without them, a write meant for the real place would succeed and vanish."""
    inside = [path for path in granted if path != user_home and within(path, user_home)]
    if reach.may_read(user_home):
        inside += [entry.path for entry in entries(user_home)]
    for path in outermost(each for each in inside if os.path.exists(each) and reach.may_read(each)):
        link = os.path.join(private_home, os.path.relpath(path, user_home))
        os.makedirs(os.path.dirname(link), exist_ok=True)
        os.symlink(path, link)
