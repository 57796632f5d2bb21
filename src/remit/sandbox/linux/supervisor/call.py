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
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from copy import copy
from typing import NamedTuple, NoReturn

from remit.sandbox.linux.supervisor.signatures import AT_FDCWD
from remit.sandbox.policy.path_translation import View
from remit.sandbox.processes import libc, tree

RECEIVE, SEND, _IS_VALID, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
NOTIFICATION = struct.Struct("=QI4xi12x6Q")
"""The call's id, its thread, its number and its arguments."""
RESPONSE = struct.Struct("=QqiI")
CONTINUE, _SET_NUMBER, _ADD_AND_SEND = 1, 1, 2
PATH_MAX = 4096
_MOST_WORDS = 200


class Deferred(Exception):
    """Another thread will answer."""


class Proceed(Exception):
    """Let the kernel carry out the call in the run."""


class Opened(NamedTuple):
    """The call's result is this descriptor, handed over to the run."""

    descriptor: int
    close_on_exec: bool


Result = Opened | int | None
"""What a handler returns once it has made a call. It raises OSError to fail the call, or Proceed."""


class Memory:
    """Reads the memory of a run's processes, through one buffer. It is for a single thread."""

    def __init__(self) -> None:
        self._buffer = ctypes.create_string_buffer(PATH_MAX + 1)
        self._ours = (ctypes.c_size_t * 2)(ctypes.addressof(self._buffer), PATH_MAX)
        self._theirs = (ctypes.c_size_t * 2)()
        self._read = libc.library["process_vm_readv"]
        self._one, self._none = ctypes.c_long(1), ctypes.c_long(0)

    def read(self, thread: int, address: int, size: int) -> bytes | None:
        """For at most PATH_MAX bytes."""
        self._theirs[0], self._theirs[1] = address, size
        count = self._read(thread, self._ours, self._one, self._theirs, self._one, self._none)
        return ctypes.string_at(self._buffer, size) if count == size else None

    def text(self, thread: int, address: int) -> bytes | None:
        """None if there is no text to be read there, of at most PATH_MAX bytes."""
        for size in (256, PATH_MAX):  # most are short, and a second page costs as much again
            self._theirs[0], self._theirs[1] = address, size
            if (count := self._read(thread, self._ours, self._one, self._theirs, self._one, self._none)) <= 0:
                return None
            if len(text := self._buffer.value) < count:
                return text
        return None


class Call:
    def __init__(self, listener: int, fields: Sequence[int], memory: Memory, view: View) -> None:
        self._id, self.thread, self.number, self.arguments = fields[0], fields[1], fields[2], fields[3:]
        self._listener, self._memory, self._view = listener, memory, view
        self._descriptors: list[int] = []

    def close(self) -> None:
        for descriptor in self._descriptors:
            os.close(descriptor)

    def integer(self, index: int) -> int:
        return signed(self.arguments[index])

    def memory(self, index: int, size: int) -> bytes:
        if size <= PATH_MAX and (content := self._memory.read(self.thread, self.arguments[index], size)) is not None:
            return content
        memory = self._open_own("mem", os.O_RDONLY)
        with suppress(OSError, OverflowError):
            if len(content := os.pread(memory, size, self.arguments[index])) == size:
                return content
        raise failure(errno.EFAULT)

    def fill(self, index: int, content: bytes) -> None:
        """Write to the buffer that this argument points to."""
        memory = self._open_own("mem", os.O_WRONLY)
        with suppress(OSError, OverflowError):
            if os.pwrite(memory, content, self.arguments[index]) == len(content):
                return
        raise failure(errno.EFAULT)

    def text(self, index: int) -> bytes:
        """Raises PermissionError if the process has closed its memory to us."""
        if (text := self._memory.text(self.thread, self.arguments[index])) is not None:
            return text
        memory = self._open_own("mem", os.O_RDONLY)  # some containers allow only this way
        try:
            content = os.pread(memory, PATH_MAX, self.arguments[index])
        except (OSError, OverflowError):
            content = b""
        if b"\0" not in content:
            raise failure(errno.ENAMETOOLONG if len(content) == PATH_MAX else errno.EFAULT)
        return content.partition(b"\0")[0]

    def texts(self, index: int) -> list[bytes]:
        """The list that this argument points to, such as a command line, as far as it can be read."""
        found: list[bytes] = []
        while pointer := self._memory.read(self.thread, self.arguments[index] + 8 * len(found), 8):
            if (text := self._memory.text(self.thread, int.from_bytes(pointer, sys.byteorder))) is None:
                break
            found.append(text)
        return found

    def status(self, field: bytes) -> bytes:
        """The last word of a line of the caller's /proc/PID/status."""
        if not (line := re.search(rb"\n%s:.*\s(\S+)\n" % field, tree.read_about(self.thread, "status"))):
            raise failure(errno.ESRCH)
        return line[1]

    def umask(self) -> int:
        return int(self.status(b"Umask"), 8)

    def file(self, descriptor: int) -> int:
        """An O_PATH descriptor of ours for one of the run's."""
        try:
            return self.keep(os.open(f"/proc/{self.thread}/{proc_entry(descriptor)}", os.O_PATH))
        except FileNotFoundError:
            raise failure(errno.EBADF) from None

    def command_line(self) -> list[str]:
        return os.fsdecode(tree.read_about(self.thread, "cmdline")).removesuffix("\0").split("\0")

    def program(self) -> str:
        with suppress(OSError):
            if (name := os.path.basename(os.readlink(f"/proc/{self.thread}/exe"))) not in ("busybox", "coreutils"):
                return name
        return os.path.basename(self.command_line()[0])

    def working_folder(self) -> str:
        return os.readlink(f"/proc/{self.thread}/cwd")

    def named_paths(self) -> set[str]:
        start, words = self.working_folder(), self.command_line()[1:]
        values = [word.partition("=")[2] if word.startswith("-") else word for word in words[-_MOST_WORDS:]]
        if not any(values) and self.program() in ("ls", "find", "du", "tree"):
            values = ["."]
        found = (self._view.resolve(each, start) for each in values if 0 < len(each) < PATH_MAX)
        return {each for each in found if each}

    def defer(self, work: Callable[[], None]) -> NoReturn:
        """Make the call in a thread of its own, as it may take long. `work` raises OSError to fail it."""
        later = copy(self)
        later._listener = os.dup(self._listener)
        later._descriptors, self._descriptors = [later._listener, *self._descriptors], []

        def finish() -> None:
            with closing(later), suppress(FileNotFoundError):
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

    def answer(self, value: int = 0, *, error: int = 0, proceed: bool = False) -> None:
        fcntl.ioctl(self._listener, SEND, RESPONSE.pack(self._id, value, -error, CONTINUE if proceed else 0))

    def hand_over(self, opened: Opened) -> None:
        self._add(_ADD_AND_SEND, opened.descriptor, 0, os.O_CLOEXEC if opened.close_on_exec else 0)

    def replace_descriptor(self, number: int, ours: int) -> None:
        """Put one of ours in the place of one of the run's."""
        flags = re.search(rb"flags:\s*([0-7]+)", tree.read_about(self.thread, f"fdinfo/{number}"))
        self._add(_SET_NUMBER, ours, number, int(flags[1], 8) & os.O_CLOEXEC if flags else 0)

    def _add(self, how: int, ours: int, number: int, flags: int) -> None:
        fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, struct.pack("=Q4I", self._id, how, ours, number, flags))

    def _open_own(self, name: str, flags: int) -> int:
        descriptor = self.keep(os.open(f"/proc/{self.thread}/{name}", flags))
        # Still waiting, so the id had not passed to another process.
        fcntl.ioctl(self._listener, _IS_VALID, struct.pack("=Q", self._id))
        return descriptor


def signed(argument: int) -> int:
    """An `int` argument's value."""
    return ((argument & 0xFFFFFFFF) ^ 0x80000000) - 0x80000000


def proc_entry(descriptor: int) -> str:
    """The name under /proc/PID of the file that a descriptor stands for."""
    return "cwd" if descriptor == AT_FDCWD else f"fd/{descriptor}"


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))
