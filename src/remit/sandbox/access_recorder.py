"""What one attempt's processes try to do: lists what is refused, and keeps what is about to change."""

import os
import stat
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, Protocol

from remit.model.fast_dataclass import fast_replace
from remit.model.limits import REFUSALS
from remit.model.outcome import Refusal
from remit.model.refusals import Accepted
from remit.sandbox.origins import Origins
from remit.sandbox.policy.incidental import (
    Caller,
    is_asked_for,
    is_browsers_own_host,
    is_bundler,
    is_cache,
    is_cache_write,
    is_database,
    is_gits_habit,
    is_probe,
    is_way_in,
)
from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.policy.paths import below, within, within_any, would_work
from remit.sandbox.policy.suggested_paths import read_refusal, whole_folder, write_allowance
from remit.sandbox.policy.system import KERNEL_FOLDERS
from remit.sandbox.printed_refusals import Complaints


class Act(Enum):
    CREATE = auto()
    MAKE_FOLDER = auto()
    CHANGE = auto()
    """Its content or mode."""
    OVERWRITE = auto()
    OPEN_BOTH_WAYS = auto()
    """For reading and writing. It may do only the one."""
    LINK = auto()
    """It gets a second name, which is a way to write to it."""
    TOUCH = auto()
    """Anything else about it."""
    REMOVE = auto()
    MOVE = auto()
    SWAP = auto()


class Write(NamedTuple):
    act: Act
    path: str
    to: str = ""
    made_up: bool = False
    """Its name is a random one."""
    is_link: bool = False


class Recorder(Protocol):
    def keep(self, path: str, thread: int | None = None) -> None:
        """Remember the path as it is, since this thread is about to change it."""

    def is_in_hand(self, path: str, thread: int) -> bool:
        """Whether the run is still at work on a file that it made, which then needs no `keep`."""

    def note_hard_link(self) -> None: ...

    def note_gap(self, why: str) -> None: ...


@dataclass
class Traps:
    """Which of an attempt's calls are trapped, and how that has gone."""

    is_watched: bool = True
    assists: set[str] = field(default_factory=set)
    """The groups of calls that the supervisor has had to make for runs of this grant."""
    calls: int = 0
    interrupted: int = 0


class WriteStopped(Exception):
    """The sandbox would allow the call, and Remit does not."""


class AccessRecorder:
    """With a recorder it serves an agent, whose changes can be undone and who deletes only if the grant says so."""

    def __init__(
        self,
        reach: PathRules,
        recorder: Recorder | None = None,
        made: Iterable[str] = (),
        *,
        traps: Traps | None = None,
        accepted: Accepted | None = None,
    ) -> None:
        """`made`: the paths that earlier attempts of the run made.

        With `accepted`, any other refusal that counts against the run also stops it from destroying older files.
        """
        self.reach = reach
        self.permissions = reach.confinement.authority.permissions
        self.traps = traps or Traps()
        self.recorder = recorder
        self.complaints = Complaints()
        self.overflowed = False
        self.has_browser = False
        self.protects_files = False
        self.protected: list[str] = []
        """The first few files that were kept from the run for that reason."""
        self.databases: set[str] = set()
        """SQLite asks to write to any that it opens, and makes do with reading."""
        self.shared_memory: dict[str, int] = {}
        """The files that the run has made in the machine's /dev/shm, with their inodes."""
        self._accepted = accepted
        self._began = time.time()
        self._lock = threading.Lock()
        self._refusals: dict[tuple[str, str], Refusal] = {}
        self._origins = Origins(made)

    @property
    def is_judged(self) -> bool:
        """Whether its refusals alone can keep the run from succeeding."""
        return self._accepted is not None

    @property
    def refusals(self) -> tuple[Refusal, ...]:
        with self._lock:
            return tuple(self._refusals.values())

    def refuse(self, refusal: Refusal, *, may_be_withdrawn: bool = False) -> None:
        if self.has_browser and refusal.kind == "host" and is_browsers_own_host(refusal.target):
            refusal = fast_replace(refusal, allow=None, incidental=True)
        # An agent is told what its commands were refused, and reports on its own work.
        if self.recorder and not (refusal.kind == "write" and self.reach.access(refusal.target) is Access.READ):
            refusal = fast_replace(refusal, incidental=True)
        with self._lock:
            key, known = (refusal.kind, refusal.target), self._refusals.get((refusal.kind, refusal.target))
            if not known and len(self._refusals) >= REFUSALS and not self._make_room_for(refusal):
                self.overflowed = True
            elif not known or known.incidental > refusal.incidental:
                self._refusals[key] = refusal
        if self._accepted is not None and not (may_be_withdrawn or refusal.incidental or refusal in self._accepted):
            self.protects_files = True

    def refuse_printed(self) -> None:
        for refusal in self.complaints.refusals(self.reach):
            self.refuse(refusal)

    def withdraw(self, is_moot: Callable[[Refusal], bool]) -> None:
        """Forget the refusals of something that the run has since made for itself."""
        with self._lock:
            self._refusals = {key: each for key, each in self._refusals.items() if not is_moot(each)}

    def refuse_write(self, write: Write, path: str, caller: Caller) -> None:
        reach, removes = self.reach, write.act in (Act.REMOVE, Act.MOVE, Act.SWAP)
        allow = write_allowance(
            reach,
            path,
            changes_entry=removes,
            is_folder=write.act is Act.MAKE_FOLDER,
            is_link=write.is_link,
            made_up=write.made_up,
        )
        is_slight = is_cache_write(path, reach, removes=removes)
        self._refuse_to(caller, Refusal("write", path, allow, write.made_up, is_slight, reach.is_hidden_in_home(path)))

    def missed(self) -> None:
        if self.recorder:
            self.recorder.note_gap("A program hid its calls from Remit, so what it changed was not kept.")

    def see_read(self, path: str, caller: Caller, *, is_listing: bool = False, executes: bool = False) -> None:
        """Called just before the kernel judges a read."""
        reach = self.reach
        if reach.access(path) >= Access.READ or not would_work(path, os.R_OK) or is_cache(path):
            return
        if os.path.isdir(path) and (reach.may_list(path) or is_way_in(path, reach, caller) or caller.program() == "df"):
            return
        if within(path, reach.remit_home):  # which no job's work needs, and no grant can give
            self.refuse(read_refusal(reach, path, incidental=True))
        elif executes or is_asked_for(path, caller):
            self._refuse_to(caller, read_refusal(reach, path))
        elif not within_any(path, KERNEL_FOLDERS):
            is_slight = is_probe(path, reach, caller, is_listing=is_listing)
            is_usual = not is_listing or is_bundler(caller) or caller.program().startswith("python")
            if not (is_slight and is_usual and any(within(home, path) for home in reach.homes)):
                self._refuse_to(caller, read_refusal(reach, path, incidental=is_slight))

    def see(self, write: Write, caller: Caller) -> None:
        """Called just before the kernel judges a write. Raises WriteStopped."""
        makes, exists = write.act in (Act.CREATE, Act.MAKE_FOLDER), os.path.lexists(write.path)
        if exists == makes or not os.path.isdir(os.path.dirname(write.to or write.path)):
            return  # It would fail under any grant.
        paths = [path for path in (write.path, write.to) if path and not is_cache(path)]
        if [path for path in paths if not self._is_allowed(write, path, caller)]:
            return
        if self.protects_files:
            self.protect(write)
        if not all(map(self.reach.is_private, paths)):
            self.record(write, caller.thread)

    def record(self, write: Write, thread: int) -> None:
        """For a write that the grant allows: keep what it will change. Raises WriteStopped for a deletion."""
        if not self.recorder or write.act is Act.TOUCH:
            return
        if write.to:
            self._record_move(write, self.recorder, thread)
            return
        if is_cache(write.path):
            return
        if write.act is Act.REMOVE:
            self._check_deletion([write.path], thread)
        elif write.act is Act.LINK:
            self.recorder.note_hard_link()
        elif write.act in (Act.CREATE, Act.MAKE_FOLDER):
            self._origins.make(write.path)
        if not self.recorder.is_in_hand(write.path, thread):
            self.recorder.keep(write.path, thread)

    def protect(self, write: Write) -> None:
        """A script that goes on after a refused copy would otherwise remove the original. Raises WriteStopped."""
        path = write.to if write.act is Act.MOVE else write.path
        if write.act not in (Act.REMOVE, Act.MOVE, Act.OVERWRITE, Act.OPEN_BOTH_WAYS) or not os.path.lexists(path):
            return
        status = os.lstat(path)
        is_old = stat.S_ISREG(status.st_mode) and status.st_size and status.st_mtime < self._began
        if is_old and not (self.reach.is_private(path) or is_cache(path)):
            self.protected += [path] if path not in self.protected and len(self.protected) < REFUSALS else []
            raise WriteStopped

    def _refuse_to(self, caller: Caller, refusal: Refusal) -> None:
        if not refusal.incidental and len(self._refusals) < REFUSALS:
            folder = whole_folder(self.reach, refusal, caller.named_paths(), self.refusals)
            refusal = fast_replace(refusal, allow=folder or refusal.allow)
        self.refuse(refusal)

    def _make_room_for(self, refusal: Refusal) -> bool:
        """A flood of incidental refusals must not hide one that counts."""
        spare = (key for key, each in self._refusals.items() if each.incidental)
        if refusal.incidental or not (key := next(spare, None)):
            return False
        del self._refusals[key]
        self.overflowed = True
        return True

    def _is_allowed(self, write: Write, path: str, caller: Caller) -> bool:
        reach = self.reach
        changes_entry = write.act in (Act.CREATE, Act.MAKE_FOLDER, Act.REMOVE, Act.MOVE, Act.SWAP)
        # A link in the place of a write path would lead its owner, or the next run, elsewhere.
        is_barred = write.is_link and path == (write.to or write.path) and reach.is_granted_by_name(path)
        if not is_barred and (reach.may_change_entry(path) if changes_entry else reach.access(path) is Access.WRITE):
            return True
        if write.act is Act.OPEN_BOTH_WAYS and reach.access(path) is Access.READ and is_database(path):
            self.databases.update([path] if len(self.databases) < REFUSALS else [])
        elif is_gits_habit(path, caller.command_line, is_slight=write.act in (Act.TOUCH, Act.LINK)):
            pass
        elif would_work(os.path.dirname(path) if changes_entry else path, os.W_OK, or_owned=not changes_entry):
            self.refuse_write(write, path, caller)
        return False

    def _record_move(self, write: Write, recorder: Recorder, thread: int) -> None:
        trees = [write.path, write.to] if write.act is Act.SWAP else [write.path]
        within_trees = sorted({each for tree in trees for each in below(tree)})
        roots = [root for root in (write.path, write.to) if not self.reach.is_private(root)]
        if write.act is Act.MOVE and write.to not in roots:
            self._check_deletion([write.path + each for each in within_trees], thread)
        elif write.act is Act.MOVE:
            self._origins.move(write.path, write.to, within_trees, thread, is_own=write.path not in roots)
        for path in (root + each for each in within_trees for root in roots):
            if not (is_cache(path) or recorder.is_in_hand(path, thread)):
                recorder.keep(path, thread)

    def _check_deletion(self, paths: list[str], thread: int) -> None:
        for path in () if self.permissions.delete else paths:
            if not (is_cache(path) or self._origins.loses_nothing(path, thread)):
                self.refuse(Refusal("delete", path, "delete"))
                raise WriteStopped
