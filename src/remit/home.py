"""Where things are in Remit's home folder."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from remit.model.errors import BadInput


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def locate(cls) -> Self:
        import platformdirs

        named = os.environ.get("REMIT_HOME") or platformdirs.user_data_dir("remit")
        return cls(Path(os.path.realpath(os.path.expanduser(named))))

    def create(self) -> None:
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A folder that the user made for Remit is closed to others too, but not one that serves other ends.
            if not self.root.stat().st_mode & stat.S_ISVTX and set(self.root.iterdir()) <= {self.config}:
                self.root.chmod(0o700)
            for folder in ("runs", "scratch", "workers"):
                (self.root / folder).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise BadInput(f"{self.root} cannot be Remit's home: {error.strerror}. Set REMIT_HOME.") from error

    @property
    def database(self) -> Path:
        return self.root / "remit.db"

    @property
    def config(self) -> Path:
        return self.root / "config.toml"

    @property
    def workers(self) -> Path:
        return self.root / "workers"

    def transcript(self, run_id: str) -> Path:
        return self._run(run_id, "transcript.jsonl")

    def usage(self, run_id: str) -> Path:
        return self._run(run_id, "usage.json")

    def artifacts(self, run_id: str) -> Path:
        return self._run(run_id, "artifacts")

    def scratch(self, run_id: str) -> Path:
        """A run's private folders, which last only while it does."""
        return self.root.joinpath("scratch", run_id)

    def _run(self, run_id: str, name: str) -> Path:
        return self.root.joinpath("runs", run_id[:2], run_id, name)
