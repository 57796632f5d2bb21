"""Copies a local home's run files and notes into a shared store, and checks the copy."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from remit.home import Home
from remit.model.errors import Refused
from remit.model.ids import is_id, new_id
from remit.model.limits import MIB
from remit.model.outcome import AttemptEnded, CloneResult
from remit.repository.bundles import bundle_name, make_bundle
from remit.repository.git import Git, GitFailed
from remit.runfiles import layout, run_dirs
from remit.runfiles.notes import scan_changes
from remit.runfiles.transcript import size_of_whole_lines
from remit.store.database import Store
from remit.store.file_streams import BatchedUpload, StoredFile
from remit.store.files import FileKind, FileRecord, single_file_id, undo_file_id
from remit.store.notes import NOTES_RULE, merge_notes, read_notes
from remit.worker_wakeup import get_node_id

_BATCH_RUNS = 200


def copy_all(store: Store, home: Home, on_progress: Callable[[int, int], None]) -> None:
    """Copy the home's files into a store that already has its rows. It is safe to repeat.

    `on_progress` is given the number of folders done, and the total.
    """
    task_ids, done = _list_tasks_with_notes(home), 0
    total = len(task_ids) + sum(map(len, _iter_run_batches(home)))
    for run_ids in _iter_run_batches(home):
        with store.write_concurrently() as tx:
            tx.files.remove_for_holders(run_ids)
        upload, clone_results = BatchedUpload(store.write_concurrently), _get_clone_results(store, home, run_ids)
        for run_id in run_ids:
            try:
                _copy_run(upload, home, run_id, clone_results.get(run_id))
            except OSError as error:
                raise Refused(f"The files in {run_dirs.folder_of(home, run_id)} cannot be read: {error}.") from error
        upload.flush()
        on_progress(done := done + len(run_ids), total)
    for task_id in task_ids:
        changes = scan_changes(home.notes(task_id), {}, thorough=True)
        with store.write_concurrently() as tx:
            tx.files.remove_for_holders([task_id])
            merge_notes(tx, task_id, {}, changes)
        on_progress(done := done + 1, total)


def compare_all(store: Store, home: Home) -> Iterator[str]:
    """Yield a sentence for each of the home's run files and notes that the store does not hold, byte for byte."""
    for run_ids in _iter_run_batches(home):
        clone_results = _get_clone_results(store, home, run_ids)
        with store.read() as tx:
            stored = {
                (record.holder, record.kind, record.name): record for record in tx.files.list_for_holders(run_ids)
            }
        for run_id in run_ids:
            for path, file in _iter_run_files(home, run_id):
                if not (copy := stored.get((run_id, file.kind, file.name))):
                    yield f"{path} is not in the store."
                elif _hash_stored_file(store, copy) != _hash_local_file(path, file.bytes):
                    yield f"{path} differs from its copy in the store."
            if work := clone_results.get(run_id):
                yield from _compare_branch(
                    store, home, run_id, work, stored.get((run_id, FileKind.BRANCH, bundle_name(run_id)))
                )
    for task_id in _list_tasks_with_notes(home):
        yield from _compare_notes(store, home.notes(task_id), task_id)


def _iter_run_batches(home: Home) -> Iterator[list[str]]:
    batch: list[str] = []
    for shard in run_dirs.SHARDS:
        batch += run_dirs.list_runs_in_shard(home, shard)
        while len(batch) >= _BATCH_RUNS:
            yield batch[:_BATCH_RUNS]
            del batch[:_BATCH_RUNS]
    if batch:
        yield batch


def _list_tasks_with_notes(home: Home) -> list[str]:
    return [
        name
        for name in run_dirs.list_names(home.root / "notes")
        if is_id(name) and run_dirs.list_names(Path(home.notes(name)))
    ]


def _get_clone_results(store: Store, home: Home, run_ids: list[str]) -> dict[str, CloneResult]:
    """Return, by run id, the clone results of those runs that have a kept branch."""
    if not (kept := [run_id for run_id in run_ids if os.path.isdir(home.branch(run_id))]):
        return {}
    with store.read() as tx:
        outcomes = {run.id: run.outcome or run.so_far for run in tx.runs.get_by_ids(kept).values()}
    return {
        run_id: outcome.work for run_id, outcome in outcomes.items() if outcome and outcome.work and outcome.work.branch
    }


def _iter_run_files(home: Home, run_id: str) -> Iterator[tuple[str, FileRecord]]:
    singles = {FileKind.TRANSCRIPT: home.transcript, FileKind.PROGRESS: home.progress, FileKind.EVENT: home.event}
    for kind, path_of in singles.items():
        if os.path.isfile(path := path_of(run_id)):
            size = size_of_whole_lines(path) if kind is FileKind.TRANSCRIPT else os.path.getsize(path)
            yield path, FileRecord(single_file_id(run_id, kind), run_id, kind, bytes=size)
    for folder, _, names in os.walk(top := home.artifacts(run_id)):
        for path in filter(os.path.isfile, (f"{folder}/{name}" for name in names)):
            name = os.fsencode(os.path.relpath(path, top)).decode(errors="backslashreplace")
            yield path, FileRecord(new_id(), run_id, FileKind.ARTIFACT, name, os.path.getsize(path))


def _copy_run(upload: BatchedUpload, home: Home, run_id: str, work: CloneResult | None) -> None:
    for path, file in _iter_run_files(home, run_id):
        with open(path, "rb") as content:
            upload.add(file, content)
    if os.path.isdir(home.undo(run_id)):
        upload.add(
            FileRecord(
                undo_file_id(run_id, get_node_id(home)),
                run_id,
                FileKind.UNDO,
                bytes=run_dirs.measure_folder(home.undo(run_id)),
            )
        )
    if work:
        with tempfile.TemporaryFile(dir=layout.scratch_folder(home)) as bundle:
            if _write_bundle(home, run_id, work, bundle):
                size = bundle.tell()
                bundle.seek(0)
                digest = _hash_stream(bundle, size)
                bundle.seek(0)
                upload.add(FileRecord(new_id(), run_id, FileKind.BRANCH, bundle_name(run_id), size, digest), bundle)


def _write_bundle(home: Home, run_id: str, work: CloneResult, file: BinaryIO) -> bool:
    """Write the run's branch to `file` as a bundle. Returns False if that fails, as when its mirror has gone."""
    with suppress(GitFailed, AttemptEnded):
        make_bundle(Git(lambda: None, home.branch(run_id)), work, file.write)
        return True
    return False


def _compare_branch(store: Store, home: Home, run_id: str, work: CloneResult, copy: FileRecord | None) -> Iterator[str]:
    """Check a branch against the digest from when it was copied, as git does not pack the same bytes twice."""
    if copy is None:
        with open(os.devnull, "wb") as nowhere:
            if _write_bundle(home, run_id, work, nowhere):
                yield f"{home.branch(run_id)} is not in the store."
    elif _hash_stored_file(store, copy) != copy.digest:
        yield f"{home.branch(run_id)} differs from its copy in the store."


def _compare_notes(store: Store, folder: str, task_id: str) -> Iterator[str]:
    with store.read() as tx:
        stored = {
            name: note._replace(digest=note.digest and hashlib.sha256(content).hexdigest())
            for name, note, content in read_notes(tx, task_id)
        }
    changes = scan_changes(folder, stored, thorough=True)
    limits = f"Notes {NOTES_RULE}."
    for name in sorted({*changes.written, *changes.gone, *changes.unread}):
        path = os.fsencode(os.path.join(folder, name)).decode(errors="backslashreplace")
        yield (
            f"{path} differs from its copy in the store." if name in stored else f"{path} is not in the store. {limits}"
        )


def _hash_stored_file(store: Store, file: FileRecord) -> str:
    with suppress(Refused), StoredFile(store.read, file).open() as content:
        return _hash_stream(content, file.bytes)
    return ""


def _hash_local_file(path: str, size: int) -> str | None:
    with suppress(OSError), open(path, "rb") as content:
        return _hash_stream(content, size)
    return None


def _hash_stream(content: BinaryIO, size: int) -> str:
    digest = hashlib.sha256()
    while chunk := content.read(min(size, MIB)):
        digest.update(chunk)
        size -= len(chunk)
    return digest.hexdigest()
