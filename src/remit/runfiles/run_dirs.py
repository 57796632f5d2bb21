"""Lists, measures and removes runs' folders in the home, mainly for retention.

A run's folder is `runs/SHARD/RUN_ID`, where the shard is the first two of the id's hex digits.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from remit.home import Home
from remit.model.ids import is_id
from remit.runfiles.scratch import remove_tree

SHARDS = tuple(f"{number:02x}" for number in range(256))

_TASK_LABEL_FILE = "task"
_STALE_SECONDS = 24 * 3600
"""How long a path must be untouched to be stale. It is long, as a restore waits in scratch/ to be confirmed."""


def shard_of(run_id: str) -> str:
    return run_id[:2]


def folder_of(home: Home, run_id: str) -> str:
    return os.path.dirname(home.transcript(run_id))


def list_names(folder: Path) -> list[str]:
    """Return the names in a folder, or none if it cannot be read."""
    try:
        return os.listdir(folder)
    except OSError:
        return []


def list_runs_in_shard(home: Home, shard: str) -> list[str]:
    return [name for name in list_names(home.root / "runs" / shard) if is_id(name) and shard_of(name) == shard]


def measure_run(home: Home, run_id: str) -> int:
    return measure_folder(folder_of(home, run_id))


def measure_folder(top: str) -> int:
    """Return the bytes that a folder and everything in it take up on the disk, as `du` counts them."""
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


def write_task_label(home: Home, run_id: str, task_id: str) -> None:
    """Write the task's id in the run's folder, to show that a shared store has had the run on record.

    Once the run is removed from the store, the folder is then not mistaken for a stray.
    """
    with suppress(OSError), open(f"{folder_of(home, run_id)}/{_TASK_LABEL_FILE}", "x") as file:
        file.write(task_id)


def read_task_label(home: Home, run_id: str) -> str | None:
    """Return the task id that `write_task_label` left in the run's folder, if any."""
    with suppress(OSError, ValueError), open(f"{folder_of(home, run_id)}/{_TASK_LABEL_FILE}") as file:
        return task_id if is_id(task_id := file.read(100)) else None
    return None


def remove(path: str | Path) -> None:
    """Remove a file or a whole folder, if it exists, without following a symlink."""
    try:
        os.unlink(path)
    except FileNotFoundError:
        return
    except OSError:
        remove_tree(str(path))


def remove_transcript_and_artifacts(home: Home, run_id: str) -> None:
    """Remove the bulk of a run's files.

    Its event, branch and undo data stay, as its receipt would mislead without them.
    """
    remove(home.transcript(run_id))
    remove(home.artifacts(run_id))
    with suppress(OSError):
        os.rmdir(folder_of(home, run_id))


def remove_if_stale(path: str | Path) -> None:
    """Remove a path that has been untouched for so long that nothing can be about to use it."""
    with suppress(OSError):
        if time.time() - os.lstat(path).st_mtime > _STALE_SECONDS:
            remove(path)
