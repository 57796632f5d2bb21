"""The requests of ptrace(2) that the tracer makes."""

import ctypes
import os
import struct
from contextlib import suppress

from remit.sandbox.processes import libc

PR_SET_PTRACER = 0x59616D61
WAIT_FOR_ALL = 0x40000000
"""__WALL: `waitpid` reports on threads too."""
SYSCALL_STOP = 0x857F
"""The wait status of a thread that has stopped at the entry to a system call or at its exit."""
ENTRY, EXIT = 1, 2
EVENT_FORK, EVENT_VFORK, EVENT_CLONE, EVENT_EXEC, EVENT_STOP = 1, 2, 3, 4, 128

_SYSCALL, _GET_EVENT_MESSAGE, _GET_REGISTERS, _SET_REGISTERS = 24, 0x4201, 0x4204, 0x4205
_SEIZE, _INTERRUPT, _LISTEN, _GET_SYSCALL_INFO = 0x4206, 0x4207, 0x4208, 0x420E
_OPTIONS = 1 | 1 << EVENT_FORK | 1 << EVENT_VFORK | 1 << EVENT_CLONE | 1 << EVENT_EXEC
"""PTRACE_O_TRACESYSGOOD and the events. There is no PTRACE_O_EXITKILL, so a job outlives its tracer."""
_GENERAL_REGISTERS = 1
_RESTART_IF_NO_HANDLER = -514
"""-ERESTARTNOHAND, which the kernel turns into EINTR if a signal handler runs, and into a restart if none does."""
_RESULT_REGISTER, NATIVE_ARCHITECTURE = (10, 0xC000003E) if os.uname().machine == "x86_64" else (0, 0xC00000B7)

_SYSCALL_INFO = struct.Struct("=B3xI16xq6Q")
_info = ctypes.create_string_buffer(_SYSCALL_INFO.size)
_ptrace = libc.library["ptrace"]
"""Called with no conversion of its arguments and no check, where speed matters."""
_INFO_SIZE, _SIGNALS = ctypes.c_long(_SYSCALL_INFO.size), [ctypes.c_long(number) for number in range(128)]


def attach(pid: int) -> None:
    """Start to trace a process and all that it starts. It stops before it does anything more. Raises OSError."""
    libc.call("ptrace", _SEIZE, pid, 0, _OPTIONS)
    libc.call("ptrace", _INTERRUPT, pid, 0, 0)


def resume(thread: int, signal_number: int = 0) -> None:
    """Let a thread run to its next system call or its next exit from one. It may have been killed meanwhile."""
    _ptrace(_SYSCALL, thread, None, _SIGNALS[signal_number])


def keep_stopped(thread: int) -> None:
    """Leave a thread that a signal has stopped as it is, until SIGCONT comes."""
    _ptrace(_LISTEN, thread, None, None)


def read_syscall(thread: int) -> tuple[int, ...] | None:
    """Return ENTRY, the architecture, the call's number and its arguments; or EXIT, the architecture and the result."""
    return _SYSCALL_INFO.unpack(_info) if _ptrace(_GET_SYSCALL_INFO, thread, _INFO_SIZE, _info) > 0 else None


def read_new_thread(thread: int) -> int:
    """Return the id of the process or thread that this one has just started, or 0 if it has been killed."""
    message = ctypes.c_ulong()
    _ptrace(_GET_EVENT_MESSAGE, thread, None, ctypes.byref(message))
    return message.value


def restart_unless_handled(thread: int) -> None:
    """Have a call that is about to fail with EINTR start again, unless the thread has a handler for the signal.

    The kernel drops a signal that a program ignores, such as SIGCHLD, only if nobody traces the program. So tracing
    alone can interrupt a call.
    """
    registers = (ctypes.c_long * 64)()
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(registers), ctypes.sizeof(registers))
    with suppress(ProcessLookupError):
        libc.call("ptrace", _GET_REGISTERS, thread, _GENERAL_REGISTERS, vector)
        # The kernel looks at the result only on its way to deliver a signal, and another thread may have taken it.
        libc.call("ptrace", _INTERRUPT, thread, 0, 0)
        registers[_RESULT_REGISTER] = _RESTART_IF_NO_HANDLER
        libc.call("ptrace", _SET_REGISTERS, thread, _GENERAL_REGISTERS, vector)
