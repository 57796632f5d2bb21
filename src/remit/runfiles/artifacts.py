"""Collects the files that a run produced as its artifacts, and checks stored ones against their hashes.

Each artifact is copied, hashed and has its secrets masked. Their number and size are limited, and no symlink that leads
out of the searched folder is followed.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, Literal, Protocol

from remit.model.errors import Refused
from remit.model.limits import ARTIFACT_BYTES, ARTIFACT_FILES, MIB
from remit.model.outcome import Artifact
from remit.model.secrets.masking import Mask, MaskedStream
from remit.runfiles.disk_space import CopyAllowance
from remit.runfiles.folders import make_run_folder, open_folder_nofollow, open_nofollow

_MAX_WARNINGS = 20
_OVER_SIZE_LIMIT = f"a run's artifacts may come to {ARTIFACT_BYTES // MIB} MiB"


class ArtifactCollector:
    """Copies one attempt's artifacts into `destination`, with a warning for each that is skipped or masked.

    `may_read` says whether the run's grant allows reading a path. Nothing else is copied, listed or named.
    """

    def __init__(self, destination: str, may_read: Callable[[str], bool], *, mask: Mask | None = None) -> None:
        self._mask = mask or Mask({})
        self._destination = destination
        self._may_read = may_read
        self._artifacts: dict[str, Artifact] = {}
        self._bytes_left = ARTIFACT_BYTES
        self._allowance = CopyAllowance(destination)
        self._private_folders: set[Path] = set()
        self._seen: set[Path] = set()
        self._skip_warnings: list[str] = []
        self._mask_warnings: list[str] = []

    @property
    def artifacts(self) -> tuple[Artifact, ...]:
        return tuple(self._artifacts.values())

    @property
    def warnings(self) -> tuple[str, ...]:
        return (
            *_limit_warnings(self._skip_warnings, "were not kept"),
            *_limit_warnings(self._mask_warnings, "had a secret masked"),
        )

    def collect_folder(self, folder: str, *, is_own: bool = False) -> None:
        """Collect everything in one of the run's private folders, which the caller removes afterwards.

        `is_own` is set on each artifact from it.
        """
        count_before = len(self._artifacts)
        self._private_folders.add(Path(folder))
        if os.access(folder, os.F_OK) and (names := os.listdir(folder)) and not os.path.islink(folder):
            self._collect_all(Path(folder), [Path(folder, name) for name in sorted(names)])
        for artifact in self.artifacts[count_before:]:
            self._artifacts[artifact.name] = replace(artifact, is_own=is_own)

    def collect_matches(self, root: Path, pattern: str) -> None:
        """Collect the files under `root` that match the glob `pattern`, or warn that there are none."""
        matches = root.glob(f"{pattern}/*" if pattern.endswith("**") else pattern)
        # Even the name of a file in a folder that the run may not read is none of its business.
        if not self._collect_all(root, (path for path in matches if self._is_visible_to_run(path))):
            self._skip_warnings.append(f"No file matched the artifact pattern {pattern}.")

    def _is_visible_to_run(self, path: Path) -> bool:
        return self._may_read(str(path.parent)) or (not path.is_symlink() and self._may_read(str(path)))

    def _collect_all(self, root: Path, paths: Iterable[Path]) -> bool:
        """Collect the files at or under `paths`, and return whether there were any."""
        found = False
        for path in self._walk_files(root, paths):
            found = True
            if path in self._seen:
                continue
            if len(self._seen) >= ARTIFACT_FILES:
                self._skip_warnings.insert(0, f"Only the first {ARTIFACT_FILES:,} files were taken as artifacts.")
                break
            self._seen.add(path)
            name = self._mask(os.fsencode(path.relative_to(root)).decode(errors="backslashreplace"))
            try:
                reason = self._collect_file(root, path, name)
            except OSError as error:
                reason = error.strerror
            if reason:
                self._skip_warnings.append(f"The artifact {name} was not kept: {reason}.")
        return found

    def _walk_files(self, root: Path, paths: Iterable[Path]) -> Iterator[Path]:
        """Yield the files at or under `paths`.

        A folder that cannot or may not be listed is yielded as if it were one.
        """
        for top in paths:
            pending = [top]
            while pending:
                path = pending.pop()
                try:
                    # Nothing is listed that the run could not have listed itself.
                    is_folder = stat.S_ISDIR(path.lstat().st_mode) and not self._reason_to_skip(root, path)
                    pending += sorted(path.iterdir(), reverse=True) if is_folder else []
                except OSError:
                    is_folder = False
                if not is_folder:
                    yield path

    def _reason_to_skip(self, root: Path, path: Path) -> str | None:
        """Return why `path` may not be collected, or None if it may."""
        real_path = Path(os.path.realpath(path))
        if not real_path.is_relative_to(root):
            return "it is a link that leads out"
        return None if self._may_read(str(real_path)) else "the grant does not allow reading it"

    def _collect_file(self, root: Path, path: Path, name: str) -> str | None:
        """Copy one file as the artifact `name`. Return why it was skipped, or None if it was copied."""
        real_path = Path(os.path.realpath(path))
        if reason := self._reason_to_skip(root, real_path):
            return reason
        name = f"workspace/{name}" if name in self._artifacts else name
        with _open_without_links(real_path) as source:
            status = os.fstat(source.fileno())
            if not stat.S_ISREG(status.st_mode):
                return "it is not an ordinary file"
            if status.st_size > self._bytes_left:
                return _OVER_SIZE_LIMIT
            if not self._allowance.try_take(status.st_size, is_moved=root in self._private_folders):
                return "Remit's disk has too little room"
            target, masked = Path(self._destination, name), self._mask.stream()
            try:
                artifact, is_binary = _copy_masked(source, status.st_size, target, name, masked)
            except OSError as error:
                if not isinstance(error, FileExistsError):
                    target.unlink(missing_ok=True)
                raise
        if masked.has_masked:
            if is_binary or artifact.bytes > self._bytes_left:
                target.unlink()
                return "it holds a secret, and masking would corrupt a binary file" if is_binary else _OVER_SIZE_LIMIT
            self._mask_warnings.append(f"The artifact {name} held a secret, which is masked in the copy that was kept.")
        self._artifacts[name] = artifact
        self._bytes_left -= artifact.bytes
        return None


def _limit_warnings(warnings: list[str], fate: str) -> list[str]:
    """Return the first few warnings, and then one that counts the rest."""
    more = len(warnings) - _MAX_WARNINGS
    return [*warnings[:_MAX_WARNINGS], *([f"{more} more files {fate}."] if more > 0 else [])]


def _open_without_links(real_path: Path) -> BinaryIO:
    with open_folder_nofollow(str(real_path.parent)) as folder:
        return open(real_path.name, "rb", opener=lambda name, flags: open_nofollow(folder, name, flags))


def _copy_masked(
    source: BinaryIO, max_bytes: int, target: Path, name: str, masked: MaskedStream
) -> tuple[Artifact, bool]:
    """Write a masked copy of `source` to `target`. Return its artifact, and whether it is binary."""
    make_run_folder(target.parent)
    digest, size, is_binary = hashlib.sha256(), 0, False
    with target.open("xb") as file:
        for chunk in _masked_chunks(source, max_bytes, masked):
            is_binary = is_binary or b"\0" in chunk
            digest.update(chunk)
            size += file.write(chunk)
        file.flush()
        os.fsync(file.fileno())
    return Artifact(name, size, digest.hexdigest()), is_binary


def _masked_chunks(source: BinaryIO, max_bytes: int, masked: MaskedStream) -> Iterator[bytes]:
    while chunk := source.read(min(MIB, max_bytes)):
        max_bytes -= len(chunk)
        yield masked.add(chunk)
    yield masked.end()


class ReadableFile(Protocol):
    """A stored file that can be opened for reading: a `Path`, or a file in a shared store."""

    @property
    def name(self) -> str: ...

    def open(self, mode: Literal["rb"]) -> BinaryIO: ...


def verified_artifact_path(folder: str, artifact: Artifact) -> Path:
    """Return the path of an artifact in `folder`, after checking it against the hash on its receipt."""
    check_hash(path := Path(folder, artifact.name), artifact, str(path))
    return path


def check_hash(stored: ReadableFile, artifact: Artifact, display_name: str) -> None:
    """Raise Refused unless `stored` can be read and has the artifact's hash. The error calls it `display_name`."""
    digest = hashlib.sha256()
    try:
        with stored.open("rb") as file:
            while chunk := file.read(MIB):
                digest.update(chunk)
    except OSError as error:
        raise Refused(f"{display_name} cannot be read: {error.strerror}.", code="artifact-damaged") from error
    if digest.hexdigest() != artifact.sha256:
        raise Refused(f"{display_name} no longer matches the hash on its receipt.", code="artifact-damaged")
