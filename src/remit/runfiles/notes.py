"""Copies a task's notes between a shared store and a folder on disk.

The notes are the files that a task keeps from one run to the next. `write_notes` makes an attempt's copy,
`scan_changes` finds what the run has changed in it, and `merge_changes` works out what to store. The run may be
rearranging the copy at any time, so no symlink in it is ever followed.
"""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from remit.model.limits import NOTES_BYTES, NOTES_FILES
from remit.runfiles.folders import open_folder_nofollow, open_nofollow

LONGEST_PATH = 2_000
"""The longest path within the notes, in bytes. With the folder's own path, it must fit the kernel's limit."""
# A scan reads past the limits, so that what fits can still be chosen from notes that have outgrown them.
_MAX_SCANNED_ENTRIES, _MAX_SCANNED_BYTES = 2 * NOTES_FILES, 2 * NOTES_BYTES


class NotesEntry(NamedTuple):
    """The metadata of a file, a folder or a symlink in a task's notes. The content of a symlink is its target."""

    mode: int
    modified: int = 0
    """A file's modification time, in nanoseconds."""
    bytes: int = 0
    digest: str = ""
    """The SHA-256 of the content. It is empty for a folder."""


FOLDER = NotesEntry(stat.S_IFDIR)


@dataclass
class NotesChanges:
    """What has changed in a copy of the notes since it was last known. Paths are relative to its folder."""

    written: dict[str, NotesEntry] = field(default_factory=dict)
    contents: dict[str, bytes] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)
    """Paths that were too large, unreadable or being written. Neither they nor what is in them count as gone."""

    def __bool__(self) -> bool:
        return bool(self.written or self.gone)


def write_notes(folder: str, notes: Iterable[tuple[str, NotesEntry, bytes]]) -> dict[str, NotesEntry]:
    """Create `folder` with these paths, entries and contents, and return the entries as they are on disk.

    In `notes`, each folder must come before what is in it.
    """
    os.mkdir(folder, 0o700)
    known, links = {}, []
    for name, entry, content in notes:
        known[name], path = entry, f"{folder}/{name}"
        if entry == FOLDER:
            os.mkdir(path)
        elif stat.S_ISLNK(entry.mode):
            links.append((content, path))  # last, so that nothing is written through one
        else:
            with open(path, "xb") as file:
                file.write(content)
            os.chmod(path, stat.S_IMODE(entry.mode))
            os.utime(path, ns=(entry.modified, entry.modified))
            known[name] = entry._replace(modified=os.stat(path).st_mtime_ns)  # this disk may keep coarser times
    for target, path in links:
        os.symlink(target, os.fsencode(path))
    return known


def copy_notes(source: str, folder: str) -> None:
    """Create `folder` as a copy of the notes in `source`, which need not exist."""
    found = scan_changes(source, {}, thorough=True)
    write_notes(folder, ((name, entry, found.contents[name]) for name, entry in sorted(found.written.items())))


def scan_changes(folder: str, known: Mapping[str, NotesEntry], *, thorough: bool) -> NotesChanges:
    """Compare `folder` with the `known` entries.

    Unless `thorough`, a file of the same size, mode and time is not read.
    """
    root = resolve_notes_folder(folder)
    changes, bytes_left = NotesChanges(), _MAX_SCANNED_BYTES
    found = dict(islice(walk_notes(root, changes.unread), _MAX_SCANNED_ENTRIES))
    if len(found) == _MAX_SCANNED_ENTRIES:
        changes.unread.add("")
    for name, status in sorted(found.items(), key=lambda item: item[1].st_size):
        before = known.get(name)
        if before and not thorough and before[:3] == (_mode_of(status), status.st_mtime_ns, status.st_size):
            continue
        try:
            entry, content = _read_entry(f"{root}/{name}", status, min(bytes_left, NOTES_BYTES))
        except OSError:
            changes.unread.add(name)
            continue
        bytes_left -= len(content)
        if entry != before:
            changes.written[name], changes.contents[name] = entry, content
    changes.gone = [
        name for name in known if name not in found and changes.unread.isdisjoint(["", *_parent_folders(name)])
    ]
    return changes


def resolve_notes_folder(folder: str) -> str:
    """Resolve the symlinks that lead to a folder of notes, but not one that a run has put in its place."""
    return os.path.join(os.path.realpath(os.path.dirname(folder)), os.path.basename(folder))


def _parent_folders(name: str) -> list[str]:
    """Return the folders that lead to a relative path, outermost first."""
    return [name[:index] for index, character in enumerate(name) if character == "/"]


def walk_notes(root: str, unread: set[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Yield every file, folder and symlink under `root`.

    Add to `unread` what cannot be listed or has too long a path.
    """
    pending = [""] if os.path.lexists(root) else []
    while pending:
        subfolder = pending.pop()
        try:
            for leaf, status in _list_folder(f"{root}/{subfolder}"):
                if len(os.fsencode(name := os.path.join(subfolder, leaf))) > LONGEST_PATH:
                    unread.add(name)
                elif stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
                    pending += [name] if stat.S_ISDIR(status.st_mode) else []
                    yield name, status
        except OSError:
            unread.add(subfolder)


def _list_folder(path: str) -> Iterator[tuple[str, os.stat_result]]:
    with open_folder_nofollow(path) as folder:
        listing = open_nofollow(folder, ".", os.O_RDONLY)
    try:
        with os.scandir(listing) as entries:
            yield from ((entry.name, entry.stat(follow_symlinks=False)) for entry in entries)
    finally:
        os.close(listing)


def _read_entry(path: str, listed_status: os.stat_result, max_bytes: int) -> tuple[NotesEntry, bytes]:
    """Return a path's entry and content. Raise OSError for a file that is too large or is being written."""
    if stat.S_ISDIR(listed_status.st_mode):
        return FOLDER, b""
    with open_folder_nofollow(os.path.dirname(path)) as folder:
        if stat.S_ISLNK(listed_status.st_mode):
            target = os.readlink(os.fsencode(os.path.basename(path)), dir_fd=folder)
            return NotesEntry(stat.S_IFLNK, 0, len(target), hashlib.sha256(target).hexdigest()), target
        with open(os.path.basename(path), "rb", opener=lambda name, flags: open_nofollow(folder, name, flags)) as file:
            if not stat.S_ISREG((status := os.fstat(file.fileno())).st_mode) or status.st_size > max_bytes:
                raise OSError("It is not a file that fits.")
            content = file.read(status.st_size + 1)
            if len(content) != status.st_size or os.fstat(file.fileno()).st_mtime_ns != status.st_mtime_ns:
                raise OSError("It is being written.")
    digest = hashlib.sha256(content).hexdigest()
    return NotesEntry(_mode_of(status), _clamp_time(status.st_mtime_ns), len(content), digest), content


def _mode_of(status: os.stat_result) -> int:
    return stat.S_IFMT(status.st_mode) | (status.st_mode & 0o777)


def _clamp_time(time: int) -> int:
    """Clamp a time to 64 bits, since a run can date a file to any year."""
    return max(-(2**63), min(time, 2**63 - 1))


def merge_changes(
    stored: Mapping[str, NotesEntry], known: Mapping[str, NotesEntry], changes: NotesChanges
) -> dict[str, NotesEntry]:
    """Return the entries to store, once `changes` to a copy of `known` are applied to what is `stored` by now.

    The later of two writes to a file wins, and a write wins over a removal.

    The result stays within the limits, or every later run would fail before it could remove anything. The writes that
    add least are taken first.
    """
    notes = dict(stored)
    for name in sorted(changes.gone, reverse=True):
        if name in notes and notes[name].digest == known[name].digest and not _paths_under(notes, name):
            del notes[name]
    size = _total_bytes(notes.values())
    for name, entry in sorted(
        changes.written.items(), key=lambda item: item[1].bytes - notes.get(item[0], FOLDER).bytes
    ):
        added = {path: FOLDER for path in _parent_folders(name) if notes.get(path) != FOLDER} | {name: entry}
        displaced = [
            *(path for path in added if path in notes),
            *(_paths_under(notes, name) if entry != FOLDER else ()),
        ]
        growth = _total_bytes(added.values()) - _total_bytes(notes[path] for path in displaced)
        if size + growth <= NOTES_BYTES and len(notes) + len(added) - len(displaced) <= NOTES_FILES:
            for path in displaced:
                del notes[path]
            notes |= added
            size += growth
    return notes


def _paths_under(notes: Mapping[str, NotesEntry], name: str) -> list[str]:
    return [path for path in notes if path.startswith(f"{name}/")] if notes.get(name) == FOLDER else []


def _total_bytes(notes: Iterable[NotesEntry]) -> int:
    return sum(entry.bytes for entry in notes if stat.S_ISREG(entry.mode))
