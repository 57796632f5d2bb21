"""The slow path for file calls: records any refusal, and emulates the call if the kernel would wrongly refuse it."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
from collections.abc import Collection
from contextlib import suppress

from remit.sandbox.access_recorder import AccessRecorder, Write, WriteKind
from remit.sandbox.linux.ruleset import LandlockRuleset
from remit.sandbox.linux.supervisor.call import CallResult, ContinueInKernel, TrappedCall, os_error
from remit.sandbox.linux.supervisor.emulate import FileEmulator
from remit.sandbox.linux.supervisor.kernel_files import KernelFileHandler
from remit.sandbox.linux.supervisor.metadata import MetadataEmulator
from remit.sandbox.linux.supervisor.missing_paths import PlaceholderHandler
from remit.sandbox.linux.supervisor.proc_cache import ProcCache
from remit.sandbox.linux.supervisor.processes import ProcessCallHandler
from remit.sandbox.linux.supervisor.reads import ReadObserver
from remit.sandbox.linux.supervisor.resolve_path import FileCall, read_file_call
from remit.sandbox.linux.supervisor.rule_gaps import record_if_cannot_execute
from remit.sandbox.linux.supervisor.shared_temp import TempFolderHandler
from remit.sandbox.linux.supervisor.signatures import FileOperation, SyscallSignature
from remit.sandbox.linux.supervisor.writes import describe_writes
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.paths import is_within, is_within_any
from remit.sandbox.policy.system import SHARED_MEMORY


class FileCallHandler:
    """Handles the file calls that the fast path did not let through."""

    def __init__(
        self,
        ruleset: LandlockRuleset,
        recorder: AccessRecorder,
        processes: ProcessCallHandler,
        proc_cache: ProcCache,
        mounts: Collection[str],
    ) -> None:
        self._recorder, self._ruleset, self._path_rules = recorder, ruleset, ruleset.path_rules
        self._emulator = FileEmulator(ruleset, recorder, mounts)
        self._kernel_files = KernelFileHandler(recorder, processes, has_namespaces=ruleset.has_mounts)
        self._missing_paths = PlaceholderHandler(ruleset.path_rules, self._emulator.unmount)
        self._reads = ReadObserver(recorder)
        self._shared_temp = TempFolderHandler(recorder)
        self._metadata_emulator = MetadataEmulator(ruleset.path_rules, proc_cache)

    def handle(self, call: TrappedCall, signature: SyscallSignature) -> CallResult:
        """Resolve the call's paths, and offer it to each special case in turn and then to the emulator."""
        try:
            file_call = read_file_call(call, signature, self._path_rules.view)
        except PermissionError:
            self._recorder.record_unreadable_call()
            raise ContinueInKernel from None
        run_path = file_call.target.run_path
        if is_within_any(run_path, ("/proc", "/dev")) and not is_within(run_path, SHARED_MEMORY):
            return self._kernel_files.handle(file_call)
        self._shared_temp.check(file_call)
        if handled := self._shared_temp.handle(file_call):
            return handled[0]
        if self._missing_paths.prepare(file_call):
            return None
        with suppress(OSError):  # A path has gone meanwhile, and the kernel will tell the run so.
            self._observe(file_call)
        return self._emulator.emulate(file_call)

    def handle_metadata_change(
        self, call: TrappedCall, signature: SyscallSignature, *, seems_allowed: bool
    ) -> CallResult:
        """Handle `chmod`, `utime` and the like for a run with no read-only mounts. Landlock does not check them.

        Such a call never continues in the kernel. If it `seems_allowed`, emulating it is tried before the full handler.
        """
        if not seems_allowed:
            with suppress(ContinueInKernel):
                return self.handle(call, signature)
        if self._metadata_emulator.change_if_allowed(call, signature):
            return None
        if seems_allowed:
            with suppress(ContinueInKernel):
                return self.handle(call, signature)
        raise os_error(errno.EACCES)

    def _observe(self, file_call: FileCall) -> None:
        """Show the call's reads and writes to the access recorder."""
        call, signature, flags, target, _ = file_call
        recorder, writes = self._recorder, describe_writes(file_call)
        for write in writes:
            recorder.observe_write(write, call)
        if signature.operation is FileOperation.EXECUTE and os.access(target.host_path, os.X_OK):
            self._reads.observe(target.host_path, call, executes=True)
            record_if_cannot_execute(self._ruleset, recorder, target)
        elif signature.operation is FileOperation.OPEN and not writes and not flags & (os.O_PATH | os.O_EXCL):
            if not flags & os.O_CREAT:
                self._reads.observe(target.host_path, call, is_listing=bool(flags & os.O_DIRECTORY))
            elif self._path_rules.access(target.host_path) < Access.READ:
                # A lock file, which a later run may have to create.
                recorder.observe_write(Write(WriteKind.TOUCH, target.host_path), call)
