"""What the kernel knows of an open file."""

import fcntl
import os
import sys

_LONGEST_MAC_PATH = 1024


def path_of(descriptor: int) -> str:
    """Where it really is."""
    if sys.platform == "darwin":
        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(_LONGEST_MAC_PATH)).partition(b"\0")[0])
    return os.readlink(f"/proc/self/fd/{descriptor}")
