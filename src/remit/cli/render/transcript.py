"""A transcript, printed as it grows."""

import os
import sys
import time
from collections.abc import Callable, Iterator

from remit.cli.terminal import Terminal
from remit.model.errors import Refused
from remit.model.text.safe_text import printable
from remit.runfiles.transcript import OUTPUT_KINDS, TranscriptEntry, TranscriptReader

POLL_SECONDS = 0.05
_PATIENCE_SECONDS = 600
_LABELS = {
    "prompt": ("prompt", "dim"),
    "message": ("agent", "bold"),
    "tool_call": ("calls", "cyan"),
    "tool_result": ("result of", "dim"),
    "tool_error": ("error from", "red"),
    "note": ("remit", "yellow"),
    "attempt": ("remit", "yellow"),
}


def follow(reader: TranscriptReader, is_over: Callable[[], bool]) -> Iterator[TranscriptEntry]:
    away_since = None
    while True:
        over = False
        try:
            # Asked before reading, so that the last entries are not missed.
            over = is_over()
            yield from reader.read()
        except Refused as error:
            # A shared store that is restarting is waited for.
            away_since = away_since or time.monotonic()
            if over or error.code != "store-unavailable" or time.monotonic() - away_since > _PATIENCE_SECONDS:
                raise
        else:
            away_since = None
        if over:
            return
        time.sleep(POLL_SECONDS)


def print_transcript(out: Terminal, entries: Iterator[TranscriptEntry]) -> None:
    mid_line = held_return = False
    step = "output"
    for entry in entries:
        if entry.kind in OUTPUT_KINDS:
            if entry.kind != step:
                out.say("\n" * mid_line, (step := entry.kind, "dim"))
            # A line end can be split between two reads.
            text = printable(entry.text.removeprefix("\n") if held_return else entry.text)
            held_return = entry.text.endswith("\r")
            mid_line = not text.endswith("\n") if text else mid_line
            sys.stdout.write(text)
        else:
            label, style = _LABELS[entry.kind]
            out.say("\n" * mid_line, (f"{label} {(entry.tool or '')[:80]}".strip().replace("\n", " "), style))
            out.quote(printable(entry.text), "dim" if style == "dim" else "")
            mid_line, step = False, "output"
        sys.stdout.flush()
    if mid_line and _has_company():
        print(flush=True)


def _has_company() -> bool:
    """Whether Remit's own words will follow in the same place. If not, the output stays exactly as it was."""
    try:
        return sys.stdout.isatty() or os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except OSError:
        return False
