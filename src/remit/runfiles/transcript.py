"""Writes and reads a run's transcript: what its attempts printed, or an agent's messages and tool calls.

The file has one JSON object a line, and is written as the attempt goes. If an attempt produces too much, its start and
its end are kept, with a note of what is left out between them.
"""

import codecs
import json
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Literal, get_args

from remit.model.limits import MIB, TRANSCRIPT_HEAD_BYTES, TRANSCRIPT_TAIL_BYTES
from remit.runfiles.disk_space import DiskUsage, measure_disk
from remit.runfiles.durable import append_all_or_nothing
from remit.runfiles.folders import make_run_folder

OutputKind = Literal["output", "setup", "precheck", "verify"]
"""The kinds of entry that hold what a process printed: the task's command, or its setup, precheck or verify."""
OUTPUT_KINDS = get_args(OutputKind)
EntryKind = (
    OutputKind
    | Literal["attempt", "prompt", "message", "tool_call", "tool_output", "tool_result", "tool_error", "note"]
)
"""`tool_output` is what an agent's command has printed so far. The call's result takes its place."""
RESULT_KINDS = ("tool_result", "tool_error")
CONVERSATION_KINDS = ("prompt", "message", "tool_call", "tool_result", "tool_error")
"""The kinds of entry that hold what an agent was told, said and did."""

PAUSE_NOTE = (
    f"Live output has paused at {TRANSCRIPT_HEAD_BYTES // MIB} MiB. The run goes on, "
    f"and its last {TRANSCRIPT_TAIL_BYTES // MIB} MiB is added when it ends."
)
COMMAND_STOPPED = "[The command was stopped before it finished.]"
"""How the result of an agent's command ends if its attempt was stopped meanwhile."""

_LONGEST_LINE = TRANSCRIPT_HEAD_BYTES


@dataclass(frozen=True)
class TranscriptEntry:
    at: datetime
    kind: EntryKind
    text: str
    tool: str | None = None
    pauses: bool = False
    """Whether the entry reached the limit, so that nothing follows it until its attempt ends."""


class TranscriptWriter:
    """Appends one attempt's entries to a transcript, within a limit on their size.

    The first entries are written at once. After those it buffers the latest in memory, and writes them on `close`.
    While the disk is full it buffers in the same way. It never raises for that, so the job goes on.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        self._written_bytes = 0
        self._tail: deque[tuple[float, EntryKind, bytes, str | None]] = deque()
        self._tail_bytes = 0
        self._gap_bytes = 0
        """The bytes left out since the last entry that was written."""
        self._is_disk_full = False
        self.dropped_bytes = 0
        """The bytes left out because the transcript is too long."""
        self.lost_bytes = 0
        """The bytes left out because they could not be written."""
        self.has_entries = False
        """Whether anything has been added other than the number of the attempt."""

    @cached_property
    def _folder(self) -> Path:
        return Path(self._path).parent

    @cached_property
    def _decoder(self) -> codecs.IncrementalDecoder:
        return codecs.getincrementaldecoder("utf-8")("replace")

    def add_output(self, chunk: bytes, kind: OutputKind = "output") -> None:
        """Record what a process printed. A character may be split across chunks."""
        self._add_entry(kind, chunk, None)

    def add(self, kind: EntryKind, text: str, tool: str | None = None) -> None:
        self._add_entry(kind, text.encode(errors="replace"), tool)

    def add_tool_output(self, text: str, tool: str) -> int:
        """Write what a command has printed so far, if that can be done at once. Returns the bytes that it took.

        The caller limits these entries. They do not count here, where they would crowd out the conversation.
        """
        if self._tail or self._gap_bytes or self._written_bytes >= TRANSCRIPT_HEAD_BYTES:
            return 0
        line = _encode_line({"at": round(time.time(), 3), "kind": "tool_output", "text": text, "tool": tool})
        return len(line) if self._append(line) else 0

    def close(self) -> None:
        """Write the buffered entries. Those that the disk has no space for are counted as lost."""
        if not (self._tail or self._file or self._gap_bytes):
            return
        self._write_buffered()
        if self._tail:
            self._is_disk_full = True
            while self._tail:
                self._drop_oldest()
            self._write_buffered()
        if unfinished := self._decoder.decode(b"", final=True):
            self._write_entry(time.time(), "output", unfinished.encode(), None)
        if self._file:
            with suppress(OSError):
                self._file.close()

    def _add_entry(self, kind: EntryKind, data: bytes, tool: str | None) -> None:
        self.has_entries |= kind != "attempt"
        self._tail.append((time.time(), kind, data, tool))
        self._tail_bytes += _buffer_cost(data)
        if self._written_bytes < TRANSCRIPT_HEAD_BYTES:
            self._write_buffered()
        self._is_disk_full = self._written_bytes < TRANSCRIPT_HEAD_BYTES
        while self._tail_bytes > TRANSCRIPT_TAIL_BYTES and len(self._tail) > 1:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        oldest = self._tail.popleft()[2]
        self._tail_bytes -= _buffer_cost(oldest)
        self._gap_bytes += len(oldest)
        if self._is_disk_full:
            self.lost_bytes += len(oldest)
        else:
            self.dropped_bytes += len(oldest)

    def _write_buffered(self) -> None:
        """Write a note of any gap, and then the buffered entries, as far as the disk has space."""
        if self._gap_bytes:
            why = ", as Remit's disk was full" if self._is_disk_full else ""
            # The note is written only if the next entry fits too, or each dropped entry could get its own.
            if self._tail and not self._has_space(2 * len(self._tail[0][2])):
                return
            note = f"{self._gap_bytes:,} bytes are left out here{why}."
            if not self._write_entry(time.time(), "note", note.encode(), None):
                return
            self._gap_bytes = 0
        while self._tail and self._write_entry(*self._tail[0]):
            self._tail_bytes -= _buffer_cost(self._tail.popleft()[2])

    def _has_space(self, size: int) -> bool:
        return measure_disk(self._folder).has_space_for(DiskUsage(size))

    def _write_entry(self, at: float, kind: EntryKind, data: bytes, tool: str | None) -> bool:
        """Append one entry, or return False and leave the file as it was."""
        decoder_state = self._decoder.getstate()
        text = self._decoder.decode(data) if kind in OUTPUT_KINDS else data.decode()
        entry = {"at": round(at, 3), "kind": kind, "text": text} | ({"tool": tool} if tool else {})
        line = _encode_line(entry)
        if self._written_bytes < TRANSCRIPT_HEAD_BYTES <= self._written_bytes + len(line):
            line = _encode_line(entry | {"pauses": True})
        if not self._append(line):
            self._decoder.setstate(decoder_state)
            return False
        self._written_bytes += len(line)
        return True

    def _append(self, line: bytes) -> bool:
        with suppress(OSError):
            if self._file is None:
                make_run_folder(os.path.dirname(self._path))
                self._file = open(self._path, "a+b", buffering=0)  # noqa: SIM115
                _drop_unfinished_line(self._file)
            if self._has_space(len(line)):
                append_all_or_nothing(self._file, line)
                return True
        return False


def _encode_line(entry: Mapping[str, object]) -> bytes:
    return json.dumps(entry, ensure_ascii=False).encode(errors="replace") + b"\n"


def _drop_unfinished_line(file: BinaryIO) -> None:
    """Cut off the half line that a killed attempt may have left at the end of the file."""
    if end := file.tell():
        file.truncate(_end_of_last_line(file, end))


def size_of_whole_lines(path: str) -> int:
    """Return the transcript's size in bytes, without any unfinished line at its end."""
    with open(path, "rb") as file:
        return _end_of_last_line(file, file.seek(0, os.SEEK_END))


def _end_of_last_line(file: BinaryIO, end: int) -> int:
    file.seek(start := max(0, end - _LONGEST_LINE))
    return start + file.read().rfind(b"\n") + 1


def _buffer_cost(data: bytes) -> int:
    # An entry costs memory of its own, or a stream of single bytes would escape the bound.
    return len(data) + 64


class TranscriptReader:
    """Reads a transcript that may still be growing. Each `read` goes on from where the last one stopped."""

    def __init__(self, path: str, position: int = 0) -> None:
        self._path = Path(path)
        self.position = position
        """The offset after the last entry read. If it is in the middle of a line, reading starts at the next line."""
        self.entry_at = position
        """The offset at which the last entry read began."""

    def read(self, most_bytes: int | None = None) -> Iterator[TranscriptEntry]:
        """Yield the whole entries after `position`.

        It stops after the one that reaches `most_bytes`, so it always advances.
        """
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
                at = datetime.fromtimestamp(entry["at"], UTC)
                yield TranscriptEntry(at, entry["kind"], entry["text"], entry.get("tool"), "pauses" in entry)
                if most_bytes is not None and self.position - start >= most_bytes:
                    return

    @property
    def has_more(self) -> bool:
        """Whether anything has been written past `position`, if only half a line."""
        return self.size > self.position

    @property
    def size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def _open(self) -> BinaryIO:
        return self._path.open("rb")


def drop_replaced_output(entries: Iterable[TranscriptEntry]) -> Iterator[TranscriptEntry]:
    """Leave out what an agent's command printed as it ran, where its result follows. Any other is joined into one."""
    printed: list[TranscriptEntry] = []
    for entry in entries:
        if entry.kind == "tool_output":
            printed.append(entry)
            continue
        if entry.kind not in RESULT_KINDS:
            yield from _join(printed)
        printed.clear()
        yield entry
    yield from _join(printed)


def _join(entries: list[TranscriptEntry]) -> list[TranscriptEntry]:
    return [replace(entries[0], text="".join(entry.text for entry in entries))] if entries else []


def read_output_file(transcript: str, summary: str | None) -> str:
    """Return a run's output as `read_output` does, from the path of its transcript."""
    return read_output(TranscriptReader(transcript), summary)


def read_output(
    reader: TranscriptReader, summary: str | None, enough: int | None = None, kind: OutputKind = "output"
) -> str:
    """Return a run's output: what its command printed in its last attempt, or else `summary`, as for an agent.

    With `enough`, reading stops once there are more characters than that. Give it only if the reader is positioned at
    the last attempt.
    """
    printed: list[str] = []
    length = 0
    for entry in reader.read():
        if entry.kind == "attempt":
            printed, length = [], 0
        elif entry.kind == kind:
            printed.append(entry.text)
            if enough and (length := length + len(entry.text)) > enough:
                break
    return "".join(printed) or summary or ""
