"""The cabinet of a store that several nodes share."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from remit.home import Home
from remit.model.errors import Refused
from remit.model.ids import new_id, short
from remit.model.outcome import Artifact, Usage
from remit.model.run import Attempt
from remit.runfiles.artifacts import Kept, check_hash
from remit.runfiles.attempt_dir import AttemptDir
from remit.runfiles.progress import progress_in, read_progress
from remit.runfiles.transcript import output_in
from remit.store.errors import StoreUnavailable
from remit.store.files import File, Kind, only_id
from remit.store.run_files import KeepEvent
from remit.store.streams import Begin, Filing, StoredFile, StoredTranscript, Upload


class SharedRunFiles:
    def __init__(self, home: Home, reading: Begin, writing: Begin | None = None) -> None:
        """Without `writing`, it only reads."""
        self._home = home
        self._reading = reading
        self._writing = writing

    def transcript(self, run_id: str) -> StoredTranscript:
        return StoredTranscript(self._reading, run_id)

    def output(self, run_id: str, summary: str | None, enough: int | None = None) -> str:
        reader = self.transcript(run_id)
        reader.skip_to_last_attempt()
        return output_in(reader, summary, enough)

    def artifact(self, run_id: str, artifact: Artifact) -> Kept:
        called = f"The artifact {artifact.name} of run {short(run_id)}"
        if not (found := self._find(run_id, Kind.ARTIFACT, Kind.BRANCH, name=artifact.name)):
            raise Refused(f"{called} is no longer stored.", code="artifact-damaged")
        check_hash(found, artifact, called)
        return found

    def progress(self, attempt: Attempt) -> tuple[str | None, Usage]:
        """On the attempt's own node, its runner may have had the last word."""
        here = read_progress(AttemptDir(self._home.root, attempt.run_id, attempt.lease).progress(attempt.run_id))
        if here[0]:
            return here
        with self._reading() as tx:
            found = tx.files.by_ids([file_id := only_id(attempt.run_id, Kind.PROGRESS)]).get(file_id)
            is_its_own = found and found.attempt in (0, attempt.number)
            return progress_in(tx.files.contents([file_id])[file_id]) if is_its_own else here

    def event(self, run_id: str) -> bytes | None:
        with self._reading() as tx:
            found = tx.files.contents([each.id for each in tx.files.of([run_id], Kind.EVENT)])
        return next(iter(found.values()), None)

    @contextmanager
    def new_event(self, run_id: str, body: bytes) -> Iterator[KeepEvent]:
        """It goes in as a draft, so that the store's lock is held only for giving it to its run."""
        assert self._writing
        draft, upload, is_kept = new_id(), Upload(self._writing), False

        def keep(tx: Filing) -> None:
            nonlocal is_kept
            tx.files.adopt(draft, run_id)
            is_kept = True

        try:
            upload.add(File(new_id(), draft, Kind.EVENT, bytes=len(body)), io.BytesIO(body))
            upload.flush()
            yield keep
        except BaseException:
            is_kept = False  # if the commit only seemed to fail, the draft is no longer one, and stays
            raise
        finally:
            if not is_kept:
                self.remove_events([draft])

    def remove_events(self, run_ids: Collection[str]) -> None:
        """If this fails, retention has them later."""
        assert self._writing
        if run_ids:
            with suppress(StoreUnavailable), self._writing() as tx:
                tx.files.discard(run_ids, Kind.EVENT)

    def branch(self, run_id: str) -> Kept | None:
        return self._find(run_id, Kind.BRANCH)

    def remove_stored(self, holders: Collection[str]) -> None:
        assert self._writing
        if holders:
            with self._writing() as tx:
                tx.files.discard(holders)

    def _find(self, run_id: str, *kinds: Kind, name: str | None = None) -> StoredFile | None:
        with self._reading() as tx:
            return next((StoredFile(self._reading, each) for each in tx.files.of([run_id], *kinds, name=name)), None)
