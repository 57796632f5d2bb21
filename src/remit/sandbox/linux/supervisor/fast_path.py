"""The supervisor's fast path: recognises the trapped file calls that the grant clearly allows, as nearly all are.

What is known of each folder is cached, so a call costs one read of its path and at most two `readlink`s. A stale entry
can at worst leave a refusal unnamed, since the kernel still checks every call that is let through. Paths stay as bytes,
and enum members are bound to module names, for speed.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import ctypes
import os
import stat
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from remit.sandbox.access_recorder import AccessRecorder, Write, WriteKind
from remit.sandbox.linux.ruleset import RENAME_ABI, LandlockRuleset
from remit.sandbox.linux.supervisor.proc_cache import ProcCache
from remit.sandbox.linux.supervisor.signatures import (
    AT_FDCWD,
    EXCLUSIVE,
    WRITING_FLAGS,
    FileOperation,
    SyscallSignature,
)
from remit.sandbox.linux.supervisor.writes import metadata_write_kind
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.paths import entry_towards, is_within, is_within_any, list_entries, parents
from remit.sandbox.policy.system import DEVICES, KERNEL_FOLDERS
from remit.sandbox.processes import libc

_MAX_CACHED = 20_000
_DEVICES = frozenset(map(os.fsencode, DEVICES))
_SPECIAL_NAMES = frozenset((b"", b".", b".."))
_OPEN, _STAT, _ACCESS = FileOperation.OPEN, FileOperation.STAT, FileOperation.ACCESS
_CHANGE = FileOperation.CHANGE_METADATA
_READ, _WRITE = int(Access.READ), int(Access.WRITE)
_CHDIR, _EXECUTE, _MAKE_SYMLINK = FileOperation.CHDIR, FileOperation.EXECUTE, FileOperation.MAKE_SYMLINK
_MAY_FOLLOW = (_CHANGE, FileOperation.HARD_LINK)
_FILE_NAME_ENCODING = (sys.getfilesystemencoding(), sys.getfilesystemencodeerrors())
_INSPECTIONS = (_CHDIR, _STAT, _ACCESS, FileOperation.READ_LINK)
_WRITE_KINDS = {FileOperation.MAKE_FOLDER: WriteKind.MAKE_FOLDER, FileOperation.REMOVE: WriteKind.REMOVE}


class CachedFolder(NamedTuple):
    """What the fast path knows about a folder."""

    host_prefix: bytes
    """The folder's host path, with a `/` at the end."""
    access: int
    """What both the grant and Landlock's rules allow for its entries."""
    exceptions: frozenset[bytes]
    """The names in it that may have another access, and so need the slow path."""
    is_private: bool
    mount: str
    """The mount that holds it. The kernel renames and links only within one mount."""
    is_ordinary: bool
    """Whether opening the folder itself can skip the slow path too."""
    is_cacheable: bool
    """False if its path leads through a symlink that the run could change."""


_FolderEntry = tuple[CachedFolder, bytes]
"""A folder, and the host path of an entry in it."""


class FastPath:
    """Decides whether a file call can continue in the kernel at once, and journals an agent's write if so."""

    def __init__(
        self, ruleset: LandlockRuleset, recorder: AccessRecorder, proc_cache: ProcCache, mounts: Sequence[str]
    ) -> None:
        path_rules, view, placeholders = (
            ruleset.path_rules,
            ruleset.path_rules.view,
            ruleset.path_rules.confinement.placeholders,
        )
        self._ruleset, self._recorder, self._proc_cache, self._mounts = ruleset, recorder, proc_cache, set(mounts)
        self._read_string, self._path_of = proc_cache.read_string, proc_cache.path_of
        self._folders: dict[tuple[bytes, bytes], CachedFolder] = {}
        """By the folder that a path starts from, and the path as the run wrote it."""
        self._entries: dict[tuple[bytes, bytes], _FolderEntry] = {}
        """Keyed like `_folders`, the entries that were seen not to be symlinks."""
        self._exceptions: dict[str, set[bytes]] = defaultdict(set)
        self._placeholders_and_parents = {
            path_or_parent for path in placeholders for path_or_parent in (path, os.path.dirname(path))
        }
        for path in (
            *path_rules.boundaries,
            *self._placeholders_and_parents,
            *ruleset.split_folders,
            *view.mounted,
            *view.host_entries,
            *view.redirected,
        ):
            folder, name = os.path.split(path)
            self._exceptions[folder].add(os.fsencode(name))
        self._virtual_prefixes = tuple(map(os.fsencode, ("/proc/", *view.mounted, *view.redirected)))
        """Under these, what the run sees is not the host's."""
        self._host_prefixes = tuple(os.fsencode(f"{entry}/") for entry in view.host_entries if not view.redirected)
        """The exceptions: the host's entries that are mounted in the run's private /tmp."""
        self._placeholder_names = {os.fsencode(os.path.basename(placeholder)) for placeholder in placeholders}
        self._has_redirects = bool(view.redirected)
        self._read_link, self._scratch_buffer = libc.library["readlink"], ctypes.create_string_buffer(1)

    def clear_cache(self) -> None:
        """Forget every path, since a symlink may have taken the place of a folder or a file."""
        self._folders.clear()
        self._entries.clear()
        self._proc_cache.forget_working_folders()

    def allows(self, thread: int, signature: SyscallSignature, arguments: Sequence[int]) -> bool:
        """Whether the call can continue in the kernel. False sends it to the slow path. Raises WriteBlocked."""
        # Here and below, `start` is the folder that the call's path is relative to.
        _, operation, (folder_index, path_index), flags_index, flags, _ = signature
        folder = AT_FDCWD if folder_index is None else arguments[folder_index]
        path = (
            self._read_string(thread, arguments[path_index])
            if path_index is not None and arguments[path_index]
            else None
        )
        if operation is _CHDIR:
            self._proc_cache.forget_working_folders()
        elif operation is _EXECUTE:
            self._proc_cache.forget_memory(thread)
        if path is None:
            if operation is not _CHANGE or (path_index is not None and arguments[path_index]):
                return path_index is None
            file = self._path_of(thread, folder)
            return file is not None and self._allows_write(thread, signature, arguments, b"/", file, follow=False)
        if flags_index is not None:
            flags = arguments[flags_index]
        if operation in _INSPECTIONS and not (operation is _ACCESS and arguments[signature.next_argument] & os.W_OK):
            return self._allows_inspection(path)
        if (start := b"/" if path[:1] == b"/" else self._path_of(thread, folder)) is None:
            return False
        if operation is _OPEN:
            follow = not flags & os.O_NOFOLLOW and flags & EXCLUSIVE != EXCLUSIVE
            if flags & WRITING_FLAGS:
                return path in _DEVICES or self._allows_write(thread, signature, arguments, start, path, follow=follow)
        elif operation is _ACCESS:
            return (found := self._find_entry(start, path, True)) is not None and found[0].access == _WRITE
        elif not (follow := operation is _EXECUTE):
            follow = operation in _MAY_FOLLOW and signature.follows_symlink(flags)
            return self._allows_write(thread, signature, arguments, start, path, follow=follow)
        found = self._find_entry(start, path, follow)
        return (found is not None and found[0].access >= _READ) or self._is_readable_throughout(start, path)

    def _allows_inspection(self, path: bytes) -> bool:
        """Whether the kernel's answer to a call such as `stat` or `chdir` will be true to the host."""
        if self._placeholder_names and path.rstrip(b"/").rpartition(b"/")[2] in self._placeholder_names:
            return False
        if path.startswith(self._virtual_prefixes):
            return path.startswith(self._host_prefixes)
        return not self._has_redirects or path[:1] == b"/"

    def _is_readable_throughout(self, start: bytes, path: bytes) -> bool:
        """Whether the path is readable once fully resolved. This is for folders, and symlinks such as libraries."""
        folder = self._folders.get((start, path)) or self._resolve_folder(start, path)
        return path in _DEVICES or (folder is not None and folder.is_ordinary and folder.access >= _READ)

    def _allows_write(
        self,
        thread: int,
        signature: SyscallSignature,
        arguments: Sequence[int],
        start: bytes,
        path: bytes,
        *,
        follow: bool,
    ) -> bool:
        recorder, found = self._recorder, self._find_entry(start, path, follow)
        if found is None or found[0].access != _WRITE or recorder.protects_files:
            return False
        if signature.destination:
            return self._allows_rename_or_link(thread, signature, arguments, found, signature.flags(arguments))
        if signature.operation is _MAKE_SYMLINK:
            self.clear_cache()
        if not recorder.journal or found[0].is_private:
            return True
        return self._journal_write(thread, signature, signature.flags(arguments), found[1].decode(*_FILE_NAME_ENCODING))

    def _allows_rename_or_link(
        self, thread: int, signature: SyscallSignature, arguments: Sequence[int], old: _FolderEntry, flags: int
    ) -> bool:
        folder_index, path_index = signature.destination or signature.target
        path = self._read_string(thread, arguments[path_index or 0])
        start = path and (
            b"/"
            if path[:1] == b"/"
            else self._path_of(thread, AT_FDCWD if folder_index is None else arguments[folder_index])
        )
        new = self._find_entry(start, path, False) if start and path else None
        if new is None or new[0].access != _WRITE or new[0].mount != old[0].mount:
            return False
        if not self._recorder.journal or (old[0].is_private and new[0].is_private):
            return True
        if signature.operation is not FileOperation.RENAME or flags or old[1] == new[1] or not _is_regular_file(old[1]):
            return False
        self._recorder.journal_write(Write(WriteKind.MOVE, os.fsdecode(old[1]), os.fsdecode(new[1])), thread)
        return True

    def _journal_write(self, thread: int, signature: SyscallSignature, flags: int, path: str) -> bool:
        """Journal an agent's allowed write. Return False if it needs the slow path."""
        recorder, operation = self._recorder, signature.operation
        if operation is _OPEN and flags & os.O_TMPFILE == os.O_TMPFILE:
            return False
        kind = metadata_write_kind(signature) if operation is _CHANGE else _WRITE_KINDS.get(operation, WriteKind.CREATE)
        if kind is WriteKind.TOUCH or (
            kind is not WriteKind.REMOVE and recorder.journal and recorder.journal.touch_new_file(path, thread)
        ):
            return True
        exists = os.access(path, os.F_OK, follow_symlinks=False)
        if operation is _OPEN and exists and not flags & os.O_EXCL:
            kind = WriteKind.CHANGE
        will_fail = exists == (kind in (WriteKind.CREATE, WriteKind.MAKE_FOLDER)) or (
            kind is WriteKind.CREATE and _opens_without_creating(signature, flags)
        )
        if not will_fail:
            recorder.journal_write(Write(kind, path), thread)
        return True

    def _find_entry(self, start: bytes, path: bytes, follow: bool) -> _FolderEntry | None:
        """Return a path's folder and its host path, or None unless it names an ordinary entry of that folder."""
        if follow and (cached := self._entries.get((start, path))):
            return cached
        folder_path, slash, name = path.rpartition(b"/")
        folder = self._folders.get((start, folder_path + slash)) or self._resolve_folder(start, folder_path + slash)
        if folder is None or name in folder.exceptions:
            return None
        entry = folder, folder.host_prefix + name
        if follow:
            if self._read_link(entry[1], self._scratch_buffer, 1) >= 0:
                return None
            if folder.is_cacheable and len(self._entries) < _MAX_CACHED:
                self._entries[start, path] = entry
        return entry

    def _resolve_folder(self, start: bytes, folder_path: bytes) -> CachedFolder | None:
        path_rules, view = self._ruleset.path_rules, self._ruleset.path_rules.view
        links: list[str] = []

        def read_link(run_path: str) -> str | None:
            if is_within_any(run_path, ("/proc",)):
                return ""
            links.extend([run_path] if (text := view.read_link(run_path)) else ())
            return text

        run_path = view.resolve(os.fsdecode(folder_path), os.fsdecode(start), read_link=read_link)
        if not run_path or (is_within_any(run_path, KERNEL_FOLDERS) and not is_within_any(run_path, view.mounted)):
            return None
        # The run could redirect a symlink that it may write, by a rename that the fast path lets through.
        is_cacheable = not any(
            path_rules.access(link) is Access.WRITE for link in links if not path_rules.is_private(link)
        )
        if len(self._folders) > _MAX_CACHED:
            self.clear_cache()
        if (folder := self._describe_folder(run_path, is_cacheable=is_cacheable)) and is_cacheable:
            self._folders[start, folder_path] = folder
        return folder

    def _describe_folder(self, run_path: str, *, is_cacheable: bool) -> CachedFolder | None:
        """Work out what holds for a folder's entries, or return None if only the slow path can tell."""
        ruleset, path_rules, view = self._ruleset, self._ruleset.path_rules, self._ruleset.path_rules.view
        host_path, exceptions = view.host_path(run_path), self._exceptions.get(run_path, set())
        # The host's entries that a private /tmp hides must not just seem absent.
        for private_folder in view.mounted:
            if run_path == private_folder:
                exceptions = exceptions | {os.fsencode(entry.name) for entry in list_entries(private_folder)}
            elif is_within(run_path, private_folder) and not os.path.lexists(
                view.host_path(entry_towards(run_path, private_folder))
            ):
                return None
        access = (
            Access.NONE
            if host_path in path_rules.homes
            else min(path_rules.access(host_path), ruleset.access(run_path))
        )
        lineage = (run_path, *parents(run_path))
        mount = next((path for path in lineage if path in self._mounts or ruleset.abi < RENAME_ABI), "")
        is_ordinary = not (
            run_path in view.mounted
            or path_rules.is_granted_by_name(host_path)
            or host_path in self._placeholders_and_parents
        )
        prefix = os.fsencode(host_path.rstrip("/") + "/")
        return CachedFolder(
            prefix,
            int(access),
            _SPECIAL_NAMES | exceptions,
            path_rules.is_private(host_path),
            mount,
            is_ordinary,
            is_cacheable,
        )


def _opens_without_creating(signature: SyscallSignature, flags: int) -> bool:
    return signature.operation is _OPEN and not flags & os.O_CREAT


def _is_regular_file(path: bytes) -> bool:
    try:
        return stat.S_ISREG(os.lstat(path).st_mode)
    except OSError:
        return False
