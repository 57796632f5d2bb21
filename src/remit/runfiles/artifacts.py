"""Keeping a run's artifacts: copied, hashed, bounded, and never through a link that leads out."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal, Protocol

from remit.model.errors import Refused
from remit.model.limits import ARTIFACT_BYTES, ARTIFACT_FILES, MIB
from remit.model.outcome import Artifact
from remit.model.secrets.masking import Mask, MaskedStream
from remit.runfiles.disk_space import Allowance
from remit.runfiles.folders import folder_at, make_run_folder, open_in

_MOST_WARNINGS = 20
_NO_ROOM = f"a run's artifacts may come to {ARTIFACT_BYTES // MIB} MiB"


class ArtifactKeeper:
    def __init__(self, destination: str, may_read: Callable[[str], bool], *, mask: Mask | None = None) -> None:
        self._mask = mask or Mask({})
        self._destination = destination
        self._may_read = may_read
        self._kept: dict[str, Artifact] = {}
        self._room = ARTIFACT_BYTES
        self._allowance = Allowance(destination)
        self._own_folders: set[Path] = set()
        self._seen: set[Path] = set()
        self._left_out: list[str] = []
        self._masked_files: list[str] = []

    @property
    def artifacts(self) -> tuple[Artifact, ...]:
        return tuple(self._kept.values())

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*_first(self._left_out, "were not kept"), *_first(self._masked_files, "had a secret masked"))

    def keep_folder(self, folder: str) -> None:
        """One of the run's own, which is removed afterwards."""
        self._own_folders.add(Path(folder))
        if os.access(folder, os.F_OK) and (names := os.listdir(folder)) and not os.path.islink(folder):
            self._keep_all(Path(folder), [Path(folder, name) for name in sorted(names)])

    def keep_matches(self, root: Path, pattern: str) -> None:
        matches = root.glob(f"{pattern}/*" if pattern.endswith("**") else pattern)
        # Even the name of a file in a folder that the run may not read is none of its business.
        if not self._keep_all(root, (each for each in matches if self._is_in_sight(each))):
            self._left_out.append(f"No file matched the artifact pattern {pattern}.")

    def _is_in_sight(self, path: Path) -> bool:
        return self._may_read(str(path.parent)) or (not path.is_symlink() and self._may_read(str(path)))

    def _keep_all(self, root: Path, paths: Iterable[Path]) -> bool:
        """Whether there was any file."""
        found = False
        for path in self._files(root, paths):
            found = True
            if path in self._seen:
                continue
            if len(self._seen) >= ARTIFACT_FILES:
                self._left_out.insert(0, f"Only the first {ARTIFACT_FILES:,} files were taken as artifacts.")
                break
            self._seen.add(path)
            name = self._mask(os.fsencode(path.relative_to(root)).decode(errors="backslashreplace"))
            try:
                objection = self._keep(root, path, name)
            except OSError as error:
                objection = error.strerror
            if objection:
                self._left_out.append(f"The artifact {name} was not kept: {objection}.")
        return found

    def _files(self, root: Path, paths: Iterable[Path]) -> Iterator[Path]:
        for top in paths:
            pending = [top]
            while pending:
                path = pending.pop()
                try:
                    # Nothing is listed that the run could not have listed itself.
                    is_folder = stat.S_ISDIR(path.lstat().st_mode) and not self._objection(root, path)
                    pending += sorted(path.iterdir(), reverse=True) if is_folder else []
                except OSError:
                    is_folder = False
                if not is_folder:
                    yield path

    def _objection(self, root: Path, path: Path) -> str | None:
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(root):
            return "it is a link that leads out"
        return None if self._may_read(str(real)) else "the grant does not allow reading it"

    def _keep(self, root: Path, path: Path, name: str) -> str | None:
        real = Path(os.path.realpath(path))
        if objection := self._objection(root, real):
            return objection
        name = f"workspace/{name}" if name in self._kept else name
        with _open_without_links(real) as source:
            status = os.fstat(source.fileno())
            if not stat.S_ISREG(status.st_mode):
                return "it is not an ordinary file"
            if status.st_size > self._room:
                return _NO_ROOM
            if not self._allowance.take(status.st_size, is_moved=root in self._own_folders):
                return "Remit's disk has too little room"
            target, masked = Path(self._destination, name), self._mask.stream()
            try:
                artifact, is_binary = _copy(source, status.st_size, target, name, masked)
            except OSError as error:
                if not isinstance(error, FileExistsError):
                    target.unlink(missing_ok=True)
                raise
        if masked.has_masked:
            if is_binary or artifact.bytes > self._room:
                target.unlink()
                return "it holds a secret, and masking would corrupt a binary file" if is_binary else _NO_ROOM
            self._masked_files.append(f"The artifact {name} held a secret, which is masked in the copy that was kept.")
        self._kept[name] = artifact
        self._room -= artifact.bytes
        return None


def _first(warnings: list[str], what: str) -> list[str]:
    more = len(warnings) - _MOST_WARNINGS
    return [*warnings[:_MOST_WARNINGS], *([f"{more} more files {what}."] if more > 0 else [])]


def _open_without_links(real: Path) -> BinaryIO:
    with folder_at(str(real.parent)) as folder:
        return open(real.name, "rb", opener=lambda name, flags: open_in(folder, name, flags))


def _copy(source: BinaryIO, most: int, target: Path, name: str, masked: MaskedStream) -> tuple[Artifact, bool]:
    """What was written, and whether it is binary."""
    make_run_folder(target.parent)
    digest, size, is_binary = hashlib.sha256(), 0, False
    with target.open("xb") as file:
        for chunk in _chunks(source, most, masked):
            is_binary = is_binary or b"\0" in chunk
            digest.update(chunk)
            size += file.write(chunk)
        file.flush()
        os.fsync(file.fileno())
    return Artifact(name, size, digest.hexdigest()), is_binary


def _chunks(source: BinaryIO, most: int, masked: MaskedStream) -> Iterator[bytes]:
    while chunk := source.read(min(MIB, most)):
        most -= len(chunk)
        yield masked.add(chunk)
    yield masked.end()


class Kept(Protocol):
    """A path, or what stands for one in a shared store."""

    @property
    def name(self) -> str: ...

    def open(self, mode: Literal["rb"]) -> BinaryIO: ...


def verified(folder: str, artifact: Artifact) -> Path:
    """The kept file, once it is known to be what the receipt says."""
    check_hash(path := Path(folder, artifact.name), artifact, str(path))
    return path


def check_hash(kept: Kept, artifact: Artifact, called: str) -> None:
    digest = hashlib.sha256()
    try:
        with kept.open("rb") as file:
            while chunk := file.read(MIB):
                digest.update(chunk)
    except OSError as error:
        raise Refused(f"{called} cannot be read: {error.strerror}.", code="artifact-damaged") from error
    if digest.hexdigest() != artifact.sha256:
        raise Refused(f"{called} no longer matches the hash on its receipt.", code="artifact-damaged")
