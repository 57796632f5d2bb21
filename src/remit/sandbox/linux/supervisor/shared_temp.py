"""Handles file calls in /tmp and /dev/shm, which are either private to a run or shared with the host.

A private one must not make the host's files seem merely absent, or a job would silently do the wrong thing. In the
host's, a run needs no grant to create what nobody else will look for: unnamed files, and shared memory.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os

from remit.model.outcome import Refusal
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.supervisor.call import CallResult, DescriptorResult, os_error
from remit.sandbox.linux.supervisor.resolve_path import FileCall, ResolvedPath, open_exactly
from remit.sandbox.linux.supervisor.signatures import AT_FDCWD, AT_SYMLINK_FOLLOW, EXCLUSIVE, FileOperation
from remit.sandbox.linux.supervisor.traps import ASSIST_FILES
from remit.sandbox.linux.supervisor.writes import describe_writes
from remit.sandbox.policy.incidental import CallingProcess, is_cache, is_named_by_job
from remit.sandbox.policy.listings import find_glob_patterns
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.paths import entry_towards, expand_pattern, is_within, proc_fd_path
from remit.sandbox.policy.suggested_paths import read_refusal
from remit.sandbox.policy.system import SHARED_MEMORY, SHARED_TEMP
from remit.sandbox.processes import libc


class TempFolderHandler:
    """Handles the special cases of /tmp and /dev/shm, before the general handling of a file call."""

    def __init__(self, recorder: AccessRecorder) -> None:
        self._recorder, self._path_rules, self._view = recorder, recorder.path_rules, recorder.path_rules.view

    def check(self, file_call: FileCall) -> None:
        """Raise PermissionError for a call that seems meant for a host file that the run cannot see."""
        call, signature, flags, target, destination = file_call
        if target.run_path in SHARED_TEMP and signature.operation is FileOperation.OPEN and flags & os.O_DIRECTORY:
            self._check_listing(target.run_path, call)
        for path in (target, destination) if destination else (target,):
            if path.host_path != path.run_path and path.run_path not in self._view.mounted:
                self._check_hidden(file_call, path)

    def handle(self, file_call: FileCall) -> tuple[CallResult] | None:
        """Emulate a call that needs no grant in the host's folders.

        Returns the result wrapped in a tuple, since None is a result too. For any other call it returns None.
        """
        call, signature, flags, target, _ = file_call
        if target.host_path != target.run_path or self._path_rules.access(target.host_path) is Access.WRITE:
            return None
        is_unnamed = signature.operation is FileOperation.OPEN and flags & os.O_TMPFILE == os.O_TMPFILE
        if is_unnamed and target.run_path in SHARED_TEMP:
            opened = os.open(self._path_rules.confinement.private[0], flags, file_call.mode & ~call.umask())
            result: tuple[CallResult] | None = (DescriptorResult(call.close_later(opened), bool(flags & os.O_CLOEXEC)),)
        else:
            result = (
                self._emulate_shared_memory(file_call) if os.path.dirname(target.host_path) == SHARED_MEMORY else None
            )
        if result:
            self._recorder.traps.assists.add(ASSIST_FILES)
        return result

    def _check_listing(self, folder: str, caller: CallingProcess) -> None:
        """Refuse a listing if the job searches the folder by a pattern, since it then wants other programs' files."""
        is_private = folder in self._view.mounted
        if self._path_rules.may_list(folder) and not is_private:
            return
        patterns = find_glob_patterns(folder, caller, self._path_rules, [folder])
        refused = [
            candidate
            for candidate in patterns
            if not is_private or set(expand_pattern(candidate)).difference(self._view.host_entries)
        ]
        for pattern in refused:
            self._recorder.record_refusal(Refusal("write", pattern, pattern))
        if refused:
            raise os_error(errno.EACCES)

    def _check_hidden(self, file_call: FileCall, target: ResolvedPath) -> None:
        """Refuse a call on a path in the private /tmp if the job seems to mean the host's entry of the same name."""
        folder = next((mounted for mounted in self._view.mounted if is_within(target.run_path, mounted)), None)
        if not folder or self._view.is_redirected(target.run_path) or is_cache(target.run_path):
            return
        entry, call = entry_towards(target.run_path, folder), file_call.call
        if os.path.lexists(self._view.host_path(entry)) or not os.access(entry, os.R_OK):
            return
        operation = file_call.signature.operation
        writes = [
            write._replace(path=target.run_path)
            for write in describe_writes(file_call._replace(target=target, destination=None))
        ]
        writes = writes or ([] if target is file_call.target else describe_writes(file_call))
        is_intended = is_named_by_job(target.run_path, call) or (
            operation is FileOperation.OPEN and os.path.isfile(target.run_path)
        )
        if operation is FileOperation.MAKE_FOLDER and call.program() == "mkdir":
            is_intended = True
        if is_intended and writes and os.access(entry, os.W_OK):
            self._recorder.record_refused_write(writes[-1], target.run_path, call)
        elif is_intended and not writes and os.path.lexists(target.run_path):
            self._recorder.record_refusal(read_refusal(self._path_rules, target.run_path))
        else:
            # Tools use the same folder name wherever they run, and are just as well off with a new folder.
            if operation is FileOperation.MAKE_FOLDER:
                self._recorder.withdraw_refusals(
                    lambda refusal: refusal.kind == "read" and is_within(refusal.target, entry)
                )
            elif operation is FileOperation.OPEN and os.path.isdir(target.run_path):
                self._recorder.record_refusal(read_refusal(self._path_rules, target.run_path), may_be_withdrawn=True)
            return
        raise os_error(errno.EACCES)

    def _emulate_shared_memory(self, file_call: FileCall) -> tuple[CallResult] | None:
        """Emulate the calls that `shm_open` and `sem_open` make in /dev/shm. The run can open only what it created."""
        call, signature, flags, target, destination = file_call
        own_inodes, path, operation = self._recorder.shared_memory, target.host_path, signature.operation
        if not os.path.lexists(path):
            if operation is not FileOperation.OPEN or flags & (os.O_CREAT | os.O_ACCMODE) != os.O_CREAT | os.O_RDWR:
                return None
            opened = call.close_later(os.open(path, flags | EXCLUSIVE, 0o600))
            own_inodes[path] = os.fstat(opened).st_ino
            return (DescriptorResult(opened, bool(flags & os.O_CLOEXEC)),)
        if os.fstat(file := open_exactly(call, path)).st_ino != own_inodes.get(path):
            return None
        if operation is FileOperation.OPEN and flags & EXCLUSIVE != EXCLUSIVE:
            opened = call.close_later(os.open(proc_fd_path(file), flags & ~(os.O_CREAT | os.O_NOFOLLOW)))
            return (DescriptorResult(opened, bool(flags & os.O_CLOEXEC)),)
        if (
            operation is FileOperation.HARD_LINK
            and destination
            and os.path.dirname(destination.host_path) == SHARED_MEMORY
        ):
            libc.call(
                "linkat",
                AT_FDCWD,
                proc_fd_path(file).encode(),
                AT_FDCWD,
                os.fsencode(destination.host_path),
                AT_SYMLINK_FOLLOW,
            )
            own_inodes[destination.host_path] = own_inodes[path]
        elif operation is FileOperation.REMOVE:
            os.unlink(path)
            del own_inodes[path]
        else:
            return None
        return (None,)
