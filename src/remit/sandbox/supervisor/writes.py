"""Tells the witness what each call that means to write is aimed at.

A run could swap a path after it has been read here. So this explains and remembers, and the sandbox enforces.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from pyseccomp import MASKED_EQ, Arg

from remit.sandbox.filters import Rule, by_number
from remit.sandbox.supervisor import metadata
from remit.sandbox.supervisor.call import AT_FDCWD, AT_SYMLINK_FOLLOW, Call, Name, failure
from remit.sandbox.witness import Act, DeletionRefused, Witness, Write

_OPENS = {"open": 1, "openat": 2}
_WRITING_FLAGS = (os.O_WRONLY, os.O_RDWR, os.O_CREAT, os.O_TRUNC)
_WRITING = sum(_WRITING_FLAGS)
_RENAME_NOREPLACE, _RENAME_EXCHANGE = 1, 2
_CHANGE_CONTENT_OR_MODE = ("chmod", "fchmod", "fchmodat", "truncate")

Reader = Callable[[Call], list[Write]]


def rules(*, every_open: bool = False) -> list[Rule]:
    others = [Rule(name) for name in _READERS if every_open or name not in _OPENS]
    opens = [Rule(name, (Arg(at, MASKED_EQ, flag, flag),)) for name, at in _OPENS.items() for flag in _WRITING_FLAGS]
    return others if every_open else others + opens


def observe(call: Call, witness: Witness) -> bool:
    """True if the call is to succeed without being made. Raises OSError if it is to fail."""
    try:
        found = _BY_NUMBER[call.number](call) if call.number in _BY_NUMBER else []
        if found and found[0].act is Act.MAKE_FOLDER and os.path.isdir(found[0].path):
            return not call.sees(found[0].path) and _passes_unseen_folder(call, found[0].path, witness)
        for write in found:
            witness.see(write, call)
    except DeletionRefused:
        raise failure(errno.EPERM) from None
    except PermissionError:
        witness.missed()
    except OSError:
        pass  # The call is malformed, and the kernel will tell the run so.
    return False


def _passes_unseen_folder(call: Call, folder: str, witness: Witness) -> bool:
    """Under bubblewrap a folder outside the grant seems to be missing, so `mkdir -p` starts far above its goal.

    The goal is on its command line, or else is met once the folders that are really there have been let pass.
    """
    # The mkdir program cuts its argument in two, in place, at the step that it has reached.
    words = call.command_line()
    cuts = [rest for done, rest in pairwise(words) if os.path.basename(done) == os.path.basename(folder)]
    rest = next((each for each in cuts if each[:1] not in "/-"), "") if words[0].endswith("mkdir") else ""
    if not rest:
        return witness.lets_pass(folder, call.thread)
    goal = os.path.realpath(os.path.join(folder, rest))
    witness.refuse_write(goal, goal, is_folder=witness.offers_alone(Write(Act.MAKE_FOLDER, goal), call))
    return False


def _write(act: Act, path: str | None, *, made_up: bool = False) -> list[Write]:
    return [Write(act, path, made_up=made_up)] if path else []


def _start(call: Call, name: Name) -> int:
    return AT_FDCWD if name[0] is None else call.integer(name[0])


def _place(call: Call, name: Name, *, follow: bool = False) -> str | None:
    return call.place(_start(call, name), call.text(name[1]), follow=follow)


def _open(call: Call, name: Name, flags: int, mode: int) -> list[Write]:
    if not flags & _WRITING or flags & os.O_PATH:
        return []
    if (text := call.text(name[1])).startswith(b"/dev/shm/") and b"/../" not in text:
        return [Write(Act.SHARE_MEMORY, os.fsdecode(text))]
    path = call.place(_start(call, name), text, follow=not flags & (os.O_NOFOLLOW | os.O_EXCL))
    if flags & os.O_TMPFILE == os.O_TMPFILE:
        return _write(Act.TOUCH, path)
    if path and os.path.lexists(path):
        if flags & os.O_EXCL or os.path.isdir(path):
            return _write(Act.CREATE, path) if flags & os.O_CREAT else []
        if flags & (os.O_ACCMODE | os.O_TRUNC | os.O_APPEND) == os.O_RDWR:
            return _write(Act.OPEN_BOTH_WAYS, path)
        return _write(Act.CHANGE, path) if flags & (os.O_ACCMODE | os.O_TRUNC) else []
    is_temporary = bool(flags & os.O_EXCL) and mode & 0o777 == 0o600  # as mkstemp does it
    return _write(Act.CREATE, path, made_up=is_temporary) if flags & os.O_CREAT else []


def _make_folder(name: Name, call: Call) -> list[Write]:
    return _write(Act.MAKE_FOLDER, _place(call, name), made_up=call.arguments[name[1] + 1] & 0o777 == 0o700)


def _named(act: Act, name: Name, call: Call) -> list[Write]:
    return _write(act, _place(call, name))


def _rename(call: Call, old: Name, new: Name, flags: int) -> list[Write]:
    source, target = _place(call, old), _place(call, new)
    if not source or not target or source == target:
        return []
    if flags & _RENAME_NOREPLACE and os.path.lexists(target):
        return _write(Act.CREATE, target)
    return [Write(Act.SWAP if flags & _RENAME_EXCHANGE else Act.MOVE, source, target)]


def _link(call: Call, old: Name, new: Name, flags: int) -> list[Write]:
    source = _place(call, old, follow=bool(flags & AT_SYMLINK_FOLLOW))
    return [*_write(Act.LINK, source), *_write(Act.CREATE, _place(call, new))]


def _metadata(act: Act, target: metadata.Target, call: Call) -> list[Write]:
    start, path, follow = target.read(call)
    return _write(act, call.place(start, path or b"", follow=follow))


_READERS: dict[str, Reader] = {
    "open": lambda call: _open(call, (None, 0), call.integer(1), call.integer(2)),
    "openat": lambda call: _open(call, (0, 1), call.integer(2), call.integer(3)),
    "creat": lambda call: _open(call, (None, 0), os.O_CREAT | os.O_WRONLY | os.O_TRUNC, call.integer(1)),
    "mkdir": partial(_make_folder, (None, 0)),
    "mkdirat": partial(_make_folder, (0, 1)),
    "mknod": partial(_named, Act.CREATE, (None, 0)),
    "mknodat": partial(_named, Act.CREATE, (0, 1)),
    "symlink": partial(_named, Act.CREATE, (None, 1)),
    "symlinkat": partial(_named, Act.CREATE, (1, 2)),
    "rmdir": partial(_named, Act.REMOVE, (None, 0)),
    "unlink": partial(_named, Act.REMOVE, (None, 0)),
    "unlinkat": partial(_named, Act.REMOVE, (0, 1)),
    "rename": lambda call: _rename(call, (None, 0), (None, 1), 0),
    "renameat": lambda call: _rename(call, (0, 1), (2, 3), 0),
    "renameat2": lambda call: _rename(call, (0, 1), (2, 3), call.integer(4)),
    "link": lambda call: _link(call, (None, 0), (None, 1), 0),
    "linkat": lambda call: _link(call, (0, 1), (2, 3), call.integer(4)),
    **{
        name: partial(_metadata, Act.CHANGE if name in _CHANGE_CONTENT_OR_MODE else Act.TOUCH, target)
        for name, (target, _) in metadata.CALLS.items()
    },
}
_BY_NUMBER = by_number(_READERS)
