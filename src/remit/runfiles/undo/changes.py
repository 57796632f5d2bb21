"""What a journal says, for the receipt: the files that changed, their diff, and why undo would be partial."""

import io
from collections.abc import Iterator, Mapping

from remit.model.limits import CHANGES_LISTED, DIFF_CHARS, GIB, MIB, UNDO_BYTES, UNDO_FILE_BYTES
from remit.model.outcome import Changes, FileChange
from remit.model.text.diffs import Differ
from remit.runfiles.undo.filestate import FileState
from remit.runfiles.undo.journal import NO_ROOM, SHOWN_FILE_BYTES, JournalEntry, Record

_COMPARED_LINES = 20_000
"""In all."""


def changes_in(record: Record, new_contents: Mapping[str, bytes] | None) -> Changes | None:
    """With no diff if the new contents are not known, as for a run that was cut off."""
    changed = record.changed()
    # Git's own files come last, as they are many and say little.
    files = [(path, entry) for path, entry in changed.items() if not _is_folder_only(entry)] or list(changed.items())
    files.sort(key=lambda each: "/.git/" in each[0])
    if not files and not record.gaps:
        return None
    listed = tuple(FileChange(path, _kind(entry)) for path, entry in files[:CHANGES_LISTED])
    diff = "" if new_contents is None else _diff(record, dict(files), new_contents)
    return Changes(listed, len(files), diff, (*record.gaps, *_gaps(record, changed)))


def _is_folder_only(entry: JournalEntry) -> bool:
    return entry.after is not None and {entry.before.kind, entry.after.kind} == {"folder", "none"}


def _kind(entry: JournalEntry) -> str:
    return "added" if entry.before.kind == "none" else "deleted" if entry.after == FileState() else "changed"


def _gaps(record: Record, changed: Mapping[str, JournalEntry]) -> Iterator[str]:
    if unkept := [path for path, entry in changed.items() if not record.can_restore(entry.before)]:
        limits = f"{UNDO_FILE_BYTES // MIB} MiB a file and {UNDO_BYTES // GIB} GiB a run"
        rule = "" if NO_ROOM in record.gaps else f" Undo keeps ordinary files, up to {limits}."
        yield f"What was in {_some(unkept)} was not kept.{rule}"
    if unfinished := [path for path, entry in changed.items() if entry.after is None]:
        yield f"It is not known how the run left {_some(unfinished)}."


def _some(paths: list[str]) -> str:
    return f"{paths[0]} and {len(paths) - 1:,} more" if paths[1:] else paths[0]


def _diff(record: Record, files: Mapping[str, JournalEntry], new_contents: Mapping[str, bytes]) -> str:
    parts: list[str] = []
    room, lines_left, differ = DIFF_CHARS, _COMPARED_LINES, Differ()
    for path, entry in files.items():
        if entry.after is None or "/.git/" in path or _is_folder_only(entry):
            continue
        before, after = entry.before, entry.after
        is_small = before.kind == "file" and before.size <= SHOWN_FILE_BYTES and record.can_restore(before)
        old = _lines(before, record.old_content(before).read_bytes() if is_small else None)
        new = _lines(after, new_contents.get(path))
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
            if (room := room - len(parts[-1])) < 0:
                return "".join([*parts[:-1], "[The diff is cut here.]\n"])
    return "".join(parts)


def _lines(state: FileState, content: bytes | None) -> list[str] | None:
    if state.kind != "file":
        return [f"A link to {state.content!r}\n"] if state.kind == "link" else []
    if content is None or b"\0" in content:
        return None
    return io.StringIO(content.decode(errors="replace"), newline="\n").readlines()
