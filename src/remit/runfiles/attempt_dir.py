"""Where one attempt's files lie on its node while it lasts, when they are kept in a shared store."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from remit.home import Home, home_at
from remit.runfiles import run_dirs

PREFIXES = ("files-", "notes-")
"""Of its folders in scratch. The lease follows."""


@dataclass(frozen=True)
class AttemptDir(Home):
    """The home as that attempt's runner sees it. No two attempts share a file, except what undo needs, which stays."""

    run_id: str
    lease: str

    def __reduce__(self) -> tuple[Callable[..., Home], Any]:
        return _berth, (str(self.root), self.run_id, self.lease)

    @property
    def folder(self) -> str:
        """It is made by whatever first writes in it."""
        return self.scratch(f"files-{self.lease}")

    def notes(self, task_id: str = "") -> str:
        return self.scratch(f"notes-{self.lease}")

    def scratch(self, run_id: str) -> str:
        """What a lost attempt has left here is in no retry's way, though another node has settled it."""
        return super().scratch(self.lease if run_id == self.run_id else run_id)

    def undo(self, run_id: str) -> str:
        return Home(self.root).undo(run_id)

    def clear(self) -> None:
        run_dirs.remove(self.folder)
        run_dirs.remove(self.notes())

    def _run(self, run_id: str, name: str) -> str:
        """The only other run that an attempt looks at is its parent."""
        return f"{self.folder}/{name}" if run_id == self.run_id else f"{self.folder}/parent-{name}"


def _berth(root: str, run_id: str, lease: str) -> AttemptDir:
    return AttemptDir(home_at(root).root, run_id, lease)
