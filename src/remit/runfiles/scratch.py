"""Creates and removes a run's private scratch folders, which last only as long as its attempt."""

import os
import shutil
import subprocess
from contextlib import suppress

from remit.home import Home
from remit.model.ids import new_id

_spare: list[str] = []
"""The empty folder, if any, that this process has kept from one plain command for the next."""
_SPARE_ID = new_id()
_SHARED_TEMP = os.path.realpath("/tmp")


def remove_spare_folder() -> None:
    """Remove the folder that `Scratch.recycle` kept for reuse."""
    while _spare:
        remove_tree(_spare.pop())


class Scratch:
    """A run's private folder, with a home, a temporary folder and a folder for artifacts in it.

    Each folder that is made or mounted costs a tenth of a short run. So a `plain` command gets only the outer folder,
    which is also the one for its artifacts, and only an agent gets the home.
    """

    def __init__(self, home: Home, run_id: str, *, plain: bool = False, has_home: bool = True) -> None:
        self.root = root = home.scratch(run_id)
        self.home, self.temp, self.artifacts = f"{root}/home", f"{root}/tmp", root if plain else f"{root}/artifacts"
        self._subfolders = () if plain else (self.temp, self.artifacts, *([self.home] if has_home else []))
        self._is_plain_and_empty = False

    @property
    def next_file(self) -> str:
        """The file $REMIT_NEXT, which only the run itself creates."""
        return f"{self.root}/next"

    @property
    def github_file(self) -> str:
        """The file $REMIT_GITHUB, which only the run itself creates."""
        return f"{self.root}/github"

    @property
    def short_link(self) -> str:
        """The short path in /tmp at which a confined run has a symlink to the folder."""
        return f"{_SHARED_TEMP}/.remit-{self.root[-10:]}"

    def create(self) -> None:
        if _spare and not self._subfolders:
            with suppress(OSError):
                return os.rename(_spare.pop(), self.root)
        for folder in (self.root, *self._subfolders):
            os.mkdir(folder, 0o700)
        return None

    def is_plain_and_empty(self) -> bool:
        """Whether this is a plain command's folder and is empty. Ask only after the run's processes have ended."""
        with suppress(OSError):
            self._is_plain_and_empty = self._is_plain_and_empty or not (self._subfolders or os.listdir(self.root))
        return self._is_plain_and_empty

    def recycle(self) -> None:
        """Remove the folders, but keep a plain command's empty one for the next.

        Renaming is far cheaper than creating.
        """
        if not _spare and self.is_plain_and_empty():
            with suppress(OSError):
                # Not under the run's name, which its next attempt may want in another runner.
                os.rename(self.root, spare := f"{self.root.rpartition('/')[0]}/spare-{_SPARE_ID}")
                return _spare.append(spare)
        return self.remove()

    def remove(self) -> None:
        try:
            for folder in (*self._subfolders, self.root):
                os.rmdir(folder)
        except OSError:
            if os.path.lexists(self.root):
                remove_tree(self.root)


def remove_tree(folder: str) -> None:
    """Remove a folder and everything in it as far as possible, even if it is read-only or very deep."""
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        # Runs leave read-only folders (Go's module cache does), and trees too deep for rmtree.
        script = '[ -L "$0" ] || chmod -R u+rwX "$0"; rm -rf "$0"'
        subprocess.run(["/bin/sh", "-c", script, folder], env={"PATH": os.defpath}, capture_output=True)
