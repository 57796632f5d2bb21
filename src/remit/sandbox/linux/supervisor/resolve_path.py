"""Works out which file a call names, and opens such a place with no link on the way."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import struct
from functools import partial
from typing import NamedTuple

from remit.sandbox.linux.supervisor.call import Call, Proceed, proc_entry
from remit.sandbox.linux.supervisor.signatures import AT_EMPTY_PATH, AT_FDCWD, Name, Operation, Signature
from remit.sandbox.policy.path_translation import View
from remit.sandbox.policy.paths import within
from remit.sandbox.processes import libc

OWN_PROCESS = "/proc/self"
NO_MAGIC_LINKS, _NO_LINKS, _IN_ROOT = 2, 4, 0x10
_OPENAT2 = 437


class Place(NamedTuple):
    seen: str
    """As the run sees it, with no links."""
    host: str
    """On the machine."""
    has_slash: bool = False
    """It was written with a `/` at the end, and so must be a folder."""


class FileCall(NamedTuple):
    call: Call
    signature: Signature
    flags: int
    place: Place
    second: Place | None

    @property
    def mode(self) -> int:
        """For a call that makes a file or a folder."""
        return self.call.arguments[(self.signature.flags_at or self.signature.next_argument - 1) + 1] & 0o7777


def read_file_call(call: Call, signature: Signature, view: View) -> FileCall:
    """Raises Proceed if it names a pipe or such, or is malformed, and PermissionError if it cannot be read."""
    flags = signature.flags(call.arguments)
    may_be_empty = signature.operation is not Operation.OPEN and bool(flags & AT_EMPTY_PATH)
    try:
        place = _named(call, signature.name, view, follow=signature.follows(flags), may_be_empty=may_be_empty)
        second = signature.second and _named(call, signature.second, view, follow=False, may_be_empty=False)
    except PermissionError:
        raise
    except OSError:
        raise Proceed from None
    return FileCall(call, signature, flags, place, second)


def find_place(call: Call, view: View, path: str, folder: int = AT_FDCWD, *, follow: bool) -> Place | None:
    """None for a pipe, a file that has lost its name, or a loop of links."""
    start = "/" if path.startswith("/") else _usable(os.readlink(f"/proc/{call.thread}/{proc_entry(folder)}"))
    seen = start and view.resolve(path, start, follow=follow, read_link=partial(_read_link, call.thread, view))
    return Place(seen, view.host_path(seen), path.endswith("/")) if seen else None


def open_exactly(call: Call, path: str, flags: int = os.O_PATH, *, as_seen: bool = False) -> int:
    """A descriptor that lasts until the call is answered. With `as_seen`, it is on the run's own mounts."""
    root = call.keep(os.open(f"/proc/{call.thread}/root", os.O_PATH)) if as_seen else AT_FDCWD
    rules = _NO_LINKS | (_IN_ROOT if as_seen else 0)
    return call.keep(open_restricted(root, os.fsencode(path), flags | os.O_NOFOLLOW, rules))


def open_restricted(folder: int, path: bytes, flags: int, rules: int) -> int:
    """`openat2`, with `rules` on how the path may be resolved."""
    how = struct.pack("=3Q", flags | os.O_CLOEXEC, 0, rules)
    return libc.call("syscall", _OPENAT2, folder, path, how, len(how))


def _named(call: Call, name: Name, view: View, *, follow: bool, may_be_empty: bool) -> Place:
    folder = AT_FDCWD if name.folder is None else call.integer(name.folder)
    if name.path is None or (name.folder is not None and not call.arguments[name.path]):
        path = ""
    elif not (path := os.fsdecode(call.text(name.path))) and not may_be_empty:
        raise Proceed
    if not (place := find_place(call, view, path, folder, follow=follow)):
        raise Proceed
    return place


def _read_link(thread: int, view: View, seen: str) -> str | None:
    """Here /proc/self is the runner, and the run's process ids may be its own."""
    if not seen.startswith("/proc/"):
        return view.read_link(seen)
    if seen in (OWN_PROCESS, "/proc/thread-self"):
        return None if seen == OWN_PROCESS else OWN_PROCESS
    ours = seen.removeprefix(OWN_PROCESS) if within(seen, OWN_PROCESS) else f"/root{seen}"
    try:
        text = os.readlink(f"/proc/{thread}{ours}")
    except OSError:
        return None
    return text if text.startswith("self/") else _usable(text)


def _usable(link: str) -> str:
    """The text of one of /proc's links, or nothing if that is no path."""
    return link if link.startswith("/") and not link.endswith(" (deleted)") else ""
