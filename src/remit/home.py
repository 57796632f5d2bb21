"""Where things are in Remit's home folder. A run's paths are plain text, which is far cheaper to make than a Path."""

import os
import pwd
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from remit.model.errors import BadInput

STORE, CONFIG, MIRRORS, WEBHOOK_KEY = "remit.db", "config.toml", "mirrors", "webhook.key"
TASK_TEMP = "temp"


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def locate(cls) -> Self:
        import platformdirs

        named = os.environ.get("REMIT_HOME") or platformdirs.user_data_dir("remit")
        return cls(Path(os.path.realpath(os.path.expanduser(named))))

    def __reduce__(self) -> tuple[Callable[[str], "Home"], tuple[str]]:
        # One goes to a runner with every job, and rebuilding its Path each time is measurable.
        return home_at, (str(self.root),)

    def create(self) -> None:
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A folder that the user made for Remit is closed to others too, but not one that serves other ends.
            if not self.root.stat().st_mode & stat.S_ISVTX and set(self.root.iterdir()) <= {self.config}:
                self.root.chmod(0o700)
            for folder in ("notes", "runs", "scratch", "workers"):
                (self.root / folder).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise BadInput(f"{self.root} cannot be Remit's home: {error.strerror}. Set REMIT_HOME.") from error

    @property
    def database(self) -> Path:
        return self.root / STORE

    @property
    def lock_file(self) -> Path:
        return self.root / "store.lock"

    @property
    def config(self) -> Path:
        return self.root / CONFIG

    @property
    def workers(self) -> Path:
        return self.root / "workers"

    @property
    def servers(self) -> Path:
        return self.root / "servers"

    @property
    def restarts(self) -> Path:
        return self.root / "restarts"

    @property
    def handover(self) -> Path:
        return self.root / "handover"

    @property
    def service_log(self) -> Path:
        return self.root / "service.log"

    @property
    def mirrors(self) -> Path:
        return self.root / MIRRORS

    @property
    def rate_limits(self) -> Path:
        return self.root / "rate-limits"

    def branch(self, run_id: str) -> str:
        return self._run(run_id, "work.git")

    def transcript(self, run_id: str) -> str:
        return self._run(run_id, "transcript.jsonl")

    def progress(self, run_id: str) -> str:
        return self._run(run_id, "progress.json")

    def event(self, run_id: str) -> str:
        return self._run(run_id, "event")

    def artifacts(self, run_id: str) -> str:
        return self._run(run_id, "artifacts")

    def notes(self, task_id: str) -> str:
        return f"{self.root}/notes/{task_id}"

    def task_temp(self, task_id: str) -> str:
        return f"{self.root}/{TASK_TEMP}/{task_id}"

    def undo(self, run_id: str) -> str:
        return self._run(run_id, "undo")

    def scratch(self, run_id: str) -> str:
        return f"{self.root}/scratch/{run_id}"

    def _run(self, run_id: str, name: str) -> str:
        return f"{self.root}/runs/{run_id[:2]}/{run_id}/{name}"


@cache
def home_at(root: str) -> Home:
    return Home(Path(root))


def line_made_once(path: Path, make: Callable[[], str]) -> str:
    """The file's one line, made if there is no file. Of processes that race to make it, all get the winner's."""
    if not path.exists():
        import tempfile  # every runner loads this module

        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(make(), file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()


def account_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid-{os.getuid()}"
