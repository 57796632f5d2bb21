"""Picks out, at the least cost, the trapped file calls that the grant plainly allows. Nearly all are.

What is known of each folder is remembered, so a call costs one read of the path and at most two `readlink`s. A stale
answer can at worst leave a refusal unnamed: the kernel still judges every call that is let through.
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

from remit.sandbox.access_recorder import AccessRecorder, Act, Write
from remit.sandbox.linux.ruleset import RENAME_ABI, Ruleset
from remit.sandbox.linux.supervisor.callers import Callers
from remit.sandbox.linux.supervisor.signatures import AT_FDCWD, EXCLUSIVE, WRITING_FLAGS, Operation, Signature
from remit.sandbox.linux.supervisor.writes import act_of_change
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.paths import entries, entry_towards, parents, within, within_any
from remit.sandbox.policy.system import DEVICES, KERNEL_FOLDERS
from remit.sandbox.processes import libc

_MOST_REMEMBERED = 20_000
_DEVICES = frozenset(map(os.fsencode, DEVICES))
_NOT_NAMES = frozenset((b"", b".", b".."))
_OPEN, _CHANGE, _STAT, _ACCESS = Operation.OPEN, Operation.CHANGE, Operation.STAT, Operation.ACCESS
_READ, _WRITE = int(Access.READ), int(Access.WRITE)
_ENTER, _EXECUTE, _MAKE_LINK = Operation.ENTER, Operation.EXECUTE, Operation.MAKE_LINK
_MAY_FOLLOW = (_CHANGE, Operation.HARD_LINK)
_FILE_NAMES = (sys.getfilesystemencoding(), sys.getfilesystemencodeerrors())
_LOOKS = (_ENTER, _STAT, _ACCESS, Operation.READ_LINK)
_ACTS = {Operation.MAKE_FOLDER: Act.MAKE_FOLDER, Operation.REMOVE: Act.REMOVE}


class Folder(NamedTuple):
    host: bytes
    """Its path on the machine, with a `/` at the end."""
    access: int
    """What both the grant and the kernel's rules allow for its entries."""
    exceptions: frozenset[bytes]
    """The names in it that may have another access."""
    is_private: bool
    mount: str
    is_plain: bool
    """Whether opening the place itself needs no closer look either."""
    is_lasting: bool


Entry = tuple[Folder, bytes]


class Screen:
    def __init__(self, ruleset: Ruleset, witness: AccessRecorder, callers: Callers, mounts: Sequence[str]) -> None:
        reach, view, placeholders = ruleset.reach, ruleset.reach.view, ruleset.reach.confinement.placeholders
        self._ruleset, self._witness, self._callers, self._mounts = ruleset, witness, callers, set(mounts)
        self._text, self._path_of = callers.text, callers.path_of
        self._folders: dict[tuple[bytes, bytes], Folder] = {}
        self._entries: dict[tuple[bytes, bytes], Entry] = {}
        """Those that were seen not to be links."""
        self._exceptions: dict[str, set[bytes]] = defaultdict(set)
        self._around_placeholders = {each for path in placeholders for each in (path, os.path.dirname(path))}
        for path in (
            *reach.edges,
            *self._around_placeholders,
            *ruleset.split,
            *view.mounted,
            *view.real,
            *view.redirected,
        ):
            folder, name = os.path.split(path)
            self._exceptions[folder].add(os.fsencode(name))
        self._false_places = tuple(map(os.fsencode, ("/proc/", *view.mounted, *view.redirected)))
        self._true_places = tuple(os.fsencode(f"{each}/") for each in view.real if not view.redirected)
        self._placeholders = {os.fsencode(os.path.basename(each)) for each in placeholders}
        self._looks_everywhere = bool(view.redirected)
        self._read_link, self._scrap = libc.library["readlink"], ctypes.create_string_buffer(1)

    def forget(self) -> None:
        """For when a link may have taken the place of a folder or a file."""
        self._folders.clear()
        self._entries.clear()
        self._callers.forget_working_folders()

    def passes(self, thread: int, signature: Signature, arguments: Sequence[int]) -> bool:
        """Whether the call can be left to the kernel with no more ado. Raises WriteStopped."""
        _, operation, (folder_at, path_at), flags_at, flags, _ = signature
        folder = AT_FDCWD if folder_at is None else arguments[folder_at]
        path = self._text(thread, arguments[path_at]) if path_at is not None and arguments[path_at] else None
        if operation is _ENTER:
            self._callers.forget_working_folders()
        elif operation is _EXECUTE:
            self._callers.forget_memory(thread)
        if path is None:
            if operation is not _CHANGE or (path_at is not None and arguments[path_at]):
                return path_at is None
            file = self._path_of(thread, folder)
            return file is not None and self._passes_write(thread, signature, arguments, b"/", file, follow=False)
        if flags_at is not None:
            flags = arguments[flags_at]
        if operation in _LOOKS and not (operation is _ACCESS and arguments[signature.next_argument] & os.W_OK):
            return self._passes_look(path)
        if (start := b"/" if path[:1] == b"/" else self._path_of(thread, folder)) is None:
            return False
        if operation is _OPEN:
            follow = not flags & os.O_NOFOLLOW and flags & EXCLUSIVE != EXCLUSIVE
            if flags & WRITING_FLAGS:
                return path in _DEVICES or self._passes_write(thread, signature, arguments, start, path, follow=follow)
        elif operation is _ACCESS:
            return (found := self._entry(start, path, True)) is not None and found[0].access == _WRITE
        elif not (follow := operation is _EXECUTE):
            follow = operation in _MAY_FOLLOW and signature.follows(flags)
            return self._passes_write(thread, signature, arguments, start, path, follow=follow)
        found = self._entry(start, path, follow)
        return (found is not None and found[0].access >= _READ) or self._is_readable_throughout(start, path)

    def _passes_look(self, path: bytes) -> bool:
        if self._placeholders and path.rstrip(b"/").rpartition(b"/")[2] in self._placeholders:
            return False
        if path.startswith(self._false_places):
            return path.startswith(self._true_places)
        return not self._looks_everywhere or path[:1] == b"/"

    def _is_readable_throughout(self, start: bytes, path: bytes) -> bool:
        """For a folder, or a link such as most libraries are."""
        folder = self._folders.get((start, path)) or self._folder(start, path)
        return path in _DEVICES or (folder is not None and folder.is_plain and folder.access >= _READ)

    def _passes_write(
        self, thread: int, signature: Signature, arguments: Sequence[int], start: bytes, path: bytes, *, follow: bool
    ) -> bool:
        witness, found = self._witness, self._entry(start, path, follow)
        if found is None or found[0].access != _WRITE or witness.protects_files:
            return False
        if signature.second:
            return self._passes_second_name(thread, signature, arguments, found, signature.flags(arguments))
        if signature.operation is _MAKE_LINK:
            self.forget()
        if not witness.recorder or found[0].is_private:
            return True
        return self._record(thread, signature, signature.flags(arguments), found[1].decode(*_FILE_NAMES))

    def _passes_second_name(
        self, thread: int, signature: Signature, arguments: Sequence[int], old: Entry, flags: int
    ) -> bool:
        folder_at, path_at = signature.second or signature.name
        path = self._text(thread, arguments[path_at or 0])
        start = path and (
            b"/" if path[:1] == b"/" else self._path_of(thread, AT_FDCWD if folder_at is None else arguments[folder_at])
        )
        new = self._entry(start, path, False) if start and path else None
        if new is None or new[0].access != _WRITE or new[0].mount != old[0].mount:
            return False
        if not self._witness.recorder or (old[0].is_private and new[0].is_private):
            return True
        if signature.operation is not Operation.RENAME or flags or old[1] == new[1] or not _is_plain_file(old[1]):
            return False
        self._witness.record(Write(Act.MOVE, os.fsdecode(old[1]), os.fsdecode(new[1])), thread)
        return True

    def _record(self, thread: int, signature: Signature, flags: int, path: str) -> bool:
        witness, operation = self._witness, signature.operation
        if operation is _OPEN and flags & os.O_TMPFILE == os.O_TMPFILE:
            return False
        act = act_of_change(signature) if operation is _CHANGE else _ACTS.get(operation, Act.CREATE)
        if act is Act.TOUCH or (
            act is not Act.REMOVE and witness.recorder and witness.recorder.is_in_hand(path, thread)
        ):
            return True
        exists = os.access(path, os.F_OK, follow_symlinks=False)
        if operation is _OPEN and exists and not flags & os.O_EXCL:
            act = Act.CHANGE
        is_futile = exists == (act in (Act.CREATE, Act.MAKE_FOLDER)) or (
            act is Act.CREATE and _only_opens(signature, flags)
        )
        if not is_futile:
            witness.record(Write(act, path), thread)
        return True

    def _entry(self, start: bytes, path: bytes, follow: bool) -> Entry | None:
        """The folder and the path on the machine, if it names an ordinary entry of that folder."""
        if follow and (known := self._entries.get((start, path))):
            return known
        spelled, slash, last = path.rpartition(b"/")
        folder = self._folders.get((start, spelled + slash)) or self._folder(start, spelled + slash)
        if folder is None or last in folder.exceptions:
            return None
        entry = folder, folder.host + last
        if follow:
            if self._read_link(entry[1], self._scrap, 1) >= 0:
                return None
            if folder.is_lasting and len(self._entries) < _MOST_REMEMBERED:
                self._entries[start, path] = entry
        return entry

    def _folder(self, start: bytes, spelled: bytes) -> Folder | None:
        reach, view = self._ruleset.reach, self._ruleset.reach.view
        links: list[str] = []

        def read_link(seen: str) -> str | None:
            if within_any(seen, ("/proc",)):
                return ""
            links.extend([seen] if (text := view.read_link(seen)) else ())
            return text

        seen = view.resolve(os.fsdecode(spelled), os.fsdecode(start), read_link=read_link)
        if not seen or (within_any(seen, KERNEL_FOLDERS) and not within_any(seen, view.mounted)):
            return None
        # The run could point one of its own links elsewhere, by a rename that is let through unread.
        is_lasting = not any(reach.access(link) is Access.WRITE for link in links if not reach.is_private(link))
        if len(self._folders) > _MOST_REMEMBERED:
            self.forget()
        if (folder := self._describe(seen, is_lasting=is_lasting)) and is_lasting:
            self._folders[start, spelled] = folder
        return folder

    def _describe(self, seen: str, *, is_lasting: bool) -> Folder | None:
        """None for a place that only a closer look can judge."""
        ruleset, reach, view = self._ruleset, self._ruleset.reach, self._ruleset.reach.view
        host, exceptions = view.host_path(seen), self._exceptions.get(seen, set())
        for own in view.mounted:  # which must not pass off the machine's entries as absent
            if seen == own:
                exceptions = exceptions | {os.fsencode(entry.name) for entry in entries(own)}
            elif within(seen, own) and not os.path.lexists(view.host_path(entry_towards(seen, own))):
                return None
        access = Access.NONE if host in reach.homes else min(reach.access(host), ruleset.access(seen))
        mount = next((each for each in (seen, *parents(seen)) if each in self._mounts or ruleset.abi < RENAME_ABI), "")
        is_plain = not (seen in view.mounted or reach.is_granted_by_name(host) or host in self._around_placeholders)
        prefix = os.fsencode(host.rstrip("/") + "/")
        return Folder(prefix, int(access), _NOT_NAMES | exceptions, reach.is_private(host), mount, is_plain, is_lasting)


def _only_opens(signature: Signature, flags: int) -> bool:
    return signature.operation is _OPEN and not flags & os.O_CREAT


def _is_plain_file(path: bytes) -> bool:
    try:
        return stat.S_ISREG(os.lstat(path).st_mode)
    except OSError:
        return False
