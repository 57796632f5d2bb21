"""Turns a run's `PathRules` into Landlock rules.

A Landlock rule covers everything below a folder, and no rule can take access away. So a folder with a carve-out
somewhere below it is *split*: it gets only the access that holds throughout it, and each of its entries gets a rule of
its own. Where the grant allows something that these rules cannot express, the supervisor emulates the call.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import stat
from functools import cached_property

from py_landlock import AccessFs, RulesetAttr, RulesetFd, Scope, create_ruleset
from py_landlock.abi import ABIVersion, get_supported_fs, get_supported_scope

from remit.sandbox.linux.launcher import kernel
from remit.sandbox.linux.open_folders import OpenFolder, keep_open
from remit.sandbox.policy.path_rules import Access, PathRules, code_paths
from remit.sandbox.policy.paths import is_named_pipe, is_within_any, list_paths_but_symlinks, parents
from remit.sandbox.policy.system import CPU_INFO_FOLDER, DEVICES

RENAME_ABI, SIGNAL_SCOPE_ABI, UNIX_SOCKET_ABI = 2, 6, 9
"""The first Landlock versions that let a file move between folders, scope signals, and check a socket's path."""

_RESOLVE_UNIX = 1 << 16
_READ_AND_LIST = int(AccessFs.READ_FILE | AccessFs.READ_DIR)
DEVICE_RIGHTS = int(AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.IOCTL_DEV)
_FILE_RIGHTS = DEVICE_RIGHTS | int(AccessFs.EXECUTE)
_RIGHTS = {
    Access.NONE: 0,
    Access.NAMES: int(AccessFs.READ_DIR),
    Access.READ: _READ_AND_LIST | int(AccessFs.EXECUTE),
    Access.WRITE: int(~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK | AccessFs.IOCTL_DEV)),
}


class LandlockRuleset:
    """The Landlock rules for one command."""

    def __init__(self, path_rules: PathRules, abi: int, *, has_mounts: bool) -> None:
        """With `has_mounts`, the run's mounts carve out Remit's home and code, so those split no folder."""
        self.path_rules, self.abi, self.has_mounts = path_rules, abi, has_mounts
        self.regions = path_rules.regions()
        carve_outs = (path_rules.remit_home, *code_paths()) if has_mounts else ()
        self.mounted_carve_outs = {
            path for path in carve_outs if self.regions.get(path, Access.WRITE) is not Access.WRITE
        }
        """The carve-outs that mounts enforce, and Landlock does not."""
        self.split_folders = self._find_split_folders()
        """Each split folder, and the access that holds throughout it."""
        self._handled_rights = int(get_supported_fs(ABIVersion(abi)))
        self._ruled_files: dict[str, os.stat_result] = {}
        """The file that was at each path when its rule was added."""

    @cached_property
    def rules(self) -> dict[str, Access]:
        """The access to give each host path."""
        path_rules, found = self.path_rules, dict[str, Access]()
        for folder in self.split_folders:
            kept = self._open_folders.get(folder)
            inside = list(kept.entries) if kept else list_paths_but_symlinks(folder)
            # An entry that is not a region has its folder's access, unless it is a hidden one that a home has gained
            # since the regions were listed.
            if folder in path_rules.homes:
                found |= {path: path_rules.access(path) for path in inside}
            else:
                found |= dict.fromkeys(inside, path_rules.access(folder))
        private_folders = dict.fromkeys(path_rules.view.mounted.values(), Access.WRITE)
        found |= self.regions | private_folders | self.split_folders
        return {path: access for path, access in found.items() if access or is_within_any(path, private_folders)}

    @cached_property
    def _open_folders(self) -> dict[str, OpenFolder]:
        settings = (folder for folder in self.split_folders if is_within_any(folder, self.path_rules.system.settings))
        return {folder: kept for folder in settings if (kept := keep_open(folder, self.path_rules))}

    @cached_property
    def needs_write_emulation(self) -> bool:
        """Whether the grant lets the run create entries where Landlock's rules cannot."""
        path_rules = self.path_rules
        is_split = any(
            path_rules.access(folder) is Access.WRITE and not path_rules.is_private(folder)
            for folder in self.split_folders
        )
        is_named = any(map(path_rules.is_granted_by_name, path_rules.missing_write_paths))
        return is_split or is_named or bool(path_rules.write_patterns or path_rules.view.redirected)

    @property
    def needs_listing_emulation(self) -> bool:
        """Whether a split folder gets no rule, so that Landlock would refuse a listing that the grant allows."""
        return any(
            not access and not self.path_rules.is_private(folder) for folder, access in self.split_folders.items()
        )

    def access(self, run_path: str) -> Access:
        """Return what Landlock allows at a run path. A rule stays with the file that it was added for, not its name."""
        view, found = self.path_rules.view, Access.NONE
        for path in () if view.is_redirected(run_path) else map(view.host_path, (run_path, *parents(run_path))):
            if path in self._ruled_files and self.rules[path] > found and _is_same_file(path, self._ruled_files[path]):
                found = self.rules[path]
        return found

    def lacks_rule(self, run_path: str, needed: Access) -> bool:
        """Whether Landlock is sure to refuse this access, even if the run has moved a file that has a rule."""
        view = self.path_rules.view
        if view.is_redirected(run_path) or self.access(run_path) >= needed:
            return False
        ruled = [status for path, status in self._ruled_files.items() if self.rules[path] >= needed]
        lineage = map(os.lstat, filter(os.path.lexists, map(view.host_path, (run_path, *parents(run_path)))))
        return not any(os.path.samestat(status, other) for status in lineage for other in ruled)

    def create(self) -> RulesetFd:
        """Create the ruleset in the kernel, with every rule but those of `list_late_rules`."""
        scopes = get_supported_scope(ABIVersion(self.abi)) & (Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET)
        handled = self._handled_rights | (_RESOLVE_UNIX if self.abi >= UNIX_SOCKET_ABI else 0)
        ruleset = create_ruleset(RulesetAttr(handled_access_fs=handled, scoped=int(scopes)))
        rights = {path: _RIGHTS[access] for path, access in self.rules.items()}
        for private_folder in self.path_rules.view.mounted.values():
            # The supervisor cannot emulate binding a socket to a path.
            rights[private_folder] |= int(AccessFs.MAKE_SOCK)
        try:
            always = dict.fromkeys(DEVICES, DEVICE_RIGHTS) | {CPU_INFO_FOLDER: _READ_AND_LIST}
            self._add_rules(ruleset, rights | always)
        except BaseException:
            os.close(ruleset)
            raise
        return ruleset

    def list_late_rules(self) -> list[tuple[bytes, int]]:
        """Return the rights for the folders that a command's namespaces replace, which it has to add itself.

        Landlock itself hides other processes' memory and environment.
        """
        may_list = self.path_rules.confinement.authority.permissions.processes
        rules = [(b"/proc", _READ_AND_LIST if may_list else int(AccessFs.READ_FILE)), (b"/proc/sys", _READ_AND_LIST)]
        return [*rules, (b"/dev/pts", DEVICE_RIGHTS & self._handled_rights)] if self.has_mounts else rules

    def _find_split_folders(self) -> dict[str, Access]:
        """Return the folders that must be split, each with the lowest access that is found inside it."""
        path_rules, split = self.path_rules, dict[str, Access]()
        hidden = {os.path.join(home, ".any"): Access.NONE for home in path_rules.readable_homes()}
        for path, access in (self.regions | hidden).items():
            for parent in parents(path) if access is not Access.WRITE and path not in self.mounted_carve_outs else ():
                if access < (split[parent] if parent in split else path_rules.access(parent)):
                    split[parent] = access
        # A rule for the run's private /tmp would also cover the host's entries that are mounted inside it.
        for entry in path_rules.view.host_entries:
            may_hold_data = os.path.isfile(entry) or os.path.isdir(entry) or is_named_pipe(entry)
            needed = Access.READ if os.path.isfile(entry) else Access.WRITE  # a read-only mount protects only a file
            if may_hold_data and split.get(entry, path_rules.access(entry)) < needed:
                split[path_rules.view.mounted[os.path.dirname(entry)]] = Access.NONE
        return split

    def _add_rules(self, ruleset: RulesetFd, rights: dict[str, int]) -> None:
        """Add a rule for each path that exists, and note which file it was."""
        kept = {path: entry for folder in self._open_folders.values() for path, entry in folder.entries.items()}
        of_folder, of_file, rules = self._handled_rights, self._handled_rights & _FILE_RIGHTS, self.rules
        for path, allowed in rights.items():
            if not allowed:
                continue
            entry = kept.get(path)
            if (descriptor := entry.descriptor if entry else self.path_rules.open_for_rule(path)) is None:
                continue
            try:
                status = entry.status if entry else os.fstat(descriptor)
                if allowed := allowed & (of_folder if stat.S_ISDIR(status.st_mode) else of_file):
                    kernel.add_rule(ruleset, descriptor, allowed)
            finally:
                if not entry:
                    os.close(descriptor)
            if path in rules:
                self._ruled_files[path] = status


def _is_same_file(path: str, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(status, os.lstat(path))
    except OSError:
        return False
