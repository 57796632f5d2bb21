"""The layout of Remit's home, the folder that holds its store, config, keys and the files of its runs."""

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
    """Remit's home folder, and the paths of what is in it.

    The paths for a run or a task are strings, which are far cheaper to make than a `Path`.
    """

    root: Path

    @classmethod
    def locate(cls) -> Self:
        """Return the home that REMIT_HOME names, or else the platform's data folder for Remit."""
        import platformdirs

        path = os.environ.get("REMIT_HOME") or platformdirs.user_data_dir("remit")
        return cls(Path(os.path.realpath(os.path.expanduser(path))))

    def __reduce__(self) -> tuple[Callable[[str], "Home"], tuple[str]]:
        # A home is pickled to a runner with every job, and rebuilding its Path each time is measurable.
        return home_at, (str(self.root),)

    def create(self) -> None:
        """Create the home and its subfolders if they are missing, closed to other users."""
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A folder that the user made for Remit is closed too, but not one that has other uses, such as /tmp.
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
        """The folder in which each running server records its URL."""
        return self.root / "servers"

    @property
    def restarts(self) -> Path:
        """The folder of the pipes on which servers take requests to restart."""
        return self.root / "restarts"

    @property
    def handover(self) -> Path:
        """The folder through which an old server reports on its last runs to its successor."""
        return self.root / "handover"

    @property
    def service_log(self) -> Path:
        return self.root / "service.log"

    @property
    def mirrors(self) -> Path:
        """The folder of the local bare copies of repositories."""
        return self.root / MIRRORS

    @property
    def rate_limits(self) -> Path:
        return self.root / "rate-limits"

    def branch(self, run_id: str) -> str:
        """The bare repository that holds the commits that a run made."""
        return self._run_path(run_id, "work.git")

    def transcript(self, run_id: str) -> str:
        return self._run_path(run_id, "transcript.jsonl")

    def progress(self, run_id: str) -> str:
        return self._run_path(run_id, "progress.json")

    def event(self, run_id: str) -> str:
        """The file with the body of the event that started a run."""
        return self._run_path(run_id, "event")

    def artifacts(self, run_id: str) -> str:
        return self._run_path(run_id, "artifacts")

    def notes(self, task_id: str) -> str:
        return f"{self.root}/notes/{task_id}"

    def task_temp(self, task_id: str) -> str:
        return f"{self.root}/{TASK_TEMP}/{task_id}"

    def undo(self, run_id: str) -> str:
        return self._run_path(run_id, "undo")

    def scratch(self, run_id: str) -> str:
        return f"{self.root}/scratch/{run_id}"

    def _run_path(self, run_id: str, name: str) -> str:
        return f"{self.root}/runs/{run_id[:2]}/{run_id}/{name}"


@cache
def home_at(root: str) -> Home:
    """Return the home at a path, cached so that unpickling one is cheap."""
    return Home(Path(root))


def read_or_create_line(path: Path, make: Callable[[], str]) -> str:
    """Return a file's one line, first creating the file with `make()` if there is none.

    Processes that race to create the file all get the winner's line.
    """
    if not path.exists():
        import tempfile  # every runner loads this module

        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(make(), file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()


def account_name() -> str:
    """Return the name of the operating system's user that this process runs as."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid-{os.getuid()}"
