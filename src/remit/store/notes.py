"""A task's notes in a shared store."""

from collections.abc import Mapping
from urllib.parse import quote, unquote

from remit.model.ids import new_id
from remit.model.limits import MIB, NOTES_BYTES, NOTES_FILES
from remit.runfiles.notes import Edits, Note, merged
from remit.store.files import File, Kind, cut
from remit.store.streams import Filing

NOTES_RULE = f"must be readable, and within {NOTES_BYTES // MIB} MiB and {NOTES_FILES:,} files"


def notes_of(tx: Filing, task_id: str) -> list[tuple[str, Note, bytes]]:
    """By name. They are never over the limit, so they fit in memory."""
    found = _listed(tx, task_id)
    contents = tx.files.contents([each.id for each in found.values()])
    return [(name, _note(file), contents[file.id]) for name, file in sorted(found.items())]


def merge_notes(tx: Filing, task_id: str, known: Mapping[str, Note], changes: Edits) -> dict[str, Note]:
    """Gives those of the written that there was room for."""
    tx.files.hold_notes(task_id)
    found = _listed(tx, task_id)
    before = {name: _note(file) for name, file in found.items()}
    after = merged(before, known, changes)
    tx.files.remove([file.id for name, file in found.items() if after.get(name) != before[name]])
    new = {name: _file(task_id, name, note) for name, note in after.items() if note != before.get(name)}
    content = [chunk for name, file in new.items() if file.bytes for chunk in cut(file.id, changes.contents[name])]
    tx.files.add(list(new.values()), content, tx.now)
    return {name: note for name, note in changes.written.items() if after.get(name) == note}


def _listed(tx: Filing, task_id: str) -> dict[str, File]:
    return {unquote(each.name, errors="surrogateescape"): each for each in tx.files.of([task_id], Kind.NOTE)}


def _note(file: File) -> Note:
    return Note(file.mode, file.modified, file.bytes, file.digest)


def _file(task_id: str, name: str, note: Note) -> File:
    """A name on disk is any bytes, and a column of text is not."""
    text = quote(name, errors="surrogateescape")
    return File(new_id(), task_id, Kind.NOTE, text, note.bytes, note.digest, note.mode, note.modified)
