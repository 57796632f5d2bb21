"""A run's files as their readers see them: in the home with SQLite, and in the store when that is shared."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Protocol

from remit.home import Home
from remit.model.outcome import Artifact, Usage
from remit.model.run import Attempt
from remit.runfiles.artifacts import Kept, verified
from remit.runfiles.events import read_event, remove_event, write_event
from remit.runfiles.output import output_in
from remit.runfiles.progress import read_progress
from remit.runfiles.transcript import TranscriptReader

if TYPE_CHECKING:
    from remit.store.database import Store
    from remit.store.transaction import Transaction

KeepEvent = Callable[["Transaction"], None]


class Cabinet(Protocol):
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


class LocalCabinet:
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
        kept: list[Transaction] = []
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


def cabinet_of(store: "Store", home: Home) -> Cabinet:
    if not store.is_shared:
        return LocalCabinet(home)
    from remit.store.shared_cabinet import SharedCabinet

    return SharedCabinet(home, store.read, store)


def cabinet_in(tx: "Transaction") -> Cabinet:
    if not tx.is_shared:
        return LocalCabinet(tx.home)
    from remit.store.shared_cabinet import SharedCabinet

    return SharedCabinet(tx.home, lambda: nullcontext(tx))


def take_in(store: "Store", home: Home, on_progress: Callable[[int, int], None]) -> None:
    """Copy a local home's run files and notes into a shared store that has its rows. It can be repeated.

    `on_progress` is told how many folders are done, and how many there are.
    """
    from remit.store.intake import copy_all

    copy_all(store, home, on_progress)


def differences(store: "Store", home: Home) -> list[str]:
    """A sentence for each of the home's run files and notes that the shared store does not hold, byte for byte."""
    from remit.store.intake import compare_all

    return list(compare_all(store, home))
