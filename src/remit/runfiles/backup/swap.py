"""Swaps restored files and folders into the home, in the place of its own.

The swap is all or nothing: one that is cut off is rolled back when Remit next opens the home. The home itself is not
renamed, since it may be a mount point or hold things that are not Remit's.
"""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from remit.home import Home
from remit.model.errors import Refused
from remit.model.ids import is_id, new_id
from remit.runfiles import layout
from remit.runfiles.durable import fsync_path
from remit.runfiles.locks import folder_lock
from remit.runfiles.run_dirs import SHARDS, list_names

SWAP_PLAN = "restoring.json"
"""The file that lists what a swap moves. It is in the home only while the swap is half done."""
_MAX_NAMED = 20


def swap_into_home(home: Home, staged: Path, names: Sequence[str], set_aside: Path) -> None:
    """Move the home's entries at the paths `names` to `set_aside`, and those in `staged` to their places.

    `set_aside` is a new folder in replaced/. The caller must hold `lock_home_exclusively`.
    """
    old = [name for name in names if os.path.lexists(home.root / name)]
    try:
        set_aside.parent.mkdir(mode=0o700, exist_ok=True)
        set_aside.mkdir(mode=0o700)
        (temp_file := staged / SWAP_PLAN).write_text(
            json.dumps({"kept": set_aside.name, "names": list(names), "old": old})
        )
        fsync_path(temp_file)
        temp_file.rename(home.root / SWAP_PLAN)
        for folder in (set_aside.parent, home.root):
            fsync_path(folder)
        for parent in {(set_aside / name).parent for name in old}:
            parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for source, target in ((home.root, set_aside), (staged, home.root)):
            for name in names:
                if os.path.lexists(source / name):
                    os.rename(source / name, target / name)
            for folder in {(root / name).parent for root in (target, source) for name in names}:
                if folder.is_dir():
                    fsync_path(folder)
        (home.root / SWAP_PLAN).unlink()
    except BaseException:
        roll_back_swap(home)
        raise
    fsync_path(home.root)


def list_swap_warnings(home: Home) -> list[str]:
    """Return a warning for each thing that a whole restore would move and that is not as Remit made it."""
    warnings = [
        f"{path} is a link to {os.readlink(path)}. The link goes to replaced/, and the backup's own takes its place, "
        "in the home. What it leads to is left alone."
        for name in (layout.STORE, *layout.CONFIG_AND_KEYS, *layout.DATA_FOLDERS)
        if (path := home.root / name).is_symlink()
    ]
    if foreign := sorted(_find_foreign_paths(home)):
        more = f" and {len(foreign) - _MAX_NAMED:,} more" if len(foreign) > _MAX_NAMED else ""
        warnings.append(f"These are not Remit's, and go to replaced/ too: {', '.join(foreign[:_MAX_NAMED])}{more}.")
    return warnings


def _find_foreign_paths(home: Home) -> Iterator[str]:
    """Yield the paths in the home's runs, notes and mirrors whose names Remit did not give."""
    name_checks: dict[str, Callable[[str], bool]] = {
        "runs": SHARDS.__contains__,
        "notes": is_id,
        layout.MIRRORS: lambda name: (home.mirrors / f"{name.removesuffix('.lock')}.lock").exists(),
        **{f"runs/{shard}": is_id for shard in SHARDS},
    }
    for subfolder, is_ours in name_checks.items():
        if (
            folder := home.root / subfolder
        ).resolve() == home.root.resolve() / subfolder:  # nothing behind a link is moved
            yield from (f"{subfolder}/{name}" for name in list_names(folder) if not is_ours(name))


def roll_back_swap(home: Home) -> None:
    """Roll back a swap that was cut off, if there is one. It is safe to repeat if it is cut off itself."""
    if not (path := home.root / SWAP_PLAN).exists():
        return
    try:
        with folder_lock(home.root):
            if path.exists():
                _put_back(home, **json.loads(path.read_text()))
                fsync_path(home.root)
                path.unlink()
                fsync_path(home.root)
    except (OSError, ValueError) as error:
        raise Refused(
            f"A restore was cut off, and the home cannot be put back as it was: {error}. What it held is in "
            f"{layout.replaced_folder(home)}. Move that back, and then remove {path}.",
            code="restore-cut-off",
        ) from error


def _put_back(home: Home, kept: str, names: list[str], old: list[str]) -> None:
    """Move the home's own entries back, and the restored ones to scratch/. The other parameters are the plan's keys."""
    folder, was_there = layout.replaced_folder(home) / kept, set(old)
    for name in names:
        was_moved = os.path.lexists(folder / name)
        if (was_moved or name not in was_there) and os.path.lexists(home.root / name):
            os.rename(home.root / name, layout.scratch_folder(home) / f"{layout.STAGING_PREFIX}{new_id()}")
        if was_moved:
            os.rename(folder / name, home.root / name)
    for emptied in sorted({parent for name in names for parent in Path(name).parents}, reverse=True):
        with suppress(OSError):
            (folder / emptied).rmdir()
