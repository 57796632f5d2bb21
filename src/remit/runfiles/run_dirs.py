"""The runs' folders as retention sees them: on 256 shelves, by the start of their ids."""

import os
import time
from contextlib import suppress
from pathlib import Path

from remit.home import Home
from remit.model.ids import is_id
from remit.runfiles.scratch import remove_tree

SHELVES = tuple(f"{number:02x}" for number in range(256))

_LABEL = "task"
_LEFT_SECONDS = 24 * 3600
"""A restore waits in scratch for its yes."""


def shelf_of(run_id: str) -> str:
    return run_id[:2]


def folder_of(home: Home, run_id: str) -> str:
    return os.path.dirname(home.transcript(run_id))


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def runs_on(home: Home, shelf: str) -> list[str]:
    return [name for name in names_in(home.root / "runs" / shelf) if is_id(name) and shelf_of(name) == shelf]


def size_of(home: Home, run_id: str) -> int:
    return size_in(folder_of(home, run_id))


def size_in(top: str) -> int:
    """As `du` counts."""
    size, pending = 0, [top]
    while pending:
        with suppress(OSError), os.scandir(folder := pending.pop()) as entries:
            size += os.lstat(folder).st_blocks * 512
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                else:
                    size += entry.stat(follow_symlinks=False).st_blocks * 512
    return size


def label(home: Home, run_id: str, task_id: str) -> None:
    """Note that a shared store has had this run on record, so that its folder is not taken for a stray later."""
    with suppress(OSError), open(f"{folder_of(home, run_id)}/{_LABEL}", "x") as file:
        file.write(task_id)


def labelled_task(home: Home, run_id: str) -> str | None:
    with suppress(OSError, ValueError), open(f"{folder_of(home, run_id)}/{_LABEL}") as file:
        return task_id if is_id(task_id := file.read(100)) else None
    return None


def remove(path: str | Path) -> None:
    """Whatever it is, and never through a link."""
    try:
        os.unlink(path)
    except FileNotFoundError:
        return
    except OSError:
        remove_tree(str(path))


def strip(home: Home, run_id: str) -> None:
    """Its event, its branch and what undo needs stay, as its receipt would mislead without them."""
    remove(home.transcript(run_id))
    remove(home.artifacts(run_id))
    with suppress(OSError):
        os.rmdir(folder_of(home, run_id))


def remove_if_left(path: str | Path) -> None:
    """Once it has lain untouched for so long that nothing can be about to claim it."""
    with suppress(OSError):
        if time.time() - os.lstat(path).st_mtime > _LEFT_SECONDS:
            remove(path)
