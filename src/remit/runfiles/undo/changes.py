"""Summarizes a run's undo record for its receipt: the files that changed, their diff, and why undo would be partial."""

import io
from collections.abc import Iterator, Mapping

from remit.model.limits import CHANGES_LISTED, DIFF_CHARS, GIB, MIB, UNDO_BYTES, UNDO_FILE_BYTES
from remit.model.outcome import FileChange, FileChanges
from remit.model.text.diffs import BoundedDiffer
from remit.runfiles.undo.filestate import FileState
from remit.runfiles.undo.journal import DISK_FULL_GAP, MAX_DIFF_FILE_BYTES, JournalEntry, UndoRecord

_MAX_COMPARED_LINES = 20_000
"""The most lines that one run's diff compares, over all its files."""


def summarize_changes(record: UndoRecord, new_contents: Mapping[str, bytes] | None) -> FileChanges | None:
    """Return what the run changed, or None if there is nothing to report.

    There is no diff if `new_contents` is None, as for a run that was cut off.
    """
    changed = record.changed()
    # Git's own files come last, as they are many and say little.
    files = [(path, entry) for path, entry in changed.items() if not _is_folder_only(entry)] or list(changed.items())
    files.sort(key=lambda item: "/.git/" in item[0])
    if not files and not record.gaps:
        return None
    listed = tuple(FileChange(path, _change_kind(entry)) for path, entry in files[:CHANGES_LISTED])
    diff = "" if new_contents is None else _build_diff(record, dict(files), new_contents)
    return FileChanges(listed, len(files), diff, (*record.gaps, *_describe_gaps(record, changed)))


def _is_folder_only(entry: JournalEntry) -> bool:
    """Whether the change only created or removed a folder."""
    return entry.after is not None and {entry.before.kind, entry.after.kind} == {"folder", "none"}


def _change_kind(entry: JournalEntry) -> str:
    return "added" if entry.before.kind == "none" else "deleted" if entry.after == FileState() else "changed"


def _describe_gaps(record: UndoRecord, changed: Mapping[str, JournalEntry]) -> Iterator[str]:
    """Yield a sentence for each reason that some changed files cannot be put back."""
    if not_saved := [path for path, entry in changed.items() if not record.can_restore(entry.before)]:
        limits = f"{UNDO_FILE_BYTES // MIB} MiB a file and {UNDO_BYTES // GIB} GiB a run"
        rule = "" if DISK_FULL_GAP in record.gaps else f" Undo keeps ordinary files, up to {limits}."
        yield f"What was in {_name_first_and_count(not_saved)} was not kept.{rule}"
    if unfinished := [path for path, entry in changed.items() if entry.after is None]:
        yield f"It is not known how the run left {_name_first_and_count(unfinished)}."


def _name_first_and_count(paths: list[str]) -> str:
    return f"{paths[0]} and {len(paths) - 1:,} more" if paths[1:] else paths[0]


def _build_diff(record: UndoRecord, files: Mapping[str, JournalEntry], new_contents: Mapping[str, bytes]) -> str:
    """Return a unified diff of the files, cut at `DIFF_CHARS`. Git's own files are left out."""
    parts: list[str] = []
    chars_left, lines_left, differ = DIFF_CHARS, _MAX_COMPARED_LINES, BoundedDiffer()
    for path, entry in files.items():
        if entry.after is None or "/.git/" in path or _is_folder_only(entry):
            continue
        before, after = entry.before, entry.after
        is_small = before.kind == "file" and before.size <= MAX_DIFF_FILE_BYTES and record.can_restore(before)
        old = _lines_to_compare(before, record.old_content(before).read_bytes() if is_small else None)
        new = _lines_to_compare(after, new_contents.get(path))
        names = ["/dev/null" if state.kind == "none" else path.replace("\n", "\\n") for state in (before, after)]
        lines = [f"--- {names[0]}\n", f"+++ {names[1]}\n"]
        if before.kind == after.kind and before.mode != after.mode:
            lines.append(f"The mode went from {before.mode:o} to {after.mode:o}.\n")
        if old is not None and new is not None and (cost := min(len(old), len(new))) <= lines_left:
            lines_left -= cost
            lines += differ.hunks(old, new)
        elif before.content != after.content:
            lines.append(f"Binary, or too large to show: from {before.size:,} bytes to {after.size:,}.\n")
        for line in lines:
            parts.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
            if (chars_left := chars_left - len(parts[-1])) < 0:
                return "".join([*parts[:-1], "[The diff is cut here.]\n"])
    return "".join(parts)


def _lines_to_compare(state: FileState, content: bytes | None) -> list[str] | None:
    """Return a path's lines for the diff, or None if its content is binary or unknown."""
    if state.kind != "file":
        return [f"A link to {state.content!r}\n"] if state.kind == "link" else []
    if content is None or b"\0" in content:
        return None
    return io.StringIO(content.decode(errors="replace"), newline="\n").readlines()
