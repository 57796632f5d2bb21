"""Confines a helper of Remit's own that parses untrusted input, so that a flaw in the parser gives nothing away."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
from contextlib import suppress

from py_landlock import Landlock, LandlockError

_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", f"{sys.base_prefix}/lib")
_ALLOWED = (
    *("read", "pread64", "write", "lseek", "close", "fstat", "newfstatat", "stat", "statx", "getdents64", "getcwd"),
    *("brk", "mmap", "mremap", "munmap", "mprotect", "madvise", "futex", "getrandom", "clock_gettime", "getpid"),
    *("rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "exit", "exit_group"),
)


def restrict_to_computing() -> None:
    """Leave this process its open descriptors and its imports, and no other file, socket or process.

    A machine that lacks Landlock or libseccomp does without that part, as it can still run unconfined tasks.
    """
    with suppress(RuntimeError):  # pyseccomp's, as it looks for libseccomp
        import pyseccomp
    with suppress(LandlockError):
        Landlock(strict=False).allow_read(*filter(os.path.isdir, [*sys.path, *_LIBRARIES])).apply()
    if "pyseccomp" in sys.modules:
        calls = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.EPERM))
        for name in _ALLOWED:
            calls.add_rule(pyseccomp.ALLOW, name)
        changes = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC
        calls.add_rule(pyseccomp.ALLOW, "openat", pyseccomp.Arg(2, pyseccomp.MASKED_EQ, changes, os.O_RDONLY))
        calls.load()
