"""Records each path that an agent changes: as it was just before, and as the agent left it.

Both states are read close to the change, so that what the owner does in the same folder is not counted as the run's.
The run's undo folder holds `journal.jsonl`, and a copy of each file's old content, named by its hash.
"""

import json
import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from remit.model.limits import GIB, KIB, MIB, UNDO_BYTES, UNDO_FILE_BYTES, UNDO_PATHS
from remit.model.text.storable import make_storable
from remit.runfiles.disk_space import CopyAllowance
from remit.runfiles.durable import append_all_or_nothing
from remit.runfiles.folders import make_run_folder
from remit.runfiles.undo.filestate import FileState, is_hashed, is_in_state, is_open_for_writing, read_file_state

MAX_DIFF_FILE_BYTES = 512 * KIB
"""The largest file whose changes the receipt's diff shows."""
TOO_MANY_PATHS_GAP = f"It touched more than {UNDO_PATHS:,} paths. The rest were not kept, and undo removes no file."
DISK_FULL_GAP = "Remit's disk was too full to keep what some files held."

_UNWRITTEN_GAP = "Remit's disk was full, so not every change was recorded."
_RETRY_SECONDS = 0.1
_MAX_DIFF_BYTES = 16 * MIB
_MAX_HASHED_BYTES = 4 * GIB
_QUIET_SECONDS = 0.05
"""How long the run must have left a path alone before its final state is read."""
_QUIET_SECONDS_IF_NEW = 1.0
"""The wait for a new file. Many are gone again by then, and nobody else has had time to edit one."""
_BUSY_THREAD_SECONDS = 2.0
"""The wait while the thread that asked to change the path may not yet have done so."""
_MAX_WORK_SECONDS = 0.05
"""The longest that one call of `record_final_states` works while the run goes on."""

_FileStamp = tuple[int, ...]
"""A file's device, inode, ctime and size. It is empty if nothing is at the path."""
_ABSENT = FileState()


@dataclass
class JournalEntry:
    """One path's state before the run changed it, and after."""

    before: FileState
    after: FileState | None = None
    """The state that the run left. It is None while the run may still be changing the path."""


@dataclass
class UndoRecord:
    """The contents of a run's journal, from which its changes are listed and undone."""

    folder: Path
    entries: dict[str, JournalEntry]
    gaps: list[str]
    """Sentences that say why the record is incomplete."""

    def changed(self) -> dict[str, JournalEntry]:
        """Return the entries whose state differs or is not final, sorted by path."""
        return {path: entry for path, entry in sorted(self.entries.items()) if entry.before != entry.after}

    def old_content(self, state: FileState) -> Path:
        """Return the path of the saved copy of a file that had this state."""
        return self.folder / state.content

    def can_restore(self, state: FileState) -> bool:
        """Whether a path can be put back to `state`. For a file, that takes a saved copy."""
        return is_hashed(state) and self.old_content(state).exists() if state.kind == "file" else state.kind != "other"


def read_undo_record(folder: str) -> UndoRecord:
    """Read the journal in a run's undo folder. A path's last line wins, and a missing journal gives an empty record."""
    record = UndoRecord(Path(folder), {}, [])
    with suppress(FileNotFoundError), (record.folder / "journal.jsonl").open("rb") as lines:
        for line in (json.loads(raw) for raw in lines if raw.endswith(b"\n")):
            if "gap" in line:
                record.gaps.append(line["gap"])
            else:
                record.entries[line["path"]] = JournalEntry(
                    FileState(*line["before"]), line["after"] and FileState(*line["after"])
                )
    return record


class Journal:
    """Records a run's changes to files, and saves their old contents, so that they can be undone.

    Call `record_before_change` before each change, and `record_final_states` from time to time and at the end. The
    journal is written as the run goes, so a run that is cut off can be undone too. Any thread may call it.
    """

    def __init__(self, folder: str, mask: Callable[[str], str] = make_storable) -> None:
        self._mask = mask
        self.record = read_undo_record(folder)
        """Everything recorded so far, including by the run's earlier attempts."""
        self.new_contents: dict[str, bytes] = {}
        """The final contents of small files, for the diff. They may hold secrets, so they are never stored."""
        self._lock = threading.RLock()
        self._file: BinaryIO | None = None
        self._unwritten: deque[bytes] = deque()
        """Lines that wait for disk space. Their order is kept, so the file is always true as far as it goes."""
        self._retry_at = 0.0
        self._allowance = CopyAllowance(folder)
        self._has_hard_links = False
        self._in_progress: dict[str, tuple[float, int | None, _FileStamp]] = {}
        """The paths whose final state is still to be read, with when and by which thread each was last touched."""
        self._paths_by_inode: dict[tuple[int, ...], set[str]] = defaultdict(set)
        """The paths seen for each device and inode, since a change through one hard link is a change to all."""
        self._diff_bytes_left, self._hash_bytes_left = _MAX_DIFF_BYTES, _MAX_HASHED_BYTES
        self._copy_bytes_left = UNDO_BYTES - sum(
            entry.before.size for entry in self.record.entries.values() if is_hashed(entry.before)
        )
        for path, entry in self.record.changed().items():
            with suppress(OSError):
                if entry.after and is_in_state(path, entry.after):
                    self._read_final_state(path)

    def added_paths(self) -> list[str]:
        """Return the paths that the run has added.

        If it has also removed a path, return none, as any might be that one, moved.
        """
        entries = self.record.changed()
        has_moved = any(entry.after == FileState() for entry in entries.values())
        return [] if has_moved else [path for path, entry in entries.items() if entry.before == FileState()]

    def record_before_change(self, path: str, thread: int | None = None) -> None:
        """Save what is at `path`, which the run is about to change. What cannot be saved is recorded as a gap."""
        with self._lock:
            is_known = path in self.record.entries
            if not is_known and len(self.record.entries) >= UNDO_PATHS:
                return self.note_gap(TOO_MANY_PATHS_GAP)
            if not is_known and self._mask(path) != make_storable(path):
                return self.note_gap("A file's name held a secret, so its change was not kept.")
            try:
                stamp = _read_stamp(path)
                names = self._paths_by_inode[stamp[:2]] if stamp else set()
                hard_links = [name for name in names if name != path and _read_stamp(name) == stamp]
                for name in (*hard_links, path):
                    if not (is_known or stamp):
                        self._write_entry(name, JournalEntry(_ABSENT))
                    elif name not in self._in_progress:
                        self._begin_entry(name, hard_links)
                    self._in_progress[name] = (time.monotonic(), thread, stamp)
                names.add(path)
            except OSError as error:
                self.note_gap(f"Not every change could be kept: {error.strerror or 'a path moved meanwhile'}.")

    def touch_new_file(self, path: str, thread: int) -> bool:
        """Note another change to a file that the run created and is still changing, and return whether `path` is one.

        Such a file needs no `record_before_change`, and this is far cheaper.
        """
        with self._lock:
            if path not in self._in_progress or self.record.entries[path].before is not _ABSENT or self._has_hard_links:
                return False
            self._in_progress[path] = (time.monotonic(), thread, self._in_progress[path][2])
            return True

    def note_hard_link(self) -> None:
        """Note that the run has made a hard link, after which even a new path may name an old file."""
        self._has_hard_links = True

    def record_final_states(self, *, everything: bool) -> None:
        """Record how the run has left the paths that it is done with.

        Pass `everything` once none of its processes is left.
        """
        began, entries = time.monotonic(), self.record.entries
        for path, (touched_at, _, _) in self._in_progress.copy().items():
            if not everything and began - touched_at < _QUIET_SECONDS_IF_NEW and entries[path].before is _ABSENT:
                continue
            if not everything and time.monotonic() > began + _MAX_WORK_SECONDS:
                return
            with self._lock:
                try:
                    if everything or self._is_done_with(path):
                        self._finish_entry(path)
                except OSError:
                    continue

    def close(self) -> str | None:
        """Close the file. Return a further gap if some of the record could not be written."""
        with self._lock:
            self._flush()
            if self._file:
                self._file.close()
            self._file = None
            return _UNWRITTEN_GAP if self._unwritten else None

    def note_gap(self, why: str) -> None:
        """Record a reason that undo will be incomplete."""
        with self._lock:
            if why not in self.record.gaps:
                self.record.gaps.append(why)
                self._append_line(json.dumps({"gap": why}))

    def _begin_entry(self, path: str, hard_links: list[str]) -> None:
        """Record the state of `path` before a change.

        If the run has changed it before, the first state is kept, unless someone else has changed the path since.
        """
        entry = self.record.entries.get(path)
        earlier = (self.record.entries[name].before for name in hard_links)
        if not entry and (before := next((state for state in earlier if state.kind == "file"), None)):
            entry = JournalEntry(before)
        if entry and entry.after and entry.after != entry.before and not is_in_state(path, entry.after):
            self.note_gap("A file was edited by someone else between two of the run's changes. The first one stays.")
        if not entry or (entry.after and not is_in_state(path, entry.after)):
            entry = JournalEntry(self._save_old_content(path))
        self._write_entry(path, JournalEntry(entry.before))

    def _save_old_content(self, path: str) -> FileState:
        """Return the state of `path`, and save a copy of its content if the limits and the disk allow."""
        chunks: list[bytes] = []
        state = read_file_state(path, chunks.append, min(UNDO_FILE_BYTES, self._copy_bytes_left))
        if is_hashed(state) and not (copy := self.record.old_content(state)).exists():
            if self._allowance.try_take(state.size) and self._write_copy(chunks, copy):
                self._copy_bytes_left -= state.size
            else:
                self.note_gap(DISK_FULL_GAP)
        return state

    def _write_copy(self, chunks: list[bytes], copy: Path) -> bool:
        temp_file = copy.with_name("draft")
        try:
            make_run_folder(self.record.folder, 0o700)
            with temp_file.open("wb") as file:
                file.writelines(chunks)
            temp_file.replace(copy)
        except OSError:
            with suppress(OSError):
                temp_file.unlink()
            return False
        return True

    def _finish_entry(self, path: str) -> None:
        self._write_entry(path, JournalEntry(self.record.entries[path].before, self._read_final_state(path)))
        del self._in_progress[path]

    def _read_final_state(self, path: str) -> FileState:
        """Return the state of `path`, and keep its content for the diff if it is small."""
        chunks: list[bytes] = []
        after = read_file_state(path, chunks.append, min(UNDO_FILE_BYTES, self._hash_bytes_left))
        self._hash_bytes_left -= after.size if is_hashed(after) else 0
        self._diff_bytes_left += len(self.new_contents.pop(path, b""))
        if is_hashed(after) and after.size <= min(MAX_DIFF_FILE_BYTES, self._diff_bytes_left):
            self.new_contents[path] = b"".join(chunks)
            self._diff_bytes_left -= after.size
        return after

    def _is_done_with(self, path: str) -> bool:
        touched_at, thread, stamp = self._in_progress[path]
        # A system call that the sandbox has let through may not have been carried out yet.
        may_be_pending = _read_stamp(path) == stamp and thread and _is_thread_busy(thread)
        wait = _BUSY_THREAD_SECONDS if may_be_pending else _QUIET_SECONDS
        return time.monotonic() - touched_at > wait and not is_open_for_writing(path)

    def _write_entry(self, path: str, entry: JournalEntry) -> None:
        before, after = _as_json(entry.before), _as_json(entry.after)
        self._append_line(f'{{"path": {json.dumps(path)}, "before": {before}, "after": {after}}}')
        self.record.entries[path] = entry

    def _append_line(self, line: str) -> None:
        self._unwritten.append(f"{line}\n".encode())
        if len(self._unwritten) == 1 or time.monotonic() >= self._retry_at:
            self._flush()

    def _flush(self) -> None:
        try:
            while self._unwritten:
                if not self._file:
                    make_run_folder(self.record.folder, 0o700)
                    self._file = (self.record.folder / "journal.jsonl").open("ab", buffering=0)
                append_all_or_nothing(self._file, self._unwritten[0])
                self._unwritten.popleft()
        except OSError:
            self._retry_at = time.monotonic() + _RETRY_SECONDS


@lru_cache(maxsize=16)  # nearly all are the same two
def _as_json(state: FileState | None) -> str:
    return json.dumps(state)


def _read_stamp(path: str) -> _FileStamp:
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ()
    return status.st_dev, status.st_ino, status.st_ctime_ns, status.st_size


def _is_thread_busy(thread: int) -> bool:
    """Whether the thread is running or waiting for a disk. Only Linux's sandboxes name a thread."""
    try:
        return Path(f"/proc/{thread}/stat").read_bytes().rpartition(b") ")[2][:1] in (b"R", b"D")
    except OSError:
        return False
