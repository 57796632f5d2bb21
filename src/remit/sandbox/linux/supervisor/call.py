"""One trapped system call: reads its arguments from the calling process, and sends the kernel the response."""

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
from remit.sandbox.policy.path_translation import FilesystemView
from remit.sandbox.processes import libc, tree

NOTIF_RECV, NOTIF_SEND, _NOTIF_ID_VALID, _NOTIF_ADDFD = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
"""The SECCOMP_IOCTL_NOTIF_* requests, for `ioctl` on the listener."""
NOTIFICATION = struct.Struct("=QI4xi12x6Q")
"""`struct seccomp_notif`: the call's id, its thread, the system call's number and its six arguments."""
RESPONSE = struct.Struct("=QqiI")
"""`struct seccomp_notif_resp`: the call's id, its return value, a negated errno and flags."""
FLAG_CONTINUE, _ADDFD_FLAG_SETFD, _ADDFD_FLAG_SEND = 1, 1, 2
PATH_MAX = 4096
_MAX_ARGUMENTS = 200


class ResponseDeferred(Exception):
    """Raised by a handler when another thread will respond to the call."""


class ContinueInKernel(Exception):
    """Raised by a handler to let the kernel carry out the call in the run, where the sandbox still applies."""


class DescriptorResult(NamedTuple):
    """The result of an emulated call that opens something: a descriptor of ours, to be copied into the run."""

    descriptor: int
    close_on_exec: bool


CallResult = DescriptorResult | int | None
"""What a handler returns after emulating a call. None means 0. To fail the call, a handler raises OSError."""


class MemoryReader:
    """Reads the memory of a run's processes with process_vm_readv. It reuses one buffer, so it is for one thread."""

    def __init__(self) -> None:
        self._buffer = ctypes.create_string_buffer(PATH_MAX + 1)
        self._local_iovec = (ctypes.c_size_t * 2)(ctypes.addressof(self._buffer), PATH_MAX)
        self._remote_iovec = (ctypes.c_size_t * 2)()
        self._process_vm_readv = libc.library["process_vm_readv"]
        self._one, self._no_flags = ctypes.c_long(1), ctypes.c_long(0)

    def read(self, thread: int, address: int, size: int) -> bytes | None:
        """Return `size` bytes, at most PATH_MAX, or None if they cannot all be read."""
        self._remote_iovec[0], self._remote_iovec[1] = address, size
        count = self._process_vm_readv(
            thread, self._local_iovec, self._one, self._remote_iovec, self._one, self._no_flags
        )
        return ctypes.string_at(self._buffer, size) if count == size else None

    def read_string(self, thread: int, address: int) -> bytes | None:
        """Return the NUL-terminated string at an address, or None if it is unreadable or does not fit in PATH_MAX."""
        for size in (256, PATH_MAX):  # most are short, and a second page costs as much again
            self._remote_iovec[0], self._remote_iovec[1] = address, size
            count = self._process_vm_readv(
                thread, self._local_iovec, self._one, self._remote_iovec, self._one, self._no_flags
            )
            if count <= 0:
                return None
            if len(text := self._buffer.value) < count:
                return text
        return None


class TrappedCall:
    """A system call that is suspended until the supervisor responds. An `index` is the position of an argument."""

    def __init__(self, listener: int, fields: Sequence[int], memory: MemoryReader, view: FilesystemView) -> None:
        self._id, self.thread, self.number, self.arguments = fields[0], fields[1], fields[2], fields[3:]
        self._listener, self._memory, self._view = listener, memory, view
        self._descriptors: list[int] = []

    def close(self) -> None:
        for descriptor in self._descriptors:
            os.close(descriptor)

    def int_argument(self, index: int) -> int:
        return to_signed_int(self.arguments[index])

    def read_buffer(self, index: int, size: int) -> bytes:
        """Return the bytes that an argument points to. Raises OSError, as the call would."""
        if size <= PATH_MAX and (content := self._memory.read(self.thread, self.arguments[index], size)) is not None:
            return content
        memory = self._open_proc_file("mem", os.O_RDONLY)
        with suppress(OSError, OverflowError):
            if len(content := os.pread(memory, size, self.arguments[index])) == size:
                return content
        raise os_error(errno.EFAULT)

    def write_buffer(self, index: int, content: bytes) -> None:
        """Write to the buffer that an argument points to."""
        memory = self._open_proc_file("mem", os.O_WRONLY)
        with suppress(OSError, OverflowError):
            if os.pwrite(memory, content, self.arguments[index]) == len(content):
                return
        raise os_error(errno.EFAULT)

    def read_string(self, index: int) -> bytes:
        """Return the string that an argument points to.

        Raises PermissionError if the caller's memory is closed to us.
        """
        if (text := self._memory.read_string(self.thread, self.arguments[index])) is not None:
            return text
        memory = self._open_proc_file("mem", os.O_RDONLY)  # some containers allow only this way
        try:
            content = os.pread(memory, PATH_MAX, self.arguments[index])
        except (OSError, OverflowError):
            content = b""
        if b"\0" not in content:
            raise os_error(errno.ENAMETOOLONG if len(content) == PATH_MAX else errno.EFAULT)
        return content.partition(b"\0")[0]

    def read_string_array(self, index: int) -> list[bytes]:
        """Return the strings in the array that an argument points to, such as argv, as far as they can be read."""
        found: list[bytes] = []
        while pointer := self._memory.read(self.thread, self.arguments[index] + 8 * len(found), 8):
            if (text := self._memory.read_string(self.thread, int.from_bytes(pointer, sys.byteorder))) is None:
                break
            found.append(text)
        return found

    def read_status_field(self, field: bytes) -> bytes:
        """Return the last word of a field in the caller's /proc/PID/status."""
        if not (line := re.search(rb"\n%s:.*\s(\S+)\n" % field, tree.read_proc_file(self.thread, "status"))):
            raise os_error(errno.ESRCH)
        return line[1]

    def umask(self) -> int:
        return int(self.read_status_field(b"Umask"), 8)

    def open_descriptor(self, descriptor: int) -> int:
        """Return an O_PATH descriptor of ours for the file behind one of the caller's, which may be AT_FDCWD."""
        try:
            return self.close_later(os.open(f"/proc/{self.thread}/{proc_entry(descriptor)}", os.O_PATH))
        except FileNotFoundError:
            raise os_error(errno.EBADF) from None

    def command_line(self) -> list[str]:
        return os.fsdecode(tree.read_proc_file(self.thread, "cmdline")).removesuffix("\0").split("\0")

    def program(self) -> str:
        """Return the name of the caller's executable or, for a multi-call binary, the name that it was run by."""
        with suppress(OSError):
            if (name := os.path.basename(os.readlink(f"/proc/{self.thread}/exe"))) not in ("busybox", "coreutils"):
                return name
        return os.path.basename(self.command_line()[0])

    def working_folder(self) -> str:
        return os.readlink(f"/proc/{self.thread}/cwd")

    def argument_paths(self) -> set[str]:
        """Return the run paths that the caller's arguments would name. A bare `ls` or `find` names its own folder."""
        start, words = self.working_folder(), self.command_line()[1:]
        values = [word.partition("=")[2] if word.startswith("-") else word for word in words[-_MAX_ARGUMENTS:]]
        if not any(values) and self.program() in ("ls", "find", "du", "tree"):
            values = ["."]
        found = (self._view.resolve(value, start) for value in values if 0 < len(value) < PATH_MAX)
        return {path for path in found if path}

    def defer(self, work: Callable[[], None]) -> NoReturn:
        """Emulate the call in a thread of its own, as it may block. `work` raises OSError to fail the call."""
        self.defer_with_result(lambda _: work())

    def defer_with_result(self, work: "Callable[[TrappedCall], DescriptorResult | None]") -> NoReturn:
        """Defer the call as `defer` does, but give `work` the thread's copy of it, and respond with the result."""
        deferred = copy(self)
        deferred._listener = os.dup(self._listener)
        deferred._descriptors, self._descriptors = [deferred._listener, *self._descriptors], []

        def finish() -> None:
            with closing(deferred), suppress(FileNotFoundError):
                try:
                    if opened := work(deferred):
                        return deferred.respond_with_descriptor(opened)
                except OSError as error:
                    return deferred.respond(error=error.errno or errno.EHOSTUNREACH)
                return deferred.respond()

        threading.Thread(target=finish, daemon=True).start()
        raise ResponseDeferred

    def raise_if_withdrawn(self) -> None:
        """Raise FileNotFoundError if the caller no longer waits for a response, as when it has been killed."""
        fcntl.ioctl(self._listener, _NOTIF_ID_VALID, struct.pack("=Q", self._id))

    def close_later(self, descriptor: int) -> int:
        """Close the descriptor once the call has been handled, and return it."""
        self._descriptors.append(descriptor)
        return descriptor

    def respond(self, value: int = 0, *, error: int = 0, continue_in_kernel: bool = False) -> None:
        """Resume the caller, with a return value or an errno, or by letting the kernel carry out the call."""
        fcntl.ioctl(
            self._listener,
            NOTIF_SEND,
            RESPONSE.pack(self._id, value, -error, FLAG_CONTINUE if continue_in_kernel else 0),
        )

    def respond_with_descriptor(self, opened: DescriptorResult) -> None:
        """Copy a descriptor into the caller, and resume it with the new number as the call's result."""
        self._add_descriptor(_ADDFD_FLAG_SEND, opened.descriptor, 0, os.O_CLOEXEC if opened.close_on_exec else 0)

    def replace_descriptor(self, number: int, replacement: int) -> None:
        """Put a descriptor of ours in place of one of the caller's, as `dup2` would."""
        flags = re.search(rb"flags:\s*([0-7]+)", tree.read_proc_file(self.thread, f"fdinfo/{number}"))
        self._add_descriptor(_ADDFD_FLAG_SETFD, replacement, number, int(flags[1], 8) & os.O_CLOEXEC if flags else 0)

    def _add_descriptor(self, addfd_flags: int, source: int, number: int, flags: int) -> None:
        fcntl.ioctl(self._listener, _NOTIF_ADDFD, struct.pack("=Q4I", self._id, addfd_flags, source, number, flags))

    def _open_proc_file(self, name: str, flags: int) -> int:
        descriptor = self.close_later(os.open(f"/proc/{self.thread}/{name}", flags))
        # If the call is still waiting, its thread's id had not passed to another process when the file was opened.
        self.raise_if_withdrawn()
        return descriptor


def to_signed_int(argument: int) -> int:
    """Return the value of a C `int` that was passed in a 64-bit register."""
    return ((argument & 0xFFFFFFFF) ^ 0x80000000) - 0x80000000


def proc_entry(descriptor: int) -> str:
    """Return the name under /proc/PID of the file behind a descriptor, which may be AT_FDCWD."""
    return "cwd" if descriptor == AT_FDCWD else f"fd/{descriptor}"


def os_error(error_number: int) -> OSError:
    return OSError(error_number, os.strerror(error_number))
