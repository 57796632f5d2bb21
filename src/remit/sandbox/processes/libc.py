"""The few C library calls that `os` does not offer."""

import ctypes
import os
from typing import Any

library = ctypes.CDLL(None, use_errno=True)

PR_SET_PDEATHSIG = 1
PR_CAPBSET_DROP = 24
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38

_CAPABILITY_VERSION_3 = 0x20080522
_MFD_CLOEXEC = 1


def call(name: str, *arguments: Any) -> int:
    """Call a C function that returns -1 and sets errno on failure, and raise OSError then. Integers go as longs."""
    widened = (ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments)
    result: int = getattr(library, name)(*widened)
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def memfd_create(name: bytes) -> int:
    """Create an in-memory file. `os` lacks this in a Python that was built for old systems, such as conda's."""
    return call("memfd_create", name, _MFD_CLOEXEC)


def drop_capabilities() -> None:
    """Empty the effective, permitted and inheritable capability sets of the calling thread alone."""
    call("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)())
