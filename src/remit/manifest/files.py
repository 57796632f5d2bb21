"""Finds the manifest files under the paths that a person gives, and reads their bytes."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from remit.manifest.errors import FileFault
from remit.model.limits import MANIFEST_BYTES, MIB

_SUFFIXES = (".yaml", ".yml", ".json")
_MAX_FILES = 20_000


@dataclass
class FileListing:
    """The files that some paths stand for."""

    files: list[Path] = field(default_factory=list)
    named: set[Path] = field(default_factory=set)
    """The files that were given by name, and not only found in a folder."""
    folders: dict[Path, list[Path]] = field(default_factory=dict)
    """The files that were found under each folder that was given."""
    faults: list[FileFault] = field(default_factory=list)


def list_files(paths: Sequence[Path]) -> FileListing:
    """List the files in the order given and, within a folder, by name. A file that is reached twice counts once."""
    listing, seen = FileListing(), dict[str, Path]()
    for path in paths:
        if not os.path.isdir(path):
            listing.named.add(seen.setdefault(os.path.realpath(path), path))
            continue
        try:
            found = list(_walk_folder(path))
        except FileFault as fault:
            listing.faults.append(fault)
        else:
            listing.folders[path] = [seen.setdefault(os.path.realpath(file), file) for file in found]
    listing.files = list(seen.values())
    return listing


def _walk_folder(folder: Path) -> Iterator[Path]:
    def raise_fault(error: OSError) -> None:
        raise FileFault(error.filename, None, f"{error.strerror}.")

    count = 0
    for parent, folders, names in os.walk(folder, onerror=raise_fault):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for file in (Path(parent, name) for name in sorted(names) if is_manifest_candidate(Path(name))):
            if (count := count + 1) > _MAX_FILES:
                raise FileFault(folder, None, f"holds over {_MAX_FILES:,} YAML and JSON files. Name a narrower folder.")
            # A pipe would be waited on for ever. A broken link is kept, to be reported.
            if os.path.isfile(file) or not os.path.exists(file):
                yield file


def is_manifest_candidate(relative: Path) -> bool:
    """Whether a search of a folder would take the file that lies at this path within it."""
    return relative.suffix.lower() in _SUFFIXES and not any(part.startswith(".") for part in relative.parts)


def find_source_path(path: Path) -> Path | None:
    """Return the absolute path at which a manifest can be read again, or None for a stream such as standard input."""
    source = canonical_path(path) if ".." in path.parts else path.absolute()
    is_stream = str(source).startswith(("/dev/stdin", "/dev/fd/", "/proc/"))
    return source if os.path.isfile(path) and not is_stream else None


def canonical_path(path: Path | str) -> Path:
    """Return one spelling of a file's path, however its folder was reached, and whether or not the file exists."""
    return Path(os.path.realpath(Path(path).parent), Path(path).name)


def read_manifest_bytes(path: Path) -> bytes:
    """Read a manifest's bytes. Raises FileFault if it is unreadable or too large."""
    try:
        with path.open("rb") as file:
            content = file.read(MANIFEST_BYTES + 1)
    except OSError as error:
        raise FileFault(path, None, f"{error.strerror}.") from error
    if len(content) > MANIFEST_BYTES:
        raise FileFault(path, None, f"larger than the limit of {MANIFEST_BYTES // MIB} MiB. Split the manifest.")
    return content
