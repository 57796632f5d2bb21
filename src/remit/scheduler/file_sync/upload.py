"""What an attempt leaves, besides its transcript: its notes, its artifacts and its branch."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from remit import worker_wakeup
from remit.home import Home
from remit.model.fast_dataclass import fast_replace
from remit.model.ids import new_id
from remit.model.limits import KEEPING_SECONDS
from remit.model.outcome import Artifact, AttemptEnded, Outcome, Reason
from remit.model.wording import counted
from remit.repository.bundles import bundle_name, fetch_hint, make_bundle
from remit.repository.git import Git, GitFailed, as_sentence
from remit.runfiles import run_dirs
from remit.runfiles.notes import edits_in
from remit.scheduler.file_sync.retry import GivenUp, StoreRetry
from remit.scheduler.file_sync.transfer import Transfer, confirm
from remit.store import Store, StoreUnavailable
from remit.store.files import File, Kind, undo_id
from remit.store.notes import NOTES_RULE, merge_notes
from remit.store.streams import Upload

_BUNDLE = "work.bundle"


def store_all(store: Store, home: Home, cargo: Transfer, outcome: Outcome, patiently: StoreRetry) -> Outcome:
    """The outcome, which then names nothing that is not stored."""
    try:
        if cargo.has_notes():
            patiently(lambda: store_notes(store, cargo, is_last=True))
    except GivenUp as error:
        cargo.warnings.append(f"Its notes could not be stored. {error}")
    if not has_bulk(cargo, outcome):
        return outcome
    outcome = _with_bundle(cargo, outcome)
    try:
        patiently(lambda: _store_bulk(store, home, cargo, outcome))
    except GivenUp as error:
        cargo.warnings += [f"Its artifacts could not be stored. {error}"] if outcome.artifacts else []
        return _without_branch(fast_replace(outcome, artifacts=()), str(error))
    return outcome


def store_notes(store: Store, cargo: Transfer, *, is_last: bool) -> None:
    with cargo.notes_lock:
        if cargo.outcome and not is_last:
            return  # its folder may be gone by now
        changes, taken = edits_in(cargo.berth.notes(), cargo.notes, thorough=is_last), {}
        if changes:
            with store.beside() as tx:
                taken = merge_notes(tx, cargo.request.task_id, cargo.notes, changes)
                confirm(tx, [cargo])
            for name in changes.gone:
                del cargo.notes[name]
            cargo.notes |= taken
    if is_last and (left_out := len(changes.written) - len(taken) + len(changes.unread)):
        cargo.warnings.append(f"Its notes were stored without {counted(left_out, 'change')}. They {NOTES_RULE}.")


def has_bulk(cargo: Transfer, outcome: Outcome) -> bool:
    """A later attempt may have an earlier one's artifacts to remove."""
    has_undo = cargo.request.definition.is_agent and os.path.isdir(cargo.berth.undo(cargo.attempt.run_id))
    return bool(outcome.artifacts or (outcome.work and outcome.work.branch)) or has_undo or cargo.attempt.number > 1


def _with_bundle(cargo: Transfer, outcome: Outcome) -> Outcome:
    """Its branch becomes one more artifact, which any node can hand out."""
    if not ((work := outcome.work) and work.branch):
        return outcome
    run_id, deadline = cargo.attempt.run_id, time.monotonic() + KEEPING_SECONDS

    def check() -> None:
        if time.monotonic() > deadline:
            raise AttemptEnded(Reason.TIMEOUT, f"That took over {KEEPING_SECONDS} s.")

    try:
        with Path(cargo.berth.folder, _BUNDLE).open("w+b") as file:
            make_bundle(Git(check, cargo.berth.branch(run_id)), work, file.write)
            size = file.tell()
            file.seek(0)
            bundle = Artifact(bundle_name(run_id), size, hashlib.file_digest(file, "sha256").hexdigest())
    except (GitFailed, AttemptEnded, OSError) as error:
        return _without_branch(outcome, as_sentence(error))
    artifacts = (*(each for each in outcome.artifacts if each.name != bundle.name), bundle)
    return fast_replace(outcome, artifacts=artifacts, work=fast_replace(work, fetch=fetch_hint(run_id, work)))


def _without_branch(outcome: Outcome, why: str) -> Outcome:
    if not (outcome.work and outcome.work.branch):
        return outcome
    outcome = fast_replace(outcome, work=fast_replace(outcome.work, branch=None, commit=None, fetch=None))
    return outcome.without_work(f"Its branch could not be stored. {why}")


def _store_bulk(store: Store, home: Home, cargo: Transfer, outcome: Outcome) -> None:
    """It goes in as a draft, and takes the place of an earlier attempt's all at once."""
    run_id, berth, draft, upload = cargo.attempt.run_id, cargo.berth, new_id(), Upload(store.beside)
    has_branch, undo = bool(outcome.work and outcome.work.branch), undo_id(run_id, worker_wakeup.node_of(home))
    try:
        for artifact in outcome.artifacts:
            is_branch = has_branch and artifact.name == bundle_name(run_id)
            path = Path(berth.folder, _BUNDLE) if is_branch else Path(berth.artifacts(run_id), artifact.name)
            kind = Kind.BRANCH if is_branch else Kind.ARTIFACT
            with path.open("rb") as content:
                upload.add(File(new_id(), draft, kind, artifact.name, artifact.bytes, artifact.sha256), content)
        with store.beside() as tx:
            upload.finish(tx)
            tx.files.discard([run_id], Kind.ARTIFACT, Kind.BRANCH)
            tx.files.adopt(draft, run_id)
            if size := run_dirs.size_in(home.undo(run_id)):
                run_dirs.label(home, run_id, cargo.request.task_id)
                tx.files.remove([undo])
                tx.files.add([File(undo, run_id, Kind.UNDO, bytes=size)], [], tx.now)
            confirm(tx, [cargo])
    except Exception:
        with suppress(StoreUnavailable), store.beside() as tx:  # or else retention has it
            tx.files.discard([draft])
        raise
