"""Puts restored entries in the place of the home's own: all of them or, once Remit has next opened the home, none.

The home itself is not renamed, since it may be a mount point or hold things that are not Remit's.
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
from remit.runfiles.durable import sync
from remit.runfiles.locks import folder_lock
from remit.runfiles.run_dirs import SHELVES, names_in

PLAN = "restoring.json"
"""There for as long as a swap is half done."""
_MOST_NAMED = 20


def swap(home: Home, staged: Path, names: Sequence[str], kept: Path) -> None:
    """The home's entries at these paths go to `kept`, a new folder in `replaced`. The caller is `alone` in the home."""
    old = [name for name in names if os.path.lexists(home.root / name)]
    try:
        kept.parent.mkdir(mode=0o700, exist_ok=True)
        kept.mkdir(mode=0o700)
        (draft := staged / PLAN).write_text(json.dumps({"kept": kept.name, "names": list(names), "old": old}))
        sync(draft)
        draft.rename(home.root / PLAN)
        for folder in (kept.parent, home.root):
            sync(folder)
        for parent in {(kept / name).parent for name in old}:
            parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for source, target in ((home.root, kept), (staged, home.root)):
            for name in names:
                if os.path.lexists(source / name):
                    os.rename(source / name, target / name)
            for folder in {(root / name).parent for root in (target, source) for name in names}:
                if folder.is_dir():
                    sync(folder)
        (home.root / PLAN).unlink()
    except BaseException:
        take_back(home)
        raise
    sync(home.root)


def surprises(home: Home) -> list[str]:
    """A sentence for each thing that a whole restore would move, and that is not as Remit made it."""
    said = [
        f"{path} is a link to {os.readlink(path)}. The link goes to replaced/, and the backup's own takes its place, "
        "in the home. What it leads to is left alone."
        for name in (layout.STORE, *layout.FILES, *layout.FOLDERS)
        if (path := home.root / name).is_symlink()
    ]
    if foreign := sorted(_foreign(home)):
        more = f" and {len(foreign) - _MOST_NAMED:,} more" if len(foreign) > _MOST_NAMED else ""
        said.append(f"These are not Remit's, and go to replaced/ too: {', '.join(foreign[:_MOST_NAMED])}{more}.")
    return said


def _foreign(home: Home) -> Iterator[str]:
    is_ours: dict[str, Callable[[str], bool]] = {
        "runs": SHELVES.__contains__,
        "notes": is_id,
        layout.MIRRORS: lambda name: (home.mirrors / f"{name.removesuffix('.lock')}.lock").exists(),
        **{f"runs/{shelf}": is_id for shelf in SHELVES},
    }
    for place, test in is_ours.items():
        if (folder := home.root / place).resolve() == home.root.resolve() / place:  # nothing behind a link is moved
            yield from (f"{place}/{name}" for name in names_in(folder) if not test(name))


def take_back(home: Home) -> None:
    """Undo a swap that was cut off, if there is one. It can be cut off itself, and done again."""
    if not (path := home.root / PLAN).exists():
        return
    try:
        with folder_lock(home.root):
            if path.exists():
                _put_back(home, **json.loads(path.read_text()))
                sync(home.root)
                path.unlink()
                sync(home.root)
    except (OSError, ValueError) as error:
        raise Refused(
            f"A restore was cut off, and the home cannot be put back as it was: {error}. What it held is in "
            f"{layout.replaced(home)}. Move that back, and then remove {path}.",
            code="restore-cut-off",
        ) from error


def _put_back(home: Home, kept: str, names: list[str], old: list[str]) -> None:
    folder, was_there = layout.replaced(home) / kept, set(old)
    for name in names:
        was_moved = os.path.lexists(folder / name)
        if (was_moved or name not in was_there) and os.path.lexists(home.root / name):
            os.rename(home.root / name, layout.scratch(home) / f"{layout.STAGING_PREFIX}{new_id()}")
        if was_moved:
            os.rename(folder / name, home.root / name)
    for emptied in sorted({parent for name in names for parent in Path(name).parents}, reverse=True):
        with suppress(OSError):
            (folder / emptied).rmdir()
