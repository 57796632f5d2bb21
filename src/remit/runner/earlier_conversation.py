"""Reads an agent's conversation so far from its runs' transcripts, and fits it to the attempt that continues it."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from remit.engines.port import AttemptContext, ConversationPart
from remit.engines.quoting import cut_middle
from remit.model.limits import CONVERSATION_BYTES, KIB
from remit.model.loose_json import map_strings
from remit.model.reply import RepliedRun
from remit.runfiles.transcript import CONVERSATION_KINDS, TranscriptEntry, TranscriptReader
from remit.runner.job import Job

_LONG_ENTRY_BYTES = 32 * KIB
_SHORT_ENTRY_BYTES = 600
_ENTRY_OVERHEAD_BYTES = 50


def read_conversation(job: Job, context: AttemptContext, *, with_own: bool) -> list[ConversationPart]:
    """Return what was said in the runs that a reply continues and, `with_own`, in this attempt so far."""
    request = job.request
    earlier = request.reply.earlier if request.reply else ()
    runs = [(run.id, run.reply, run.commenter) for run in earlier]
    if with_own:
        own = request.reply
        runs.append((request.run_id, own.text if own else None, own.commenter if own else None))
    move_paths, allowance, parts = _make_path_mover(earlier, job, context), _Allowance(), []
    for run_id, reply, commenter in reversed(runs):
        entries = allowance.fit(_read_last_conversation(job.home.transcript(run_id)))
        fitted = (replace(entry, text=request.mask(move_paths(entry.text))) for entry in entries)
        parts.append(ConversationPart(reply and request.mask(reply), tuple(fitted), commenter))
    return parts[::-1]


def _read_last_conversation(transcript: str) -> list[TranscriptEntry]:
    """Return the entries of the last attempt in which the agent spoke, less the prompt that began it."""
    attempts: list[list[TranscriptEntry]] = [[]]
    with suppress(FileNotFoundError):  # retention may take an older run's at any moment
        for entry in TranscriptReader(transcript).read():
            if entry.kind == "attempt":
                attempts = [attempts[-1] or attempts[0], []]
            elif entry.kind in CONVERSATION_KINDS and (attempts[-1] or entry.kind != "prompt"):
                attempts[-1].append(entry)
    return attempts[-1] or attempts[0]


class _Allowance:
    """The room that is left for a conversation, which is given out from the newest entry backwards.

    Entries are whole for the first half of it, and cut short for the second. After that only each run's end is kept.
    """

    def __init__(self) -> None:
        self._bytes_left = CONVERSATION_BYTES

    def fit(self, entries: Sequence[TranscriptEntry]) -> list[TranscriptEntry]:
        kept: list[TranscriptEntry] = []
        for entry in reversed(entries):
            # A result goes with its call.
            if self._bytes_left <= 0 and kept and kept[-1].kind not in ("tool_result", "tool_error"):
                note = f"[{len(entries) - len(kept):,} earlier entries of this conversation are left out here.]"
                kept.append(TranscriptEntry(entry.at, "note", note))
                break
            limit = _LONG_ENTRY_BYTES if self._bytes_left > CONVERSATION_BYTES // 2 else _SHORT_ENTRY_BYTES
            kept.append(replace(entry, text=_shorten(entry, limit)))
            self._bytes_left -= len(kept[-1].text.encode()) + _ENTRY_OVERHEAD_BYTES
        return kept[::-1]


def _shorten(entry: TranscriptEntry, limit: int) -> str:
    """Cut an entry's text to about `limit` bytes. A call's arguments stay JSON where they can."""
    if entry.kind == "tool_call" and len(entry.text) > limit:
        with suppress(ValueError, RecursionError):
            arguments = map_strings(json.loads(entry.text), partial(_cut_string, limit=limit))
            if len(text := json.dumps(arguments, ensure_ascii=False)) <= 3 * limit:
                return text
    return _cut_string(entry.text, limit)


def _cut_string(text: str, limit: int) -> str:
    return cut_middle(text.encode(errors="replace").decode(), limit)


def _make_path_mover(earlier: Sequence[RepliedRun], job: Job, context: AttemptContext) -> Callable[[str], str]:
    """Return a function that puts this attempt's private folders in place of those that the earlier runs had.

    An agent would otherwise write to the paths that it remembers, which no grant covers.
    """
    ids = [name for run in earlier for name in (run.id, *run.leases)]
    if not ids:
        return str
    root, notes = context.scratch.root, context.environment["REMIT_NOTES"]
    # With a shared store, an earlier run may have been in another node's home.
    home = rf"(?:{re.escape(str(job.home.root))}|(?<![\w./-])(?:/[\w.@+-]+){{1,30}})"
    pattern = re.compile("|".join(_list_patterns(home, ids)))
    return partial(pattern.sub, lambda match: notes if match["notes"] else root)


def _list_patterns(home: str, ids: Sequence[str]) -> Iterator[str]:
    yield rf"{home}/scratch/(?P<notes>notes-)?(?:{'|'.join(ids)})"
    yield rf"(?:/private)?/tmp/\.remit-(?:{'|'.join(name[-10:] for name in ids)})"  # `Scratch.short_link`
