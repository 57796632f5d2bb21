"""Access to runs' files in a shared store, where they are rows in the database."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from remit.home import Home
from remit.model.errors import Refused
from remit.model.ids import new_id, shorten_id
from remit.model.outcome import Artifact, Usage
from remit.model.run import Attempt
from remit.runfiles.artifacts import ReadableFile, check_hash
from remit.runfiles.attempt_home import AttemptHome
from remit.runfiles.progress import parse_progress, read_progress
from remit.runfiles.transcript import read_output
from remit.store.errors import StoreUnavailable
from remit.store.file_streams import BatchedUpload, BeginTransaction, FileTransaction, StoredFile, StoredTranscript
from remit.store.files import FileKind, FileRecord, single_file_id
from remit.store.run_files import CommitEvent


class SharedRunFiles:
    """The `RunFiles` of a shared store. Without `begin_write`, it can only read."""

    def __init__(self, home: Home, begin_read: BeginTransaction, begin_write: BeginTransaction | None = None) -> None:
        self._home = home
        self._begin_read = begin_read
        self._begin_write = begin_write

    def open_transcript(self, run_id: str) -> StoredTranscript:
        return StoredTranscript(self._begin_read, run_id)

    def read_output(self, run_id: str, summary: str | None, enough: int | None = None) -> str:
        reader = self.open_transcript(run_id)
        reader.skip_to_last_attempt()
        return read_output(reader, summary, enough)

    def get_artifact(self, run_id: str, artifact: Artifact) -> ReadableFile:
        label = f"The artifact {artifact.name} of run {shorten_id(run_id)}"
        if not (found := self._find_file(run_id, FileKind.ARTIFACT, FileKind.BRANCH, name=artifact.name)):
            raise Refused(f"{label} is no longer stored.", code="artifact-damaged")
        check_hash(found, artifact, label)
        return found

    def read_progress(self, attempt: Attempt) -> tuple[str | None, Usage]:
        """Return an attempt's progress. On the attempt's own node its local file comes first, as it may be newer."""
        local = read_progress(AttemptHome(self._home.root, attempt.run_id, attempt.lease).progress(attempt.run_id))
        if local[0]:
            return local
        with self._begin_read() as tx:
            found = tx.files.get_by_ids([file_id := single_file_id(attempt.run_id, FileKind.PROGRESS)]).get(file_id)
            is_this_attempts = found and found.attempt in (0, attempt.number)
            return parse_progress(tx.files.read_contents([file_id])[file_id]) if is_this_attempts else local

    def read_event(self, run_id: str) -> bytes | None:
        with self._begin_read() as tx:
            found = tx.files.read_contents([file.id for file in tx.files.list_for_holders([run_id], FileKind.EVENT)])
        return next(iter(found.values()), None)

    @contextmanager
    def stage_event(self, run_id: str, body: bytes) -> Iterator[CommitEvent]:
        """Store an event's body as a draft, so that the write lock is held only for giving the draft to its run."""
        assert self._begin_write
        draft, upload, is_kept = new_id(), BatchedUpload(self._begin_write), False

        def commit_event(tx: FileTransaction) -> None:
            nonlocal is_kept
            tx.files.assign_draft(draft, run_id)
            is_kept = True

        try:
            upload.add(FileRecord(new_id(), draft, FileKind.EVENT, bytes=len(body)), io.BytesIO(body))
            upload.flush()
            yield commit_event
        except BaseException:
            is_kept = False  # if the commit only seemed to fail, the draft is no longer one, and stays
            raise
        finally:
            if not is_kept:
                self.remove_events([draft])

    def remove_events(self, run_ids: Collection[str]) -> None:
        """Remove events' bodies. If the store is unavailable, retention removes them later."""
        assert self._begin_write
        if run_ids:
            with suppress(StoreUnavailable), self._begin_write() as tx:
                tx.files.remove_for_holders(run_ids, FileKind.EVENT)

    def get_branch_bundle(self, run_id: str) -> ReadableFile | None:
        return self._find_file(run_id, FileKind.BRANCH)

    def remove_stored(self, holders: Collection[str]) -> None:
        assert self._begin_write
        if holders:
            with self._begin_write() as tx:
                tx.files.remove_for_holders(holders)

    def _find_file(self, run_id: str, *kinds: FileKind, name: str | None = None) -> StoredFile | None:
        with self._begin_read() as tx:
            return next(
                (StoredFile(self._begin_read, file) for file in tx.files.list_for_holders([run_id], *kinds, name=name)),
                None,
            )
