"""Unpacks a backup into an empty folder, checking it to its last byte. No entry in it can write outside that folder."""

import gzip
import json
import os
import shutil
import stat
import tarfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import IO, BinaryIO

from remit.model.errors import BadInput, Refused
from remit.model.limits import MIB
from remit.runfiles import layout
from remit.runfiles.backup.write import FORMAT, LABEL, LONGEST_NAME, may_be_a_link
from remit.runfiles.disk_space import format_bytes, measure_disk

_GZIP_MAGIC, _SQLITE_MAGIC = b"\x1f\x8b", b"SQLite format 3\0"
_LABEL_BYTES = 4096
_DAMAGE_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError, ValueError, OverflowError, FileExistsError)
"""The errors that reading a damaged archive can raise."""


@dataclass(frozen=True)
class UnpackedBackup:
    """What is known of a backup once it has been unpacked."""

    made_at: datetime
    is_whole: bool
    """False if the file was only a SQLite store, such as the copy made before a migration."""


def unpack_backup(file: Path, folder: Path) -> UnpackedBackup:
    """Unpack a backup, or copy a bare SQLite store, into `folder`.

    It raises BadInput if the file is neither or is damaged, Refused if a newer Remit made it, and OSError if the folder
    cannot take it.
    """
    try:
        if file.exists() and not file.is_file():
            raise BadInput(f"{file} is not a file. Name one that `remit backup` made.")
        source = file.open("rb")
    except OSError as error:
        raise BadInput(f"{file} cannot be read: {error.strerror}.") from error
    with source:
        magic, status = source.read(len(_SQLITE_MAGIC)), os.fstat(source.fileno())
        source.seek(0)
        if magic == _SQLITE_MAGIC:
            _write_file(source, folder / layout.STORE, status.st_size, 0o600)
            return UnpackedBackup(datetime.fromtimestamp(status.st_mtime, UTC), is_whole=False)
        if not magic.startswith(_GZIP_MAGIC):
            raise _not_a_backup_error(file)
        try:
            return UnpackedBackup(_extract(file, source, Path(os.path.realpath(folder))), is_whole=True)
        except _DAMAGE_ERRORS as error:
            raise damaged_backup_error(file, str(error)) from error


def has_keys_in_clear(file: Path) -> bool:
    """Whether the file is a backup of format 1, whose keys are not sealed. Only its label is read."""
    with suppress(OSError, KeyError, TypeError, *_DAMAGE_ERRORS):
        if file.is_file():
            with tarfile.open(file, "r|gz") as archive:
                first = archive.next()
                label = archive.extractfile(first) if first and first.name == LABEL else None
                return label is not None and json.loads(label.read(_LABEL_BYTES))["format"] == 1
    return False


def damaged_backup_error(file: Path, fault: str) -> BadInput:
    return BadInput(f"{file} is damaged ({fault}), so nothing was restored. Use another backup.", code="bad-backup")


def _not_a_backup_error(file: Path) -> BadInput:
    return BadInput(f"{file} is not a backup of Remit's. Name one that `remit backup` made.", code="bad-backup")


def _extract(file: Path, source: BinaryIO, folder: Path) -> datetime:
    """Extract the archive into `folder`, and return when the backup was made."""

    @lru_cache(256)  # nothing is removed meanwhile, so a folder stays one
    def is_folder(name: str) -> bool:
        """Whether a name leads to a folder below `folder`, by way of no symlink."""
        try:
            return not name or (is_folder(os.path.dirname(name)) and stat.S_ISDIR(os.lstat(f"{folder}/{name}").st_mode))
        except FileNotFoundError:
            return False

    with gzip.GzipFile(fileobj=source) as stream:
        with tarfile.open(fileobj=stream, mode="r|", encoding="utf-8") as archive:
            made_at = _read_label(file, archive)
            while member := archive.next():
                _extract_member(archive, member, folder, is_folder)
                archive.members.clear()  # type: ignore[attr-defined]  # or tarfile keeps them all in memory
        while stream.read(MIB):  # the checksum is at the very end
            pass
    if not (folder / layout.STORE).exists():
        raise ValueError("it holds no store")
    return made_at


def _read_label(file: Path, archive: tarfile.TarFile) -> datetime:
    """Check the label, which is the archive's first member, and return when the backup was made."""
    try:
        first = archive.next()
        content = archive.extractfile(first) if first and first.name == LABEL and first.isfile() else None
        label = json.loads(content.read(_LABEL_BYTES) if content else b"")
        if label["format"] > FORMAT:
            raise Refused(f"{file} was made by a newer version of Remit. Upgrade Remit.", code="backup-too-new")
        return datetime.fromisoformat(label["made_at"]).astimezone(UTC)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise _not_a_backup_error(file) from None


def _extract_member(
    archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path, is_folder: Callable[[str], bool]
) -> None:
    """Extract one member. Raise ValueError if it is not something that Remit puts in a backup."""
    name, parts = member.name, member.name.split("/")
    path = folder.joinpath(*parts)
    if parts[0] in layout.DATA_FOLDERS:
        is_expected = member.isdir() or (member.isfile() and len(parts) > 1) or (member.issym() and may_be_a_link(name))
    else:
        is_expected = member.isfile() and name in (layout.STORE, layout.SEALED_KEYS, *layout.CONFIG_AND_KEYS)
    if not is_expected or {"", ".", ".."} & set(parts) or len(os.fsencode(name)) > LONGEST_NAME:
        raise ValueError(f"{name[:200]!a} has no place in a backup")
    if not is_folder(os.path.dirname(name)):
        raise ValueError(f"{name[:200]!a} is not in a folder of the backup")
    if member.isdir():
        path.mkdir(mode=0o700)
    elif member.issym():
        os.symlink(member.linkname, path)
    elif content := archive.extractfile(member):
        _write_file(content, path, member.size, 0o600 | (member.mode & 0o777 if len(parts) > 1 else 0))
        os.utime(path, (member.mtime, member.mtime))


def _write_file(content: IO[bytes], path: Path, size: int, mode: int) -> None:
    if (space := measure_disk(path.parent)).total and size > space.free:
        raise OSError(0, f"{path.name} alone takes {format_bytes(size)}, and {format_bytes(space.free)} is free")
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as target:
        shutil.copyfileobj(content, target)
