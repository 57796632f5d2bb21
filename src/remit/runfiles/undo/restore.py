"""Puts back what a run changed, and leaves alone whatever has been edited since."""

import os
import stat
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from remit.runfiles.folders import folder_at, open_in
from remit.runfiles.undo.filestate import FileState, is_hashed, is_still, state_of
from remit.runfiles.undo.journal import OVERFLOW, JournalEntry, Record
from remit.runfiles.undo.overwrite import overwrite

_EDITED = "it has been edited since"
_ONLY_COPY = "it may be the only copy of a file that cannot be put back"


@dataclass(frozen=True)
class Step:
    path: str
    action: str
    """`restore`, `remove`, `leave`, or `none` for what is already as it was."""
    why: str | None = None
    """Why it is left."""

    @property
    def is_a_change(self) -> bool:
        return self.action in ("restore", "remove")


def plan_undo(record: Record, may_write: Callable[[str], bool] = bool) -> list[Step]:
    # Later commits may rest on git's new objects, and an unused one does no harm.
    changed = {
        path: entry
        for path, entry in record.changed().items()
        if not ("/.git/objects/" in path and entry.before.kind == "none")
    }
    steps = {
        path: _step(record, path, entry) if may_write(path) else Step(path, "leave", "it is outside your folders")
        for path, entry in changed.items()
    }
    # Half of a repository put back is a broken one.
    moved_on = {_repository(path) for path, step in steps.items() if step.action == "leave"} - {None}
    for path, step in steps.items():
        if step.is_a_change and _repository(path) in moved_on:
            steps[path] = Step(path, "leave", "its repository has been used since")
    lost = {
        _likeness(changed[path].before)
        for path, step in steps.items()
        if step.action == "leave" and not _repository(path)
    } - {None}
    for path, step in steps.items():
        after = changed[path].after
        if step.is_a_change and after and _may_be_all_that_is_left(after, lost):
            steps[path] = Step(path, "leave", _ONLY_COPY)
    for path, step in reversed(steps.items()):
        if step.is_a_change and changed[path].before.kind != "folder" and _holds_more(path, steps):
            steps[path] = Step(path, "leave", "it holds other files")
    return list(steps.values())


def carry_out_undo(record: Record, may_write: Callable[[str], bool] = bool) -> list[Step]:
    """Each path is checked again just before it is changed."""
    steps = {step.path: step for step in plan_undo(record, may_write)}

    def carry_out(act: Callable[[Record, str, JournalEntry], None], paths: Iterable[str]) -> None:
        for path in (each for each in paths if steps[each].is_a_change):
            try:
                act(record, path, record.entries[path])
            except OSError as error:
                steps[path] = replace(steps[path], action="leave", why=error.strerror or str(error))

    # Removing comes first, to make room. But a file that the run moved goes only once it is back in its old place.
    to_restore = {path: record.entries[path].before for path, step in steps.items() if step.action == "restore"}
    moved = _moved_files(record, steps, to_restore)
    last = {*moved, *(each for path in moved for each in _folders_above(path) if each not in to_restore)} & steps.keys()
    carry_out(_clear, sorted(steps.keys() - last, reverse=True))
    carry_out(_restore, sorted(to_restore))
    not_back = {_likeness(before) for path, before in to_restore.items() if steps[path].action == "leave"}
    steps |= {path: Step(path, "leave", _ONLY_COPY) for path, content in moved.items() if content in not_back}
    carry_out(_clear, sorted(last, reverse=True))
    return list(steps.values())


def _moved_files(record: Record, steps: dict[str, Step], to_restore: dict[str, FileState]) -> dict[str, str]:
    """The added files that hold what is to be restored elsewhere, and are in nothing's way, with their hashes."""
    wanted = {_likeness(before) for before in to_restore.values()}
    replaced = {path for path, before in to_restore.items() if before.kind != "folder"}
    added = ((path, record.entries[path].after) for path, step in steps.items() if step.action == "remove")
    return {
        path: after.content
        for path, after in added
        if after and after.kind == "file" and after.content in wanted and replaced.isdisjoint(_folders_above(path))
    }


def _folders_above(path: str) -> list[str]:
    return [path[:place] for place, letter in enumerate(path) if letter == "/" and place]


def _step(record: Record, path: str, entry: JournalEntry) -> Step:
    try:
        if (is_diverted := _is_diverted(path)) and entry.before.kind != "none":
            return Step(path, "leave", "a folder above it has become a link")
        if is_diverted or is_still(path, entry.before):
            return Step(path, "none")
        if entry.after is None:
            return Step(path, "leave", "the run was cut off while it was changing it")
        if not (is_still(path, entry.after) or _is_half_undone(path, entry)):
            return Step(path, "leave", _EDITED)
    except OSError as error:
        return Step(path, "leave", error.strerror)
    if not record.can_restore(entry.before):
        return Step(path, "leave", "what it held was not kept")
    if entry.before.kind != "none":
        return Step(path, "restore")
    return Step(path, "leave", "not every change was kept") if OVERFLOW in record.gaps else Step(path, "remove")


def _repository(path: str) -> str | None:
    top, found, _ = f"{path}/".partition("/.git/")
    return top if found else None


def _likeness(state: FileState) -> str | int | None:
    """What a moved copy of the file would have in common with it."""
    return None if state.kind != "file" or not state.size else state.content if is_hashed(state) else state.size


def _may_be_all_that_is_left(after: FileState, lost: set[str | int | None]) -> bool:
    return after.kind == "file" and (after.content in lost or after.size in lost)


def _holds_more(path: str, steps: dict[str, Step]) -> bool:
    if not os.path.isdir(path) or os.path.islink(path):
        return False
    inside = (steps.get(os.path.join(path, name)) for name in os.listdir(path))
    return any(step is None or step.action != "remove" for step in inside)


def _is_diverted(path: str) -> bool:
    return os.path.realpath(folder := os.path.dirname(path)) != folder


def _stays_in_place(entry: JournalEntry) -> bool:
    """Whether the path is put back with no moment at which nothing is there."""
    kinds = {entry.before.kind, entry.after.kind if entry.after else "none"}
    return kinds in ({"folder"}, {"file"})


def _is_half_undone(path: str, entry: JournalEntry) -> bool:
    """Whether an earlier undo has cleared the path, and then failed to put back what had been there."""
    return entry.before.kind != "none" and not _stays_in_place(entry) and not os.path.lexists(path)


def _require(path: str, state: FileState | None) -> None:
    if state is None or _is_diverted(path) or not is_still(path, state):
        raise OSError(_EDITED)


def _clear(_: Record, path: str, entry: JournalEntry) -> None:
    if entry.after and entry.after.kind != "none" and not (_stays_in_place(entry) or _is_half_undone(path, entry)):
        _require(path, entry.after)
        with folder_at(os.path.dirname(path)) as folder:
            (os.rmdir if entry.after.kind == "folder" else os.unlink)(os.path.basename(path), dir_fd=folder)


def _restore(record: Record, path: str, entry: JournalEntry) -> None:
    """This process is not confined, and a run may be swapping links into the path, so it goes by descriptors."""
    # A file may have been put back already, through another of its names.
    if (before := entry.before).kind == "none" or (before.kind == "file" and is_still(path, before)):
        return None
    _require(path, entry.after if _stays_in_place(entry) else FileState())
    above, name = os.path.split(path)
    with folder_at(path if before.kind == "folder" else above, make=True) as folder:
        if before.kind == "link":
            return os.symlink(before.content, name, dir_fd=folder)
        if before.kind == "file" and not (entry.after and entry.after.content == before.content):
            _write_back(str(record.old_content(before)), folder, name, before)
        return _set_mode(folder, "." if before.kind == "folder" else name, before.mode)


def _set_mode(folder: int, name: str, mode: int) -> None:
    if sys.platform != "linux":
        return os.chmod(name, mode, dir_fd=folder, follow_symlinks=False)
    descriptor = os.dup(folder) if name == "." else open_in(folder, name, os.O_PATH)
    try:
        if stat.S_ISLNK(os.fstat(descriptor).st_mode):
            raise OSError(_EDITED)
        return os.chmod(f"/proc/self/fd/{descriptor}", mode)
    finally:
        os.close(descriptor)


def _write_back(kept: str, folder: int, name: str, before: FileState) -> None:
    if state_of(kept).content != before.content:
        raise OSError("the copy that was kept is damaged")
    with open(kept, "rb") as source:
        overwrite(folder, name, source, before.size, before.mode)
