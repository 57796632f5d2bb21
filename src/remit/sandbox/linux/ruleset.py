"""Turns a reach into Landlock rules.

A rule covers everything below a folder, and no rule takes away. So a folder with a carve-out somewhere below it is
*split*: it gets only the access that holds throughout, and each of its entries gets a rule of its own. What the grant
allows and the rules miss, the supervisor does for the run.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import stat
from collections.abc import Iterator

from py_landlock import AccessFs, PathBeneathAttr, RulesetAttr, RulesetFd, Scope, add_rule, create_ruleset
from py_landlock.abi import ABIVersion, get_supported_fs, get_supported_scope

from remit.sandbox.policy.path_rules import Access, PathRules, code_paths
from remit.sandbox.policy.paths import entries, parents, within
from remit.sandbox.policy.system import DEVICES, PROCESSOR_FACTS

RENAME_ABI, SIGNAL_SCOPE_ABI, UNIX_SOCKET_ABI = 2, 6, 9
"""The first with which a file can change folders; that keeps signals inside; that judges a socket's path."""

_RESOLVE_UNIX = 1 << 16
_LOOK = int(AccessFs.READ_FILE | AccessFs.READ_DIR)
DEVICE_RIGHTS = int(AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.IOCTL_DEV)
_FILE_RIGHTS = DEVICE_RIGHTS | int(AccessFs.EXECUTE)
_RIGHTS = {
    Access.NONE: 0,
    Access.NAMES: int(AccessFs.READ_DIR),
    Access.READ: _LOOK | int(AccessFs.EXECUTE),
    Access.WRITE: int(~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK | AccessFs.IOCTL_DEV)),
}


class Ruleset:
    def __init__(self, reach: PathRules, abi: int, *, has_mounts: bool) -> None:
        """With `has_mounts`, Remit's home and code are carved out by mounts, and split no folder."""
        self.reach, self.abi, self.has_mounts = reach, abi, has_mounts
        self.regions = reach.regions()
        fixed = (reach.remit_home, *code_paths()) if has_mounts else ()
        self.covered = {path for path in fixed if self.regions.get(path, Access.WRITE) is not Access.WRITE}
        """The carve-outs that are left to mounts."""
        self.split = self._split_folders()
        """Each split folder, and the access that holds throughout it."""
        self.rules = dict(self._rules())
        self._handled = int(get_supported_fs(ABIVersion(abi)))
        self._ruled: dict[str, os.stat_result] = {}

    @property
    def misses_writes(self) -> bool:
        """Whether the grant lets the run make entries where the rules cannot."""
        reach = self.reach
        is_split = any(reach.access(folder) is Access.WRITE and not reach.is_private(folder) for folder in self.split)
        is_named = any(map(reach.is_granted_by_name, reach.missing))
        return is_split or is_named or bool(reach.patterns or reach.view.redirected)

    @property
    def misses_listings(self) -> bool:
        return any(not each and not self.reach.is_private(folder) for folder, each in self.split.items())

    def access(self, seen: str) -> Access:
        """What the rules allow at a path of the run's. A rule stays with the file that was there when it was made."""
        view, found = self.reach.view, Access.NONE
        for path in () if view.is_redirected(seen) else map(view.host_path, (seen, *parents(seen))):
            if path in self._ruled and self.rules[path] > found and _is_still(path, self._ruled[path]):
                found = self.rules[path]
        return found

    def create(self) -> RulesetFd:
        """All but the rule for /proc, which `allow_proc` adds."""
        scopes = get_supported_scope(ABIVersion(self.abi)) & (Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET)
        handled = self._handled | (_RESOLVE_UNIX if self.abi >= UNIX_SOCKET_ABI else 0)
        ruleset = create_ruleset(RulesetAttr(handled_access_fs=handled, scoped=int(scopes)))
        rights = {path: _RIGHTS[access] for path, access in self.rules.items()}
        for own in self.reach.view.mounted.values():
            rights[own] |= int(AccessFs.MAKE_SOCK)  # the one call that only the run itself can make
        try:
            for path, each in (rights | dict.fromkeys(DEVICES, DEVICE_RIGHTS) | {PROCESSOR_FACTS: _LOOK}).items():
                if each and (descriptor := self.reach.open(path)) is not None:
                    status = self._add(ruleset, descriptor, each)
                    self._ruled.update({path: status} if path in self.rules else ())
        except BaseException:
            os.close(ruleset)
            raise
        return ruleset

    def allow_proc(self, ruleset: RulesetFd) -> None:
        """For the /proc of the calling process. Landlock itself closes other processes' environment and memory."""
        may_list = self.reach.confinement.authority.permissions.processes
        self.allow(ruleset, "/proc", _LOOK if may_list else int(AccessFs.READ_FILE))
        self.allow(ruleset, "/proc/sys", _LOOK)

    def allow(self, ruleset: RulesetFd, path: str, rights: int) -> None:
        if os.path.exists(path):
            self._add(ruleset, os.open(path, os.O_PATH), rights)

    def _split_folders(self) -> dict[str, Access]:
        reach, split = self.reach, dict[str, Access]()
        hidden = {os.path.join(home, ".any"): Access.NONE for home in reach.open_homes()}
        for path, access in (self.regions | hidden).items():
            for parent in parents(path) if access is not Access.WRITE and path not in self.covered else ():
                if access < (split[parent] if parent in split else reach.access(parent)):
                    split[parent] = access
        # A rule for the run's own /tmp would take in whatever of the machine's is mounted inside it.
        for entry in reach.view.real:
            needed = Access.WRITE if os.path.isdir(entry) else Access.READ
            is_socket = os.path.exists(entry) and not (os.path.isfile(entry) or os.path.isdir(entry))
            if os.path.exists(entry) and not is_socket and split.get(entry, reach.access(entry)) < needed:
                split[reach.view.mounted[os.path.dirname(entry)]] = Access.NONE
        return split

    def _rules(self) -> Iterator[tuple[str, Access]]:
        reach, found = self.reach, dict[str, Access]()
        for folder in self.split:
            # What is no region of its own has its folder's access, but for an entry that a home has gained since.
            is_home, shared = folder in reach.homes, reach.access(folder)
            inside = (entry.path for entry in entries(folder) if not entry.is_symlink())
            found |= {path: reach.access(path) if is_home else shared for path in inside}
        own = dict.fromkeys(reach.view.mounted.values(), Access.WRITE)
        for path, access in (found | self.regions | own | self.split).items():
            if access or any(within(path, each) for each in own):
                yield path, access

    def _add(self, ruleset: RulesetFd, descriptor: int, rights: int) -> os.stat_result:
        """Takes over the descriptor."""
        try:
            rights &= self._handled if stat.S_ISDIR((status := os.fstat(descriptor)).st_mode) else _FILE_RIGHTS
            if rights := rights & self._handled:
                add_rule(ruleset, PathBeneathAttr(allowed_access=rights, parent_fd=descriptor))
            return status
        finally:
            os.close(descriptor)


def _is_still(path: str, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(status, os.lstat(path))
    except OSError:
        return False
