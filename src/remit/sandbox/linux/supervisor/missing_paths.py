"""Makes a missing write path behave as if it were absent, although a placeholder folder stands there.

See `linux.placeholders`. Touching a placeholder reveals it: from then on it is an ordinary folder.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
from collections.abc import Callable

from remit.sandbox.linux.placeholders import is_placeholder
from remit.sandbox.linux.supervisor.call import TrappedCall, os_error
from remit.sandbox.linux.supervisor.resolve_path import FileCall, ResolvedPath, open_exactly
from remit.sandbox.linux.supervisor.signatures import FileOperation
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import proc_fd_path


class PlaceholderHandler:
    """Hides the placeholders from a command. `on_removal` is told of each one that is removed."""

    def __init__(self, path_rules: PathRules, on_removal: Callable[[ResolvedPath], None]) -> None:
        self._path_rules, self._on_removal = path_rules, on_removal

    def prepare(self, file_call: FileCall) -> bool:
        """Remove or reveal a placeholder that the call meets, or fail the call with ENOENT.

        Returns True if nothing is left to do, as after a `mkdir` of the placeholder.
        """
        call, signature, flags, target, destination = file_call
        operation, placeholders = signature.operation, self._path_rules.confinement.placeholders
        if destination and destination.host_path in placeholders and is_placeholder(destination.host_path):
            is_meant_as_folder = destination.has_trailing_slash and not os.path.isdir(target.host_path)
            os.utime(destination.host_path, follow_symlinks=False) if is_meant_as_folder else self._remove_placeholder(
                destination
            )
        opens = operation is FileOperation.OPEN and not flags & os.O_PATH
        for placeholder in (
            path for path in placeholders if os.path.dirname(path) == target.host_path and is_placeholder(path)
        ):
            # A listing shows it, so it must not then seem to vanish. Python lists its folder at every import.
            if opens and self._path_rules.may_list(target.host_path) and not call.program().startswith("python"):
                os.utime(placeholder, follow_symlinks=False)
        if target.host_path not in placeholders or not is_placeholder(target.host_path):
            return False
        if operation is FileOperation.MAKE_FOLDER:
            os.chmod(proc_fd_path(open_exactly(call, target.host_path)), file_call.mode & ~call.umask())
            os.utime(target.host_path, follow_symlinks=False)
            return True
        if operation in (FileOperation.MAKE_SYMLINK, FileOperation.MAKE_NODE) or (opens and flags & os.O_CREAT):
            self._remove_placeholder(target)
        elif operation is FileOperation.CHDIR or (opens and flags & os.O_DIRECTORY) or _is_copying_into(call, target):
            os.utime(target.host_path, follow_symlinks=False)
        else:
            raise os_error(errno.ENOENT)
        return False

    def _remove_placeholder(self, target: ResolvedPath) -> None:
        os.rmdir(target.host_path)
        self._on_removal(target)


def _is_copying_into(call: TrappedCall, target: ResolvedPath) -> bool:
    """Whether a program that copies or moves files can only mean the target as the folder to put them in."""
    if call.program() not in ("cp", "mv", "ln", "install"):
        return False
    sources = [path for path in call.argument_paths() - {target.run_path} if os.path.lexists(path)]
    has_target_option = any(word.startswith(("-t", "--target-directory")) for word in call.command_line())
    return has_target_option or len(sources) > 1 or (target.has_trailing_slash and not any(map(os.path.isdir, sources)))
