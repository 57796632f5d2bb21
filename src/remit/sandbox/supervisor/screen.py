"""Picks out, at the least cost, the trapped file calls that the grant plainly allows. Nearly all are.

What is known of each folder is remembered, so most calls cost one read of the path and one or two `readlink`s. A stale
answer can at worst leave a refusal unnamed: the kernel still judges every call that is let through.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import ctypes
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from remit.sandbox import libc
from remit.sandbox.paths import parents, within_any
from remit.sandbox.reach import Access
from remit.sandbox.ruleset import Ruleset
from remit.sandbox.supervisor.call import Memory
from remit.sandbox.supervisor.signatures import AT_FDCWD, WRITING_FLAGS, Name, Operation, Signature
from remit.sandbox.supervisor.writes import act_of_change
from remit.sandbox.system import DEVICES, KERNEL_FOLDERS
from remit.sandbox.witness import Act, Witness, Write

_MOST_REMEMBERED = 20_000
_CWD = AT_FDCWD & 0xFFFFFFFF
_DEVICES = frozenset(map(os.fsencode, DEVICES))
_NOT_NAMES = frozenset((b"", b".", b".."))
_OPEN, _CHANGE, _STAT, _ACCESS = Operation.OPEN, Operation.CHANGE, Operation.STAT, Operation.ACCESS
_LOOKS = (_STAT, _ACCESS, Operation.READ_LINK)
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


class Screen:
    def __init__(self, ruleset: Ruleset, witness: Witness, memory: Memory, mounts: Sequence[str]) -> None:
        reach, view = ruleset.reach, ruleset.reach.view
        self._ruleset, self._witness, self._text, self._mounts = ruleset, witness, memory.text, set(mounts)
        self._folders: dict[tuple[bytes, bytes], Folder] = {}
        self._readable: set[bytes] = set()
        self._exceptions: dict[str, set[bytes]] = defaultdict(set)
        for path in (*reach.edges, *ruleset.split, *view.mounted, *view.real, *view.redirected):
            folder, name = os.path.split(path)
            self._exceptions[folder].add(os.fsencode(name))
        self._false_places = tuple(map(os.fsencode, ("/proc/", *view.mounted, *view.redirected)))
        self._true_places = tuple(os.fsencode(f"{each}/") for each in view.real if not view.redirected)
        self._looks_everywhere = bool(view.redirected)
        self._read_link, self._scrap = libc.library["readlink"], ctypes.create_string_buffer(1)

    def forget(self) -> None:
        """For when a link may have taken the place of a folder."""
        self._folders.clear()
        self._readable.clear()

    def passes(self, thread: int, signature: Signature, arguments: Sequence[int]) -> bool:
        """Whether the call can be left to the kernel with no more ado. Raises WriteStopped."""
        operation, name = signature.operation, signature.name
        if name.path is None or not arguments[name.path]:
            return operation is _CHANGE and self._passes_descriptor(thread, signature, arguments)
        if (path := self._text(thread, arguments[name.path])) is None:
            return False
        flags = signature.flags(arguments)
        if operation is _OPEN:
            if path in _DEVICES:
                return True
            if not flags & WRITING_FLAGS:
                return path in self._readable or self._passes_read(thread, name, arguments, path, flags)
        elif operation in _LOOKS:
            if operation is _ACCESS and arguments[name.path + 1] & os.W_OK:
                return self._entry(thread, name, arguments, path, Access.WRITE, follow=True) is not None
            if self._looks_everywhere and not path.startswith(b"/"):
                return False
            return not path.startswith(self._false_places) or path.startswith(self._true_places)
        elif operation is Operation.EXECUTE:
            return path in self._readable or self._passes_read(thread, name, arguments, path, 0)
        return self._passes_write(thread, signature, arguments, path, flags)

    def _passes_read(self, thread: int, name: Name, arguments: Sequence[int], path: bytes, flags: int) -> bool:
        found = self._entry(thread, name, arguments, path, Access.READ, follow=not flags & os.O_NOFOLLOW)
        if found is None:
            found = self._through_link(thread, name, arguments, path)
        if found and path.startswith(b"/") and found[0].access == Access.READ:
            self._readable.add(path) if len(self._readable) < _MOST_REMEMBERED else self.forget()
        return found is not None

    def _through_link(
        self, thread: int, name: Name, arguments: Sequence[int], path: bytes
    ) -> tuple[Folder, bytes] | None:
        """For a folder, or a link such as most libraries are: whether what it leads to is readable throughout."""
        start = self._start(thread, name, arguments, path)
        folder = None if start is None else self._folder(start, path)
        return (folder, b"") if folder and folder.access >= Access.READ else None

    def _passes_write(
        self, thread: int, signature: Signature, arguments: Sequence[int], path: bytes, flags: int
    ) -> bool:
        witness, operation = self._witness, signature.operation
        found = self._entry(thread, signature.name, arguments, path, Access.WRITE, follow=signature.follows(flags))
        if found is None or witness.protects_files:
            return False
        folder, name = found
        if second := signature.second:
            new = self._text(thread, arguments[second.path or 0])
            to = new and self._entry(thread, second, arguments, new, Access.WRITE, follow=False)
            is_unrecorded = to and (not witness.recorder or (folder.is_private and to[0].is_private))
            return bool(to and is_unrecorded and to[0].mount == folder.mount)
        if operation is Operation.MAKE_LINK:
            self.forget()
        if witness.recorder and not folder.is_private:
            return self._record(thread, signature, flags, os.fsdecode(folder.host + name))
        return True

    def _passes_descriptor(self, thread: int, signature: Signature, arguments: Sequence[int]) -> bool:
        path = self._start(thread, signature.name, arguments, b"") or b""
        return path.startswith(b"/") and self._passes_write(thread, signature, arguments, path, 0x100)

    def _record(self, thread: int, signature: Signature, flags: int, path: str) -> bool:
        if (operation := signature.operation) is _OPEN and flags & os.O_TMPFILE == os.O_TMPFILE:
            return False
        exists = os.access(path, os.F_OK, follow_symlinks=False)
        if operation is _OPEN:
            act = Act.CHANGE if exists else Act.CREATE
            is_futile = bool(flags & os.O_EXCL) if exists else not flags & os.O_CREAT
        else:
            act = act_of_change(signature) if operation is _CHANGE else _ACTS.get(operation, Act.CREATE)
            is_futile = exists == (act in (Act.CREATE, Act.MAKE_FOLDER))
        if not is_futile:
            self._witness.record(Write(act, path), thread)
        return True

    def _entry(
        self, thread: int, name: Name, arguments: Sequence[int], path: bytes, needed: int, *, follow: bool
    ) -> tuple[Folder, bytes] | None:
        """The folder and the last name, if that is an ordinary entry of a folder with this access."""
        spelled, slash, last = path.rpartition(b"/")
        if last in _NOT_NAMES or (start := self._start(thread, name, arguments, path)) is None:
            return None
        folder = self._folders.get((start, spelled + slash)) or self._folder(start, spelled + slash)
        if not folder or folder.access < needed or last in folder.exceptions:
            return None
        return None if follow and self._read_link(folder.host + last, self._scrap, 1) >= 0 else (folder, last)

    def _start(self, thread: int, name: Name, arguments: Sequence[int], path: bytes) -> bytes | None:
        if path[:1] == b"/":
            return b"/"
        descriptor = _CWD if name.folder is None else arguments[name.folder] & 0xFFFFFFFF
        try:
            if descriptor == _CWD:
                return os.readlink(b"/proc/%d/cwd" % thread)
            return os.readlink(b"/proc/%d/fd/%d" % (thread, descriptor))
        except OSError:
            return None

    def _folder(self, start: bytes, spelled: bytes) -> Folder | None:
        if known := self._folders.get((start, spelled)):
            return known
        ruleset, reach, view = self._ruleset, self._ruleset.reach, self._ruleset.reach.view
        links: list[str] = []

        def read_link(seen: str) -> str | None:
            if within_any(seen, ("/proc",)):
                return ""
            links.extend([seen] if (text := view.read_link(seen)) else ())
            return text

        seen = start.startswith(b"/") and view.resolve(os.fsdecode(spelled), os.fsdecode(start), read_link=read_link)
        if not seen or (within_any(seen, KERNEL_FOLDERS) and not within_any(seen, view.mounted)):
            return None
        host = view.host_path(seen)
        access = Access.NONE if host in reach.homes else min(reach.access(host), ruleset.access(seen))
        if host in reach.confinement.made_folders and not spelled.endswith(b"/"):
            access = Access.NONE  # the run may have meant a file
        mount = seen if ruleset.abi < 2 else next((each for each in (seen, *parents(seen)) if each in self._mounts), "")
        exceptions = frozenset(self._exceptions.get(seen, ()))
        folder = Folder(os.fsencode(host.rstrip("/") + "/"), access, exceptions, reach.is_private(host), mount)
        if not any(reach.access(view.host_path(link)) is Access.WRITE for link in links if not reach.is_private(link)):
            self._folders[start, spelled] = folder
        if len(self._folders) > _MOST_REMEMBERED:
            self.forget()
        return folder
