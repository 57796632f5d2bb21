"""Sees each program that an unwatched run starts: where its errors go, and whether it would destroy files."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
import stat
from contextlib import suppress
from typing import NoReturn

from remit.fd_path import path_of
from remit.sandbox.access_recorder import AccessRecorder, Act, Write, WriteStopped
from remit.sandbox.linux.supervisor.call import Call, Proceed, failure
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.paths import below

_DESTROYERS = frozenset((b"rm", b"unlink", b"shred", b"truncate", b"find", b"mv"))
_ERRORS = 2


def see_start(call: Call, witness: AccessRecorder) -> NoReturn:
    """For `execve`. A script that goes on after a refused copy would otherwise remove the original."""
    with suppress(OSError):
        _follow_errors(call, witness)
    try:
        if (program := os.path.basename(call.text(0))) in _DESTROYERS:
            _protect(program, call, witness)
    except WriteStopped:
        # The shell prints this, and it must not read as one more refusal.
        raise failure(errno.ECANCELED) from None
    except OSError:
        pass
    raise Proceed


def _follow_errors(call: Call, witness: AccessRecorder) -> None:
    """As with the `>> job.log 2>&1` that ends most lines of a crontab."""
    reach = witness.reach
    if stat.S_ISREG(os.stat(f"/proc/{call.thread}/fd/{_ERRORS}").st_mode):
        file = call.file(_ERRORS)
        if stat.S_ISREG(os.fstat(file).st_mode) and reach.access(reach.view.host_path(path_of(file))) is Access.WRITE:
            witness.complaints.follow(file)


def _protect(program: bytes, call: Call, witness: AccessRecorder) -> None:
    if not witness.protects_files:
        witness.complaints.catch_up()
        witness.refuse_printed()
    if not witness.protects_files:
        return
    words, start, view = [os.fsdecode(each) for each in call.texts(1)[1:]], call.working_folder(), witness.reach.view
    if program == b"find":
        words = [".", *words][bool(words and not words[0].startswith("-")) :] if "-delete" in words else []
    for word in words[-1:] if program == b"mv" else words:
        if seen := view.resolve(word, start, follow=False):
            path = view.host_path(seen)
            for each in [""] if program == b"mv" else below(path):
                witness.protect(Write(Act.REMOVE, path + each))
