"""Downloads what an attempt needs from the shared store before it starts: its task's notes, and its input."""

import os
import shutil

from remit.model.run import Trigger
from remit.runfiles.notes import write_notes
from remit.scheduler.file_sync.transfer import Transfer
from remit.store import Store
from remit.store.file_streams import StoredFile
from remit.store.files import FileKind, single_file_id
from remit.store.notes import read_notes


def has_input(transfer: Transfer) -> bool:
    """Whether the attempt is given a parent run's output or the body of an event."""
    return bool(transfer.request.parent) or Trigger(transfer.request.trigger).is_event


def download_files(store: Store, transfer: Transfer) -> None:
    """Write the attempt's notes and input into its folder. This is safe to repeat after a failure."""
    attempt_dir, request = transfer.attempt_dir, transfer.request
    attempt_dir.clear()  # of an earlier try
    with store.read() as tx:
        notes = read_notes(tx, request.task_id)
        wanted = {}
        if has_input(transfer):
            wanted = {
                attempt_dir.event(request.run_id): file
                for file in tx.files.list_for_holders([request.run_id], FileKind.EVENT)
            }
        if parent := request.parent:
            found = tx.files.get_by_ids([single_file_id(parent.run_id, FileKind.TRANSCRIPT)]).values()
            wanted |= {attempt_dir.transcript(parent.run_id): file for file in found}
    transfer.notes = write_notes(attempt_dir.notes(), notes)
    for path, file in wanted.items():
        os.makedirs(attempt_dir.folder, 0o700, exist_ok=True)
        with StoredFile(store.read, file).open() as content, open(path, "wb") as copy:
            content.seek(file.resumed_at)  # a run's output is that of its last attempt
            shutil.copyfileobj(content, copy)
