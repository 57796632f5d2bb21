"""Writes a backup: a gzipped tar of a label, a copy of the store, and the home's files."""

import gzip
import json
import os
import stat
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from remit.home import Home
from remit.model.limits import MIB, NOTES_BYTES
from remit.runfiles import layout
from remit.runfiles.mirrors import find_mirror_of_run, lock_mirror

LABEL = "remit-backup.json"
"""The archive's first member, which gives the backup's format and time."""
FORMAT = 2
LONGEST_NAME = 768
"""The longest path in a backup, in bytes. With the home's own path before it, any system can still create it."""

_MAX_WARNINGS = 20


@dataclass
class BackupSummary:
    """How many files went into a backup, and how many were left out."""

    files: int = 0
    left_out: int = 0
    warnings: list[str] = field(default_factory=list)
    """Why each of the first few files was left out."""


def may_be_a_link(name: str) -> bool:
    """Whether a backup may have a symlink at this path. Only a task makes links, in its own notes."""
    return name.startswith("notes/") and name.count("/") >= 2


def write_backup(
    home: Home, store_copy: Path, files: Mapping[str, bytes], made_at: datetime, output: BinaryIO
) -> BackupSummary:
    """Write a backup of the home to `output`.

    `files` are the contents to store for the home's config and keys. `store_copy` is unlinked as soon as it is open, so
    that a kill leaves less behind.
    """
    label = json.dumps({"format": FORMAT, "made_at": made_at.isoformat()}).encode()
    with gzip.GzipFile("", "wb", 1, output) as stream:
        writer = _TarWriter(home, stream)
        writer.add_bytes(LABEL, label, made_at)
        descriptor = os.open(store_copy, os.O_RDONLY)
        store_copy.unlink()
        writer.add_path(layout.STORE, descriptor)
        for name, content in files.items():
            writer.add_bytes(name, content, made_at)
            writer.summary.files += 1
        for name in layout.DATA_FOLDERS:
            if name != layout.MIRRORS and (home.root / name).exists():
                writer.add_path(name, os.open(home.root / name, os.O_RDONLY | os.O_NONBLOCK))
        writer.add_mirrors(made_at)
        stream.write(bytes(2 * tarfile.BLOCKSIZE))
    return writer.summary


class _TarWriter:
    """Writes the home's files to a tar stream.

    Runs may be changing the files. So each is opened from its folder's descriptor, and no symlink is followed.
    """

    def __init__(self, home: Home, stream: gzip.GzipFile) -> None:
        self._home = home
        self._needed_mirrors: set[str] = set()
        self._stream = stream
        self.summary = BackupSummary()

    def _write_header(
        self, name: str, kind: bytes, mode: int, changed_at: float, size: int = 0, target: str = ""
    ) -> None:
        member = tarfile.TarInfo(name)
        member.type, member.mode, member.mtime, member.size, member.linkname = kind, mode, int(changed_at), size, target
        self._stream.write(member.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape"))

    def add_bytes(self, name: str, content: bytes, changed_at: datetime) -> None:
        self._write_header(name, tarfile.REGTYPE, 0o600, changed_at.timestamp(), len(content))
        self._stream.write(content + bytes(-len(content) % tarfile.BLOCKSIZE))

    def add_path(self, name: str, descriptor: int) -> None:
        """Add the open file, or the open folder and everything in it, and close the descriptor."""
        try:
            status = os.fstat(descriptor)
            if stat.S_ISDIR(status.st_mode):
                self._write_header(name, tarfile.DIRTYPE, 0o700, status.st_mtime)
                if (parts := name.split("/"))[0] == "runs" and len(parts) == 3:
                    self._needed_mirrors.update(filter(None, [find_mirror_of_run(self._home, parts[2])]))
                with os.scandir(descriptor) as entries:
                    for entry in entries:
                        self._add_entry(f"{name}/{entry.name}", entry, descriptor)
            elif name.startswith("notes/") and status.st_size > NOTES_BYTES:
                self._leave_out(name, "It is larger than a task's notes may be")
            elif stat.S_ISREG(status.st_mode):
                self._write_header(name, tarfile.REGTYPE, status.st_mode & 0o777, status.st_mtime, status.st_size)
                self._copy_content(descriptor, status.st_size)
        finally:
            os.close(descriptor)

    def add_mirrors(self, now: datetime) -> None:
        """Add the mirrors that the branches added so far borrow objects from."""
        if names := sorted(name for name in self._needed_mirrors if (self._home.mirrors / name).is_dir()):
            self._write_header(layout.MIRRORS, tarfile.DIRTYPE, 0o700, now.timestamp())
        for name in names:
            with lock_mirror(self._home, name) as folder:
                self.add_path(f"{layout.MIRRORS}/{name}", os.open(folder, os.O_RDONLY))

    def _add_entry(self, name: str, entry: os.DirEntry[str], folder: int) -> None:
        if len(os.fsencode(name)) > LONGEST_NAME or name.count("/") > 64:
            return self._leave_out(name, "Its path is too long")
        try:
            if entry.is_symlink() and may_be_a_link(name):
                target_or_descriptor: str | int = os.readlink(entry.name, dir_fd=folder)
            elif entry.is_dir(follow_symlinks=False) or entry.is_file(follow_symlinks=False):
                target_or_descriptor = os.open(entry.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            else:
                return self._leave_out(name, "It is not a file or a folder")
        except FileNotFoundError:
            return None
        except OSError as error:
            return self._leave_out(name, error.strerror or "")
        if isinstance(target_or_descriptor, str):
            return self._write_header(name, tarfile.SYMTYPE, 0o777, 0, 0, target_or_descriptor)
        return self.add_path(name, target_or_descriptor)

    def _copy_content(self, descriptor: int, size: int) -> None:
        """Write exactly `size` bytes, as the header says, even if the file has grown or shrunk since."""
        remaining = size
        while remaining:
            remaining -= self._stream.write(os.read(descriptor, min(remaining, MIB)) or bytes(min(remaining, MIB)))
        self._stream.write(bytes(-size % tarfile.BLOCKSIZE))
        self.summary.files += 1

    def _leave_out(self, name: str, why: str) -> None:
        self.summary.left_out += 1
        if self.summary.left_out <= _MAX_WARNINGS:
            self.summary.warnings.append(f"{name[:200]!a} was left out. {why}.")
