"""Undoes a run: puts back the files that it changed, and leaves alone whatever has been edited since."""

import os
import stat
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from remit.model.limits import MIB
from remit.runfiles.folders import open_folder_nofollow, open_nofollow
from remit.runfiles.undo.filestate import FileState, is_hashed, is_in_state, read_file_state
from remit.runfiles.undo.journal import TOO_MANY_PATHS_GAP, JournalEntry, UndoRecord
from remit.runfiles.undo.overwrite import can_be_replaced, overwrite

_EDITED = "it has been edited since"
_ONLY_COPY = "it may be the only copy of a file that cannot be put back"
_FILES_AT_ONCE = 16


@dataclass(frozen=True)
class UndoStep:
    """What undo will do, or has done, with one path."""

    path: str
    action: str
    """One of `restore`, `remove`, `leave`, and `none` for a path that is already as it was."""
    why: str | None = None
    """The reason that the path is left."""

    @property
    def is_a_change(self) -> bool:
        return self.action in ("restore", "remove")


def plan_undo(record: UndoRecord, may_write: Callable[[str], bool] = bool) -> list[UndoStep]:
    """Return what undo would do with each changed path, and change nothing."""
    # Later commits may rest on git's new objects, and an unused one does no harm.
    changed = {
        path: entry
        for path, entry in record.changed().items()
        if not ("/.git/objects/" in path and entry.before.kind == "none")
    }
    steps = {
        path: _plan_step(record, path, entry)
        if may_write(path)
        else UndoStep(path, "leave", "it is outside your folders")
        for path, entry in changed.items()
    }
    # Half of a repository put back is a broken one.
    used_repositories = {_repository_of(path) for path, step in steps.items() if step.action == "leave"} - {None}
    for path, step in steps.items():
        if step.is_a_change and _repository_of(path) in used_repositories:
            steps[path] = UndoStep(path, "leave", "its repository has been used since")
    lost = {
        _content_key(changed[path].before)
        for path, step in steps.items()
        if step.action == "leave" and not _repository_of(path)
    } - {None}
    for path, step in steps.items():
        after = changed[path].after
        if step.is_a_change and after and _may_be_only_copy(after, lost):
            steps[path] = UndoStep(path, "leave", _ONLY_COPY)
    for path, step in reversed(steps.items()):
        if step.is_a_change and changed[path].before.kind != "folder" and _has_files_that_stay(path, steps):
            steps[path] = UndoStep(path, "leave", "it holds other files")
    return list(steps.values())


def carry_out_undo(record: UndoRecord, may_write: Callable[[str], bool] = bool) -> list[UndoStep]:
    """Undo the run's changes, and return what was done. Each path is checked again just before it is changed."""
    steps = {step.path: step for step in plan_undo(record, may_write)}

    def apply_to_paths(action: Callable[[UndoRecord, str, JournalEntry], None], paths: Iterable[str]) -> None:
        for path in (path for path in paths if steps[path].is_a_change):
            try:
                action(record, path, record.entries[path])
            except OSError as error:
                steps[path] = replace(steps[path], action="leave", why=error.strerror or str(error))

    # Removing comes first, to make room. But a file that the run moved goes only once it is back in its old place.
    to_restore = {path: record.entries[path].before for path, step in steps.items() if step.action == "restore"}
    moved = _find_moved_files(record, steps, to_restore)
    their_folders = (folder for path in moved for folder in _folders_above(path) if folder not in to_restore)
    remove_last = {*moved, *their_folders} & steps.keys()
    apply_to_paths(_remove_new, sorted(steps.keys() - remove_last, reverse=True))
    apply_to_paths(_restore_old, sorted(path for path, before in to_restore.items() if before.kind != "file"))
    files = sorted(path for path, before in to_restore.items() if before.kind == "file" and steps[path].is_a_change)
    apply_to_paths(_restore_old, _restore_small_files(record, files))
    not_restored = {_content_key(before) for path, before in to_restore.items() if steps[path].action == "leave"}
    steps |= {path: UndoStep(path, "leave", _ONLY_COPY) for path, content in moved.items() if content in not_restored}
    apply_to_paths(_remove_new, sorted(remove_last, reverse=True))
    return list(steps.values())


def _restore_small_files(record: UndoRecord, paths: list[str]) -> list[str]:
    """Put back small, plain files side by side, so that their syncs share the disk's commits. Return the other paths.

    One that fails is among those, since the disk may have room for it alone.
    """

    def try_to_restore(path: str) -> bool:
        entry = record.entries[path]
        if entry.before.size > MIB or (os.path.lexists(path) and not can_be_replaced(path)):
            return False
        try:
            _restore_old(record, path, entry)
        except OSError:
            return False
        return True

    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        return [path for path, is_back in zip(paths, pool.map(try_to_restore, paths), strict=True) if not is_back]


def _find_moved_files(
    record: UndoRecord, steps: dict[str, UndoStep], to_restore: dict[str, FileState]
) -> dict[str, str]:
    """Return the added files that hold what is to be restored elsewhere and are in nothing's way, with their hashes."""
    wanted = {_content_key(before) for before in to_restore.values()}
    replaced = {path for path, before in to_restore.items() if before.kind != "folder"}
    added = ((path, record.entries[path].after) for path, step in steps.items() if step.action == "remove")
    return {
        path: after.content
        for path, after in added
        if after and after.kind == "file" and after.content in wanted and replaced.isdisjoint(_folders_above(path))
    }


def _folders_above(path: str) -> list[str]:
    return [path[:index] for index, character in enumerate(path) if character == "/" and index]


def _plan_step(record: UndoRecord, path: str, entry: JournalEntry) -> UndoStep:
    """Decide what to do with one path, without regard to the others."""
    try:
        if (is_behind_symlink := _is_behind_symlink(path)) and entry.before.kind != "none":
            return UndoStep(path, "leave", "a folder above it has become a link")
        if is_behind_symlink or is_in_state(path, entry.before):
            return UndoStep(path, "none")
        if entry.after is None:
            return UndoStep(path, "leave", "the run was cut off while it was changing it")
        if not (is_in_state(path, entry.after) or _is_half_undone(path, entry)):
            return UndoStep(path, "leave", _EDITED)
    except OSError as error:
        return UndoStep(path, "leave", error.strerror)
    if not record.can_restore(entry.before):
        return UndoStep(path, "leave", "what it held was not kept")
    if entry.before.kind != "none":
        return UndoStep(path, "restore")
    return (
        UndoStep(path, "leave", "not every change was kept")
        if TOO_MANY_PATHS_GAP in record.gaps
        else UndoStep(path, "remove")
    )


def _repository_of(path: str) -> str | None:
    """Return the repository whose .git folder holds `path`, if any."""
    top, found, _ = f"{path}/".partition("/.git/")
    return top if found else None


def _content_key(state: FileState) -> str | int | None:
    """Return what a moved copy of the file would share with it: its hash, or its size if it was not hashed."""
    return None if state.kind != "file" or not state.size else state.content if is_hashed(state) else state.size


def _may_be_only_copy(after: FileState, lost: set[str | int | None]) -> bool:
    """Whether a file may be a moved copy of one that cannot be put back."""
    return after.kind == "file" and (after.content in lost or after.size in lost)


def _has_files_that_stay(path: str, steps: dict[str, UndoStep]) -> bool:
    """Whether `path` is a folder with something in it that undo does not remove."""
    if not os.path.isdir(path) or os.path.islink(path):
        return False
    inside = (steps.get(os.path.join(path, name)) for name in os.listdir(path))
    return any(step is None or step.action != "remove" for step in inside)


def _is_behind_symlink(path: str) -> bool:
    """Whether a folder above `path` is a symlink."""
    return os.path.realpath(folder := os.path.dirname(path)) != folder


def _stays_in_place(entry: JournalEntry) -> bool:
    """Whether the path is put back with no moment at which nothing is there."""
    kinds = {entry.before.kind, entry.after.kind if entry.after else "none"}
    return kinds in ({"folder"}, {"file"})


def _is_half_undone(path: str, entry: JournalEntry) -> bool:
    """Whether an earlier undo has cleared the path, and then failed to put back what had been there."""
    return entry.before.kind != "none" and not _stays_in_place(entry) and not os.path.lexists(path)


def _require_state(path: str, state: FileState | None) -> None:
    """Raise OSError unless `path` is still in this state."""
    if state is None or _is_behind_symlink(path) or not is_in_state(path, state):
        raise OSError(_EDITED)


def _remove_new(_: UndoRecord, path: str, entry: JournalEntry) -> None:
    """Remove what the run left at `path`, unless the path is to be restored in place."""
    if entry.after and entry.after.kind != "none" and not (_stays_in_place(entry) or _is_half_undone(path, entry)):
        _require_state(path, entry.after)
        with open_folder_nofollow(os.path.dirname(path)) as folder:
            (os.rmdir if entry.after.kind == "folder" else os.unlink)(os.path.basename(path), dir_fd=folder)


def _restore_old(record: UndoRecord, path: str, entry: JournalEntry) -> None:
    """Put back what was at `path` before the run.

    This process is not confined, and a run may be swapping symlinks into the path, so it goes by descriptors.
    """
    # A file may have been put back already, through another of its names.
    if (before := entry.before).kind == "none" or (before.kind == "file" and is_in_state(path, before)):
        return None
    _require_state(path, entry.after if _stays_in_place(entry) else FileState())
    parent, name = os.path.split(path)
    with open_folder_nofollow(path if before.kind == "folder" else parent, make=True) as folder:
        if before.kind == "link":
            return os.symlink(before.content, name, dir_fd=folder)
        if before.kind == "file" and not (entry.after and entry.after.content == before.content):
            _write_back(str(record.old_content(before)), folder, name, before)
        return _set_mode(folder, "." if before.kind == "folder" else name, before.mode)


def _set_mode(folder: int, name: str, mode: int) -> None:
    if sys.platform != "linux":
        return os.chmod(name, mode, dir_fd=folder, follow_symlinks=False)
    descriptor = os.dup(folder) if name == "." else open_nofollow(folder, name, os.O_PATH)
    try:
        if stat.S_ISLNK(os.fstat(descriptor).st_mode):
            raise OSError(_EDITED)
        return os.chmod(f"/proc/self/fd/{descriptor}", mode)
    finally:
        os.close(descriptor)


def _write_back(saved_copy: str, folder: int, name: str, before: FileState) -> None:
    if read_file_state(saved_copy).content != before.content:
        raise OSError("the copy that was kept is damaged")
    with open(saved_copy, "rb") as source:
        overwrite(folder, name, source, before.size, before.mode)
