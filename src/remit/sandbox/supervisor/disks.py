"""Under bubblewrap `/` and the folders on the way to a grant are made up. `df` gets the figures of the real ones."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import ctypes
import os

from remit.sandbox import libc
from remit.sandbox.filters import Rule, by_number
from remit.sandbox.supervisor.call import AT_FDCWD, Call, Proceed

CALLS = by_number({name: Rule(name) for name in ("statfs", "fstatfs")})

_STATFS_BYTES = 120
_SELINUX = (b"/sys/fs/selinux", b"/selinux")
"""Many programs ask after these as they start."""


def handle(call: Call) -> None:
    if not (path := _stood_for(call)):
        raise Proceed
    figures = ctypes.create_string_buffer(_STATFS_BYTES)
    libc.call("statfs", os.fsencode(path), figures)
    call.fill(1, figures.raw)


def _is_there(call: Call, path: str) -> bool:
    """For the run, as it spelt it. The machine may have links that the run has not."""
    return call.sees(path) if path.startswith("/") else os.path.lexists(f"/proc/{call.thread}/cwd/{path}")


def _stood_for(call: Call) -> str | None:
    """None if the kernel's own answer is right: the run has the real thing there, or nothing."""
    try:
        if CALLS[call.number].syscall == "fstatfs":
            path = call.place(call.integer(0), b"", follow=False) if call.integer(0) >= 0 else None
        elif (asked := call.text(0)) and asked not in _SELINUX and _is_there(call, os.fsdecode(asked)):
            path = call.place(AT_FDCWD, asked, follow=True)
        else:
            return None
        return path if path and os.lstat(call.as_seen(path)).st_dev != os.lstat(path).st_dev else None
    except OSError:
        return None
