"""Handles file calls on /proc and /dev: refuses other processes, and shows the host's mount and network tables."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
import re

from remit.model.outcome import Refusal
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.supervisor.call import CallResult, ContinueInKernel, DescriptorResult, TrappedCall, os_error
from remit.sandbox.linux.supervisor.processes import ProcessCallHandler
from remit.sandbox.linux.supervisor.resolve_path import OWN_PROCESS, FileCall, open_exactly
from remit.sandbox.linux.supervisor.signatures import WRITING_FLAGS, FileOperation
from remit.sandbox.linux.supervisor.traps import ASSIST_FILES, ASSIST_LISTINGS
from remit.sandbox.policy.incidental import is_browser, is_named_by_job
from remit.sandbox.policy.paths import is_within, list_entries, proc_fd_path
from remit.sandbox.policy.system import DEVICES
from remit.sandbox.processes import tree

_PROCESS_PATH = re.compile(r"/proc/(self|\d{1,9})(/.*)?")
_TABLE = re.compile(r"/(?:(mountinfo|mounts)|net/(?:((?:tcp|udp|udplite|raw)6?|unix|packet|netlink)|\w+))")
"""Matches a table under /proc/PID. Group 1 is set for the mounts, and group 2 for a list of sockets."""
_TABLE_READERS = (
    "mountpoint",
    "findmnt",
    "mount",
    "df",
    "lsblk",
    "ss",
    "netstat",
    "ifconfig",
    "route",
    "arp",
    "vnstat",
)
_TERMINAL = re.compile(r"/dev/pts/(\d+)")


class KernelFileHandler:
    """Handles a command's calls on /proc and /dev, apart from /dev/shm."""

    def __init__(self, recorder: AccessRecorder, processes: ProcessCallHandler, *, has_namespaces: bool) -> None:
        self._recorder, self._processes, self._has_namespaces = recorder, processes, has_namespaces

    def handle(self, file_call: FileCall) -> CallResult:
        """Emulate the call and return its result, refuse it, or raise ContinueInKernel."""
        call, signature, flags, target, _ = file_call
        opens = signature.operation is FileOperation.OPEN and not flags & os.O_PATH
        if is_within(target.run_path, "/proc"):
            return self._handle_proc(file_call, opens=opens)
        if opens and (terminal := _TERMINAL.fullmatch(target.run_path)):
            _continue_if(self._has_namespaces)
            return self._open_terminal(call, target.run_path, terminal[1], flags)
        if (
            opens
            and target.run_path not in DEVICES
            and os.path.exists(target.host_path)
            and is_named_by_job(target.run_path, call)
        ):
            self._recorder.record_refusal(Refusal("write" if flags & os.O_ACCMODE else "read", target.run_path))
        raise ContinueInKernel

    def _handle_proc(self, file_call: FileCall, *, opens: bool) -> CallResult:
        call, _, flags, (run_path, *_), _ = file_call
        recorder, may_see_processes = self._recorder, self._recorder.permissions.processes
        process_path = _PROCESS_PATH.fullmatch(run_path)
        if run_path == "/proc" and opens:
            # A browser holds /proc open only to look at itself, and does not start if it cannot.
            recorder.has_browser |= (by_browser := is_browser(call))
            if not (may_see_processes or by_browser):
                self._processes.refuse_inspection()
        if (
            process_path
            and process_path[1] != "self"
            and not may_see_processes
            and self._processes.is_foreign(call, int(process_path[1]))
        ):
            # Without namespaces `stat` tells the truth. Many programs ask after process 1, to tell a container.
            _continue_if(not (opens or self._has_namespaces))
            self._processes.refuse_inspection(incidental=process_path[1] == "1" and not is_named_by_job(run_path, call))
        _continue_if(not opens)
        if (
            process_path
            and process_path[2] == "/fd"
            and process_path[1] != "self"
            and self._processes.is_foreign(call, int(process_path[1]))
        ):
            self._refuse_fd_listing(run_path)
        if flags & WRITING_FLAGS:
            if not process_path and os.access(run_path, os.W_OK):
                recorder.record_refusal(Refusal("write", run_path))
            raise ContinueInKernel
        if process_path and (table := _TABLE.fullmatch(process_path[2] or "")):
            return self._open_table(file_call, table)
        _continue_if(may_see_processes or not flags & os.O_DIRECTORY or is_within(run_path, "/proc/sys"))
        if is_within(run_path, OWN_PROCESS):
            run_path = f"/proc/{call.read_status_field(b'NStgid').decode()}{run_path.removeprefix(OWN_PROCESS)}"
        recorder.traps.assists.add(ASSIST_LISTINGS)
        return _reopen(call, open_exactly(call, run_path, os.O_PATH | os.O_DIRECTORY, in_run_mounts=True), flags)

    def _refuse_fd_listing(self, folder: str) -> None:
        """Refuse to list another process's descriptors.

        Landlock hides their targets, so `lsof` would miss open files.
        """
        if os.access(folder, os.R_OK):
            self._recorder.record_refusal(Refusal("read", "/proc/*/fd"))
            self._recorder.traps.assists.add(ASSIST_FILES)
            raise os_error(errno.EACCES)

    def _open_table(self, file_call: FileCall, table: re.Match[str]) -> DescriptorResult:
        """Open the host's table of mounts or network state.

        In the namespaces' own tables, every write path would seem a mounted disk, and every port free.
        """
        call, permissions = file_call.call, self._recorder.permissions
        if table[2] and not permissions.processes:
            self._processes.refuse_inspection()
        _continue_if(not self._has_namespaces or (permissions.any_host and not table[1]))
        # A language's runtime looks only for its limits. It is not worth trapping every later run's opens for that.
        is_named = any("/proc/" in word or "/etc/mtab" in word for word in call.command_line())
        if call.program() in _TABLE_READERS or is_named or (not table[1] and table[0] != "/net/if_inet6"):
            self._recorder.traps.assists.add(ASSIST_FILES)
        return _reopen(call, call.close_later(os.open(f"/proc/self{table[0]}", os.O_PATH)), file_call.flags)

    def _open_terminal(self, call: TrappedCall, path: str, index: str, flags: int) -> DescriptorResult:
        """Open a pseudo-terminal if the run holds its master end. With no namespaces, /dev/pts has everyone's."""
        file = open_exactly(call, path)
        line = b"tty-index:\t%s\n" % index.encode()
        for pid in (call.thread, *(process.pid for process in tree.descendants())):
            if any(
                line in tree.read_proc_file(pid, f"fdinfo/{entry.name}") for entry in list_entries(f"/proc/{pid}/fd")
            ):
                self._recorder.traps.assists.add(ASSIST_FILES)
                return _reopen(call, file, flags | os.O_NOCTTY)
        raise os_error(errno.EACCES)


def _reopen(call: TrappedCall, file: int, flags: int) -> DescriptorResult:
    """Open the file behind an O_PATH descriptor with the flags that the run asked for."""
    opened = os.open(proc_fd_path(file), flags & ~(os.O_CREAT | os.O_NOFOLLOW))
    return DescriptorResult(call.close_later(opened), close_on_exec=bool(flags & os.O_CLOEXEC))


def _continue_if(condition: object) -> None:
    """Leave the call to the kernel if the condition holds."""
    if condition:
        raise ContinueInKernel
