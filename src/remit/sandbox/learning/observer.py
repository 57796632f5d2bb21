"""Sorts a traced run's system calls: passes on those about files and sockets, and judges those about processes."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import re
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NoReturn

from remit.sandbox.learning.files import FileNeeds
from remit.sandbox.learning.intended_writes import find_intended_writes
from remit.sandbox.learning.job_text import JobText
from remit.sandbox.learning.network import NetworkNeeds
from remit.sandbox.learning.obstacles import PRIVILEGE_PROGRAMS, CannotLearn, describe_privilege_use, quote_path
from remit.sandbox.learning.stable_paths import ProposalRules
from remit.sandbox.learning.traced_call import REAL_VIEW, OnResult, TracedCall
from remit.sandbox.linux.seccomp import key_by_syscall_number, syscall_number
from remit.sandbox.linux.supervisor.resolve_path import read_file_call, resolve_for_caller
from remit.sandbox.linux.supervisor.signatures import (
    AT_FDCWD,
    SIGNATURES_BY_NUMBER,
    WRITING_FLAGS,
    FileOperation,
    SyscallSignature,
)
from remit.sandbox.linux.supervisor.writes import describe_writes
from remit.sandbox.policy.incidental import is_browser, is_named_by_job
from remit.sandbox.policy.paths import is_within
from remit.sandbox.policy.system import DEVICES, SHARED_MEMORY
from remit.sandbox.processes import tree

Handler = Callable[[TracedCall], OnResult | None]

_CLONE_UNTRACED, _CLONE_NEWUSER = 0x00800000, 0x10000000
_IORING_SETUP_SQPOLL = 2
_MOST_PROCESS_IDS = 1 << 22
_MOST_NOTES = 5
_OPENAT = SIGNATURES_BY_NUMBER[syscall_number("openat")]
_PRIVILEGED_CALLS = (
    *("mount", "umount2", "move_mount", "pivot_root", "chroot", "setns", "bpf", "perf_event_open", "syslog"),
    *("open_by_handle_at", "fanotify_init", "init_module", "finit_module", "swapon", "swapoff", "reboot"),
    *("clock_settime", "settimeofday", "sethostname"),
)
_INSTALLED = (b"/usr/lib", b"/usr/share/", b"/usr/bin/", b"/usr/include/", b"/lib/")
_PROCESS_PATH = re.compile(r"/proc/(self|\d{1,7})(/.*)?")
_SOCKET_TABLE = re.compile(r"/net/(?:(?:tcp|udp|udplite|raw)6?|unix|packet|netlink)")
_PROBED_KERNEL_FOLDERS = ("/sys/devices/system/", "/sys/fs/", "/sys/kernel/mm/", "/sys/module/")
"""Languages' runtimes look here for their limits, and do without."""


class RunObserver:
    """All that has been seen of one attempt. Its methods raise CannotLearn at what no grant could allow."""

    def __init__(self, rules: ProposalRules, text: JobText, cache_places: Sequence[str]) -> None:
        """`cache_places` are the folders in the home in place of which a confined run has a cache of its own."""
        self.files = FileNeeds(rules, text, cache_places)
        self.network = NetworkNeeds(self.files, rules, text)
        self.sees_processes = False
        self.notes: dict[str, None] = {}
        """Sentences on what may be missing from a proposal, without repeats."""
        self._own_processes = bytearray(_MOST_PROCESS_IDS // 8)
        """A bit for each id that one of the run's processes or threads has had."""

    def build_handlers(self) -> dict[int, Handler]:
        """Return, by number, what to do at the entry to each system call that matters."""
        by_name: dict[str, Handler] = {
            **self.network.build_handlers(),
            **{name: partial(self._observe_privileged_call, name) for name in _PRIVILEGED_CALLS},
            **dict.fromkeys(("getdents", "getdents64"), self._observe_listing),
            **dict.fromkeys(("kill", "tgkill"), self._observe_signal),
            **dict.fromkeys(("setuid", "setreuid", "setresuid"), _observe_change_of_user),
            **dict.fromkeys(("clone", "unshare"), lambda call: _observe_clone(call, call.arguments[0])),
            "clone3": lambda call: _observe_clone(call, int.from_bytes(call.read_buffer(0, 8), sys.byteorder)),
            "ptrace": _refuse_debugger,
            "openat2": self._observe_openat2,
            "io_uring_setup": self._observe_io_uring,
            "socket": self._observe_socket,
        }
        by_operation = {
            FileOperation.OPEN: self._observe_open,
            FileOperation.EXECUTE: self._observe_execution,
            FileOperation.STAT: self._observe_lookup,
            FileOperation.ACCESS: self._observe_lookup,
        }
        file_handlers: dict[int, Handler] = {
            number: partial(by_operation.get(signature.operation, self._observe_change), signature)
            for number, signature in SIGNATURES_BY_NUMBER.items()
            if signature.operation not in (FileOperation.CHDIR, FileOperation.READ_LINK)
        }
        return file_handlers | key_by_syscall_number(by_name)

    def add_process(self, pid: int) -> None:
        self._own_processes[pid >> 3] |= 1 << (pid & 7)

    def observe_new_program(self, call: TracedCall) -> None:
        """Record the program that a process has just started, and what its arguments say that it may write."""
        self.files.record_program(os.readlink(f"/proc/{call.thread}/exe"))
        for path in find_intended_writes(call):
            self.files.record_intended_write(path, call)

    def note_hidden_calls(self, thread: int) -> None:
        name = quote_path(os.fsdecode(tree.read_proc_file(thread, "comm")).strip() or "A program")
        self._note(f"{name} kept Remit from seeing some of what it did, so the proposal may lack something.")

    def _note(self, sentence: str) -> None:
        if len(self.notes) < _MOST_NOTES:
            self.notes[sentence] = None

    def _is_foreign(self, pid: int) -> bool:
        return 0 < pid < _MOST_PROCESS_IDS and not self._own_processes[pid >> 3] & 1 << (pid & 7)

    def _observe_open(self, signature: SyscallSignature, call: TracedCall) -> OnResult | None:
        flags = signature.flags(call.arguments)
        if flags & os.O_PATH:
            return None
        if flags & WRITING_FLAGS:
            return self._observe_change(signature, call)

        def on_result(descriptor: int) -> None:
            if descriptor < 0:
                if path := _resolve_looked_for(signature, call):
                    self.files.record_lookup(path, call, was_opened=True)
            elif (path := os.readlink(call.descriptor_link(descriptor))).startswith(("/proc", "/dev/", "/sys/")):
                self._observe_kernel_file(path, call, writes=False)
            elif path.startswith("/"):
                self.files.record_read(path, call, as_folder=bool(flags & os.O_DIRECTORY))

        return on_result

    def _observe_openat2(self, call: TracedCall) -> OnResult | None:
        how = memoryview(call.read_buffer(2, 16)).cast("Q")
        call.arguments = (*call.arguments[:2], *how)  # the flags and the mode, where `openat` has them
        return self._observe_open(_OPENAT, call)

    def _observe_lookup(self, signature: SyscallSignature, call: TracedCall) -> None:
        # A lookup from an open folder is part of a walk, or is an `fstat`.
        is_by_name = signature.target.folder is None or call.int_argument(0) == AT_FDCWD
        if is_by_name and (path := _resolve_looked_for(signature, call)):
            if path.startswith("/proc/"):
                self._observe_kernel_file(path, call, writes=False, opens=False)
            else:
                self.files.record_lookup(path, call, was_opened=False)

    def _observe_listing(self, call: TracedCall) -> None:
        folder = os.readlink(call.descriptor_link(call.int_argument(0)))
        if is_within(folder, SHARED_MEMORY) or not f"{folder}/".startswith(("/proc/", "/dev/", "/sys/")):
            self.files.record_listing(folder, call)

    def _observe_change(self, signature: SyscallSignature, call: TracedCall) -> OnResult | None:
        """Work out what a call would write while the files are still as they were, and record that if it succeeds."""
        file_call = read_file_call(call, signature, REAL_VIEW)
        path = file_call.target.host_path
        if path.startswith(("/proc/", "/dev/", "/sys/")) and not is_within(path, SHARED_MEMORY):
            return lambda result: self._observe_kernel_file(path, call, writes=True) if result >= 0 else None
        if "chown" in signature.syscall and os.geteuid() == 0 and call.int_argument(signature.next_argument) > 0:
            self._note("It gives files to other users, which a confined run cannot do.")
        if signature.operation is FileOperation.MAKE_NODE:
            self.files.check_new_pipe(path)
        writes = describe_writes(file_call)
        if not writes and signature.operation is FileOperation.OPEN and os.path.isfile(path):
            return self.files.plan_lock(path, call)
        return self.files.plan_writes(writes, call, opens=signature.operation is FileOperation.OPEN)

    def _observe_execution(self, signature: SyscallSignature, call: TracedCall) -> None:
        """Record a program before it starts. A tracer must be gone by then, or a set-id program gets no privileges."""
        try:
            path = read_file_call(call, signature, REAL_VIEW).target.host_path
        except PermissionError:
            raise CannotLearn(
                "It starts a program that Remit is not allowed to see, so it cannot be watched."
            ) from None
        if not (os.path.isfile(path) and os.access(path, os.X_OK)):
            return
        if (name := os.path.basename(path)) in PRIVILEGE_PROGRAMS or (name != "ssh-agent" and _gains_privileges(path)):
            raise CannotLearn(describe_privilege_use(name))
        self.files.record_program(path)

    def _observe_kernel_file(self, path: str, call: TracedCall, *, writes: bool, opens: bool = True) -> None:
        """Judge a use of /proc, /dev or /sys as the supervisor's `kernel_files` would."""
        if process := _PROCESS_PATH.fullmatch(path):
            is_foreign = process[1] != "self" and self._is_foreign(int(process[1]))
            if is_foreign and opens and process[2] == "/fd":
                raise CannotLearn(
                    f"It looks at other programs' open files ({_name(call)}), which a confined run cannot."
                )
            is_in_passing = process[1] == "1" and not is_named_by_job(path, call)
            self.sees_processes |= (is_foreign and not is_in_passing) or bool(_SOCKET_TABLE.fullmatch(process[2] or ""))
        elif path == "/proc":
            self.sees_processes |= not is_browser(call)
        elif path.startswith("/dev/") and not is_within(path, SHARED_MEMORY):
            is_usual = path in DEVICES or path.startswith("/dev/pts/") or is_browser(call) or os.path.isdir(path)
            if not is_usual and (writes or is_named_by_job(path, call) or stat.S_ISBLK(os.stat(path).st_mode)):
                raise CannotLearn(f"It uses the device {quote_path(path)}, which no grant can allow.")
        elif writes:
            raise CannotLearn(f"It writes to {quote_path(path)}, a setting of the kernel, which no grant can allow.")
        elif not path.startswith("/proc/"):
            is_in_passing = path.startswith(_PROBED_KERNEL_FOLDERS) or is_browser(call)
            if not is_in_passing or is_named_by_job(path, call):
                self.files.record_read(path, call, as_folder=False)

    def _observe_signal(self, call: TracedCall) -> OnResult | None:
        target, is_kill = abs(call.int_argument(0)), call.number == syscall_number("kill")
        if not self._is_foreign(target):
            return None
        if not call.int_argument(1 if is_kill else 2):
            self.sees_processes = True
            return None
        name = quote_path(os.fsdecode(tree.read_proc_file(target, "comm")).strip())
        return _refuse_on_success(f"It sends a signal to another program ({name}), which a confined run cannot.")

    def _observe_socket(self, call: TracedCall) -> None:
        self.sees_processes |= self.network.is_for_listing_sockets(call)
        self.network.observe_new_socket(call)

    def _observe_io_uring(self, call: TracedCall) -> None:
        flags = int.from_bytes(call.read_buffer(1, 12)[8:], sys.byteorder)
        if flags & _IORING_SETUP_SQPOLL or call.program() != "node":  # whose other ring only polls
            self._note(f"{_name(call)} uses io_uring, which Remit cannot see into, so the proposal may lack something.")

    def _observe_privileged_call(self, name: str, call: TracedCall) -> OnResult:
        return _refuse_on_success(f"It uses {name}(2), in {_name(call)}, which a confined run cannot.")


def _name(call: TracedCall) -> str:
    return quote_path(call.program())


def _refuse_on_success(obstacle: str) -> OnResult:
    def on_result(result: int) -> None:
        if result >= 0:
            raise CannotLearn(obstacle)

    return on_result


def _refuse_debugger(call: TracedCall) -> NoReturn:
    """Give up before the call is made, since a process can have only one tracer."""
    raise CannotLearn(f"It traces a program, in {_name(call)}, which a confined run cannot.")


def _observe_clone(call: TracedCall, flags: int) -> OnResult | None:
    if flags & _CLONE_UNTRACED:  # as a leak checker does, in order to trace its own process
        _refuse_debugger(call)
    if not flags & _CLONE_NEWUSER:
        return None
    return _refuse_on_success(f"It makes a sandbox of its own, in {_name(call)}, which a confined run cannot.")


def _observe_change_of_user(call: TracedCall) -> OnResult | None:
    users = {call.int_argument(index) for index in range(1 if call.number == syscall_number("setuid") else 2)}
    if users <= {-1, os.geteuid()}:
        return None
    return _refuse_on_success(f"It changes to another user, in {_name(call)}, which a confined run cannot.")


def _gains_privileges(program: str) -> bool:
    """Whether executing this file gives a process a user, a group or capabilities that it lacks now."""
    status = os.stat(program)
    if status.st_mode & stat.S_ISUID and status.st_uid != os.geteuid():
        return True
    if status.st_mode & stat.S_ISGID and status.st_gid != os.getegid():
        return True
    with suppress(OSError):
        return os.geteuid() != 0 and bool(os.getxattr(program, "security.capability"))
    return False


def _resolve_looked_for(signature: SyscallSignature, call: TracedCall) -> str | None:
    """Return the path that a call names, or None if that is empty or plainly part of the installed software."""
    try:
        written = call.read_string(signature.target.path or 0)
    finally:
        call.close()
    if not written or (written.startswith(_INSTALLED) and b"/../" not in written):
        return None
    folder = AT_FDCWD if signature.target.folder is None else call.int_argument(signature.target.folder)
    resolved = resolve_for_caller(call, REAL_VIEW, os.fsdecode(written), folder, follow=True)
    return resolved and resolved.host_path
