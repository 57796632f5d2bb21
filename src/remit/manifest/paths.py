"""Paths as people write them, turned into the real ones that a grant names."""

import os
from pathlib import Path

from remit.home import Home
from remit.model.errors import BadInput
from remit.model.permissions import can_be_made
from remit.sandbox.reach import ungrantable


def real_path(written: str, base: Path) -> str:
    return os.path.realpath(base / os.path.expanduser(written))


def workspace_path(written: str, base: Path, home: Home) -> str:
    path = _checked(real_path(written, base), home, write=False)
    if not os.path.isdir(path):
        raise BadInput(f"{path} is not a folder." if os.path.exists(path) else f"{path} does not exist.")
    return path


def granted_path(written: str, base: Path, home: Home, *, write: bool) -> str:
    path = _checked(real_path(written, base), home, write=write)
    if os.path.exists(path):
        return path
    if any(sign in written for sign in "*?$"):
        raise BadInput(f"{path} does not exist. Wildcards and variables are not expanded here: name the folder.")
    if not (write and can_be_made(path) and os.path.isdir(os.path.dirname(path))):
        raise BadInput(f"{path} does not exist. Create it first, or name the folder that will hold it.")
    return path


def _checked(path: str, home: Home, *, write: bool) -> str:
    if objection := ungrantable(path, str(home.root), write=write):
        raise BadInput(objection)
    return path
