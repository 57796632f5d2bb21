"""Does for a run what its grant allows and Landlock's rules miss: work in a split folder, and on what is new there.

Nothing is refused here. Whatever is not plainly both allowed and missed goes on to Landlock.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from remit.model.descriptors import path_of
from remit.sandbox import libc
from remit.sandbox.filters import syscall_number
from remit.sandbox.paths import handle
from remit.sandbox.reach import Access
from remit.sandbox.ruleset import Ruleset
from remit.sandbox.supervisor.call import AT_FDCWD, AT_SYMLINK_FOLLOW, Call, Handler, Name, Opened, Proceed

_AT_REMOVEDIR = 0x200
_RENAMEAT2 = syscall_number("renameat2")


class Entry(NamedTuple):
    folder: int
    name: bytes
    path: str


@contextmanager
def _or_proceed() -> Iterator[None]:
    """When a path cannot be followed, the kernel will tell the run why."""
    try:
        yield
    except OSError:
        raise Proceed from None


def _require(condition: object) -> None:
    if not condition:
        raise Proceed


def _start(call: Call, name: Name) -> int:
    return AT_FDCWD if name[0] is None else call.integer(name[0])


def _entries(call: Call, ruleset: Ruleset, *names: Name, missed: bool = False) -> list[Entry]:
    """Names that the run may add or remove, of which the rules miss at least one."""
    found = []
    with _or_proceed():
        for name in names:
            spelled = call.text(name[1])
            parent, last = os.path.split(spelled.rstrip(b"/"))
            _require(last not in (b"", b".", b".."))
            folder = call.resolve(_start(call, name), parent or b".")
            path = os.path.join(path_of(folder), os.fsdecode(last))
            found.append(Entry(folder, last + b"/" * spelled.endswith(b"/"), path))
        _require(missed or any(ruleset.may_miss(entry.path) for entry in found))
    for entry in found:
        _require(entry.path not in ruleset.split)
        _require(ruleset.reach.access(entry.path) is ruleset.reach.access(os.path.dirname(entry.path)) is Access.WRITE)
    return found


def _open(call: Call, ruleset: Ruleset, name: Name, flags: int, mode: int) -> Opened:
    _require(not flags & os.O_PATH)
    mode &= 0o7777
    with _or_proceed():
        try:
            file = call.resolve(_start(call, name), call.text(name[1]), follow=not flags & os.O_NOFOLLOW)
        except FileNotFoundError:
            file = None
    if file is None:
        _require(flags & os.O_CREAT)
        (entry,) = _entries(call, ruleset, name)
        # O_EXCL follows no link, and opens nothing that has appeared since the check.
        try:
            opened = os.open(entry.name, flags | os.O_EXCL, mode & ~call.umask(), dir_fd=entry.folder)
        except FileExistsError:
            raise Proceed from None
    else:
        with _or_proceed():
            _require(ruleset.may_miss(path := path_of(file)))
        kind = os.fstat(file).st_mode
        _require((stat.S_ISREG(kind) and not flags & os.O_EXCL) or (stat.S_ISDIR(kind) and not flags & os.O_CREAT))
        _require(ruleset.reach.access(path) >= (Access.WRITE if flags & (os.O_ACCMODE | os.O_TRUNC) else Access.READ))
        opened = os.open(handle(file), flags & ~(os.O_CREAT | os.O_NOFOLLOW), mode)
    return Opened(call.keep(opened), close_on_exec=bool(flags & os.O_CLOEXEC))


def _make_folder(call: Call, ruleset: Ruleset, name: Name) -> None:
    (entry,) = _entries(call, ruleset, name)
    os.mkdir(entry.name, call.arguments[name[1] + 1] & 0o7777 & ~call.umask(), dir_fd=entry.folder)


def _remove(call: Call, ruleset: Ruleset, name: Name, flags: int) -> None:
    (entry,) = _entries(call, ruleset, name)
    libc.call("unlinkat", entry.folder, entry.name, flags)


def _rename(call: Call, ruleset: Ruleset, old: Name, new: Name, flags: int) -> None:
    source, target = _entries(call, ruleset, old, new)
    libc.call("syscall", _RENAMEAT2, source.folder, source.name, target.folder, target.name, flags)


def _symlink(call: Call, ruleset: Ruleset, name: Name) -> None:
    (entry,) = _entries(call, ruleset, name)
    os.symlink(call.text(0), entry.name, dir_fd=entry.folder)


def _link(call: Call, ruleset: Ruleset, old: Name, new: Name, flags: int) -> None:
    with _or_proceed():
        file = call.resolve(_start(call, old), call.text(old[1]), follow=bool(flags & AT_SYMLINK_FOLLOW))
        _require(ruleset.reach.access(path := path_of(file)) is Access.WRITE)
        missed = ruleset.may_miss(path)
    (entry,) = _entries(call, ruleset, new, missed=missed)
    libc.call("linkat", AT_FDCWD, handle(file).encode(), entry.folder, entry.name, AT_SYMLINK_FOLLOW)


HANDLERS: dict[str, Handler] = {
    "open": lambda call, rules: _open(call, rules, (None, 0), call.integer(1), call.integer(2)),
    "openat": lambda call, rules: _open(call, rules, (0, 1), call.integer(2), call.integer(3)),
    "creat": lambda call, rules: _open(call, rules, (None, 0), os.O_CREAT | os.O_WRONLY | os.O_TRUNC, call.integer(1)),
    "mkdir": lambda call, rules: _make_folder(call, rules, (None, 0)),
    "mkdirat": lambda call, rules: _make_folder(call, rules, (0, 1)),
    "rmdir": lambda call, rules: _remove(call, rules, (None, 0), _AT_REMOVEDIR),
    "unlink": lambda call, rules: _remove(call, rules, (None, 0), 0),
    "unlinkat": lambda call, rules: _remove(call, rules, (0, 1), call.integer(2)),
    "rename": lambda call, rules: _rename(call, rules, (None, 0), (None, 1), 0),
    "renameat": lambda call, rules: _rename(call, rules, (0, 1), (2, 3), 0),
    "renameat2": lambda call, rules: _rename(call, rules, (0, 1), (2, 3), call.integer(4)),
    "symlink": lambda call, rules: _symlink(call, rules, (None, 1)),
    "symlinkat": lambda call, rules: _symlink(call, rules, (1, 2)),
    "link": lambda call, rules: _link(call, rules, (None, 0), (None, 1), 0),
    "linkat": lambda call, rules: _link(call, rules, (0, 1), (2, 3), call.integer(4)),
}
