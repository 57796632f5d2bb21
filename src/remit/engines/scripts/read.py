"""Reads the scripts that a task names, with no more than its owner's rights, and without waiting on any file."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

from remit.fd_path import path_of_descriptor
from remit.file_times import SETTLED_SECONDS
from remit.model.access.scripts import SCRIPT_DIGEST_BYTES, SCRIPT_TEXT_BYTES, NamedScript, Script, ScriptKind
from remit.model.people import Person
from remit.sandbox.policy.paths import is_within, is_within_any

_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store", "/snap", "/System")
_KERNEL_FOLDERS = ("/proc", "/sys", "/dev")


class ScriptContents(NamedTuple):
    """A script, and the very bytes that its digest was made from."""

    script: Script
    data: bytes | None = None
    """None unless it is text that is short enough to show."""

    @property
    def text(self) -> str | None:
        """The text, with any byte that is not UTF-8 spelt out. It has not been masked."""
        return None if self.data is None else self.data.decode(errors="backslashreplace").replace("\0", r"\x00")


def is_system_path(path: str) -> bool:
    """Whether a path is in the folders that the system's packages fill. People keep their own scripts in /usr/local."""
    path = os.path.normpath(path)
    return is_within_any(path, _SYSTEM_FOLDERS) and not is_within_any(path, ("/usr/local", "/usr/home"))


class ScriptReader:
    """Looks at files for one person. It reveals nothing of a file that is beyond their bounds, or in Remit's home."""

    def __init__(self, person: Person, remit_home: str) -> None:
        self._person = person
        self._remit_home = os.path.realpath(remit_home)

    def read(self, named: NamedScript, approved: Script | None = None) -> ScriptContents:
        """Read the file that a name leads to now, unless it is large and has not been touched since `approved`."""
        if (found := self.locate(named)) is None or (named.search_path and is_system_path(found)):
            return ScriptContents(Script(named, named.name, ScriptKind.MISSING))
        path = named.name
        try:
            path = self._resolve(found)
            with self._open(path) as file:
                return _read_file(named, path, file, approved)
        except _NotShown as refusal:
            return ScriptContents(Script(named, named.name if refusal.is_withheld else path, refusal.kind))
        except (FileNotFoundError, NotADirectoryError):
            return ScriptContents(Script(named, path, ScriptKind.MISSING))
        except OSError:
            return ScriptContents(Script(named, path, ScriptKind.UNREADABLE))

    def locate(self, named: NamedScript) -> str | None:
        """Return the path that a shell would take a name for, or None if it is a program that is not on the PATH."""
        if not named.search_path:
            return named.name
        for path in (os.path.join(folder, named.name) for folder in named.search_path):
            if self._may_look_at(path) and os.path.isfile(path) and os.access(path, os.X_OK):
                return path
        return None

    def may_be_script(self, named: NamedScript) -> bool:
        """Whether a program's name leads to a script outside the system's folders, or could come to."""
        if found := self.locate(named):
            return not (is_system_path(found) or self.is_binary(found))
        return not all(is_system_path(folder) or is_within(folder, "/usr/local") for folder in named.search_path)

    def is_file(self, path: str) -> bool:
        return self._read_start(path) is not None

    def is_binary(self, path: str) -> bool:
        """Whether a path leads to one of the system's programs, or to any other file that is not text."""
        if self._may_look_at(path) and is_system_path(os.path.realpath(path)):
            return True
        return _is_binary(self._read_start(path) or b"")

    def is_executable_script(self, path: str) -> bool:
        return (self._read_start(path) or b"").startswith(b"#!") and os.access(path, os.X_OK)

    def _may_look_at(self, path: str) -> bool:
        """Whether the person may learn that there is something at this path."""
        if self._person.is_admin or is_system_path(path):
            return True
        return self._may_read(os.path.realpath(os.path.dirname(path)))

    def _may_read(self, real_path: str) -> bool:
        if is_within(real_path, self._remit_home):
            return False
        is_the_kernels = is_within_any(real_path, _KERNEL_FOLDERS) and not is_within(real_path, "/dev/shm")
        return not is_the_kernels and self._person.may_grant_path(real_path, write=False)

    def _resolve(self, path: str) -> str:
        if not self._may_read(real_path := os.path.realpath(path)):
            raise _NotShown(ScriptKind.WITHHELD)
        return real_path

    @contextmanager
    def _open(self, real_path: str) -> Iterator[BinaryIO]:
        """Open a regular file, and check what was opened, since a link may have been put in its way meanwhile."""
        if not stat.S_ISREG(os.stat(real_path).st_mode):  # only opening a device or a pipe can have effects
            raise _NotShown(ScriptKind.SPECIAL)
        descriptor = os.open(real_path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | os.O_NOFOLLOW)
        try:
            if not self._may_read(path_of_descriptor(descriptor)):
                raise _NotShown(ScriptKind.WITHHELD)
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise _NotShown(ScriptKind.SPECIAL)
            with open(descriptor, "rb", closefd=False) as file:
                yield file
        finally:
            os.close(descriptor)

    def _read_start(self, path: str) -> bytes | None:
        with suppress(_NotShown, OSError), self._open(self._resolve(path)) as file:
            return file.read(1024)
        return None


class _NotShown(Exception):
    """Raised for a file that is not to be read."""

    def __init__(self, kind: ScriptKind) -> None:
        self.kind = kind
        self.is_withheld = kind is ScriptKind.WITHHELD


def _read_file(named: NamedScript, path: str, file: BinaryIO, approved: Script | None) -> ScriptContents:
    status, stamp = os.fstat(file.fileno()), None
    if status.st_size > SCRIPT_TEXT_BYTES:
        stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if approved and approved.stamp == stamp:
            return ScriptContents(approved)
        if abs(time.time() - status.st_ctime) < SETTLED_SECONDS:
            time.sleep(SETTLED_SECONDS)  # or a change just after the reading could leave the stamp as it is
    data = file.read(min(status.st_size, SCRIPT_TEXT_BYTES))
    kind = ScriptKind.BINARY if _is_binary(data) else ScriptKind.TEXT
    if status.st_size > SCRIPT_DIGEST_BYTES:
        return ScriptContents(Script(named, path, kind, None, status.st_size, stamp))
    digest, left = hashlib.sha256(data), status.st_size - len(data)
    while left > 0 and (chunk := file.read(min(left, SCRIPT_TEXT_BYTES))):
        digest.update(chunk)
        left -= len(chunk)
    script = Script(named, path, kind, digest.hexdigest(), status.st_size, stamp)
    return ScriptContents(script, data if kind is ScriptKind.TEXT and not stamp else None)


def _is_binary(data: bytes) -> bool:
    """Whether a file's start is not text. Like a shell, it goes by the first line, so a later NUL hides no script."""
    if data.startswith(b"#!"):
        return False
    return b"\0" in data[:1024].partition(b"\n")[0] or data.startswith((b"\x7fELF", b"PK\3\4"))
