"""An owner's copy of a repository, so that a run fetches only what is new. Nothing that a run made enters it."""

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from remit.home import Home
from remit.repository.git import POLL_SECONDS, Check, Git

REFS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")

_INIT = ("init", "--quiet", "--bare", "--template=")
_HALF_MADE = ("tmp_", ".tmp-", "gc.pid", "packed-refs.new")


class Mirror:
    def __init__(self, home: Home, owner: str, source: str, check: Check) -> None:
        self.folder = home.mirrors / hashlib.sha256(f"{owner}\0{source}".encode()).hexdigest()[:32]
        self.git = Git(check, str(self.folder))
        self._in_use = self.folder / "in-use"

    @contextmanager
    def held(self) -> Iterator[None]:
        """By one attempt at a time, and fit for use whatever became of the last."""
        self.folder.parent.mkdir(mode=0o700, exist_ok=True)
        with open(f"{self.folder}.lock", "w") as lock:
            while not _takes(lock.fileno()):
                self.git.check()
                time.sleep(POLL_SECONDS)
            if self._in_use.exists() or not (self.folder / "HEAD").exists():
                self._mend()
            self._in_use.touch()
            yield
            self._in_use.unlink()

    def start_over(self) -> None:
        shutil.rmtree(self.folder)
        self._mend()

    def tips(self) -> dict[str, str]:
        """Each ref's object."""
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)").split("\n")
        return {ref: tip for ref, _, tip in (line.partition(" ") for line in lines if line)}

    def end_history_at(self, commits: Collection[str]) -> None:
        """Before a bundle of a shallow history is fetched, as a bundle cannot say where that ends."""
        if commits:
            path, draft = self.folder / "shallow", self.folder / "tmp_shallow"
            earlier = path.read_text().split() if path.exists() else []
            draft.write_text("".join(f"{commit}\n" for commit in sorted({*earlier, *commits})))
            draft.replace(path)

    def _mend(self) -> None:
        """A git that was killed leaves its locks, and half of a pack."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self._in_use.touch()
        for folder, _, names in os.walk(self.folder):
            holds_refs = Path(folder).is_relative_to(self.folder / "refs")
            for name in names:
                if name.endswith(".lock") or (name.startswith(_HALF_MADE) and not holds_refs):
                    Path(folder, name).unlink()
        self.git(*_INIT)


def init_on_mirror(git: Git, mirror: Path) -> None:
    """Make `git`'s repository, which borrows the mirror's objects if there is a mirror."""
    assert git.folder
    git(*_INIT)
    if (borrowed := mirror / "objects").is_dir():
        # Relative, so that Remit's home can be moved. Git follows it from where the folder really is.
        own = Path(git.folder, "objects").resolve()
        (own / "info/alternates").write_text(os.path.relpath(borrowed.resolve(), own) + "\n")
        with suppress(FileNotFoundError):
            shutil.copyfile(mirror / "shallow", f"{git.folder}/shallow")


def _takes(lock: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
