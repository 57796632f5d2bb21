"""`remit artifact` and `notes`, for the files that a run kept and that a task keeps between runs."""

import errno
import io
import os
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.guidance import report_change
from remit.cli.options import Json, Name, RunId, Yes
from remit.cli.render.formatting import format_local_time
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.queries import inspect
from remit.control.session import Session
from remit.control.tasks.notes import MOST_LISTED, Note, TaskNotes, clear_notes, list_notes, read_note
from remit.model.advice import Command
from remit.model.errors import BadInput
from remit.model.messages.wording import format_count
from remit.model.text.safe_text import make_printable
from remit.runfiles.artifacts import ReadableFile
from remit.runfiles.folders import open_folder_nofollow
from remit.runfiles.undo.overwrite import overwrite


def artifact(
    run: RunId,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Its name on the receipt.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="PATH", help="Save it here.")] = None,
    as_json: Json = False,
) -> None:
    """It is checked against the hash on the receipt first. Piped or saved, it is byte for byte what the run left."""
    entry, source = inspect.get_artifact(open_session(), run, file)
    path = _save_artifact(source, entry.bytes, output) if output else source if isinstance(source, Path) else None
    if as_json:
        Terminal(as_json).print_json(vars(entry) | {"path": path and str(path)})
    elif output:
        Terminal(as_json).print_line(f"Saved {path}")
    elif sys.stdout.isatty():
        with io.TextIOWrapper(source.open("rb"), encoding="utf-8", errors="replace") as text:
            while chunk := text.read(65536):
                sys.stdout.write(make_printable(chunk))
    else:
        with source.open("rb") as content:
            shutil.copyfileobj(content, sys.stdout.buffer)


def notes(
    name: Name,
    file: Annotated[str | None, typer.Argument(metavar="FILE", help="One note, by its name in the list.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove that file or folder, or else all of them.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """They are the files in its $REMIT_NOTES. They cannot be cleared while one of its runs is going."""
    session, out = open_session(), Terminal(as_json)
    if clear:
        _confirm_and_clear(out, session, name, file, yes)
    elif file is None:
        _print_listing(out, list_notes(session, name))
    else:
        _print_note(out, *read_note(session, name, file))


def _confirm_and_clear(out: Terminal, session: Session, name: str, file: str | None, yes: bool) -> None:
    subject = "all the notes" if file is None else f"{file[:80]!r} from the notes"
    if not yes:
        task = inspect.get_task(session, name).task
        out.require_yes(f"Clear {subject} of {task.name}? This cannot be undone.", "Nothing was cleared.")
        name = task.id
    task = clear_notes(session, name, file)
    if out.as_json:
        report_change(out, session, task, "Cleared")
    else:
        out.print_line(f"Cleared {subject} of ", (task.name, "bold"), ".")


def _print_listing(out: Terminal, listing: TaskNotes) -> None:
    name = listing.task.name
    if out.as_json:
        out.print_json([documents.note(note) for note in listing.notes])
    elif not listing.notes:
        out.print_line(f"{name} has no notes. A run can keep files in $REMIT_NOTES for the next.")
    else:
        rows = [
            (
                note.kind,
                f"{note.bytes:,}" if note.modified_at else "-",
                format_local_time(note.modified_at) if note.modified_at else "-",
                (note.name, "bold"),
            )
            for note in listing.notes
        ]
        out.print_table(("kind", "bytes", "written", "name"), rows)
        out.print_line(f"{format_count(len(rows), 'note')}, {format_count(listing.bytes, 'byte')}.")
        out.print_suggestion("Print one", Command("notes", name, options="FILE"))
        out.print_suggestion("Remove them all", Command("notes", name, options="--clear"))
    if not listing.is_complete:
        out.print_warning(f"There are more. Only {MOST_LISTED:,} are listed.")


def _print_note(out: Terminal, note: Note, content: bytes) -> None:
    if out.as_json:
        out.print_json({**documents.note(note), "text": content.decode(errors="replace")})
    elif sys.stdout.isatty():
        text = make_printable(content.decode(errors="replace"))
        print(text, end="" if text.endswith("\n") or not text else "\n")
    else:
        sys.stdout.buffer.write(content)


def _save_artifact(source: ReadableFile, size: int, output: Path) -> Path:
    """Copy an artifact to `output`, which may be a file, a folder, a pipe or a device. Returns the path written."""
    target = output / source.name if output.is_dir() else output
    try:
        with source.open("rb") as content:
            if target.exists() and not target.is_file():  # a pipe or a device
                with target.open("wb") as stream:
                    shutil.copyfileobj(content, stream)
                return target.absolute()
            if target.exists() and not os.access(target, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            mode = source.stat().st_mode & 0o777 if isinstance(source, Path) else 0o666
            os.umask(umask := os.umask(0o077))
            with open_folder_nofollow(str((real_path := Path(os.path.realpath(target))).parent)) as folder:
                overwrite(folder, real_path.name, content, size, mode & ~umask)
    except OSError as error:
        raise BadInput(f"{output} cannot be written: {error.strerror or error}.") from error
    return target.absolute()
