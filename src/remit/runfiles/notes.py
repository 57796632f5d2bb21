"""A copy of a task's notes on disk. The run may be rearranging it, so no link in it is ever followed."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from remit.model.limits import NOTES_BYTES, NOTES_FILES
from remit.runfiles.folders import folder_at, open_in

LONGEST_PATH = 2_000
"""In bytes. With the way to the folder, it must fit in what the kernel takes."""
# Past the limits, so that what fits can still be chosen from notes that have outgrown them.
_MOST_ENTRIES, _MOST_BYTES = 2 * NOTES_FILES, 2 * NOTES_BYTES


class Note(NamedTuple):
    """A file, a folder or a link. The content of a link is where it leads."""

    mode: int
    modified: int = 0
    """A file's time, in nanoseconds."""
    bytes: int = 0
    digest: str = ""


FOLDER = Note(stat.S_IFDIR)


@dataclass
class Edits:
    """Since the copy was last known. All is by path within the folder."""

    written: dict[str, Note] = field(default_factory=dict)
    contents: dict[str, bytes] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)
    """Too large, unreadable or being written. Neither these nor what is in them count as gone."""

    def __bool__(self) -> bool:
        return bool(self.written or self.gone)


def lay_out(folder: str, notes: Iterable[tuple[str, Note, bytes]]) -> dict[str, Note]:
    """Make the folder, and give what it holds. Each folder comes before what is in it."""
    os.mkdir(folder, 0o700)
    known, links = {}, []
    for name, note, content in notes:
        known[name], path = note, f"{folder}/{name}"
        if note == FOLDER:
            os.mkdir(path)
        elif stat.S_ISLNK(note.mode):
            links.append((content, path))  # last, so that nothing is written through one
        else:
            with open(path, "xb") as file:
                file.write(content)
            os.chmod(path, stat.S_IMODE(note.mode))
            os.utime(path, ns=(note.modified, note.modified))
            known[name] = note._replace(modified=os.stat(path).st_mtime_ns)  # this disk may keep coarser times
    for target, path in links:
        os.symlink(target, os.fsencode(path))
    return known


def edits_in(folder: str, known: Mapping[str, Note], *, thorough: bool) -> Edits:
    """Unless it is `thorough`, a file with the same size, mode and time is not read."""
    root = os.path.join(os.path.realpath(os.path.dirname(folder)), os.path.basename(folder))
    changes, room = Edits(), _MOST_BYTES
    found = dict(islice(_walk(root, changes.unread), _MOST_ENTRIES))
    if len(found) == _MOST_ENTRIES:
        changes.unread.add("")
    for name, status in sorted(found.items(), key=lambda each: each[1].st_size):
        before = known.get(name)
        if before and not thorough and before[:3] == (_mode(status), status.st_mtime_ns, status.st_size):
            continue
        try:
            note, content = _read(f"{root}/{name}", status, min(room, NOTES_BYTES))
        except OSError:
            changes.unread.add(name)
            continue
        room -= len(content)
        if note != before:
            changes.written[name], changes.contents[name] = note, content
    changes.gone = [name for name in known if name not in found and changes.unread.isdisjoint(["", *above(name)])]
    return changes


def above(name: str) -> list[str]:
    """The folders that lead to it."""
    return [name[:place] for place, letter in enumerate(name) if letter == "/"]


def _walk(root: str, unread: set[str]) -> Iterator[tuple[str, os.stat_result]]:
    pending = [""] if os.path.lexists(root) else []
    while pending:
        inner = pending.pop()
        try:
            for leaf, status in _entries(f"{root}/{inner}"):
                if len(os.fsencode(name := os.path.join(inner, leaf))) > LONGEST_PATH:
                    unread.add(name)
                elif stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
                    pending += [name] if stat.S_ISDIR(status.st_mode) else []
                    yield name, status
        except OSError:
            unread.add(inner)


def _entries(path: str) -> Iterator[tuple[str, os.stat_result]]:
    with folder_at(path) as folder:
        listing = open_in(folder, ".", os.O_RDONLY)
    try:
        with os.scandir(listing) as entries:
            yield from ((entry.name, entry.stat(follow_symlinks=False)) for entry in entries)
    finally:
        os.close(listing)


def _read(path: str, listed: os.stat_result, most: int) -> tuple[Note, bytes]:
    if stat.S_ISDIR(listed.st_mode):
        return FOLDER, b""
    with folder_at(os.path.dirname(path)) as folder:
        if stat.S_ISLNK(listed.st_mode):
            target = os.readlink(os.fsencode(os.path.basename(path)), dir_fd=folder)
            return Note(stat.S_IFLNK, 0, len(target), hashlib.sha256(target).hexdigest()), target
        with open(os.path.basename(path), "rb", opener=lambda name, flags: open_in(folder, name, flags)) as file:
            if not stat.S_ISREG((status := os.fstat(file.fileno())).st_mode) or status.st_size > most:
                raise OSError("It is not a file that fits.")
            content = file.read(status.st_size + 1)
            if len(content) != status.st_size or os.fstat(file.fileno()).st_mtime_ns != status.st_mtime_ns:
                raise OSError("It is being written.")
    return Note(
        _mode(status), _storable(status.st_mtime_ns), len(content), hashlib.sha256(content).hexdigest()
    ), content


def _mode(status: os.stat_result) -> int:
    return stat.S_IFMT(status.st_mode) | (status.st_mode & 0o777)


def _storable(time: int) -> int:
    """A run can date a file to any year."""
    return max(-(2**63), min(time, 2**63 - 1))


def merged(stored: Mapping[str, Note], known: Mapping[str, Note], changes: Edits) -> dict[str, Note]:
    """What is to be stored. The later of two writes to a file wins, and a write wins over a removal.

    It stays within the limits, or every later run would fail before it could remove anything. What grows least is
    taken first.
    """
    notes = dict(stored)
    for name in sorted(changes.gone, reverse=True):
        if name in notes and notes[name].digest == known[name].digest and not _within(notes, name):
            del notes[name]
    size = _size(notes.values())
    for name, note in sorted(
        changes.written.items(), key=lambda each: each[1].bytes - notes.get(each[0], FOLDER).bytes
    ):
        added = {each: FOLDER for each in above(name) if notes.get(each) != FOLDER} | {name: note}
        displaced = [*(each for each in added if each in notes), *(_within(notes, name) if note != FOLDER else ())]
        growth = _size(added.values()) - _size(notes[each] for each in displaced)
        if size + growth <= NOTES_BYTES and len(notes) + len(added) - len(displaced) <= NOTES_FILES:
            for each in displaced:
                del notes[each]
            notes |= added
            size += growth
    return notes


def _within(notes: Mapping[str, Note], name: str) -> list[str]:
    return [each for each in notes if each.startswith(f"{name}/")] if notes.get(name) == FOLDER else []


def _size(notes: Iterable[Note]) -> int:
    return sum(note.bytes for note in notes if stat.S_ISREG(note.mode))
