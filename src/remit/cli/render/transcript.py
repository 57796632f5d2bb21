"""Follows a run's transcript as it grows, and prints it."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from remit.cli.terminal import Terminal
from remit.model.errors import Refused
from remit.model.text.safe_text import make_printable
from remit.runfiles.transcript import (
    OUTPUT_KINDS,
    PAUSE_NOTE,
    RESULT_KINDS,
    TranscriptEntry,
    TranscriptReader,
    drop_replaced_output,
)

POLL_SECONDS = 0.05
_MAX_OUTAGE_SECONDS = 600
_LABELS = {
    "prompt": ("prompt", "dim"),
    "message": ("agent", "bold"),
    "tool_call": ("calls", "cyan"),
    "tool_output": ("output of", "dim"),
    "tool_result": ("result of", "dim"),
    "tool_error": ("error from", "red"),
    "note": ("remit", "yellow"),
    "attempt": ("remit", "yellow"),
}


def follow_transcript(
    reader: TranscriptReader, is_over: Callable[[], bool], pause: Callable[[float], object] = time.sleep
) -> Iterator[TranscriptEntry]:
    """Yield a transcript's entries as they are written, until `is_over` is true. `pause` waits between reads."""
    unavailable_since = None
    while True:
        has_ended = False
        try:
            # Asked before reading, so that the last entries are not missed.
            has_ended = is_over()
            for entry in drop_replaced_output(reader.read()):
                yield entry
                if entry.pauses and not has_ended:
                    Terminal(False, stderr=True).print_warning(PAUSE_NOTE)
        except Refused as error:
            # A shared store that is restarting is waited for.
            unavailable_since = unavailable_since or time.monotonic()
            if (
                has_ended
                or error.code != "store-unavailable"
                or time.monotonic() - unavailable_since > _MAX_OUTAGE_SECONDS
            ):
                raise
        else:
            unavailable_since = None
        if has_ended:
            return
        pause(POLL_SECONDS)


def print_transcript(out: Terminal, entries: Iterator[TranscriptEntry]) -> None:
    """Print a transcript: a command's output as it came, and an agent's messages and tool calls as labelled quotes."""
    is_mid_line = ended_with_return = False
    current_kind = previous_kind = "output"
    for entry in _by_whole_lines(entries):
        if entry.kind in OUTPUT_KINDS:
            if entry.kind != current_kind:
                out.print_line("\n" * is_mid_line, (current_kind := entry.kind, "dim"))
            # A line end can be split between two reads.
            text = make_printable(entry.text.removeprefix("\n") if ended_with_return else entry.text)
            ended_with_return = entry.text.endswith("\r")
            is_mid_line = not text.endswith("\n") if text else is_mid_line
            sys.stdout.write(text)
        else:
            label, style = _LABELS[entry.kind]
            heading = f"{label} {(entry.tool or '')[:80]}".strip().replace("\n", " ")
            if not entry.kind == previous_kind == "tool_output":
                out.print_line("\n" * is_mid_line, (heading, style))
            out.print_quote(make_printable(entry.text), "dim" if style == "dim" else "")
            is_mid_line, current_kind = False, "output"
        previous_kind = entry.kind
        sys.stdout.flush()
    if is_mid_line and _is_stdout_shared():
        print(flush=True)


def _by_whole_lines(entries: Iterator[TranscriptEntry]) -> Iterator[TranscriptEntry]:
    """Pass on what an agent's command prints in whole lines, and take from its result what was passed on already."""
    shown = held = ""
    for entry in entries:
        if entry.kind == "tool_output":
            lines, line_end, held = (held + entry.text).rpartition("\n")
            shown += lines + line_end
            if line_end:
                yield replace(entry, text=lines + line_end)
            continue
        if shown and entry.kind in RESULT_KINDS:
            entry = replace(entry, text=entry.text.removeprefix(shown).lstrip("\n"))
        if entry.text or not shown:
            yield entry
        shown = held = ""


def _is_stdout_shared() -> bool:
    """Whether Remit's own lines will follow the output in the same place. If not, no line end is added to it."""
    try:
        return sys.stdout.isatty() or os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except OSError:
        return False
