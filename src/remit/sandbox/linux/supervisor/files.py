"""Answers a trapped file call that the screen did not pass: names any refusal, then helps if the rules miss it."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
from collections.abc import Collection
from contextlib import suppress

from remit.sandbox.access_recorder import AccessRecorder, Act, Write
from remit.sandbox.linux.ruleset import Ruleset
from remit.sandbox.linux.supervisor.call import Call, Proceed, Result, failure
from remit.sandbox.linux.supervisor.callers import Callers
from remit.sandbox.linux.supervisor.emulate import Assistant
from remit.sandbox.linux.supervisor.kernel_files import KernelFiles
from remit.sandbox.linux.supervisor.metadata import Changer
from remit.sandbox.linux.supervisor.missing_paths import MissingPaths
from remit.sandbox.linux.supervisor.processes import Processes
from remit.sandbox.linux.supervisor.resolve_path import FileCall, read_file_call
from remit.sandbox.linux.supervisor.shared_temp import SharedTemp
from remit.sandbox.linux.supervisor.signatures import Operation, Signature
from remit.sandbox.linux.supervisor.writes import writes_of
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.paths import within, within_any
from remit.sandbox.policy.system import SHARED_MEMORY


class Files:
    def __init__(
        self, ruleset: Ruleset, witness: AccessRecorder, processes: Processes, callers: Callers, mounts: Collection[str]
    ) -> None:
        self._witness, self._reach = witness, ruleset.reach
        self._assistant = Assistant(ruleset, witness, mounts)
        self._kernel_files = KernelFiles(witness, processes, has_namespaces=ruleset.has_mounts)
        self._missing_paths = MissingPaths(ruleset.reach, self._assistant.unmount)
        self._shared_temp = SharedTemp(witness)
        self._changer = Changer(ruleset.reach, callers)

    def handle(self, call: Call, signature: Signature) -> Result:
        try:
            file_call = read_file_call(call, signature, self._reach.view)
        except PermissionError:
            self._witness.missed()
            raise Proceed from None
        seen = file_call.place.seen
        if within_any(seen, ("/proc", "/dev")) and not within(seen, SHARED_MEMORY):
            return self._kernel_files.handle(file_call)
        self._shared_temp.check(file_call)
        if handled := self._shared_temp.handle(file_call):
            return handled[0]
        if self._missing_paths.prepare(file_call):
            return None
        with suppress(OSError):  # A path has gone meanwhile, and the kernel will tell the run so.
            self._observe(file_call)
        return self._assistant.assist(file_call)

    def change(self, call: Call, signature: Signature, *, is_plain: bool) -> Result:
        """For a change of mode, times and such with no read-only mounts, which Landlock would not judge."""
        if not is_plain:
            with suppress(Proceed):
                return self.handle(call, signature)
        if self._changer.change_if_allowed(call, signature):
            return None
        if is_plain:
            with suppress(Proceed):
                return self.handle(call, signature)
        raise failure(errno.EACCES)

    def _observe(self, file_call: FileCall) -> None:
        call, signature, flags, place, _ = file_call
        witness, writes = self._witness, writes_of(file_call)
        for write in writes:
            witness.see(write, call)
        if signature.operation is Operation.EXECUTE and os.access(place.host, os.X_OK):
            witness.see_read(place.host, call, executes=True)
        elif signature.operation is Operation.OPEN and not writes and not flags & (os.O_PATH | os.O_EXCL):
            if not flags & os.O_CREAT:
                witness.see_read(place.host, call, is_listing=bool(flags & os.O_DIRECTORY))
            elif self._reach.access(place.host) < Access.READ:  # a lock file, which another night may have to make
                witness.see(Write(Act.TOUCH, place.host), call)
