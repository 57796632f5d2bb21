"""Has a call on a missing write path meet what it would if no placeholder stood there."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
from collections.abc import Callable

from remit.sandbox.linux.placeholders import is_placeholder
from remit.sandbox.linux.supervisor.call import Call, failure
from remit.sandbox.linux.supervisor.resolve_path import FileCall, Place, open_exactly
from remit.sandbox.linux.supervisor.signatures import Operation
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import handle


class MissingPaths:
    def __init__(self, reach: PathRules, on_removal: Callable[[Place], None]) -> None:
        self._reach, self._on_removal = reach, on_removal

    def prepare(self, file_call: FileCall) -> bool:
        """Remove or reveal a placeholder for the call, or fail it. True if that has made the call."""
        call, signature, flags, place, second = file_call
        operation, placeholders = signature.operation, self._reach.confinement.placeholders
        if second and second.host in placeholders and is_placeholder(second.host):
            is_meant_as_folder = second.has_slash and not os.path.isdir(place.host)
            os.utime(second.host, follow_symlinks=False) if is_meant_as_folder else self._remove_placeholder(second)
        opens = operation is Operation.OPEN and not flags & os.O_PATH
        for inside in (each for each in placeholders if os.path.dirname(each) == place.host and is_placeholder(each)):
            # A listing shows it, so it must not then seem to vanish. Python lists its folder at every import.
            if opens and self._reach.may_list(place.host) and not call.program().startswith("python"):
                os.utime(inside, follow_symlinks=False)
        if place.host not in placeholders or not is_placeholder(place.host):
            return False
        if operation is Operation.MAKE_FOLDER:
            os.chmod(handle(open_exactly(call, place.host)), file_call.mode & ~call.umask())
            os.utime(place.host, follow_symlinks=False)
            return True
        if operation in (Operation.MAKE_LINK, Operation.MAKE_NODE) or (opens and flags & os.O_CREAT):
            self._remove_placeholder(place)
        elif operation is Operation.ENTER or (opens and flags & os.O_DIRECTORY) or _copies_into(call, place):
            os.utime(place.host, follow_symlinks=False)
        else:
            raise failure(errno.ENOENT)
        return False

    def _remove_placeholder(self, place: Place) -> None:
        os.rmdir(place.host)
        self._on_removal(place)


def _copies_into(call: Call, target: Place) -> bool:
    """Whether a program that copies or moves files can only mean the target as the folder to put them in."""
    if call.program() not in ("cp", "mv", "ln", "install"):
        return False
    sources = [each for each in call.named_paths() - {target.seen} if os.path.lexists(each)]
    is_told = any(word.startswith(("-t", "--target-directory")) for word in call.command_line())
    return is_told or len(sources) > 1 or (target.has_slash and not any(map(os.path.isdir, sources)))
