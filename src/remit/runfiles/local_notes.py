"""Lists, reads and removes a task's notes in the home, for a person. No symlink in them is ever followed."""

import os
import stat
from itertools import islice

from remit.model.ids import new_id
from remit.model.limits import NOTES_BYTES
from remit.runfiles.folders import open_folder_nofollow, open_nofollow
from remit.runfiles.notes import NotesEntry, resolve_notes_folder, walk_notes


def list_entries(folder: str, limit: int) -> dict[str, NotesEntry]:
    """Return up to `limit` of the files, folders and symlinks in the notes, by their paths within `folder`."""
    found = islice(walk_notes(resolve_notes_folder(folder), set()), limit)
    return {name: NotesEntry(status.st_mode, status.st_mtime_ns, status.st_size) for name, status in found}


def read_file(folder: str, name: str) -> bytes:
    """Return a listed file's content, up to the size that all notes may have. Raises OSError if it is no file."""
    parent, leaf = os.path.split(f"{resolve_notes_folder(folder)}/{name}")
    with open_folder_nofollow(parent) as descriptor, open(open_nofollow(descriptor, leaf, os.O_RDONLY), "rb") as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError("It is not a file")
        return file.read(NOTES_BYTES)


def set_aside(folder: str, name: str | None) -> str | None:
    """Move one listed entry, or else all of the notes, out of the task's reach in one step.

    Return the path for the caller to remove, or None if there was nothing. That path is named as the notes of a task
    that does not exist, so retention removes it if the caller cannot.
    """
    root = resolve_notes_folder(folder)
    parent, leaf = os.path.split(f"{root}/{name}" if name else root)
    aside = os.path.join(os.path.dirname(root), new_id())
    try:
        with open_folder_nofollow(parent) as descriptor:
            os.rename(leaf, aside, src_dir_fd=descriptor)
    except FileNotFoundError:
        return None
    return aside
