"""One system call that a run is waiting on."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import ctypes
import errno
import fcntl
import os
import re
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import NoReturn, Self

from remit.sandbox import libc
from remit.sandbox.paths import within_any
from remit.sandbox.ruleset import Ruleset
from remit.sandbox.system import KERNEL_FOLDERS

AT_FDCWD = -100
AT_SYMLINK_NOFOLLOW = 0x100
AT_SYMLINK_FOLLOW = 0x400
AT_EMPTY_PATH = 0x1000

_RECEIVE, _SEND, _IS_VALID, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_NOTIFICATION = struct.Struct("=QIIiIQ6Q")
_BLANK = bytes(_NOTIFICATION.size)
_RESPONSE = struct.Struct("=QqiI")
_CONTINUE, _ADD_AND_SEND = 1, 2
_OPENAT2, _RESOLVE_NO_MAGICLINKS = 437, 2
_PATH_MAX = 4096

_OWN_FILE = re.compile(rb"(?:/proc/(?:self|thread-self)/(fd/\d+|cwd)|/dev/(fd/\d+))(?:/+(.*))?", re.DOTALL)
_STANDARD_STREAMS = {b"/dev/stdin": b"/dev/fd/0", b"/dev/stdout": b"/dev/fd/1", b"/dev/stderr": b"/dev/fd/2"}


Name = tuple[int | None, int]
"""The indexes of the arguments that hold a folder's descriptor, if there is one, and a path."""


class Deferred(Exception):
    """Another thread will answer."""


class Proceed(Exception):
    """Let the kernel carry out the call in the run."""


@dataclass(frozen=True)
class Opened:
    """The call's result is this descriptor, handed over to the run."""

    descriptor: int
    close_on_exec: bool


def pass_unread(listener: int) -> tuple[int, int, bytes]:
    """The next call's number and thread, and the answer that lets it go on. It costs half of what a `Call` does."""
    fields = _NOTIFICATION.unpack(fcntl.ioctl(listener, _RECEIVE, _BLANK))
    return fields[3], fields[1], _RESPONSE.pack(fields[0], 0, 0, _CONTINUE)


def respond(listener: int, answer: bytes) -> None:
    fcntl.ioctl(listener, _SEND, answer)


class Call:
    def __init__(self, listener: int) -> None:
        received = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, received)
        fields: tuple[int, ...] = _NOTIFICATION.unpack(received)
        self._id, self.thread, self.number, self.arguments = fields[0], fields[1], fields[3], fields[6:]
        self._listener = listener
        self._descriptors: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for descriptor in self._descriptors:
            os.close(descriptor)

    def integer(self, index: int) -> int:
        return ctypes.c_int(self.arguments[index]).value

    def memory(self, index: int, size: int) -> bytes:
        if len(content := self._read(index, size)) < size:
            raise failure(errno.EFAULT)
        return content

    def fill(self, index: int, content: bytes) -> None:
        """Write to the buffer that this argument points to."""
        memory = self._open_own("mem", os.O_WRONLY)
        with suppress(OSError, OverflowError):
            if os.pwrite(memory, content, self.arguments[index]) == len(content):
                return
        raise failure(errno.EFAULT)

    def text(self, index: int) -> bytes:
        text, terminated, _ = (content := self._read(index, _PATH_MAX)).partition(b"\0")
        if not terminated:
            raise failure(errno.ENAMETOOLONG if len(content) == _PATH_MAX else errno.EFAULT)
        return text

    def umask(self) -> int:
        status = os.read(self._open_own("status", os.O_RDONLY), 4096)
        if not (line := re.search(rb"\nUmask:\s*([0-7]+)", status)):
            raise failure(errno.ESRCH)
        return int(line[1], 8)

    def file(self, descriptor: int) -> int:
        """An O_PATH descriptor of ours for one of the run's."""
        try:
            return self._open_own("cwd" if descriptor == AT_FDCWD else f"fd/{descriptor}", os.O_PATH)
        except FileNotFoundError:
            raise failure(errno.EBADF) from None

    def resolve(self, folder: int, path: bytes, *, follow: bool = True) -> int:
        """An O_PATH descriptor for what the run means by this path."""
        # Here /proc/self is the runner, so such a start is translated, and such a link further on is refused.
        if (own := _OWN_FILE.fullmatch(_STANDARD_STREAMS.get(path, path))) and (follow or own[3]):
            start = self._open_own((own[1] or own[2]).decode(), os.O_PATH)
            if not (path := own[3]):
                return start
        else:
            start = AT_FDCWD if path.startswith(b"/") else self.file(folder)
        how = struct.pack("=3Q", os.O_PATH | os.O_CLOEXEC | (0 if follow else os.O_NOFOLLOW), 0, _RESOLVE_NO_MAGICLINKS)
        return self.keep(libc.call("syscall", _OPENAT2, start, path, how, len(how)))

    def place(self, folder: int, path: bytes, *, follow: bool) -> str | None:
        """Where the path leads on this machine, whatever the run can see of it. None: to a pipe, a device or such."""
        if own := _OWN_FILE.fullmatch(_STANDARD_STREAMS.get(path, path)):
            start, path = self._link((own[1] or own[2]).decode()), own[3] or b""
        else:
            start = "/" if path.startswith(b"/") else self._link("cwd" if folder == AT_FDCWD else f"fd/{folder}")
        spelled = os.path.join(start, os.fsdecode(path))
        if not start.startswith("/") or within_any(os.path.normpath(spelled), KERNEL_FOLDERS):
            return None
        parent, name = os.path.split(spelled.rstrip("/"))
        if (follow and path) or name in ("", ".", ".."):
            found = os.path.realpath(spelled)
        else:
            found = os.path.join(os.path.realpath(parent), name)
        return None if within_any(found, KERNEL_FOLDERS) else found

    def sees(self, path: str) -> bool:
        return os.path.lexists(self.as_seen(path))

    def as_seen(self, path: str) -> str:
        """Our way to what the run has at this resolved path."""
        return f"/proc/{self.thread}/root{path.rstrip('/') or '/.'}"

    def command_line(self) -> list[str]:
        return os.fsdecode(os.read(self._open_own("cmdline", os.O_RDONLY), 65536)).split("\0")

    def defer(self, work: Callable[[], None]) -> NoReturn:
        """Make the call in a thread of its own, as it may take long. `work` raises OSError to fail it."""
        later = copy(self)
        later._listener = os.dup(self._listener)
        later._descriptors = [later._listener]

        def finish() -> None:
            with later, suppress(FileNotFoundError):
                try:
                    work()
                except OSError as error:
                    return later.answer(error=error.errno or errno.EHOSTUNREACH)
                return later.answer()

        threading.Thread(target=finish, daemon=True).start()
        raise Deferred

    def keep(self, descriptor: int) -> int:
        """Close it when the call has been answered."""
        self._descriptors.append(descriptor)
        return descriptor

    def answer(self, *, error: int = 0, proceed: bool = False) -> None:
        respond(self._listener, _RESPONSE.pack(self._id, 0, -error, _CONTINUE if proceed else 0))

    def hand_over(self, opened: Opened) -> None:
        flags = os.O_CLOEXEC if opened.close_on_exec else 0
        request = struct.pack("=Q4I", self._id, _ADD_AND_SEND, opened.descriptor, 0, flags)
        fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, request)

    def _link(self, name: str) -> str:
        return os.readlink(f"/proc/{self.thread}/{name}")

    def _read(self, index: int, size: int) -> bytes:
        memory = self._open_own("mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, self.arguments[index])
        except (OSError, OverflowError):
            return b""

    def _open_own(self, name: str, flags: int) -> int:
        descriptor = self.keep(os.open(f"/proc/{self.thread}/{name}", flags))
        # Still waiting, so the id had not passed to another process.
        fcntl.ioctl(self._listener, _IS_VALID, struct.pack("=Q", self._id))
        return descriptor


Handler = Callable[[Call, Ruleset], Opened | None]
"""Makes the call and returns, or raises OSError to fail it, or raises Proceed."""


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))
