"""Use cases that list, read and clear a task's notes, the files that it keeps from one run to the next."""

import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from remit import vault
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step, step_then
from remit.model.errors import BadInput, NotFound, Refused, RemitError
from remit.model.ids import shorten_id
from remit.model.limits import MIB, NOTES_BYTES, NOTES_FILES
from remit.model.secrets.masking import Mask
from remit.model.task import Task
from remit.model.text.safe_text import escape_invisible
from remit.model.text.storable import make_storable
from remit.runfiles import local_notes, run_dirs
from remit.runfiles.notes import NotesEntry
from remit.store import Transaction
from remit.store import notes as stored_notes

MOST_LISTED = 2 * NOTES_FILES
"""How many entries a listing has at most. Only notes that are far past their limit have more."""
_LATEST_TIME = 2**32

NoteKind = Literal["file", "folder", "link"]


@dataclass(frozen=True)
class Note:
    """A file, folder or symlink in a task's notes."""

    name: str
    """Its path within the notes, as text and with secrets hidden."""
    kind: NoteKind
    bytes: int
    modified_at: datetime | None
    """When a file was last written."""


@dataclass(frozen=True)
class TaskNotes:
    """A task with its notes, in order of name."""

    task: Task
    notes: list[Note]
    is_complete: bool
    """False if there are more than `MOST_LISTED`."""

    @property
    def bytes(self) -> int:
        return sum(note.bytes for note in self.notes)


@needs(Scope.READ)
def list_notes(session: Session, name: str) -> TaskNotes:
    with session.store.read() as tx:
        task = session.find_task(tx, name)
        entries, mask = _list_entries(tx, task), _make_mask(session, tx)
    notes = [_make_note(mask(path), entry) for path, entry in sorted(entries.items())[:MOST_LISTED]]
    return TaskNotes(task.as_of(tx.now), notes, len(entries) <= MOST_LISTED)


@needs(Scope.READ)
def read_note(session: Session, name: str, note_name: str) -> tuple[Note, bytes]:
    """Return one file of a task's notes with its content, in which the owner's secrets are hidden as in an artifact."""
    with session.store.read() as tx:
        task = session.find_task(tx, name)
        entries, mask = _list_entries(tx, task), _make_mask(session, tx)
        path = _find_path(task, entries, note_name, mask)
        note = _make_note(mask(path), entries[path])
        if note.kind != "file":
            raise BadInput(f"{note.name[:80]!r} is a {note.kind}, and only a file can be read.")
        if note.bytes > NOTES_BYTES:
            raise Refused(f"{note.name[:80]!r} is over {NOTES_BYTES // MIB} MiB, so it is not read.", code="too-large")
        content = stored_notes.read_note(tx, task.id, path) if tx.is_shared else _read_from_home(tx, task, path, note)
    return note, mask.excerpt(content)


@needs(Scope.CANCEL)
def clear_notes(session: Session, name: str, note_name: str | None = None) -> Task:
    """Remove all of a task's notes, or one file or folder of them.

    This is refused while a run is going, which might lose files that it is using, or write again what it has read. No
    run can start meanwhile, as that needs the store's write lock too.
    """
    aside = None
    with session.begin_change() as tx:
        task = session.find_task(tx, name)
        _require_no_started_run(tx, task)
        path, detail = None, {}
        if note_name is not None:
            mask = _make_mask(session, tx)
            path = _find_path(task, _list_entries(tx, task), note_name, mask)
            detail = {"note": mask(path)}
        session.audit_task_change(tx, task, "notes-cleared", **detail)
        if tx.is_shared:
            stored_notes.remove_notes(tx, task.id, path)
        else:
            aside = _set_aside(tx, task, path)
    if aside:
        run_dirs.remove(aside)  # after the commit, since this can be slow
    return task.as_of(tx.now)


def _require_no_started_run(tx: Transaction, task: Task) -> None:
    if started := next((run for run in tx.runs.list_live_for_task(task.id) if run.attempts), None):
        raise Refused(
            f"A run of {task.name} is going and may be using its notes, so nothing was cleared. "
            + step_then("Wait for it to end, or", Command("cancel", shorten_id(started.id))),
            code="live",
        )


def _list_entries(tx: Transaction, task: Task) -> dict[str, NotesEntry]:
    if tx.is_shared:
        return stored_notes.list_entries(tx, task.id)
    return local_notes.list_entries(tx.home.notes(task.id), MOST_LISTED + 1)


def _read_from_home(tx: Transaction, task: Task, path: str, note: Note) -> bytes:
    try:
        return local_notes.read_file(tx.home.notes(task.id), path)
    except OSError as error:
        raise Refused(f"{note.name[:80]!r} cannot be read: {error.strerror or error}.", code="not-kept") from error


def _set_aside(tx: Transaction, task: Task, path: str | None) -> str | None:
    try:
        return local_notes.set_aside(tx.home.notes(task.id), path)
    except OSError as error:
        raise Refused(f"The notes of {task.name} cannot be cleared: {error.strerror}.", code="not-cleared") from error


def _find_path(task: Task, entries: Mapping[str, NotesEntry], wanted: str, mask: Mask) -> str:
    """Find the entry that a person means, by its path or as a listing shows it. Only a listed path is ever opened."""
    wanted = wanted.removeprefix("./").removesuffix("/")
    if wanted in entries:
        return wanted
    matches = [
        path for path in entries if wanted in (shown := mask(path), escape_invisible(shown).replace("\n", "\\n"))
    ]
    if len(matches) > 1:
        raise BadInput(f"More than one of the notes of {task.name} is shown as {wanted[:80]!r}.")
    if not matches:
        see_all = linked_step("See them all", Command("notes", task.name))
        raise NotFound(f"{task.name} has no note {make_storable(wanted)[:80]!r}. " + see_all)
    return matches[0]


def _make_note(name: str, entry: NotesEntry) -> Note:
    if not stat.S_ISREG(entry.mode):
        return Note(name, "folder" if stat.S_ISDIR(entry.mode) else "link", 0, None)
    seconds = max(0, min(entry.modified // 10**9, _LATEST_TIME))  # a run can date a file to any year
    return Note(name, "file", entry.bytes, datetime.fromtimestamp(seconds, UTC))


def _make_mask(session: Session, tx: Transaction) -> Mask:
    """Make a mask of all the owner's secrets that can be decrypted, as notes outlast the grant that named some."""
    stored, values = tx.secrets.get_for_owner(session.actor.owner), dict[str, str]()
    for name in stored:
        with suppress(RemitError):
            values |= vault.reveal(session.home, stored, [name])
    return Mask(values)
