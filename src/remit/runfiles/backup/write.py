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
from remit.runfiles.mirrors import mirror_held, mirror_under

LABEL = "remit-backup.json"
FORMAT = 2
LONGEST_NAME = 768
"""In bytes. With the home's own path before it, any system can still make it."""

_NAMED = 20


@dataclass
class Packed:
    files: int = 0
    left_out: int = 0
    warnings: list[str] = field(default_factory=list)
    """For the first few that were left out."""


def may_be_a_link(name: str) -> bool:
    """Only a task makes links, in its own notes."""
    return name.startswith("notes/") and name.count("/") >= 2


def pack(home: Home, store_copy: Path, files: Mapping[str, bytes], made_at: datetime, output: BinaryIO) -> Packed:
    """`files` stand for the home's config and keys. It removes the store's copy, so that a kill leaves less behind."""
    label = json.dumps({"format": FORMAT, "made_at": made_at.isoformat()}).encode()
    with gzip.GzipFile("", "wb", 1, output) as stream:
        packer = _Packer(home, stream)
        packer.add_bytes(LABEL, label, made_at)
        descriptor = os.open(store_copy, os.O_RDONLY)
        store_copy.unlink()
        packer.add(layout.STORE, descriptor)
        for name, content in files.items():
            packer.add_bytes(name, content, made_at)
            packer.packed.files += 1
        for name in layout.FOLDERS:
            if name != layout.MIRRORS and (home.root / name).exists():
                packer.add(name, os.open(home.root / name, os.O_RDONLY | os.O_NONBLOCK))
        packer.add_mirrors(made_at)
        stream.write(bytes(2 * tarfile.BLOCKSIZE))
    return packer.packed


class _Packer:
    """Runs may be changing these files. So each is reached from its folder's descriptor, and no link is followed."""

    def __init__(self, home: Home, stream: gzip.GzipFile) -> None:
        self._home = home
        self._rested_on: set[str] = set()
        self._stream = stream
        self.packed = Packed()

    def header(self, name: str, kind: bytes, mode: int, changed_at: float, size: int = 0, target: str = "") -> None:
        member = tarfile.TarInfo(name)
        member.type, member.mode, member.mtime, member.size, member.linkname = kind, mode, int(changed_at), size, target
        self._stream.write(member.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape"))

    def add_bytes(self, name: str, content: bytes, changed_at: datetime) -> None:
        self.header(name, tarfile.REGTYPE, 0o600, changed_at.timestamp(), len(content))
        self._stream.write(content + bytes(-len(content) % tarfile.BLOCKSIZE))

    def add(self, name: str, descriptor: int) -> None:
        try:
            status = os.fstat(descriptor)
            if stat.S_ISDIR(status.st_mode):
                self.header(name, tarfile.DIRTYPE, 0o700, status.st_mtime)
                if (parts := name.split("/"))[0] == "runs" and len(parts) == 3:
                    self._rested_on.update(filter(None, [mirror_under(self._home, parts[2])]))
                with os.scandir(descriptor) as entries:
                    for entry in entries:
                        self._add_entry(f"{name}/{entry.name}", entry, descriptor)
            elif name.startswith("notes/") and status.st_size > NOTES_BYTES:
                self._leave_out(name, "It is larger than a task's notes may be")
            elif stat.S_ISREG(status.st_mode):
                self.header(name, tarfile.REGTYPE, status.st_mode & 0o777, status.st_mtime, status.st_size)
                self._copy(descriptor, status.st_size)
        finally:
            os.close(descriptor)

    def add_mirrors(self, now: datetime) -> None:
        """Only those that the branches in the backup rest on."""
        if names := sorted(name for name in self._rested_on if (self._home.mirrors / name).is_dir()):
            self.header(layout.MIRRORS, tarfile.DIRTYPE, 0o700, now.timestamp())
        for name in names:
            with mirror_held(self._home, name) as folder:
                self.add(f"{layout.MIRRORS}/{name}", os.open(folder, os.O_RDONLY))

    def _add_entry(self, name: str, entry: os.DirEntry[str], folder: int) -> None:
        if len(os.fsencode(name)) > LONGEST_NAME or name.count("/") > 64:
            return self._leave_out(name, "Its path is too long")
        try:
            if entry.is_symlink() and may_be_a_link(name):
                found: str | int = os.readlink(entry.name, dir_fd=folder)
            elif entry.is_dir(follow_symlinks=False) or entry.is_file(follow_symlinks=False):
                found = os.open(entry.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            else:
                return self._leave_out(name, "It is not a file or a folder")
        except FileNotFoundError:
            return None
        except OSError as error:
            return self._leave_out(name, error.strerror or "")
        return (
            self.header(name, tarfile.SYMTYPE, 0o777, 0, 0, found) if isinstance(found, str) else self.add(name, found)
        )

    def _copy(self, descriptor: int, size: int) -> None:
        """As many bytes as the header says, even if the file has grown or shrunk since."""
        left = size
        while left:
            left -= self._stream.write(os.read(descriptor, min(left, MIB)) or bytes(min(left, MIB)))
        self._stream.write(bytes(-size % tarfile.BLOCKSIZE))
        self.packed.files += 1

    def _leave_out(self, name: str, why: str) -> None:
        self.packed.left_out += 1
        if self.packed.left_out <= _NAMED:
            self.packed.warnings.append(f"{name[:200]!a} was left out. {why}.")
