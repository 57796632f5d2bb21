"""Records what one attempt's processes are refused, and saves files to the undo journal before they change.

The sandbox enforces the grant. This module predicts its verdict on each access, so that the receipt can name the
refusal. It blocks only two things itself, by raising `WriteBlocked`: an agent's deletion that the grant does not allow,
and a script's destruction of older files after one of its steps was refused.
"""

import os
import stat
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple, Protocol

from remit.model.fast_dataclass import fast_replace
from remit.model.limits import REFUSALS
from remit.model.outcome import Refusal
from remit.model.refusals import AcceptedRefusals
from remit.sandbox.file_origins import FileOrigins
from remit.sandbox.policy.incidental import (
    CallingProcess,
    is_browser_vendor_host,
    is_cache,
    is_cache_write,
    is_optional_git_write,
    is_sqlite_database,
)
from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.policy.paths import is_allowed_unconfined, walk_suffixes
from remit.sandbox.policy.suggested_paths import suggest_whole_folder, suggest_write_path
from remit.sandbox.printed_refusals import PrintedRefusals

if TYPE_CHECKING:
    from remit.sandbox.egress.inspector import Inspector

_NETWORK_WARNINGS = 5


class WriteKind(Enum):
    """What a write does to a path."""

    CREATE = auto()
    MAKE_FOLDER = auto()
    CHANGE = auto()
    """Changes the file's content or mode, as an append or `chmod` does."""
    OVERWRITE = auto()
    """Truncates the file, or opens it to write over its content."""
    OPEN_READ_WRITE = auto()
    """Opens the file with O_RDWR, after which the program may still only read it."""
    LINK = auto()
    """Gives the file a hard link, through which it could be written."""
    TOUCH = auto()
    """Changes something that undo does not restore, such as the file's times or owner."""
    REMOVE = auto()
    MOVE = auto()
    SWAP = auto()
    """Exchanges two paths, with RENAME_EXCHANGE."""


_CHANGES_ENTRY = (WriteKind.CREATE, WriteKind.MAKE_FOLDER, WriteKind.REMOVE, WriteKind.MOVE, WriteKind.SWAP)
"""These add or remove a name in a folder."""
_DESTRUCTIVE = (WriteKind.REMOVE, WriteKind.MOVE, WriteKind.OVERWRITE, WriteKind.OPEN_READ_WRITE)


class Write(NamedTuple):
    """A change to the file system that a process is about to attempt. Paths are host paths."""

    kind: WriteKind
    path: str
    destination: str = ""
    """The second path of a move or a swap."""
    has_random_name: bool = False
    """Whether the path seems to be a temporary file's, which differs from run to run."""
    is_symlink: bool = False
    """Whether what is created or moved is a symlink."""


class UndoJournal(Protocol):
    """Where the old state of an agent's files is saved, so that its changes can be undone."""

    def record_before_change(self, path: str, thread: int | None = None) -> None:
        """Save the path's present state, since this thread is about to change it."""

    def touch_new_file(self, path: str, thread: int) -> bool:
        """Note a change to a file that the run created and is still writing, and return whether the path is one.

        The state of such a file need not be saved.
        """

    def note_hard_link(self) -> None:
        """Record that the run has made a hard link, through which a file could change unseen."""

    def note_gap(self, why: str) -> None:
        """Record why the journal is incomplete."""


@dataclass
class TrapState:
    """Which of an attempt's system calls are trapped for the supervisor, and counts of how that has gone."""

    is_watched: bool = True
    """Whether all file calls are trapped. If not, refusals are inferred from what the command prints."""
    assists: set[str] = field(default_factory=set)
    """The groups of calls (see `supervisor.traps`) that the supervisor has had to emulate for runs of this grant."""
    calls: int = 0
    """How many calls were trapped."""
    interrupted: int = 0
    """How many calls a signal interrupted before the supervisor had received them."""


class WriteBlocked(Exception):
    """Raised to fail a write that the sandbox would allow, but that would destroy a file that Remit protects."""


class AccessRecorder:
    """Collects one attempt's refusals, and protects the files that the attempt is about to change.

    An agent's recorder has a journal: its changes can be undone, and it deletes files only if the grant says so.
    """

    def __init__(
        self,
        path_rules: PathRules,
        journal: UndoJournal | None = None,
        created_paths: Iterable[str] = (),
        *,
        traps: TrapState | None = None,
        accepted: AcceptedRefusals | None = None,
    ) -> None:
        """`created_paths` are those that earlier attempts of the run created.

        `accepted` holds the refusals that do not fail the run. If it is given, any other refusal that is not incidental
        also stops the run from destroying files that are older than the attempt.
        """
        self.path_rules = path_rules
        self.permissions = path_rules.confinement.authority.permissions
        self.traps = traps or TrapState()
        self.journal = journal
        """None unless the run is an agent's."""
        self.printed_refusals = PrintedRefusals()
        self.has_unlisted_refusals = False
        """Whether there were more refusals than can be listed."""
        self.has_browser = False
        """Whether the run has started a web browser, whose calls to its vendor are incidental."""
        self.protects_files = False
        """Whether a refusal has counted against the run, which from then on may not destroy older files."""
        self.protected_files: list[str] = []
        """The first few files that the run was stopped from destroying."""
        self.read_only_databases: set[str] = set()
        """Read-only SQLite files that were opened for writing. SQLite always tries that, and falls back on reading."""
        self.shared_memory: dict[str, int] = {}
        """The files that the run has created in the host's /dev/shm, with their inodes."""
        self.inspector: Inspector | None = None
        """What reads the run's requests, if its grant has a credential or a request rule."""
        self.network_warnings: list[str] = []
        """The first few reasons for which the egress proxy could not do as the run asked."""
        self.read_job_text: Callable[[], str] = str
        """Returns the task's commands, and the scripts that they name."""
        self._accepted = accepted
        self._started_at = time.time()
        self._lock = threading.Lock()
        self._refusals: dict[tuple[str, str], Refusal] = {}
        self._excused: set[tuple[str, str]] = set()
        """The refusals that are incidental only because the run is an agent's."""
        self._origins = FileOrigins(created_paths)

    @property
    def fails_on_refusal(self) -> bool:
        """Whether a refusal is enough to keep the run from succeeding."""
        return self._accepted is not None

    @property
    def refusals(self) -> tuple[Refusal, ...]:
        with self._lock:
            return tuple(self._refusals.values())

    def list_refusals_as_of_command(self) -> tuple[Refusal, ...]:
        """Return the refusals as a shell task would have them, for an attempt that ended before its agent began."""
        with self._lock:
            return tuple(
                fast_replace(refusal, incidental=False) if key in self._excused else refusal
                for key, refusal in self._refusals.items()
            )

    def list_failing_refusals(self) -> list[Refusal]:
        """Return the refusals that are enough to keep the run from succeeding."""
        if self._accepted is None:
            return []
        return [refusal for refusal in self.refusals if not (refusal.incidental or refusal in self._accepted)]

    def record_network_warning(self, warning: str) -> None:
        with self._lock:
            if warning not in self.network_warnings and len(self.network_warnings) < _NETWORK_WARNINGS:
                self.network_warnings.append(warning)

    def record_refusal(self, refusal: Refusal, *, may_be_withdrawn: bool = False) -> None:
        """Add a refusal to the list, once for each kind and target.

        A refusal that `may_be_withdrawn` later does not turn on `protects_files`.
        """
        if self.has_browser and refusal.kind == "host" and is_browser_vendor_host(refusal.target):
            refusal = fast_replace(refusal, allow=None, incidental=True)
        # An agent is told what its commands were refused, and reports on its own work. So only a write to a path that
        # it may read counts against it.
        would_count = not refusal.incidental
        if self.journal and not (refusal.kind == "write" and self.path_rules.access(refusal.target) is Access.READ):
            refusal = fast_replace(refusal, incidental=True)
        with self._lock:
            key, earlier = (refusal.kind, refusal.target), self._refusals.get((refusal.kind, refusal.target))
            if not earlier and len(self._refusals) >= REFUSALS and not self._make_room_for(refusal):
                self.has_unlisted_refusals = True
            elif not earlier or earlier.incidental > refusal.incidental or refusal.is_tool_error:
                self._refusals[key] = refusal
            if would_count and refusal.incidental and key in self._refusals:
                self._excused.add(key)
        if self._accepted is not None and not (may_be_withdrawn or refusal.incidental or refusal in self._accepted):
            self.protects_files = True

    def record_printed_refusals(self) -> None:
        """Record the refusals that the command's error messages point to."""
        for refusal in self.printed_refusals.find_refusals(self.path_rules):
            self.record_refusal(refusal)

    def withdraw_refusals(self, is_obsolete: Callable[[Refusal], bool]) -> None:
        """Forget the refusals that no longer matter, such as those of something that the run has since created."""
        with self._lock:
            self._refusals = {key: refusal for key, refusal in self._refusals.items() if not is_obsolete(refusal)}

    def record_refused_write(self, write: Write, path: str, caller: CallingProcess) -> None:
        """Record that a write was refused at `path`, with the narrowest write path that would allow it."""
        path_rules, removes = self.path_rules, write.kind in (WriteKind.REMOVE, WriteKind.MOVE, WriteKind.SWAP)
        allow = suggest_write_path(
            path_rules,
            path,
            changes_entry=removes,
            is_folder=write.kind is WriteKind.MAKE_FOLDER,
            is_symlink=write.is_symlink,
            has_random_name=write.has_random_name,
        )
        is_incidental = is_cache_write(path, path_rules, removes=removes)
        self.record_path_refusal(
            caller,
            Refusal("write", path, allow, write.has_random_name, is_incidental, path_rules.is_hidden_in_home(path)),
        )

    def record_unreadable_call(self) -> None:
        """Record that a call's arguments could not be read, so the journal may lack what the call changed."""
        if self.journal:
            self.journal.note_gap("A program hid its calls from Remit, so what it changed was not kept.")

    def observe_write(self, write: Write, caller: CallingProcess) -> None:
        """Record a refusal if the kernel is about to deny this write, and otherwise journal it. Raises WriteBlocked."""
        creates, exists = write.kind in (WriteKind.CREATE, WriteKind.MAKE_FOLDER), os.path.lexists(write.path)
        if exists == creates or not os.path.isdir(os.path.dirname(write.destination or write.path)):
            return  # It would fail under any grant.
        paths = [path for path in (write.path, write.destination) if path and not is_cache(path)]
        if [path for path in paths if not self._check_write(write, path, caller)]:
            return
        if self.protects_files:
            self.block_if_destructive(write)
        if not all(map(self.path_rules.is_private, paths)):
            self.journal_write(write, caller.thread)

    def journal_write(self, write: Write, thread: int) -> None:
        """Save what an allowed write is about to change. Raises WriteBlocked for a deletion that is not granted."""
        if not self.journal or write.kind is WriteKind.TOUCH:
            return
        if write.destination:
            self._journal_move(write, self.journal, thread)
            return
        if is_cache(write.path):
            return
        if write.kind is WriteKind.REMOVE:
            self._check_deletion([write.path], thread)
        elif write.kind is WriteKind.LINK:
            self.journal.note_hard_link()
        elif write.kind in (WriteKind.CREATE, WriteKind.MAKE_FOLDER):
            self._origins.record_creation(write.path)
        if not self.journal.touch_new_file(write.path, thread):
            self.journal.record_before_change(write.path, thread)

    def block_if_destructive(self, write: Write) -> None:
        """Raise WriteBlocked if the write would destroy a non-empty file that is older than the attempt.

        A script that carries on after a refused copy would otherwise remove the original.
        """
        path = write.destination if write.kind is WriteKind.MOVE else write.path
        if write.kind not in _DESTRUCTIVE or not os.path.lexists(path):
            return
        status = os.lstat(path)
        is_old = stat.S_ISREG(status.st_mode) and status.st_size and status.st_mtime < self._started_at
        if is_old and not (self.path_rules.is_private(path) or is_cache(path)):
            self.protected_files += (
                [path] if path not in self.protected_files and len(self.protected_files) < REFUSALS else []
            )
            raise WriteBlocked

    def record_path_refusal(self, caller: CallingProcess, refusal: Refusal) -> None:
        """Record a refusal, and suggest a whole folder for it if the caller is working through one."""
        if not refusal.incidental and len(self._refusals) < REFUSALS:
            folder = suggest_whole_folder(self.path_rules, refusal, caller.argument_paths(), self.refusals)
            refusal = fast_replace(refusal, allow=folder or refusal.allow)
        self.record_refusal(refusal)

    def _make_room_for(self, refusal: Refusal) -> bool:
        """Evict an incidental refusal so that a flood cannot hide one that counts. Return whether room was made."""
        incidental_keys = (key for key, listed in self._refusals.items() if listed.incidental)
        if refusal.incidental or not (key := next(incidental_keys, None)):
            return False
        del self._refusals[key]
        self.has_unlisted_refusals = True
        return True

    def _check_write(self, write: Write, path: str, caller: CallingProcess) -> bool:
        """Return whether the grant allows the write at `path`. If not, record a refusal unless it is harmless."""
        path_rules = self.path_rules
        changes_entry = write.kind in _CHANGES_ENTRY
        # A symlink in place of a write path would redirect the task's owner, or the next run, to another file.
        is_barred = (
            write.is_symlink and path == (write.destination or write.path) and path_rules.is_granted_by_name(path)
        )
        if not is_barred and (
            path_rules.may_change_entry(path) if changes_entry else path_rules.access(path) is Access.WRITE
        ):
            return True
        if (
            write.kind is WriteKind.OPEN_READ_WRITE
            and path_rules.access(path) is Access.READ
            and is_sqlite_database(path)
        ):
            self.read_only_databases.update([path] if len(self.read_only_databases) < REFUSALS else [])
        elif is_optional_git_write(
            path, caller.command_line, is_touch_or_link=write.kind in (WriteKind.TOUCH, WriteKind.LINK)
        ):
            pass
        elif is_allowed_unconfined(
            os.path.dirname(path) if changes_entry else path, os.W_OK, or_owned=not changes_entry
        ):
            self.record_refused_write(write, path, caller)
        return False

    def _journal_move(self, write: Write, journal: UndoJournal, thread: int) -> None:
        """Save every path that a move or swap touches. A move into the run's private folders counts as a deletion."""
        trees = [write.path, write.destination] if write.kind is WriteKind.SWAP else [write.path]
        suffixes = sorted({suffix for tree in trees for suffix in walk_suffixes(tree)})
        roots = [root for root in (write.path, write.destination) if not self.path_rules.is_private(root)]
        if write.kind is WriteKind.MOVE and write.destination not in roots:
            self._check_deletion([write.path + suffix for suffix in suffixes], thread)
        elif write.kind is WriteKind.MOVE:
            self._origins.record_move(
                write.path, write.destination, suffixes, thread, is_from_private_folder=write.path not in roots
            )
        for path in (root + suffix for suffix in suffixes for root in roots):
            if not (is_cache(path) or journal.touch_new_file(path, thread)):
                journal.record_before_change(path, thread)

    def _check_deletion(self, paths: list[str], thread: int) -> None:
        """Raise WriteBlocked if removing the paths would lose an older file, and the grant forbids deleting."""
        for path in () if self.permissions.delete else paths:
            if not (is_cache(path) or self._origins.is_safe_to_remove(path, thread)):
                self.record_refusal(Refusal("delete", path, "delete"))
                raise WriteBlocked
