"""On PYTHONPATH, this makes a Python say that it is on macOS, and takes away what only Linux has.

The kernel is still Linux. So this shows that Remit's other code paths run, and not that a Mac would behave the same.
"""

import fcntl
import os
import resource
import select
import signal
import socket
import sys
import sysconfig
import tempfile
from importlib import import_module

# These choose an implementation by the platform's name, and the Mac's is not installed.
sysconfig.get_config_vars()
for name in ("ctypes.util", "psutil", "urllib.request"):
    import_module(name)

LINUX_ONLY = {
    os: "O_PATH O_TMPFILE eventfd eventfd_read eventfd_write memfd_create pidfd_open pipe2 setxattr removexattr "
    "getxattr listxattr sched_getaffinity fdatasync posix_fadvise posix_fallocate splice unshare waitid",
    fcntl: "F_SETSIG F_SETLEASE F_SETPIPE_SZ",
    resource: "prlimit",
    select: "epoll EPOLLRDHUP",
    signal: "pidfd_send_signal sigtimedwait sigwaitinfo SIGRTMIN",
    socket: "AF_NETLINK MSG_FASTOPEN SOCK_CLOEXEC SOCK_NONBLOCK SO_PEERCRED",
}
for module, names in LINUX_ONLY.items():
    for name in names.split():
        vars(module).pop(name, None)
tempfile._O_TMPFILE_WORKS = False
sys.modules.update(pyseccomp=None, py_landlock=None)
sys.platform = "darwin"

fcntl.F_GETPATH = object()
real_fcntl = fcntl.fcntl


def with_getpath(descriptor, command, argument=0):
    if command is fcntl.F_GETPATH:
        return os.readlink(b"/proc/self/fd/%d" % descriptor).ljust(len(argument), b"\0")
    return real_fcntl(descriptor, command, argument)


def forbid_linux(event, arguments):
    uses_proc = event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith("/proc")
    if uses_proc and sys._getframe(1).f_globals["__name__"].startswith("remit."):
        raise AssertionError(f"macOS has no {arguments[0]}")
    if event == "ctypes.dlsym" and arguments[1] in ("prctl", "capset", "memfd_create", "unshare", "syscall"):
        raise AssertionError(f"macOS has no {arguments[1]}")


fcntl.fcntl = with_getpath
sys.addaudithook(forbid_linux)
