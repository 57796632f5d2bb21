"""Keeps the first server's process alive after a handover, to pass signals on to its successors.

A service manager, a container or a shell knows only that process. So it stays, passes signals on to the servers that
came after it, and ends as the last of them does. This file is run as a script, and imports nothing of Remit's.
"""

import os
import signal
import sys
from contextlib import suppress

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOPPED = b"stopped\n"
"""What a later server writes to this process after a clean stop, so that this one exits with 0."""


def has_terminal() -> bool:
    with suppress(OSError):
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
        return True
    return False


def interpret_hangup_without_terminal() -> str:
    """Return what SIGHUP will mean once this process has no terminal: `stop`, `ignore` or `restart`."""
    if not has_terminal():
        return "restart"
    return "ignore" if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else "stop"  # ignored under nohup


def interpret_signal(number: int, if_no_terminal: str) -> str:
    """Return what a signal asks for: `stop`, `restart` or `ignore`.

    A SIGHUP that comes while the terminal is still there was sent by a person, who wants a restart.
    """
    return "stop" if number != signal.SIGHUP else "restart" if has_terminal() else if_no_terminal


def forward_signal(group: int, meaning: str) -> None:
    """Send the signal for `stop` or `restart` to the process group of the later servers."""
    if meaning != "ignore":
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGTERM if meaning == "stop" else signal.SIGHUP)


def wait(lifeline: int, group: int, if_no_terminal: str) -> int:
    """Forward signals until no server holds the other end of the `lifeline` socket, and return the exit status."""

    def handle_signal(number: int, _: object) -> None:
        nonlocal if_no_terminal
        forward_signal(group, meaning := interpret_signal(number, if_no_terminal))
        if meaning == "stop":
            if_no_terminal = "ignore"

    for number in SIGNALS:
        signal.signal(number, handle_signal)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # in a container, every orphan becomes this process's child
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    with open(lifeline, "rb") as messages:
        return 0 if STOPPED in messages.read() else 1


if __name__ == "__main__":
    sys.exit(wait(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]))
