"""Turns a reach into Landlock rules.

A rule covers everything below a folder, and no rule takes away. So a folder with a carve-out somewhere below it is
*split*: it gets only the access that holds throughout, and each of its entries gets a rule of its own.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import stat
from collections.abc import Iterator

from py_landlock import AccessFs, PathBeneathAttr, RulesetAttr, RulesetFd, Scope, add_rule, create_ruleset
from py_landlock.abi import ABIVersion, get_supported_fs, get_supported_scope

from remit.sandbox.paths import entries, parents
from remit.sandbox.reach import Access, Reach
from remit.sandbox.system import DEVICES, PROCESSOR_FACTS

_LOOK = AccessFs.READ_FILE | AccessFs.READ_DIR
_FILE_RIGHTS = int(AccessFs.EXECUTE | AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE)
_RIGHTS = {
    Access.NAMES: int(AccessFs.READ_DIR),
    Access.READ: int(_LOOK | AccessFs.EXECUTE),
    Access.WRITE: int(~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK | AccessFs.IOCTL_DEV)),
}
_KERNEL_RIGHTS = {
    "/proc": int(_LOOK),  # Landlock itself closes the environment, memory and descriptors of processes outside
    PROCESSOR_FACTS: int(_LOOK),
    **dict.fromkeys(DEVICES, int(AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE)),
}


class Ruleset:
    def __init__(self, reach: Reach) -> None:
        self.reach = reach
        self.regions = reach.regions()
        self.split: dict[str, Access] = {}
        """Each split folder, and the access that holds throughout it."""
        self._ruled: dict[str, os.stat_result] = {}
        hidden = {os.path.join(home, ".any"): Access.NONE for home in reach.open_homes()}
        for path, access in (self.regions | hidden).items():
            for parent in parents(path) if access is not Access.WRITE else ():
                if access < self.split.get(parent, reach.access(parent)):
                    self.split[parent] = access

    @property
    def falls_short(self) -> bool:
        """Whether the rules alone would keep a run from listing, or adding to, a folder that it was granted."""
        return any(
            throughout is Access.NONE or self.reach.access(folder) is Access.WRITE
            for folder, throughout in self.split.items()
        )

    def may_miss(self, path: str) -> bool:
        """Whether the path lies in a split folder, and below no entry that was there when the rules were made."""
        if path in self.split:
            return True
        for parent in parents(path):
            if parent in self.split:
                return True
            if parent in self._ruled and os.path.samestat(self._ruled[parent], os.lstat(parent)):
                return False
        return False

    def create(self, abi: int) -> RulesetFd:
        handled = int(get_supported_fs(ABIVersion(abi)))
        scopes = get_supported_scope(ABIVersion(abi)) & (Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET)
        ruleset = create_ruleset(RulesetAttr(handled_access_fs=handled, scoped=int(scopes)))
        try:
            for path, rights in (dict(self._rules()) | _KERNEL_RIGHTS).items():
                self._add(ruleset, path, rights & handled)
        except BaseException:
            os.close(ruleset)
            raise
        return ruleset

    def _rules(self) -> Iterator[tuple[str, int]]:
        found: dict[str, Access] = {}
        for folder in self.split:
            # What is no region of its own has its folder's access, but for an entry that a home has gained since.
            is_home, shared = folder in self.reach.homes, self.reach.access(folder)
            inside = (entry.path for entry in entries(folder) if not entry.is_symlink())
            found |= {path: self.reach.access(path) if is_home else shared for path in inside}
        for path, access in (found | self.regions | self.split).items():
            if access:
                yield path, _RIGHTS[access]

    def _add(self, ruleset: RulesetFd, path: str, rights: int) -> None:
        if (descriptor := self.reach.open(path)) is None:
            return
        try:
            if stat.S_ISDIR((status := os.fstat(descriptor)).st_mode):
                self._ruled[path] = status
            else:
                rights &= _FILE_RIGHTS
            if rights:
                add_rule(ruleset, PathBeneathAttr(allowed_access=rights, parent_fd=descriptor))
        finally:
            os.close(descriptor)
