"""Reads the files whose contents go into a definition, such as a `prompt_file`, and records them for finding drift."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from remit.fd_path import path_of_descriptor
from remit.manifest.paths import PathResolver
from remit.model.errors import BadInput

FileVersions = dict[str, str | list[str]]
"""The SHA-256 of each file and the sorted names in each folder, by full path with no link followed."""


class PinnedFileReader:
    """Reads files and folders for one person, within their bounds. Every method raises BadInput for a fault.

    A relative path starts from `folder`. Each file is read once, so all the tasks that name it get the same contents.
    Without `is_allowed` nothing is read: the keys then come from a caller who may have no access to this machine.
    """

    def __init__(self, folder: Path, paths: PathResolver, *, is_allowed: bool) -> None:
        self._folder, self._paths, self._is_allowed = folder, paths, is_allowed
        self._contents: dict[str, tuple[bytes, str]] = {}
        self._versions: FileVersions = {}

    def locate(self, written: str) -> str:
        """Return the real path of a file or folder that may be read. It need not exist."""
        if not self._is_allowed:
            raise BadInput("files are read only by a command on Remit's own machine. Give the text itself.")
        return self._paths.resolve_source(written, self._folder)

    def read(self, written: str, limit: int) -> bytes:
        """Return the contents of a regular file of at most `limit` bytes."""
        path = self.locate(written)
        if path not in self._contents:
            with _explain_os_errors(path):
                content = self._read_regular_file(path, limit)
            self._contents[path] = content, hashlib.sha256(content).hexdigest()
        content, self._versions[self._join(written)] = self._contents[path]
        _check_size(path, content, limit)
        return content

    def list_folder(self, written: str) -> list[str]:
        """Return the sorted names in a folder."""
        with _explain_os_errors(path := self.locate(written)):
            names = self._versions[self._join(written)] = sorted(os.listdir(path))
        return list(names)

    def take_versions(self) -> FileVersions:
        """Return what has been read since the last call."""
        versions, self._versions = self._versions, {}
        return versions

    def _join(self, written: str) -> str:
        return str(self._folder / os.path.expanduser(written))

    def _read_regular_file(self, path: str, limit: int) -> bytes:
        mode = os.stat(path).st_mode
        if not stat.S_ISREG(mode):  # opening a pipe would wait for ever
            raise BadInput(f"{path} is {'a folder' if stat.S_ISDIR(mode) else 'not an ordinary file'}.")
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
            self.locate(path_of_descriptor(file.fileno()))  # a link may have been put in its way meanwhile
            content = file.read(limit + 1) or b""
        _check_size(path, content, limit)
        return content


def _check_size(path: str, content: bytes, limit: int) -> None:
    if len(content) > limit:
        raise FileTooLarge(f"{path} is larger than the limit of {limit:,} bytes.")


class FileTooLarge(BadInput):
    """Raised for a file that is over the limit that it was read with."""


@contextmanager
def _explain_os_errors(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise BadInput(f"{path} does not exist.") from error
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from error
