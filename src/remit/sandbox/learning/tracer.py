"""Starts a command with a *tracer* beside it: a process that stops it at each system call, with ptrace(2).

seccomp would be quicker, but would keep `sudo` from working, and would fail the job's calls if its supervisor died.
When a tracer exits, for whatever reason, the kernel lets the job go on as if it had never been traced.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import gc
import mmap
import os
import pickle
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from remit.sandbox.learning import ptrace
from remit.sandbox.learning.observer import RunObserver
from remit.sandbox.learning.obstacles import CANNOT_TRACE, CannotLearn, quote_path
from remit.sandbox.learning.traced_call import OnResult, ProgramFacts, TracedCall
from remit.sandbox.linux.seccomp import syscall_number
from remit.sandbox.linux.supervisor.call import ContinueInKernel
from remit.sandbox.processes import libc, tree
from remit.sandbox.processes.child import ChildProcess, Launch, spawn, spawn_unconfined

STALL_SECONDS = 10.0
"""How long the tracer may hold up one call before it is ended."""

_SWITCH_SECONDS = 40e-6
"""What a stop can cost beyond the tracer's own work, when each side has to wake an idle processor."""
_LOST = "Remit's watcher stopped part way. The job went on without it, and nothing was learned."
_STOP_SIGNALS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_NEVER_RESTARTED_BY_KERNEL = frozenset(
    syscall_number(name)
    for name in (
        *("epoll_wait", "epoll_pwait", "epoll_pwait2", "rt_sigtimedwait", "semop", "semtimedop", "io_getevents"),
        # These only on a socket that has a timeout.
        *("accept", "accept4", "connect", "read", "readv", "recvfrom", "recvmsg", "recvmmsg"),
        *("write", "writev", "sendto", "sendmsg", "sendmmsg", "sendfile"),
    )
)
"""The calls that fail with EINTR even for a signal that has no handler. See signal(7)."""
_NOT_IN_A_CALL = (-1, None)


class TracedProcess(ChildProcess):
    """An unconfined command and its tracer. Both are children of this process, so neither depends on the other.

    When it is closed, `on_end` gets the observer with all that it has seen, or the reason why tracing ended early.
    """

    def __init__(self, launch: Launch, observer: RunObserver, on_end: Callable[[RunObserver | str], None]) -> None:
        self._on_end, self._why_lost = on_end, _LOST
        self._progress = memoryview(mmap.mmap(-1, 16)).cast("Q")
        """Shared with the tracer, which keeps here how many stops it has met, and how many it has finished with."""
        self._last_progress, self._stalled_since = 0, time.monotonic()
        self._result = libc.memfd_create(b"learned")
        (pid_reader, pid_writer), (go_reader, go_writer) = os.pipe(), os.pipe()
        try:
            self._tracer: int | None = os.fork()
        except OSError:
            self._tracer = None
        if self._tracer == 0:
            _run_tracer(observer, pid_reader, go_writer, self._result, self._progress)
        os.close(go_writer)

        def wait_for_tracer() -> None:
            with suppress(OSError):  # only Yama knows this option
                libc.prctl(ptrace.PR_SET_PTRACER, self._tracer or 0)
            os.write(pid_writer, b"%d" % os.getpid())
            os.read(go_reader, 1)  # which ends when the tracer closes its end, or dies

        try:
            if self._tracer:
                tree.exclude_subtree(self._tracer)
            super().__init__(spawn(launch, before_exec=wait_for_tracer) if self._tracer else spawn_unconfined(launch))
        except BaseException:
            self._end_tracer()
            os.close(self._result)
            raise
        finally:
            for descriptor in (pid_reader, pid_writer, go_reader):
                os.close(descriptor)

    def check_tracer(self) -> float:
        """End the tracer if it is holding up the job, and return about how many seconds it has cost the job."""
        if not self._is_tracer_running() or not self._tracer:
            return 0.0
        fields = tree.read_proc_file(self._tracer, "stat").rpartition(b") ")[2].split()
        progress, now = self._progress[0], time.monotonic()
        if progress == self._progress[1] or progress != self._last_progress:
            self._last_progress, self._stalled_since = progress, now
        if not fields or fields[0] == b"T" or now - self._stalled_since > STALL_SECONDS:
            self.release(_LOST)
        return sum(map(int, fields[11:13])) / os.sysconf("SC_CLK_TCK") + progress * _SWITCH_SECONDS

    def release(self, why: str) -> None:
        """Stop tracing, and let the job go on."""
        self._why_lost = why
        self._end_tracer()

    def close(self) -> None:
        deadline = time.monotonic() + STALL_SECONDS
        while self._is_tracer_running() and time.monotonic() < deadline:
            time.sleep(0.002)
            self.check_tracer()
        self._end_tracer()
        with open(self._result, "rb") as file:
            file.seek(0)
            try:
                result = pickle.load(file)
            except (EOFError, pickle.UnpicklingError):
                result = self._why_lost
        self._on_end(result)

    def _is_tracer_running(self) -> bool:
        with suppress(ChildProcessError):  # `tree.reap` has had it
            if self._tracer and not os.waitpid(self._tracer, os.WNOHANG)[0]:
                return True
        tree.stop_excluding(self._tracer or 0)
        self._tracer = None
        return False

    def _end_tracer(self) -> None:
        if self._is_tracer_running() and self._tracer:
            tree.send_signal(self._tracer, signal.SIGKILL)
            deadline = time.monotonic() + tree.KILL_TIMEOUT_SECONDS
            while self._is_tracer_running() and time.monotonic() < deadline:
                time.sleep(0.001)


def _run_tracer(observer: RunObserver, pid_reader: int, go_writer: int, result: int, progress: memoryview) -> NoReturn:
    """Be the tracer: follow the process whose id comes down the pipe, then write to `result` and exit."""
    try:
        gc.freeze()  # or collecting one of the runner's objects could close a descriptor whose number is reused here
        libc.prctl(libc.PR_SET_PDEATHSIG, signal.SIGKILL)
        for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, pid_reader, go_writer, result}:
            with suppress(OSError):
                os.close(descriptor)
        seen: RunObserver | str = observer
        try:
            pid = int(os.read(pid_reader, 20))
            try:
                ptrace.attach(pid)
            except OSError:
                raise CannotLearn(CANNOT_TRACE) from None
            os.close(go_writer)
            observer.add_process(pid)
            _follow_processes(observer, progress)
        except CannotLearn as obstacle:
            seen = str(obstacle)
        except Exception as error:
            seen = f"Remit met an error of its own, and let the job go on unwatched: {quote_path(repr(error))}."
        with open(result, "wb") as file:
            pickle.dump(seen, file)
    finally:
        os._exit(0)


def _follow_processes(observer: RunObserver, progress: memoryview) -> None:
    """Show the observer each call of the traced processes, until the last of them has gone. Raises CannotLearn."""
    handlers, stops = observer.build_handlers(), 0
    calls_in_progress: dict[int, tuple[int, OnResult | None]] = {}
    programs: dict[int, ProgramFacts] = {}

    def show(
        thread: int, number: int, arguments: tuple[int, ...], handler: Callable[[TracedCall], OnResult | None]
    ) -> None:
        call = TracedCall(
            thread, number, arguments, programs.get(thread) or programs.setdefault(thread, ProgramFacts())
        )
        try:
            calls_in_progress[thread] = number, handler(call)
        finally:
            call.close()

    while True:
        progress[1] = stops
        try:
            thread, status = os.waitpid(-1, ptrace.WAIT_FOR_ALL)
        except ChildProcessError:
            return
        progress[0] = stops = stops + 1
        signal_number, event = status >> 8 & 0xFF, status >> 16
        try:
            if status == ptrace.SYSCALL_STOP:
                if not (info := ptrace.read_syscall(thread)):
                    pass
                elif info[0] == ptrace.EXIT:
                    number, on_result = calls_in_progress.pop(thread, _NOT_IN_A_CALL)
                    if info[2] == -errno.EINTR and number in _NEVER_RESTARTED_BY_KERNEL:
                        ptrace.restart_unless_handled(thread)
                    if on_result:
                        on_result(info[2])
                elif info[1] != ptrace.NATIVE_ARCHITECTURE:
                    raise CannotLearn("It runs a 32-bit program, which a confined run cannot.")
                else:
                    calls_in_progress[thread] = info[2], None
                    if handler := handlers.get(info[2]):
                        show(thread, info[2], info[3:], handler)
            elif not os.WIFSTOPPED(status):
                calls_in_progress.pop(thread, None)
                programs.pop(thread, None)
                continue
            elif not event:
                ptrace.resume(thread, signal_number)
                continue
            elif event == ptrace.EVENT_STOP and signal_number in _STOP_SIGNALS:
                ptrace.keep_stopped(thread)
                continue
            elif event == ptrace.EVENT_EXEC:
                programs.pop(thread, None)
                show(thread, -1, (), observer.observe_new_program)
            elif event != ptrace.EVENT_STOP:
                observer.add_process(ptrace.read_new_thread(thread))
        except PermissionError:
            observer.note_hidden_calls(thread)
        except (OSError, ContinueInKernel):  # The call is malformed, or its process or its file has gone.
            pass
        ptrace.resume(thread)
