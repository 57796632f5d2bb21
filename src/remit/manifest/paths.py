"""Resolves paths as people write them into the real paths that a grant names, and checks that they may be granted."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from remit.home import Home
from remit.model.access.permission_kind import PermissionKind, ValueType
from remit.model.access.permissions import is_pattern
from remit.model.access.sockets import ABSTRACT, check_abstract_name
from remit.model.errors import BadInput
from remit.model.people import Person
from remit.model.text.storable import is_storable
from remit.sandbox.policy.path_rules import why_ungrantable
from remit.sandbox.policy.paths import expand_pattern, is_within, is_within_any

_EXPANSION_CHARS = "*?$"


def real_path(written: str, base: Path) -> str:
    """Resolve a path from `base`, with `~` expanded and symbolic links followed."""
    if not is_storable(written):
        raise BadInput("a path cannot hold a NUL, or bytes that are not UTF-8.")
    return os.path.realpath(base / os.path.expanduser(written))


def real_socket(written: str, base: Path) -> str:
    """Resolve a socket's path as `real_path` does. An abstract name is only checked."""
    return check_abstract_name(written) if written.startswith(ABSTRACT) else real_path(written, base)


@dataclass(frozen=True)
class PathResolver:
    """Resolves the paths that one person names, and raises BadInput for any that they may not use.

    Their bounds are checked first, so they learn nothing of what lies outside, not even that it exists.
    """

    home: Home
    person: Person

    def resolve_workspace(self, written: str, base: Path) -> str:
        if not self.person.may_work_in(path := real_path(written, base)):
            raise self._out_of_bounds_error(written, write=False)
        if not os.path.isdir(self._check_grantable(path, write=False)):
            raise BadInput(f"{path} is not a folder." if os.path.exists(path) else f"{path} does not exist.")
        return path

    def resolve_repository(self, written: str, base: Path) -> str:
        if not self.person.may_grant_path(path := real_path(written, base), write=False):
            raise self._out_of_bounds_error(written, write=False)
        if not os.path.isdir(self._check_grantable(path, write=False)):
            hint = f" For one on GitHub, write github:{written}." if re.fullmatch(r"\w[\w-]*/[\w.-]+", written) else ""
            raise BadInput(f"{path} is not a folder.{hint}")
        if not any(os.path.lexists(f"{path}/{marker}") for marker in (".git", "HEAD")):
            raise BadInput(f"{path} is not a git repository. Name the folder that holds .git, or use `workspace`.")
        return path

    def resolve_source(self, written: str, base: Path) -> str:
        """Resolve a file or folder whose contents are to be copied into a definition. It need not exist."""
        if not self.person.may_grant_path(path := real_path(written, base), write=False):
            raise self._out_of_bounds_error(written, write=False)
        return self._check_grantable(path, write=False)

    def resolve_entry(self, kind: PermissionKind, written: str, base: Path) -> str:
        """Return the real path of an entry that is to be granted, for a kind of permission that holds paths."""
        if kind.value_type is ValueType.SOCKETS:
            return self.resolve_socket(written, base)
        return self.resolve_file(written, base, write=kind.key == "write")

    def resolve_file(self, written: str, base: Path, *, write: bool) -> str:
        """Resolve a path or pattern to be read or written. A path to write need not exist, but its folder must."""
        if not self.person.may_grant_path(path := real_path(written, base), write=write):
            raise self._out_of_bounds_error(written, write=write)
        if os.path.exists(self._check_grantable(path, write=write)):
            return path
        has_parent = os.path.isdir(os.path.dirname(path))
        if has_parent and is_pattern(path):
            if write or expand_pattern(path):
                return path
            raise BadInput(f"{path} matches nothing. Wildcards in a read path must match something already.")
        if any(char in (os.path.dirname(written) if is_pattern(path) else written) for char in _EXPANSION_CHARS):
            raise BadInput(
                f"{path} does not exist. Wildcards and variables are not expanded here, but for a * in the last name: "
                "name the folder."
            )
        if is_pattern(path):
            raise BadInput(f"{os.path.dirname(path)} is not a folder, and a pattern needs one. Create it first.")
        if not (write and has_parent):
            raise BadInput(f"{path} does not exist. Create it first, or name the folder that will hold it.")
        return path

    def resolve_socket(self, written: str, base: Path) -> str:
        """Resolve a socket, a folder of them or an abstract name. It need not exist, since its server may be down."""
        if not self.person.may_grant_socket(path := real_socket(written, base)):
            allowed = ", ".join(self.person.bounds.sockets) or "there are none"
            raise BadInput(f"{written[:200]} is outside the sockets that an admin has given you ({allowed}).")
        if self._check_grantable_socket(path).startswith(ABSTRACT):
            return path
        if os.path.exists(path):
            if not (os.path.isdir(path) or Path(path).is_socket()):
                raise BadInput(f"{path} is neither a socket nor a folder.")
        elif any(char in written for char in _EXPANSION_CHARS):
            raise BadInput(
                f"{path} does not exist. Wildcards and variables are not expanded here: name the socket or its folder."
            )
        return path

    def _check_grantable(self, path: str, *, write: bool) -> str:
        if problem := why_ungrantable(path, str(self.home.root), write=write):
            raise BadInput(problem)
        folder, name = os.path.split(path)
        if write and is_pattern(path) and not name.strip("*."):
            raise BadInput(f"{path} is too wide for a pattern. Give more of the name, or name the folder, {folder}.")
        return path

    def _check_grantable_socket(self, path: str) -> str:
        if path == "/":
            raise BadInput("/ would take in every socket on the machine. Name a socket, or the folder that holds it.")
        if is_within(path, os.path.realpath(self.home.root)):
            raise BadInput(f"{path} is in Remit's home, which no confined run may reach.")
        if is_within_any(path, ("/proc", "/sys")):
            raise BadInput(f"{path} belongs to the kernel, and holds no socket.")
        return path

    def _out_of_bounds_error(self, written: str, *, write: bool) -> BadInput:
        bounds = self.person.bounds
        allowed = ", ".join(bounds.write if write else (*bounds.read, *bounds.write)) or "there are none"
        return BadInput(
            f"{written[:200]} is outside the folders that an admin has given you to {'write to' if write else 'read'} "
            f"({allowed})."
        )
