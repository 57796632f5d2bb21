"""Reads a backup, to its last byte, into an empty folder. Nothing in it can reach outside that."""

import gzip
import json
import os
import shutil
import tarfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, BinaryIO

from remit.model.errors import BadInput, Refused
from remit.model.limits import MIB
from remit.runfiles import layout
from remit.runfiles.backup.write import FORMAT, LABEL, LONGEST_NAME, may_be_a_link
from remit.runfiles.disk_space import amount, room_in

_GZIP, _SQLITE = b"\x1f\x8b", b"SQLite format 3\0"
_LABEL_BYTES = 4096
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError, ValueError, OverflowError, FileExistsError)


@dataclass(frozen=True)
class Unpacked:
    made_at: datetime
    is_whole: bool
    """Else it is only a store, such as the copy from before a migration."""


def unpack(file: Path, folder: Path) -> Unpacked:
    """Raises OSError if the folder cannot take it."""
    try:
        if file.exists() and not file.is_file():
            raise BadInput(f"{file} is not a file. Name one that `remit backup` made.")
        source = file.open("rb")
    except OSError as error:
        raise BadInput(f"{file} cannot be read: {error.strerror}.") from error
    with source:
        start, status = source.read(len(_SQLITE)), os.fstat(source.fileno())
        source.seek(0)
        if start == _SQLITE:
            _write(source, folder / layout.STORE, status.st_size, 0o600)
            return Unpacked(datetime.fromtimestamp(status.st_mtime, UTC), is_whole=False)
        if not start.startswith(_GZIP):
            raise _not_a_backup(file)
        try:
            return Unpacked(_extract(file, source, Path(os.path.realpath(folder))), is_whole=True)
        except _DAMAGE as error:
            raise damaged(file, str(error)) from error


def has_keys_in_clear(file: Path) -> bool:
    """Whether it is a backup from before they were sealed. It reads only the label."""
    with suppress(OSError, KeyError, TypeError, *_DAMAGE):
        if file.is_file():
            with tarfile.open(file, "r|gz") as archive:
                first = archive.next()
                label = archive.extractfile(first) if first and first.name == LABEL else None
                return label is not None and json.loads(label.read(_LABEL_BYTES))["format"] == 1
    return False


def damaged(file: Path, fault: str) -> BadInput:
    return BadInput(f"{file} is damaged ({fault}), so nothing was restored. Use another backup.", code="bad-backup")


def _not_a_backup(file: Path) -> BadInput:
    return BadInput(f"{file} is not a backup of Remit's. Name one that `remit backup` made.", code="bad-backup")


def _extract(file: Path, source: BinaryIO, folder: Path) -> datetime:
    with gzip.GzipFile(fileobj=source) as stream:
        with tarfile.open(fileobj=stream, mode="r|", encoding="utf-8") as archive:
            made_at = _read_label(file, archive)
            while member := archive.next():
                _place(archive, member, folder)
                archive.members.clear()  # type: ignore[attr-defined]  # or it would hold every one
        while stream.read(MIB):  # the checksum is at the very end
            pass
    if not (folder / layout.STORE).exists():
        raise ValueError("it holds no store")
    return made_at


def _read_label(file: Path, archive: tarfile.TarFile) -> datetime:
    try:
        first = archive.next()
        content = archive.extractfile(first) if first and first.name == LABEL and first.isfile() else None
        label = json.loads(content.read(_LABEL_BYTES) if content else b"")
        if label["format"] > FORMAT:
            raise Refused(f"{file} was made by a newer version of Remit. Upgrade Remit.", code="backup-too-new")
        return datetime.fromisoformat(label["made_at"]).astimezone(UTC)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise _not_a_backup(file) from None


def _place(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    name, parts = member.name, member.name.split("/")
    path = folder.joinpath(*parts)
    if parts[0] in layout.FOLDERS:
        is_known = member.isdir() or (member.isfile() and len(parts) > 1) or (member.issym() and may_be_a_link(name))
    else:
        is_known = member.isfile() and name in (layout.STORE, layout.SEALED, *layout.FILES)
    if not is_known or {"", ".", ".."} & set(parts) or len(os.fsencode(name)) > LONGEST_NAME:
        raise ValueError(f"{name[:200]!a} has no place in a backup")
    if os.path.realpath(path.parent) != str(path.parent) or not path.parent.is_dir():
        raise ValueError(f"{name[:200]!a} is not in a folder of the backup")
    if member.isdir():
        path.mkdir(mode=0o700)
    elif member.issym():
        os.symlink(member.linkname, path)
    elif content := archive.extractfile(member):
        _write(content, path, member.size, 0o600 | (member.mode & 0o777 if len(parts) > 1 else 0))
        os.utime(path, (member.mtime, member.mtime))


def _write(content: IO[bytes], path: Path, size: int, mode: int) -> None:
    if (room := room_in(path.parent)).total and size > room.free:
        raise OSError(0, f"{path.name} alone takes {amount(size)}, and {amount(room.free)} is free")
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as target:
        shutil.copyfileobj(content, target)
