"""Stand-ins for write paths that are missing. The kernel needs a folder to hang a rule on before the run starts.

Until the run makes it, or uses it as a folder, a supervisor says that it is absent. Otherwise `cp -a src copy` would
copy into it, and `mkdir lock || exit` would never work. It is known by its time, which any use of it changes.
"""

import os
from contextlib import suppress

from remit.model.access.permissions import can_be_made
from remit.model.outcome import AttemptEnded, Reason

_UNUSED = 315_619_202
"""A time in 1980 that every file system can hold."""


def make_placeholder(path: str, *, is_hidden: bool) -> bool:
    """Whether the path is now a placeholder. With no supervisor to hide it, it is an ordinary folder."""
    if not os.path.lexists(path) and can_be_made(path) and os.path.realpath(path) == path:
        try:
            with suppress(FileExistsError):
                os.mkdir(path)
                os.utime(path, (_UNUSED, _UNUSED) if is_hidden else None)
        except OSError as error:
            raise AttemptEnded(Reason.WORKSPACE_UNREACHABLE, f"{path} cannot be made: {error.strerror}.") from error
    return is_hidden and is_placeholder(path)


def is_placeholder(path: str) -> bool:
    try:
        return os.lstat(path).st_mtime == _UNUSED and not os.listdir(path)
    except OSError:
        return False


def remove_if_unused(path: str) -> None:
    if is_placeholder(path):
        with suppress(OSError):
            os.rmdir(path)
