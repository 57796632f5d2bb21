"""The transcript: one JSON object a line, written as the attempt goes, and bounded in size."""

import codecs
import json
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Literal, get_args

from remit.model.limits import TRANSCRIPT_HEAD_BYTES, TRANSCRIPT_TAIL_BYTES
from remit.runfiles.disk_space import Use, room_in
from remit.runfiles.durable import append_whole
from remit.runfiles.folders import make_run_folder

Printed = Literal["output", "precheck", "verify"]
_LONGEST_LINE = TRANSCRIPT_HEAD_BYTES
PRINTED = get_args(Printed)
Kind = Printed | Literal["attempt", "prompt", "message", "tool_call", "tool_result", "tool_error", "note"]


@dataclass(frozen=True)
class TranscriptEntry:
    at: datetime
    kind: Kind
    text: str
    tool: str | None = None


class TranscriptWriter:
    """Writes the start at once, holds the latest entries after that, and adds those on closing.

    While the disk is full it holds entries in the same way. It never raises for that, so the job goes on.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        self._written = 0
        self._tail: deque[tuple[float, Kind, bytes, str | None]] = deque()
        self._tail_bytes = 0
        self._folder = Path(path).parent
        self._gap_bytes = 0
        """Left out since the last entry that was written."""
        self._is_short_of_room = False
        self.dropped_bytes = 0
        """Left out because the transcript is too long."""
        self.lost_bytes = 0
        """Left out because they could not be written."""
        self.has_entries = False
        """Other than the number of the attempt."""

    @cached_property
    def _decoder(self) -> codecs.IncrementalDecoder:
        return codecs.getincrementaldecoder("utf-8")("replace")

    def output(self, chunk: bytes, kind: Printed = "output") -> None:
        """Record what a process printed. A character may be split across chunks."""
        self._record(kind, chunk, None)

    def add(self, kind: Kind, text: str, tool: str | None = None) -> None:
        self._record(kind, text.encode(errors="replace"), tool)

    def close(self) -> None:
        self._write_held()
        if self._tail:
            self._is_short_of_room = True
            while self._tail:
                self._drop_oldest()
            self._write_held()
        if unfinished := self._decoder.decode(b"", final=True):
            self._write(time.time(), "output", unfinished.encode(), None)
        if self._file:
            with suppress(OSError):
                self._file.close()

    def _record(self, kind: Kind, data: bytes, tool: str | None) -> None:
        self.has_entries |= kind != "attempt"
        self._tail.append((time.time(), kind, data, tool))
        self._tail_bytes += _weight(data)
        if self._written < TRANSCRIPT_HEAD_BYTES:
            self._write_held()
        self._is_short_of_room = self._written < TRANSCRIPT_HEAD_BYTES
        while self._tail_bytes > TRANSCRIPT_TAIL_BYTES and len(self._tail) > 1:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        oldest = self._tail.popleft()[2]
        self._tail_bytes -= _weight(oldest)
        self._gap_bytes += len(oldest)
        if self._is_short_of_room:
            self.lost_bytes += len(oldest)
        else:
            self.dropped_bytes += len(oldest)

    def _write_held(self) -> None:
        """As far as the disk has room."""
        if self._gap_bytes:
            why = ", as Remit's disk was full" if self._is_short_of_room else ""
            # Only along with what follows it, or each entry that is dropped could get a note.
            if self._tail and not self._has_room(2 * len(self._tail[0][2])):
                return
            if not self._write(
                time.time(), "note", f"{self._gap_bytes:,} bytes are left out here{why}.".encode(), None
            ):
                return
            self._gap_bytes = 0
        while self._tail and self._write(*self._tail[0]):
            self._tail_bytes -= _weight(self._tail.popleft()[2])

    def _has_room(self, size: int) -> bool:
        return room_in(self._folder).fits(Use(size))

    def _write(self, at: float, kind: Kind, data: bytes, tool: str | None) -> bool:
        """False if it cannot be written, which leaves the file as it was."""
        state = self._decoder.getstate()
        text = self._decoder.decode(data) if kind in PRINTED else data.decode()
        entry = {"at": round(at, 3), "kind": kind, "text": text} | ({"tool": tool} if tool else {})
        line = json.dumps(entry, ensure_ascii=False).encode(errors="replace") + b"\n"
        with suppress(OSError):
            if self._file is None:
                make_run_folder(os.path.dirname(self._path))
                self._file = open(self._path, "a+b", buffering=0)  # noqa: SIM115
                _drop_unfinished_line(self._file)
            if self._has_room(len(line)):
                append_whole(self._file, line)
                self._written += len(line)
                return True
        self._decoder.setstate(state)
        return False


def _drop_unfinished_line(file: BinaryIO) -> None:
    """An attempt that was killed may have left half of one."""
    if end := file.tell():
        file.truncate(_end_of_lines(file, end))


def whole_length(path: str) -> int:
    """Without half a line at its end."""
    with open(path, "rb") as file:
        return _end_of_lines(file, file.seek(0, os.SEEK_END))


def _end_of_lines(file: BinaryIO, end: int) -> int:
    file.seek(start := max(0, end - _LONGEST_LINE))
    return start + file.read().rfind(b"\n") + 1


def _weight(data: bytes) -> int:
    # An entry costs memory of its own, or a stream of single bytes would escape the bound.
    return len(data) + 64


class TranscriptReader:
    """Each call to `read` gives the whole entries written since the last."""

    def __init__(self, path: str, position: int = 0) -> None:
        self._path = Path(path)
        self.position = position
        """The byte after the last entry given. From one in the middle of a line, reading starts at the next line."""
        self.entry_at = position
        """The byte at which the last entry given began."""

    def read(self, most_bytes: int | None = None) -> Iterator[TranscriptEntry]:
        """It stops after the entry that takes it to `most_bytes`, so each call gets somewhere."""
        if not self.has_more:
            return
        with self._open() as file:
            file.seek(max(0, self.position - 1))
            if self.position and not file.readline().endswith(b"\n"):
                return
            start = self.position = file.tell()
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self.entry_at, self.position = self.position, self.position + len(line)
                entry = json.loads(line)
                yield TranscriptEntry(
                    datetime.fromtimestamp(entry["at"], UTC), entry["kind"], entry["text"], entry.get("tool")
                )
                if most_bytes is not None and self.position - start >= most_bytes:
                    return

    @property
    def has_more(self) -> bool:
        """Whether anything has been written past its position, if only half a line."""
        return self.size > self.position

    @property
    def size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def _open(self) -> BinaryIO:
        return self._path.open("rb")


def output_of(transcript: str, summary: str | None) -> str:
    return output_in(TranscriptReader(transcript), summary)


def output_in(reader: TranscriptReader, summary: str | None, enough: int | None = None) -> str:
    """What its command printed in its last attempt, as far as the transcript keeps that; or an agent's summary.

    `enough` is for a reader that stands at the last attempt. It stops once it has more characters than that.
    """
    printed: list[str] = []
    length = 0
    for entry in reader.read():
        if entry.kind == "attempt":
            printed, length = [], 0
        elif entry.kind == "output":
            printed.append(entry.text)
            if enough and (length := length + len(entry.text)) > enough:
                break
    return "".join(printed) or summary or ""
