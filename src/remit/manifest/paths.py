"""Paths as people write them, turned into the real ones that a grant names."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from remit.home import Home
from remit.model.errors import BadInput
from remit.model.people import Person
from remit.model.permissions import can_be_made
from remit.model.text import is_storable
from remit.sandbox.reach import ungrantable


def real_path(written: str, base: Path) -> str:
    if not is_storable(written):
        raise BadInput("a path cannot hold a NUL, or bytes that are not UTF-8.")
    return os.path.realpath(base / os.path.expanduser(written))


@dataclass(frozen=True)
class Paths:
    """As one person may name them. Of what lies outside their folders they learn nothing, not even that it exists."""

    home: Home
    person: Person

    def workspace(self, written: str, base: Path) -> str:
        if not self.person.may_work_in(path := real_path(written, base)):
            raise self._outside(written, write=False)
        if not os.path.isdir(self._grantable(path, write=False)):
            raise BadInput(f"{path} is not a folder." if os.path.exists(path) else f"{path} does not exist.")
        return path

    def repository(self, written: str, base: Path) -> str:
        if not self.person.may_grant_path(path := real_path(written, base), write=False):
            raise self._outside(written, write=False)
        if not os.path.isdir(self._grantable(path, write=False)):
            hint = f" For one on GitHub, write github:{written}." if re.fullmatch(r"\w[\w-]*/[\w.-]+", written) else ""
            raise BadInput(f"{path} is not a folder.{hint}")
        if not any(os.path.lexists(f"{path}/{sign}") for sign in (".git", "HEAD")):
            raise BadInput(f"{path} is not a git repository. Name the folder that holds .git, or use `workspace`.")
        return path

    def granted(self, written: str, base: Path, *, write: bool) -> str:
        if not self.person.may_grant_path(path := real_path(written, base), write=write):
            raise self._outside(written, write=write)
        if os.path.exists(self._grantable(path, write=write)):
            return path
        if any(sign in written for sign in "*?$"):
            raise BadInput(f"{path} does not exist. Wildcards and variables are not expanded here: name the folder.")
        if not (write and can_be_made(path) and os.path.isdir(os.path.dirname(path))):
            raise BadInput(f"{path} does not exist. Create it first, or name the folder that will hold it.")
        return path

    def _grantable(self, path: str, *, write: bool) -> str:
        if objection := ungrantable(path, str(self.home.root), write=write):
            raise BadInput(objection)
        return path

    def _outside(self, written: str, *, write: bool) -> BadInput:
        bounds = self.person.bounds
        given = ", ".join(bounds.write if write else (*bounds.read, *bounds.write)) or "there are none"
        return BadInput(
            f"{written[:200]} is outside the folders that an admin has given you to {'write to' if write else 'read'} "
            f"({given})."
        )
