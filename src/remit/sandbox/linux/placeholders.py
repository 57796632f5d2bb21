"""Creates empty folders in place of write paths that do not exist yet, since a Landlock rule needs an existing file.

Until the run creates the path or uses it as a folder, the supervisor reports the placeholder as absent. Otherwise `cp
-a src copy` would copy into it, and `mkdir lock || exit` would never work. A placeholder is recognised by its
modification time, which any use of it changes.
"""

import os
from contextlib import suppress

from remit.model.access.permissions import can_be_created
from remit.model.outcome import AttemptEnded, Reason

_PLACEHOLDER_MTIME = 315_619_202
"""A time in 1980 that every file system can hold."""


def make_placeholder(path: str, *, is_hidden: bool) -> bool:
    """Create a folder for a missing write path, and return whether the path is now a placeholder.

    `is_hidden` says that a supervisor will hide it. Without one, it is an ordinary folder.
    """
    if not os.path.lexists(path) and can_be_created(path) and os.path.realpath(path) == path:
        try:
            with suppress(FileExistsError):
                os.mkdir(path)
                os.utime(path, (_PLACEHOLDER_MTIME, _PLACEHOLDER_MTIME) if is_hidden else None)
        except OSError as error:
            raise AttemptEnded(Reason.WORKSPACE_UNREACHABLE, f"{path} cannot be made: {error.strerror}.") from error
    return is_hidden and is_placeholder(path)


def is_placeholder(path: str) -> bool:
    """Whether the path is a placeholder that the run has not used."""
    try:
        return os.lstat(path).st_mtime == _PLACEHOLDER_MTIME and not os.listdir(path)
    except OSError:
        return False


def remove_if_unused(path: str) -> None:
    if is_placeholder(path):
        with suppress(OSError):
            os.rmdir(path)
