"""Uploads what an attempt leaves, besides its transcript, to the shared store: its notes, artifacts and branch."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from remit import worker_wakeup
from remit.home import Home
from remit.model.fast_dataclass import fast_replace
from remit.model.ids import new_id
from remit.model.limits import STORE_WORK_SECONDS
from remit.model.messages.wording import format_count
from remit.model.outcome import Artifact, AttemptEnded, Outcome, Reason
from remit.repository.bundles import bundle_name, format_fetch_command, make_bundle
from remit.repository.git import Git, GitFailed, describe_error
from remit.runfiles import run_dirs
from remit.runfiles.notes import scan_changes
from remit.scheduler.file_sync.retry import StoreRetry, SyncFailed
from remit.scheduler.file_sync.transfer import Transfer, confirm_leases
from remit.store import Store, StoreUnavailable
from remit.store.file_streams import BatchedUpload
from remit.store.files import FileKind, FileRecord, undo_file_id
from remit.store.notes import NOTES_RULE, merge_notes

_BUNDLE = "work.bundle"


def store_all(store: Store, home: Home, transfer: Transfer, outcome: Outcome, retry: StoreRetry) -> Outcome:
    """Upload an ended attempt's notes, artifacts and branch, and return its outcome without any that failed."""
    try:
        if transfer.has_notes():
            retry(lambda: store_notes(store, transfer, is_last=True))
    except SyncFailed as error:
        transfer.warnings.append(f"Its notes could not be stored. {error}")
    if not has_large_files(transfer, outcome):
        return outcome
    outcome = _add_bundle(transfer, outcome)
    try:
        retry(lambda: _store_large_files(store, home, transfer, outcome))
    except SyncFailed as error:
        transfer.warnings += [f"Its artifacts could not be stored. {error}"] if outcome.artifacts else []
        return _drop_branch(fast_replace(outcome, artifacts=()), str(error))
    return outcome


def store_notes(store: Store, transfer: Transfer, *, is_last: bool) -> None:
    """Merge the attempt's changes to its task's notes into the store. `is_last` is for the attempt's end."""
    if not transfer.request.keeps_notes:
        return
    with transfer.notes_lock:
        if transfer.outcome and not is_last:
            return  # its folder may be gone by now
        changes, taken = scan_changes(transfer.attempt_dir.notes(), transfer.notes, thorough=is_last), {}
        if changes:
            with store.write_concurrently() as tx:
                taken = merge_notes(tx, transfer.request.task_id, transfer.notes, changes)
                confirm_leases(tx, [transfer])
            for name in changes.gone:
                del transfer.notes[name]
            transfer.notes |= taken
    if is_last and (left_out := len(changes.written) - len(taken) + len(changes.unread)):
        transfer.warnings.append(
            f"Its notes were stored without {format_count(left_out, 'change')}. They {NOTES_RULE}."
        )


def has_large_files(transfer: Transfer, outcome: Outcome) -> bool:
    """Whether there are artifacts, a branch or an undo journal to record, or an earlier attempt's to remove."""
    has_undo = transfer.request.definition.is_agent and os.path.isdir(
        transfer.attempt_dir.undo(transfer.attempt.run_id)
    )
    return bool(outcome.artifacts or (outcome.work and outcome.work.branch)) or has_undo or transfer.attempt.number > 1


def _add_bundle(transfer: Transfer, outcome: Outcome) -> Outcome:
    """Pack the attempt's branch as a git bundle and list it as one more artifact, which any worker can hand out."""
    if not ((work := outcome.work) and work.branch):
        return outcome
    run_id, deadline = transfer.attempt.run_id, time.monotonic() + STORE_WORK_SECONDS

    def check_deadline() -> None:
        if time.monotonic() > deadline:
            raise AttemptEnded(Reason.TIMEOUT, f"That took over {STORE_WORK_SECONDS} s.")

    try:
        with Path(transfer.attempt_dir.folder, _BUNDLE).open("w+b") as file:
            make_bundle(Git(check_deadline, transfer.attempt_dir.branch(run_id)), work, file.write)
            size = file.tell()
            file.seek(0)
            bundle = Artifact(bundle_name(run_id), size, hashlib.file_digest(file, "sha256").hexdigest())
    except (GitFailed, AttemptEnded, OSError) as error:
        return _drop_branch(outcome, describe_error(error))
    artifacts = (*(artifact for artifact in outcome.artifacts if artifact.name != bundle.name), bundle)
    return fast_replace(outcome, artifacts=artifacts, work=fast_replace(work, fetch=format_fetch_command(run_id, work)))


def _drop_branch(outcome: Outcome, why: str) -> Outcome:
    if not (outcome.work and outcome.work.branch):
        return outcome
    outcome = fast_replace(outcome, work=fast_replace(outcome.work, branch=None, commit=None, fetch=None))
    return outcome.with_work_lost(f"Its branch could not be stored. {why}")


def _store_large_files(store: Store, home: Home, transfer: Transfer, outcome: Outcome) -> None:
    """Upload the artifacts as a draft, which then replaces an earlier attempt's in one transaction."""
    run_id, attempt_dir, draft, upload = (
        transfer.attempt.run_id,
        transfer.attempt_dir,
        new_id(),
        BatchedUpload(store.write_concurrently),
    )
    has_branch, undo = bool(outcome.work and outcome.work.branch), undo_file_id(run_id, worker_wakeup.get_node_id(home))
    try:
        for artifact in outcome.artifacts:
            is_branch = has_branch and artifact.name == bundle_name(run_id)
            path = (
                Path(attempt_dir.folder, _BUNDLE) if is_branch else Path(attempt_dir.artifacts(run_id), artifact.name)
            )
            kind = FileKind.BRANCH if is_branch else FileKind.ARTIFACT
            with path.open("rb") as content:
                upload.add(FileRecord(new_id(), draft, kind, artifact.name, artifact.bytes, artifact.sha256), content)
        with store.write_concurrently() as tx:
            upload.finish(tx)
            tx.files.remove_for_holders([run_id], FileKind.ARTIFACT, FileKind.BRANCH)
            tx.files.assign_draft(draft, run_id)
            if size := run_dirs.measure_folder(home.undo(run_id)):
                run_dirs.write_task_label(home, run_id, transfer.request.task_id)
                tx.files.remove([undo])
                tx.files.add([FileRecord(undo, run_id, FileKind.UNDO, bytes=size)], [], tx.now)
            confirm_leases(tx, [transfer])
    except Exception:
        with suppress(StoreUnavailable), store.write_concurrently() as tx:  # if this fails, retention removes the draft
            tx.files.remove_for_holders([draft])
        raise
