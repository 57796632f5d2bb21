"""Reads, merges and removes a task's notes (the files that it keeps from run to run) in a shared store."""

from collections.abc import Mapping
from urllib.parse import quote, unquote

from remit.model.ids import new_id
from remit.model.limits import MIB, NOTES_BYTES, NOTES_FILES
from remit.runfiles.notes import NotesChanges, NotesEntry, merge_changes
from remit.store.file_streams import FileTransaction
from remit.store.files import FileKind, FileRecord, split_into_chunks

NOTES_RULE = f"must be readable, and within {NOTES_BYTES // MIB} MiB and {NOTES_FILES:,} files"


def read_notes(tx: FileTransaction, task_id: str) -> list[tuple[str, NotesEntry, bytes]]:
    """Return the name, details and content of each of the task's notes, in order of name.

    Notes are never over the size limit, so they fit in memory.
    """
    stored = _list_note_files(tx, task_id)
    contents = tx.files.read_contents([file.id for file in stored.values()])
    return [(name, _note_from_file(file), contents[file.id]) for name, file in sorted(stored.items())]


def list_entries(tx: FileTransaction, task_id: str) -> dict[str, NotesEntry]:
    """Return the details of each of the task's notes, by name."""
    return {name: _note_from_file(file) for name, file in _list_note_files(tx, task_id).items()}


def read_note(tx: FileTransaction, task_id: str, name: str) -> bytes:
    """Return the content of one note that `list_entries` has given."""
    file_id = _list_note_files(tx, task_id)[name].id
    return tx.files.read_contents([file_id])[file_id]


def remove_notes(tx: FileTransaction, task_id: str, name: str | None) -> None:
    """Remove one note with all that is in it or, if `name` is None, all of the task's notes."""
    stored = _list_note_files(tx, task_id)
    tx.files.remove([file.id for path, file in stored.items() if name in (None, path) or path.startswith(f"{name}/")])


def merge_notes(
    tx: FileTransaction, task_id: str, known: Mapping[str, NotesEntry], changes: NotesChanges
) -> dict[str, NotesEntry]:
    """Merge an attempt's edits into the task's stored notes, and return the written notes that there was room for.

    `known` is the notes as the attempt received them.
    """
    tx.files.lock_notes(task_id)
    stored = _list_note_files(tx, task_id)
    before = {name: _note_from_file(file) for name, file in stored.items()}
    after = merge_changes(before, known, changes)
    tx.files.remove([file.id for name, file in stored.items() if after.get(name) != before[name]])
    new = {name: _file_from_note(task_id, name, note) for name, note in after.items() if note != before.get(name)}
    content = [
        chunk
        for name, file in new.items()
        if file.bytes
        for chunk in split_into_chunks(file.id, changes.contents[name])
    ]
    tx.files.add(list(new.values()), content, tx.now)
    return {name: note for name, note in changes.written.items() if after.get(name) == note}


def _list_note_files(tx: FileTransaction, task_id: str) -> dict[str, FileRecord]:
    return {
        unquote(file.name, errors="surrogateescape"): file
        for file in tx.files.list_for_holders([task_id], FileKind.NOTE)
    }


def _note_from_file(file: FileRecord) -> NotesEntry:
    return NotesEntry(file.mode, file.modified, file.bytes, file.digest)


def _file_from_note(task_id: str, name: str, note: NotesEntry) -> FileRecord:
    """Build the row for a note. Its name is percent-encoded, as a name on disk can be any bytes and a column cannot."""
    text = quote(name, errors="surrogateescape")
    return FileRecord(new_id(), task_id, FileKind.NOTE, text, note.bytes, note.digest, note.mode, note.modified)
