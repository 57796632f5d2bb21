"""Handles `execve` for an unwatched run, whose file calls are not trapped.

Refusals can then be learnt only from error messages, so this follows each program's stderr. After a refusal it blocks
programs such as `rm`, since a script that carries on after a refused copy would remove the original.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
import stat
from contextlib import suppress
from typing import NoReturn

from remit.fd_path import path_of_descriptor
from remit.sandbox.access_recorder import AccessRecorder, Write, WriteBlocked, WriteKind
from remit.sandbox.linux.supervisor.call import ContinueInKernel, TrappedCall, os_error
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.paths import walk_suffixes

_DESTRUCTIVE_PROGRAMS = frozenset((b"rm", b"unlink", b"shred", b"truncate", b"find", b"mv"))
_STDERR = 2


def handle_execve(call: TrappedCall, recorder: AccessRecorder) -> NoReturn:
    """Let the program start, unless it would destroy older files after a refusal."""
    with suppress(OSError):
        _follow_stderr(call, recorder)
    try:
        if (program := os.path.basename(call.read_string(0))) in _DESTRUCTIVE_PROGRAMS:
            _block_if_destructive(program, call, recorder)
    except WriteBlocked:
        # The shell prints this, and it must not read as one more refusal.
        raise os_error(errno.ECANCELED) from None
    except OSError:
        pass
    raise ContinueInKernel


def _follow_stderr(call: TrappedCall, recorder: AccessRecorder) -> None:
    """Follow the caller's stderr if it is a log file, as with the `>> job.log 2>&1` that is usual in a crontab."""
    path_rules = recorder.path_rules
    if stat.S_ISREG(os.stat(f"/proc/{call.thread}/fd/{_STDERR}").st_mode):
        file = call.open_descriptor(_STDERR)
        if (
            stat.S_ISREG(os.fstat(file).st_mode)
            and path_rules.access(path_rules.view.host_path(path_of_descriptor(file))) is Access.WRITE
        ):
            recorder.printed_refusals.follow_log(file)


def _block_if_destructive(program: bytes, call: TrappedCall, recorder: AccessRecorder) -> None:
    """Raise WriteBlocked if the run has had a refusal, and the program's arguments name an older file to destroy."""
    if not recorder.protects_files:
        recorder.printed_refusals.catch_up()
        recorder.record_printed_refusals()
    if not recorder.protects_files:
        return
    words = [os.fsdecode(argument) for argument in call.read_string_array(1)[1:]]
    start, view = call.working_folder(), recorder.path_rules.view
    if program == b"find":
        words = [".", *words][bool(words and not words[0].startswith("-")) :] if "-delete" in words else []
    for word in words[-1:] if program == b"mv" else words:
        if run_path := view.resolve(word, start, follow=False):
            path = view.host_path(run_path)
            for suffix in [""] if program == b"mv" else walk_suffixes(path):
                recorder.block_if_destructive(Write(WriteKind.REMOVE, path + suffix))
