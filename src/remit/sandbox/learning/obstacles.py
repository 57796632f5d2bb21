"""The reasons why a job cannot be traced or confined, each said in one line."""

import os
from contextlib import suppress

from remit.model.text.safe_text import escape_invisible

PRIVILEGE_PROGRAMS = ("sudo", "doas", "su", "pkexec", "runuser", "run0")
CANNOT_TRACE = "This machine does not let Remit trace a program (ptrace is forbidden), so it cannot be watched."

_LONGEST_SHOWN = 200


class CannotLearn(Exception):
    """Raised when a job cannot be traced or confined. Its message is one line that says why."""


def quote_path(path: str) -> str:
    """Return a path or name from a run as part of one line of text, with any control characters spelt out."""
    shown = path if len(path) <= _LONGEST_SHOWN else f"{path[:_LONGEST_SHOWN]}…"
    return escape_invisible(shown).replace("\n", "\\n").replace("\t", "\\t")


def describe_privilege_use(program: str) -> str:
    return f"It runs {quote_path(program)}, and a confined run cannot take on other rights."


def find_machine_obstacle() -> str | None:
    """Return one line on why no job can be traced on this machine, or None."""
    system = os.uname()
    if system.sysname != "Linux" or system.machine not in ("x86_64", "aarch64"):
        return "Remit can watch what a job touches only on Linux, on x86-64 or ARM64."
    try:
        import pyseccomp  # noqa: F401
    except (RuntimeError, OSError):
        return "libseccomp is missing: install the libseccomp2 or libseccomp package."
    with suppress(OSError, ValueError), open("/proc/sys/kernel/yama/ptrace_scope") as scope:
        if int(scope.read()) > (2 if os.geteuid() == 0 else 1):
            return CANNOT_TRACE
    return None
