"""What an attempt needs on its node before it starts."""

import os
import shutil

from remit.model.run import Trigger
from remit.runfiles.notes import lay_out
from remit.scheduler.file_sync.transfer import Transfer
from remit.store import Store
from remit.store.files import Kind, only_id
from remit.store.notes import notes_of
from remit.store.streams import StoredFile


def has_input(cargo: Transfer) -> bool:
    return bool(cargo.request.parent) or Trigger(cargo.request.trigger).is_event


def fetch(store: Store, cargo: Transfer) -> None:
    berth, request = cargo.berth, cargo.request
    berth.clear()  # of an earlier try
    with store.read() as tx:
        notes = notes_of(tx, request.task_id)
        wanted = {}
        if has_input(cargo):
            wanted = {berth.event(request.run_id): each for each in tx.files.of([request.run_id], Kind.EVENT)}
        if parent := request.parent:
            found = tx.files.by_ids([only_id(parent.run_id, Kind.TRANSCRIPT)]).values()
            wanted |= {berth.transcript(parent.run_id): each for each in found}
    cargo.notes = lay_out(berth.notes(), notes)
    for path, file in wanted.items():
        os.makedirs(berth.folder, 0o700, exist_ok=True)
        with StoredFile(store.read, file).open() as content, open(path, "wb") as copy:
            content.seek(file.resumed_at)  # a run's output is that of its last attempt
            shutil.copyfileobj(content, copy)
