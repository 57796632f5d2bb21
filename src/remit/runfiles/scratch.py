"""A run's private folders, which last only while its attempt does."""

import os
import shutil
import subprocess
from contextlib import suppress

from remit.home import Home
from remit.model.ids import new_id

_spare: list[str] = []
_SPARES_ID = new_id()


def remove_spare() -> None:
    while _spare:
        remove_tree(_spare.pop())


class Scratch:
    """Each folder that is made, or mounted, costs a tenth of a short run. So a plain command gets only the one."""

    def __init__(self, home: Home, run_id: str, *, plain: bool = False) -> None:
        self.root = root = home.scratch(run_id)
        self.home, self.temp, self.artifacts = f"{root}/home", f"{root}/tmp", root if plain else f"{root}/artifacts"
        self._inner = () if plain else (self.home, self.temp, self.artifacts)
        self._is_bare = False

    @property
    def short_link(self) -> str:
        """Where a confined run has a link to the folder."""
        return f"{os.path.realpath('/tmp')}/.remit-{self.root[-10:]}"

    def create(self) -> None:
        if _spare and not self._inner:
            with suppress(OSError):
                return os.rename(_spare.pop(), self.root)
        for folder in (self.root, *self._inner):
            os.mkdir(folder, 0o700)
        return None

    def is_bare(self) -> bool:
        """Once its processes have ended: whether it is a plain command's folder, and empty."""
        with suppress(OSError):
            self._is_bare = self._is_bare or not (self._inner or os.listdir(self.root))
        return self._is_bare

    def recycle(self) -> None:
        """A bare folder is kept for the next plain command: renaming is far cheaper than making."""
        if not _spare and self.is_bare():
            with suppress(OSError):
                # Not under the run's name, which its next attempt may want in another runner.
                os.rename(self.root, spare := f"{self.root.rpartition('/')[0]}/spare-{_SPARES_ID}")
                return _spare.append(spare)
        return self.remove()

    def remove(self) -> None:
        try:
            for folder in (*self._inner, self.root):
                os.rmdir(folder)
        except OSError:
            if os.path.lexists(self.root):
                remove_tree(self.root)


def remove_tree(folder: str) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        # Runs leave read-only folders (Go's module cache does), and trees too deep for rmtree.
        script = '[ -L "$0" ] || chmod -R u+rwX "$0"; rm -rf "$0"'
        subprocess.run(["/bin/sh", "-c", script, folder], env={"PATH": os.defpath}, capture_output=True)
