"""A run's private folders."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Scratch:
    root: Path

    @property
    def home(self) -> str:
        return f"{self.root}/home"

    @property
    def temp(self) -> str:
        return f"{self.root}/tmp"

    @property
    def artifacts(self) -> str:
        return f"{self.root}/artifacts"

    @property
    def folders(self) -> tuple[str, ...]:
        return self.home, self.temp, self.artifacts

    def create(self) -> None:
        self.root.mkdir(parents=True)
        for folder in self.folders:
            os.mkdir(folder, 0o700)

    def remove(self) -> None:
        try:
            for folder in (*self.folders, str(self.root)):
                os.rmdir(folder)
        except OSError:
            if self.root.exists():
                self._remove_contents()

    def _remove_contents(self) -> None:
        try:
            shutil.rmtree(self.root)
        except (OSError, RecursionError):
            # Runs leave read-only folders (Go's module cache does), and trees too deep for rmtree.
            script = 'chmod -R u+rwX "$0"; rm -rf "$0"'
            subprocess.run(["/bin/sh", "-c", script, self.root], env={"PATH": os.defpath}, capture_output=True)
