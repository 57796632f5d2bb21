"""A run's files as their readers see them: in the home with SQLite, and in the store when that is shared."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Protocol

from remit.home import Home
from remit.model.outcome import Artifact, Usage
from remit.model.run import Attempt
from remit.runfiles.artifacts import Kept, verified
from remit.runfiles.events import read_event, remove_event, write_event
from remit.runfiles.progress import read_progress
from remit.runfiles.transcript import TranscriptReader, output_in

if TYPE_CHECKING:
    from remit.store.streams import Filing

KeepEvent = Callable[["Filing"], None]


class RunFiles(Protocol):
    """`store.cabinet` is for use outside any transaction, and `tx.cabinet` reads within that one."""

    def transcript(self, run_id: str) -> TranscriptReader: ...

    def output(self, run_id: str, summary: str | None, enough: int | None = None) -> str:
        """With `enough`, it may stop once it has more characters than that."""

    def artifact(self, run_id: str, artifact: Artifact) -> Kept:
        """Once it is known to be what the receipt says."""

    def progress(self, attempt: Attempt) -> tuple[str | None, Usage]: ...

    def event(self, run_id: str) -> bytes | None: ...

    def new_event(self, run_id: str, body: bytes) -> AbstractContextManager[KeepEvent]:
        """The body is safe on entry. It stays if what this gives is called in the transaction that adds its run."""

    def remove_events(self, run_ids: Collection[str]) -> None: ...

    def branch(self, run_id: str) -> Kept | None:
        """As a bundle. None if there is none, as when the branch is a repository in the home."""

    def remove_stored(self, holders: Collection[str]) -> None:
        """What the store itself has of these runs or tasks, which are no longer on record."""


class LocalRunFiles:
    def __init__(self, home: Home) -> None:
        self._home = home

    def transcript(self, run_id: str) -> TranscriptReader:
        return TranscriptReader(self._home.transcript(run_id))

    def output(self, run_id: str, summary: str | None, enough: int | None = None) -> str:
        return output_in(self.transcript(run_id), summary)

    def artifact(self, run_id: str, artifact: Artifact) -> Kept:
        return verified(self._home.artifacts(run_id), artifact)

    def progress(self, attempt: Attempt) -> tuple[str | None, Usage]:
        return read_progress(self._home.progress(attempt.run_id))

    def event(self, run_id: str) -> bytes | None:
        return read_event(self._home.event(run_id))

    @contextmanager
    def new_event(self, run_id: str, body: bytes) -> Iterator[KeepEvent]:
        write_event(self._home.event(run_id), body)
        kept: list[Filing] = []
        try:
            yield kept.append
        finally:
            # A commit that seems to fail may not have. If it has, the body is a stray for retention.
            if not kept:
                self.remove_events([run_id])

    def remove_events(self, run_ids: Collection[str]) -> None:
        for run_id in run_ids:
            remove_event(self._home.event(run_id))

    def branch(self, run_id: str) -> Kept | None:
        return None

    def remove_stored(self, holders: Collection[str]) -> None:
        pass
