"""Calls on /tmp and /dev/shm, which a run shares with the machine or has its own of.

Its own must not pass off one of the machine's files as absent. In the machine's it may make what nobody else will
look for: files with no name, and shared memory.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
import re
from contextlib import suppress

from remit.model.outcome import Refusal
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.supervisor.call import Opened, Result, failure
from remit.sandbox.linux.supervisor.resolve_path import FileCall, Place, open_exactly
from remit.sandbox.linux.supervisor.signatures import AT_FDCWD, AT_SYMLINK_FOLLOW, EXCLUSIVE, Operation
from remit.sandbox.linux.supervisor.traps import FILES
from remit.sandbox.linux.supervisor.writes import writes_of
from remit.sandbox.policy.incidental import Caller, is_asked_for, is_cache
from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.policy.paths import entry_towards, handle, matching, within
from remit.sandbox.policy.suggested_paths import read_refusal
from remit.sandbox.policy.system import SHARED_MEMORY, SHARED_TEMP
from remit.sandbox.processes import libc

_LONGEST_SCRIPT = 256 * 1024


class SharedTemp:
    def __init__(self, witness: AccessRecorder) -> None:
        self._witness, self._reach, self._view = witness, witness.reach, witness.reach.view

    def check(self, file_call: FileCall) -> None:
        """Raises PermissionError for a call that seems meant for a file of the machine's that the run cannot see."""
        call, signature, flags, place, second = file_call
        if place.seen in SHARED_TEMP and signature.operation is Operation.OPEN and flags & os.O_DIRECTORY:
            self._check_listing(place.seen, call)
        for each in (place, second) if second else (place,):
            if each.host != each.seen and each.seen not in self._view.mounted:
                self._check_hidden(file_call, each)

    def handle(self, file_call: FileCall) -> tuple[Result] | None:
        """The result, if this is a call that needs no grant in the machine's own folders."""
        call, signature, flags, place, _ = file_call
        if place.host != place.seen or self._reach.access(place.host) is Access.WRITE:
            return None
        is_nameless = signature.operation is Operation.OPEN and flags & os.O_TMPFILE == os.O_TMPFILE
        if is_nameless and place.seen in SHARED_TEMP:
            opened = os.open(self._reach.confinement.private[0], flags, file_call.mode & ~call.umask())
            result: tuple[Result] | None = (Opened(call.keep(opened), bool(flags & os.O_CLOEXEC)),)
        else:
            result = self._share_memory(file_call) if os.path.dirname(place.host) == SHARED_MEMORY else None
        if result:
            self._witness.traps.assists.add(FILES)
        return result

    def _check_listing(self, folder: str, caller: Caller) -> None:
        """A job that looks for files by a pattern means those that other programs have left."""
        has_own = folder in self._view.mounted
        if self._reach.may_list(folder) and not has_own:
            return
        patterns = _patterns_in(folder, caller, self._reach)
        meant = [each for each in patterns if not has_own or set(matching(each)).difference(self._view.real)]
        for pattern in meant:
            self._witness.refuse(Refusal("write", pattern, pattern))
        if meant:
            raise failure(errno.EACCES)

    def _check_hidden(self, file_call: FileCall, place: Place) -> None:
        folder = next((each for each in self._view.mounted if within(place.seen, each)), None)
        if not folder or self._view.is_redirected(place.seen) or is_cache(place.seen):
            return
        entry, call = entry_towards(place.seen, folder), file_call.call
        if os.path.lexists(self._view.host_path(entry)) or not os.access(entry, os.R_OK):
            return
        operation = file_call.signature.operation
        writes = [each._replace(path=place.seen) for each in writes_of(file_call._replace(place=place, second=None))]
        writes = writes or ([] if place is file_call.place else writes_of(file_call))
        is_meant = is_asked_for(place.seen, call) or (operation is Operation.OPEN and os.path.isfile(place.seen))
        if operation is Operation.MAKE_FOLDER and call.program() == "mkdir":
            is_meant = True
        if is_meant and writes and os.access(entry, os.W_OK):
            self._witness.refuse_write(writes[-1], place.seen, call)
        elif is_meant and not writes and os.path.lexists(place.seen):
            self._witness.refuse(read_refusal(self._reach, place.seen))
        else:
            # Tools keep folders of the same name for every user of theirs, and are as well off with a new one.
            if operation is Operation.MAKE_FOLDER:
                self._witness.withdraw(lambda each: each.kind == "read" and within(each.target, entry))
            elif operation is Operation.OPEN and os.path.isdir(place.seen):
                self._witness.refuse(read_refusal(self._reach, place.seen), may_be_withdrawn=True)
            return
        raise failure(errno.EACCES)

    def _share_memory(self, file_call: FileCall) -> tuple[Result] | None:
        """As `shm_open` and `sem_open` use it. The run can open only what it has made."""
        call, signature, flags, place, second = file_call
        own, path, operation = self._witness.shared_memory, place.host, signature.operation
        if not os.path.lexists(path):
            if operation is not Operation.OPEN or flags & (os.O_CREAT | os.O_ACCMODE) != os.O_CREAT | os.O_RDWR:
                return None
            opened = call.keep(os.open(path, flags | EXCLUSIVE, 0o600))
            own[path] = os.fstat(opened).st_ino
            return (Opened(opened, bool(flags & os.O_CLOEXEC)),)
        if os.fstat(file := open_exactly(call, path)).st_ino != own.get(path):
            return None
        if operation is Operation.OPEN and flags & EXCLUSIVE != EXCLUSIVE:
            opened = call.keep(os.open(handle(file), flags & ~(os.O_CREAT | os.O_NOFOLLOW)))
            return (Opened(opened, bool(flags & os.O_CLOEXEC)),)
        if operation is Operation.HARD_LINK and second and os.path.dirname(second.host) == SHARED_MEMORY:
            libc.call("linkat", AT_FDCWD, handle(file).encode(), AT_FDCWD, os.fsencode(second.host), AT_SYMLINK_FOLLOW)
            own[second.host] = own[path]
        elif operation is Operation.REMOVE:
            os.unlink(path)
            del own[path]
        else:
            return None
        return (None,)


def _patterns_in(folder: str, caller: Caller, reach: PathRules) -> list[str]:
    """The patterns for entries of the folder that a script has, or that follow `find`'s -name."""
    words, named = caller.command_line()[1:], caller.named_paths()
    if folder in named:
        return [f"{folder}/{word}" for word in words if "*" in word and "/" not in word and word.strip("*.")]
    for path in named:
        if os.path.isfile(script := reach.view.host_path(path)) and reach.may_read(path):
            with suppress(OSError), open(script, errors="replace") as file:
                words.append(file.read(_LONGEST_SCRIPT))
    text = re.sub("[\"']", "", " ".join(words))
    # The second is as in Python's Path("/tmp").glob("x-*").
    names = re.findall(rf"(?<![\w/.]){re.escape(folder)}(?:/|\)\.glob\()([^\s;,|&<>()/]*\*[^\s;,|&<>()/]*)", text)
    patterns = (re.sub(r"(?:\$\{?\w+\}?|[*?])+", "*", name) for name in names)
    return [f"{folder}/{each}" for each in patterns if each.strip("*.")]
