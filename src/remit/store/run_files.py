"""Access to runs' files, wherever they are: in the home with SQLite, and in the database with a shared store."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Protocol

from remit.home import Home
from remit.model.outcome import Artifact, Usage
from remit.model.run import Attempt
from remit.runfiles.artifacts import ReadableFile, verified_artifact_path
from remit.runfiles.events import read_event, remove_event, write_event
from remit.runfiles.progress import read_progress
from remit.runfiles.transcript import TranscriptReader, read_output

if TYPE_CHECKING:
    from remit.store.file_streams import FileTransaction

CommitEvent = Callable[["FileTransaction"], None]
"""A function to call in the transaction that adds an event's run, so that the event's body is kept."""


class RunFiles(Protocol):
    """Reads and removes runs' files.

    `store.run_files` is for use outside any transaction, and `tx.run_files` reads within that transaction.
    """

    def open_transcript(self, run_id: str) -> TranscriptReader: ...

    def read_output(self, run_id: str, summary: str | None, enough: int | None = None) -> str:
        """Return the run's output as text. With `enough`, reading may stop after that many characters."""

    def get_artifact(self, run_id: str, artifact: Artifact) -> ReadableFile:
        """Return an artifact's file, after checking that it is what the receipt says."""

    def read_progress(self, attempt: Attempt) -> tuple[str | None, Usage]:
        """Return what an attempt had recorded so far: the name of its sandbox, and its usage."""

    def read_event(self, run_id: str) -> bytes | None:
        """Return the body of the event that fired the run, if it is still kept."""

    def stage_event(self, run_id: str, body: bytes) -> AbstractContextManager[CommitEvent]:
        """Store an event's body before its run exists.

        The body is removed on exit, unless the yielded function was called in the transaction that adds the run.
        """

    def remove_events(self, run_ids: Collection[str]) -> None: ...

    def get_branch_bundle(self, run_id: str) -> ReadableFile | None:
        """Return the run's branch as a git bundle, or None if there is none, as when the branch is kept in the home."""

    def remove_stored(self, holders: Collection[str]) -> None:
        """Remove the files that the database holds for these runs or tasks, which are no longer on record."""


class LocalRunFiles:
    """The `RunFiles` of a SQLite store, which are ordinary files in the home."""

    def __init__(self, home: Home) -> None:
        self._home = home

    def open_transcript(self, run_id: str) -> TranscriptReader:
        return TranscriptReader(self._home.transcript(run_id))

    def read_output(self, run_id: str, summary: str | None, enough: int | None = None) -> str:
        return read_output(self.open_transcript(run_id), summary)

    def get_artifact(self, run_id: str, artifact: Artifact) -> ReadableFile:
        return verified_artifact_path(self._home.artifacts(run_id), artifact)

    def read_progress(self, attempt: Attempt) -> tuple[str | None, Usage]:
        return read_progress(self._home.progress(attempt.run_id))

    def read_event(self, run_id: str) -> bytes | None:
        return read_event(self._home.event(run_id))

    @contextmanager
    def stage_event(self, run_id: str, body: bytes) -> Iterator[CommitEvent]:
        write_event(self._home.event(run_id), body)
        committed_in: list[FileTransaction] = []
        try:
            yield committed_in.append
        finally:
            # A commit that seems to fail may not have. If it has, retention removes the body later.
            if not committed_in:
                self.remove_events([run_id])

    def remove_events(self, run_ids: Collection[str]) -> None:
        for run_id in run_ids:
            remove_event(self._home.event(run_id))

    def get_branch_bundle(self, run_id: str) -> ReadableFile | None:
        return None

    def remove_stored(self, holders: Collection[str]) -> None:
        pass
