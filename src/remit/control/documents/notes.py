"""The document for one of a task's notes."""

from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

from remit.control.documents.common import instant
from remit.model.text.formats import Instant

if TYPE_CHECKING:
    from remit.control.tasks.notes import Note


class NoteDocument(TypedDict):
    name: Annotated[str, "Its path within the notes."]
    kind: Literal["file", "folder", "link"]
    bytes: int
    modified_at: Annotated[Instant | None, "Null for all but a file."]


def note(note: "Note") -> NoteDocument:
    return {"name": note.name, "kind": note.kind, "bytes": note.bytes, "modified_at": instant(note.modified_at)}
