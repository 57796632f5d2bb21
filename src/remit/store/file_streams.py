"""Streams files' content into and out of a shared store in batches.

Each batch has its own transaction, so that none stays open while the reader or writer is slow.
"""

import io
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, BinaryIO, Protocol

from remit.model.errors import Refused
from remit.model.limits import MIB
from remit.runfiles.transcript import TranscriptReader
from remit.store.files import CHUNK_BYTES, Chunk, FileKind, FileQueries, FileRecord, single_file_id

BATCH_BYTES = 4 * MIB
_BATCH_FILES = 500


class FileTransaction(Protocol):
    """The part of a transaction that stored files need."""

    now: datetime

    @property
    def files(self) -> FileQueries: ...


BeginTransaction = Callable[[], AbstractContextManager[FileTransaction]]


class BatchedUpload:
    """Writes files to the store, with a new transaction whenever it has buffered a batch."""

    def __init__(self, begin_write: BeginTransaction) -> None:
        self._begin_write = begin_write
        self._files: list[FileRecord] = []
        self._chunks: list[Chunk] = []
        self._buffered_bytes = 0

    def add(self, file: FileRecord, content: BinaryIO | None = None) -> None:
        """Buffer a file, and `file.bytes` of its content. Raises OSError if the content is shorter."""
        self._files.append(file)
        start = 0
        while content and start < file.bytes:
            if not (data := content.read(min(CHUNK_BYTES, file.bytes - start))):
                raise OSError(f"{file.name or file.kind} is shorter than it was")
            self._chunks.append(Chunk(file.id, start, data))
            start, self._buffered_bytes = start + len(data), self._buffered_bytes + len(data)
            if self._buffered_bytes >= BATCH_BYTES:
                self.flush()
        if len(self._files) >= _BATCH_FILES:
            self.flush()

    def flush(self) -> None:
        """Write what is buffered, in a transaction of its own."""
        with self._begin_write() as tx:
            self.finish(tx)

    def finish(self, tx: FileTransaction) -> None:
        """Write what is buffered, in the caller's transaction."""
        tx.files.add(self._files, self._chunks, tx.now)
        self._files, self._chunks, self._buffered_bytes = [], [], 0


@dataclass(frozen=True)
class StoredFile:
    """A file in the store, with the `name` and `open` of a `Path`."""

    begin_read: BeginTransaction
    file: FileRecord

    @property
    def name(self) -> str:
        return self.file.name.rpartition("/")[2]

    def open(self, mode: str = "rb") -> BinaryIO:
        return io.BufferedReader(
            _StoredFileReader(self.begin_read, self.file), min(4 * CHUNK_BYTES, self.file.bytes + 1)
        )


class StoredTranscript(TranscriptReader):
    """Reads a run's transcript from the store."""

    def __init__(self, begin_read: BeginTransaction, run_id: str) -> None:
        super().__init__("")
        self._begin_read = begin_read
        self._file = FileRecord(single_file_id(run_id, FileKind.TRANSCRIPT), run_id, FileKind.TRANSCRIPT)

    @property
    def size(self) -> int:
        with self._begin_read() as tx:
            self._file = tx.files.get_by_ids([self._file.id]).get(self._file.id) or self._file._replace(bytes=0)
        return self._file.bytes

    def skip_to_last_attempt(self) -> None:
        self.position = self._file.resumed_at if self.size else 0

    def _open(self) -> BinaryIO:
        return io.BufferedReader(_StoredFileReader(self._begin_read, self._file), CHUNK_BYTES)


class _StoredFileReader(io.RawIOBase):
    """A seekable raw stream over a stored file, which uses one short transaction for each read."""

    def __init__(self, begin_read: BeginTransaction, file: FileRecord) -> None:
        self._begin_read = begin_read
        self._file = file
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.bytes)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if (size := min(len(buffer), BATCH_BYTES, self._file.bytes - self._position)) <= 0:
            return 0
        with self._begin_read() as tx:
            data = tx.files.read(self._file.id, self._position, size)
        if not data:
            raise Refused(f"The run's {self._file.kind} was removed while it was being read.", code="not-kept")
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
