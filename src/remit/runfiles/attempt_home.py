"""The folders on a node that hold one attempt's files while it runs, when run files live in a shared store."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from remit.home import Home, home_at
from remit.runfiles import run_dirs

FOLDER_PREFIXES = ("files-", "notes-")
"""How the names of an attempt's folders in scratch/ begin. The rest is the attempt's id."""


@dataclass(frozen=True)
class AttemptHome(Home):
    """A `Home` that redirects a run's files and its task's notes to scratch folders named for the attempt's lease.

    The attempt's runner uses it as its home. No two attempts share a file, except the undo data, which stays in the
    real home.
    """

    run_id: str
    lease: str

    def __reduce__(self) -> tuple[Callable[..., Home], Any]:
        return _unpickle, (str(self.root), self.run_id, self.lease)

    @property
    def folder(self) -> str:
        """The folder for the run's files, such as its transcript. Whatever first writes there creates it."""
        return self.scratch(f"files-{self.lease}")

    def notes(self, task_id: str = "") -> str:
        return self.scratch(f"notes-{self.lease}")

    def scratch(self, run_id: str) -> str:
        """Return a path in scratch/, where this run's own folder is named for the lease.

        So a lost attempt's leftovers are never in a retry's way, even if another node settled that attempt.
        """
        return super().scratch(self.lease if run_id == self.run_id else run_id)

    def undo(self, run_id: str) -> str:
        return Home(self.root).undo(run_id)

    def clear(self) -> None:
        """Remove the attempt's copies of the run's files and of the notes."""
        run_dirs.remove(self.folder)
        run_dirs.remove(self.notes())

    def _run_path(self, run_id: str, name: str) -> str:
        """Return the path of a run's file. An attempt also reads those of its parent, or of a conversation."""
        return f"{self.folder}/{name}" if run_id == self.run_id else f"{self.folder}/{run_id}-{name}"


def _unpickle(root: str, run_id: str, lease: str) -> AttemptHome:
    return AttemptHome(home_at(root).root, run_id, lease)
