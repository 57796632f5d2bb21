"""Asks the kernel for the path of an open file, on Linux and macOS."""

import fcntl
import os
import sys

_LONGEST_MAC_PATH = 1024


def path_of_descriptor(descriptor: int) -> str:
    """Return the real path of the file that a descriptor has open, with every symbolic link resolved."""
    if sys.platform == "darwin":
        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(_LONGEST_MAC_PATH)).partition(b"\0")[0])
    return os.readlink(f"/proc/self/fd/{descriptor}")
