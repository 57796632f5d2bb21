"""Content on its way into and out of a shared store, a little at a time. No transaction waits for the other end."""

import io
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, BinaryIO, Protocol

from remit.model.errors import Refused
from remit.model.limits import MIB
from remit.runfiles.transcript import TranscriptReader
from remit.store.files import CHUNK_BYTES, Chunk, File, Files, Kind, only_id

BATCH_BYTES = 4 * MIB
_BATCH_FILES = 500


class Filing(Protocol):
    """What files need of a transaction."""

    now: datetime

    @property
    def files(self) -> Files: ...


Begin = Callable[[], AbstractContextManager[Filing]]


class Upload:
    """It writes whenever it holds a batch. The rest is for `finish`, in a transaction of the caller's."""

    def __init__(self, writing: Begin) -> None:
        self._writing = writing
        self._files: list[File] = []
        self._chunks: list[Chunk] = []
        self._held = 0

    def add(self, file: File, content: BinaryIO | None = None) -> None:
        self._files.append(file)
        start = 0
        while content and start < file.bytes:
            if not (data := content.read(min(CHUNK_BYTES, file.bytes - start))):
                raise OSError(f"{file.name or file.kind} is shorter than it was")
            self._chunks.append(Chunk(file.id, start, data))
            start, self._held = start + len(data), self._held + len(data)
            if self._held >= BATCH_BYTES:
                self.flush()
        if len(self._files) >= _BATCH_FILES:
            self.flush()

    def flush(self) -> None:
        with self._writing() as tx:
            self.finish(tx)

    def finish(self, tx: Filing) -> None:
        tx.files.add(self._files, self._chunks, tx.now)
        self._files, self._chunks, self._held = [], [], 0


@dataclass(frozen=True)
class StoredFile:
    """It is read as a path is."""

    reading: Begin
    file: File

    @property
    def name(self) -> str:
        return self.file.name.rpartition("/")[2]

    def open(self, mode: str = "rb") -> BinaryIO:
        return io.BufferedReader(_Content(self.reading, self.file), min(4 * CHUNK_BYTES, self.file.bytes + 1))


class StoredTranscript(TranscriptReader):
    def __init__(self, reading: Begin, run_id: str) -> None:
        super().__init__("")
        self._reading = reading
        self._file = File(only_id(run_id, Kind.TRANSCRIPT), run_id, Kind.TRANSCRIPT)

    @property
    def size(self) -> int:
        with self._reading() as tx:
            self._file = tx.files.by_ids([self._file.id]).get(self._file.id) or self._file._replace(bytes=0)
        return self._file.bytes

    def skip_to_last_attempt(self) -> None:
        self.position = self._file.resumed_at if self.size else 0

    def _open(self) -> BinaryIO:
        return io.BufferedReader(_Content(self._reading, self._file), CHUNK_BYTES)


class _Content(io.RawIOBase):
    def __init__(self, reading: Begin, file: File) -> None:
        self._reading = reading
        self._file = file
        self._at = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._file.bytes)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        if (most := min(len(buffer), BATCH_BYTES, self._file.bytes - self._at)) <= 0:
            return 0
        with self._reading() as tx:
            data = tx.files.read(self._file.id, self._at, most)
        if not data:
            raise Refused(f"The run's {self._file.kind} was removed while it was being read.", code="not-kept")
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
