"""Bringing one run's changes to its task's notes together with those of other runs, file by file."""

import stat
from collections.abc import Iterable, Mapping

from remit.model.limits import NOTES_BYTES, NOTES_FILES
from remit.runfiles.notes import FOLDER, Edits, Note, above


def merged(stored: Mapping[str, Note], known: Mapping[str, Note], changes: Edits) -> dict[str, Note]:
    """What is to be stored. The later of two writes to a file wins, and a write wins over a removal.

    It stays within the limits, or every later run would fail before it could remove anything. What grows least is
    taken first.
    """
    notes = dict(stored)
    for name in sorted(changes.gone, reverse=True):
        if name in notes and notes[name].digest == known[name].digest and not _within(notes, name):
            del notes[name]
    size = _size(notes.values())
    for name, note in sorted(
        changes.written.items(), key=lambda each: each[1].bytes - notes.get(each[0], FOLDER).bytes
    ):
        added = {each: FOLDER for each in above(name) if notes.get(each) != FOLDER} | {name: note}
        displaced = [*(each for each in added if each in notes), *(_within(notes, name) if note != FOLDER else ())]
        growth = _size(added.values()) - _size(notes[each] for each in displaced)
        if size + growth <= NOTES_BYTES and len(notes) + len(added) - len(displaced) <= NOTES_FILES:
            for each in displaced:
                del notes[each]
            notes |= added
            size += growth
    return notes


def _within(notes: Mapping[str, Note], name: str) -> list[str]:
    return [each for each in notes if each.startswith(f"{name}/")] if notes.get(name) == FOLDER else []


def _size(notes: Iterable[Note]) -> int:
    return sum(note.bytes for note in notes if stat.S_ISREG(note.mode))
