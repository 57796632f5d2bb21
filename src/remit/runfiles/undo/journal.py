"""Each path that an agent changes: as it was just before, and as the agent left it.

Both are taken close to the change, so that what its owner does in the same folder is not counted as the run's.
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
from remit.model.text.storable import storable
from remit.runfiles.disk_space import Allowance
from remit.runfiles.durable import append_whole
from remit.runfiles.folders import make_run_folder
from remit.runfiles.undo.filestate import FileState, is_hashed, is_open_for_writing, is_still, state_of

SHOWN_FILE_BYTES = 512 * KIB
OVERFLOW = f"It touched more than {UNDO_PATHS:,} paths. The rest were not kept, and undo removes no file."
NO_ROOM = "Remit's disk was too full to keep what some files held."

_UNRECORDED = "Remit's disk was full, so not every change was recorded."
_RETRY_SECONDS = 0.1
_SHOWN_BYTES = 16 * MIB
_HASHED_BYTES = 4 * GIB
_QUIET_SECONDS = 0.05
_QUIET_SECONDS_IF_NEW = 1.0
"""Many a new file is gone by then, and nobody else has had time to edit it."""
_BUSY_THREAD_SECONDS = 2.0
_SETTLING_SECONDS = 0.05


Stamp = tuple[int, ...]
_ABSENT = FileState()


@dataclass
class JournalEntry:
    before: FileState
    after: FileState | None = None
    """None while the run may still be at work on it."""


@dataclass
class Record:
    folder: Path
    entries: dict[str, JournalEntry]
    gaps: list[str]

    def changed(self) -> dict[str, JournalEntry]:
        return {path: entry for path, entry in sorted(self.entries.items()) if entry.before != entry.after}

    def old_content(self, state: FileState) -> Path:
        return self.folder / state.content

    def can_restore(self, state: FileState) -> bool:
        return is_hashed(state) and self.old_content(state).exists() if state.kind == "file" else state.kind != "other"


def read_record(folder: str) -> Record:
    record = Record(Path(folder), {}, [])
    with suppress(FileNotFoundError), (record.folder / "journal.jsonl").open("rb") as lines:
        for line in (json.loads(each) for each in lines if each.endswith(b"\n")):
            if "gap" in line:
                record.gaps.append(line["gap"])
            else:
                record.entries[line["path"]] = JournalEntry(
                    FileState(*line["before"]), line["after"] and FileState(*line["after"])
                )
    return record


class Journal:
    """Written as it goes, so that a run which is cut off can be undone too."""

    def __init__(self, folder: str, mask: Callable[[str], str] = storable) -> None:
        self._mask = mask
        self.record = read_record(folder)
        """It goes on from the run's earlier attempts."""
        self.new_contents: dict[str, bytes] = {}
        """Of small files, for the diff. They may hold secrets, so they are never stored."""
        self._lock = threading.RLock()
        self._file: BinaryIO | None = None
        self._unwritten: deque[bytes] = deque()
        """Lines that wait for room. Their order is kept, so the file is always true as far as it goes."""
        self._retry_at = 0.0
        self._allowance = Allowance(folder)
        self._has_links = False
        self._unsettled: dict[str, tuple[float, int | None, Stamp]] = {}
        self._names: dict[tuple[int, ...], set[str]] = defaultdict(set)
        """By inode, since a change through one hard link is a change to all."""
        self._room_to_show, self._room_to_hash = _SHOWN_BYTES, _HASHED_BYTES
        self._room = UNDO_BYTES - sum(
            each.before.size for each in self.record.entries.values() if is_hashed(each.before)
        )
        for path, entry in self.record.changed().items():
            with suppress(OSError):
                if entry.after and is_still(path, entry.after):
                    self._look_at(path)

    def made(self) -> list[str]:
        """The files that it has added. If it has removed one, any of them may be that one, moved."""
        entries = self.record.changed()
        has_moved = any(entry.after == FileState() for entry in entries.values())
        return [] if has_moved else [path for path, entry in entries.items() if entry.before == FileState()]

    def keep(self, path: str, thread: int | None = None) -> None:
        with self._lock:
            is_known = path in self.record.entries
            if not is_known and len(self.record.entries) >= UNDO_PATHS:
                return self.note_gap(OVERFLOW)
            if not is_known and self._mask(path) != storable(path):
                return self.note_gap("A file's name held a secret, so its change was not kept.")
            try:
                stamp = _stamp(path)
                names = self._names[stamp[:2]] if stamp else set()
                others = [each for each in names if each != path and _stamp(each) == stamp]
                for name in (*others, path):
                    if not (is_known or stamp):
                        self._write(name, JournalEntry(_ABSENT))
                    elif name not in self._unsettled:
                        self._begin(name, others)
                    self._unsettled[name] = (time.monotonic(), thread, stamp)
                names.add(path)
            except OSError as error:
                self.note_gap(f"Not every change could be kept: {error.strerror or 'a path moved meanwhile'}.")

    def is_in_hand(self, path: str, thread: int) -> bool:
        """Whether the run is still at work on a file that it made, which then needs no `keep`. It is far cheaper."""
        with self._lock:
            if path not in self._unsettled or self.record.entries[path].before is not _ABSENT or self._has_links:
                return False
            self._unsettled[path] = (time.monotonic(), thread, self._unsettled[path][2])
            return True

    def note_hard_link(self) -> None:
        self._has_links = True

    def settle(self, *, everything: bool) -> None:
        """Note how the run has left the paths that it is done with: all of them, when none of its processes is left."""
        began, entries = time.monotonic(), self.record.entries
        for path, (touched_at, _, _) in self._unsettled.copy().items():
            if not everything and began - touched_at < _QUIET_SECONDS_IF_NEW and entries[path].before is _ABSENT:
                continue
            if not everything and time.monotonic() > began + _SETTLING_SECONDS:
                return
            with self._lock:
                try:
                    if everything or self._is_done_with(path):
                        self._end(path)
                except OSError:
                    continue

    def close(self) -> str | None:
        """Gives a further gap, if some of the record could not be written."""
        with self._lock:
            self._flush()
            if self._file:
                self._file.close()
            self._file = None
            return _UNRECORDED if self._unwritten else None

    def note_gap(self, why: str) -> None:
        with self._lock:
            if why not in self.record.gaps:
                self.record.gaps.append(why)
                self._append(json.dumps({"gap": why}))

    def _begin(self, path: str, other_names: list[str]) -> None:
        entry = self.record.entries.get(path)
        earlier = (self.record.entries[name].before for name in other_names)
        if not entry and (before := next((each for each in earlier if each.kind == "file"), None)):
            entry = JournalEntry(before)
        if entry and entry.after and entry.after != entry.before and not is_still(path, entry.after):
            self.note_gap("A file was edited by someone else between two of the run's changes. The first one stays.")
        if not entry or (entry.after and not is_still(path, entry.after)):
            entry = JournalEntry(self._copy(path))
        self._write(path, JournalEntry(entry.before))

    def _copy(self, path: str) -> FileState:
        chunks: list[bytes] = []
        state = state_of(path, chunks.append, min(UNDO_FILE_BYTES, self._room))
        if is_hashed(state) and not (copy := self.record.old_content(state)).exists():
            if self._allowance.take(state.size) and self._store(chunks, copy):
                self._room -= state.size
            else:
                self.note_gap(NO_ROOM)
        return state

    def _store(self, chunks: list[bytes], copy: Path) -> bool:
        draft = copy.with_name("draft")
        try:
            make_run_folder(self.record.folder, 0o700)
            with draft.open("wb") as file:
                file.writelines(chunks)
            draft.replace(copy)
        except OSError:
            with suppress(OSError):
                draft.unlink()
            return False
        return True

    def _end(self, path: str) -> None:
        self._write(path, JournalEntry(self.record.entries[path].before, self._look_at(path)))
        del self._unsettled[path]

    def _look_at(self, path: str) -> FileState:
        chunks: list[bytes] = []
        after = state_of(path, chunks.append, min(UNDO_FILE_BYTES, self._room_to_hash))
        self._room_to_hash -= after.size if is_hashed(after) else 0
        self._room_to_show += len(self.new_contents.pop(path, b""))
        if is_hashed(after) and after.size <= min(SHOWN_FILE_BYTES, self._room_to_show):
            self.new_contents[path] = b"".join(chunks)
            self._room_to_show -= after.size
        return after

    def _is_done_with(self, path: str) -> bool:
        touched_at, thread, stamp = self._unsettled[path]
        # A call that has been let through may not have been carried out yet.
        wait = _BUSY_THREAD_SECONDS if _stamp(path) == stamp and thread and _is_busy(thread) else _QUIET_SECONDS
        return time.monotonic() - touched_at > wait and not is_open_for_writing(path)

    def _write(self, path: str, entry: JournalEntry) -> None:
        before, after = _as_json(entry.before), _as_json(entry.after)
        self._append(f'{{"path": {json.dumps(path)}, "before": {before}, "after": {after}}}')
        self.record.entries[path] = entry

    def _append(self, line: str) -> None:
        self._unwritten.append(f"{line}\n".encode())
        if len(self._unwritten) == 1 or time.monotonic() >= self._retry_at:
            self._flush()

    def _flush(self) -> None:
        try:
            while self._unwritten:
                if not self._file:
                    make_run_folder(self.record.folder, 0o700)
                    self._file = (self.record.folder / "journal.jsonl").open("ab", buffering=0)
                append_whole(self._file, self._unwritten[0])
                self._unwritten.popleft()
        except OSError:
            self._retry_at = time.monotonic() + _RETRY_SECONDS


@lru_cache(maxsize=16)  # nearly all are the same two
def _as_json(state: FileState | None) -> str:
    return json.dumps(state)


def _stamp(path: str) -> Stamp:
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ()
    return status.st_dev, status.st_ino, status.st_ctime_ns, status.st_size


def _is_busy(thread: int) -> bool:
    """Only Linux's sandboxes name a thread."""
    try:
        return Path(f"/proc/{thread}/stat").read_bytes().rpartition(b") ")[2][:1] in (b"R", b"D")
    except OSError:
        return False
