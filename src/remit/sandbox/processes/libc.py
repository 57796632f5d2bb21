"""The few C library calls that `os` does not offer."""

import ctypes
import os
import sys

library = ctypes.CDLL(None, use_errno=True)
if sys.platform == "linux":
    _syscall = library["syscall"]
    _syscall.argtypes = (ctypes.c_void_p,) * 6  # which takes both a number and the address of some bytes

PR_SET_PDEATHSIG = 1
PR_CAPBSET_DROP = 24
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38

_CAPSET_HEADER, _NO_CAPABILITIES = (0x20080522).to_bytes(4, sys.byteorder) + bytes(4), bytes(24)  # version 3
_MFD_CLOEXEC = 1


def call(name: str, *arguments: object) -> int:
    """Call a C function that returns -1 and sets errno on failure, and raise OSError then. Integers go as longs."""
    widened = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
    if (result := getattr(library, name)(*widened)) == -1:
        raise last_error()
    return int(result)


def syscall(*arguments: int | bytes) -> int:
    """Make a system call, given its number and then its arguments. Raises OSError."""
    if sys.platform != "linux":
        raise OSError("System calls by number are only made on Linux.")
    if (result := _syscall(*arguments, *(0,) * (6 - len(arguments)))) == -1:
        raise last_error()
    return int(result)


def last_error() -> OSError:
    """Return the error of this thread's last failed call."""
    return OSError(number := ctypes.get_errno(), os.strerror(number))


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def memfd_create(name: bytes) -> int:
    """Create an in-memory file. `os` lacks this in a Python that was built for old systems, such as conda's."""
    return call("memfd_create", name, _MFD_CLOEXEC)


def drop_capabilities() -> None:
    """Empty the effective, permitted and inheritable capability sets of the calling thread alone."""
    call("capset", _CAPSET_HEADER, _NO_CAPABILITIES)
