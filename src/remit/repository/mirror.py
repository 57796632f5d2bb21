"""An owner's local mirror of a repository, so that a run fetches only what is new. Nothing a run made enters it."""

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from remit.home import Home
from remit.repository.git import POLL_SECONDS, Git, StopCheck

REFSPECS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")

_INIT = ("init", "--quiet", "--bare", "--template=")
_TEMPORARY_PREFIXES = ("tmp_", ".tmp-", "gc.pid", "packed-refs.new")


class Mirror:
    """A bare repository in the home, for one owner and one source."""

    def __init__(self, home: Home, owner: str, source: str, check: StopCheck) -> None:
        self.folder = home.mirrors / hashlib.sha256(f"{owner}\0{source}".encode()).hexdigest()[:32]
        self.git = Git(check, str(self.folder))
        self._in_use_marker = self.folder / "in-use"

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Lock the mirror for one attempt, first repairing it if its last user was interrupted."""
        self.folder.parent.mkdir(mode=0o700, exist_ok=True)
        with open(f"{self.folder}.lock", "w") as lock:
            while not _try_lock(lock.fileno()):
                self.git.check()
                time.sleep(POLL_SECONDS)
            if self._in_use_marker.exists() or not (self.folder / "HEAD").exists():
                self._repair()
            self._in_use_marker.touch()
            yield
            self._in_use_marker.unlink()

    def recreate(self) -> None:
        """Replace the mirror with an empty one."""
        shutil.rmtree(self.folder)
        self._repair()

    def list_refs(self) -> dict[str, str]:
        """Return the id of the object that each ref points to, by ref."""
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)").split("\n")
        return {ref: tip for ref, _, tip in (line.partition(" ") for line in lines if line)}

    def mark_shallow(self, commits: Collection[str]) -> None:
        """Record the commits at which a shallow history ends.

        Call this before fetching a bundle of such a history, as a bundle cannot say where it ends.
        """
        if commits:
            path, draft = self.folder / "shallow", self.folder / "tmp_shallow"
            earlier = path.read_text().split() if path.exists() else []
            draft.write_text("".join(f"{commit}\n" for commit in sorted({*earlier, *commits})))
            draft.replace(path)

    def _repair(self) -> None:
        """Create the mirror if need be, and remove the locks and partial packs that a killed git leaves."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self._in_use_marker.touch()
        for folder, _, names in os.walk(self.folder):
            holds_refs = Path(folder).is_relative_to(self.folder / "refs")
            for name in names:
                if name.endswith(".lock") or (name.startswith(_TEMPORARY_PREFIXES) and not holds_refs):
                    Path(folder, name).unlink()
        self.git(*_INIT)


def init_on_mirror(git: Git, mirror: Path) -> None:
    """Create `git`'s repository, which borrows the mirror's objects if there is a mirror."""
    assert git.folder
    git(*_INIT)
    if (borrowed := mirror / "objects").is_dir():
        # Relative, so that Remit's home can be moved. Git follows it from where the folder really is.
        own = Path(git.folder, "objects").resolve()
        (own / "info/alternates").write_text(os.path.relpath(borrowed.resolve(), own) + "\n")
        with suppress(FileNotFoundError):
            shutil.copyfile(mirror / "shallow", f"{git.folder}/shallow")


def _try_lock(lock: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
