"""A run's private folders, which last only while it does."""

import os
import shutil
import subprocess
from collections.abc import Collection

from remit.home import Home


class Scratch:
    """Side by side and not under one folder, since making a folder costs a tenth of a short run."""

    def __init__(self, home: Home, run_id: str) -> None:
        self.home, self.temp, self.artifacts = (home.scratch(run_id, use) for use in ("home", "tmp", "artifacts"))
        self.folders: tuple[str, ...] = (self.home, self.temp, self.artifacts)

    def create(self, named: Collection[str]) -> None:
        """Only those that the run is told of."""
        self.folders = tuple(folder for folder in self.folders if folder in named)
        for folder in self.folders:
            os.mkdir(folder, 0o700)

    def remove(self) -> None:
        for folder in self.folders:
            try:
                os.rmdir(folder)
            except FileNotFoundError:
                pass
            except OSError:
                _remove_tree(folder)


def _remove_tree(folder: str) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        # Runs leave read-only folders (Go's module cache does), and trees too deep for rmtree.
        script = '[ -L "$0" ] || chmod -R u+rwX "$0"; rm -rf "$0"'
        subprocess.run(["/bin/sh", "-c", script, folder], env={"PATH": os.defpath}, capture_output=True)
