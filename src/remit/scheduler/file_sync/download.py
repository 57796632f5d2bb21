"""Downloads what an attempt needs from the shared store before it starts: its task's notes, and its input."""

import os
import shutil
from collections.abc import Iterator

from remit.model.reply import Reply
from remit.runfiles.attempt_home import AttemptHome
from remit.runfiles.notes import write_notes
from remit.scheduler.file_sync.transfer import Transfer
from remit.store import Store, Transaction
from remit.store.file_streams import StoredFile
from remit.store.files import FileKind, FileRecord, single_file_id
from remit.store.notes import read_notes


def has_input(transfer: Transfer) -> bool:
    """Whether the attempt is given a parent run's output, an event, an earlier conversation or unsent commits."""
    request = transfer.request
    return bool(request.parent or request.reply or request.event) or any(push.unsent for push in request.pushes)


def download_files(store: Store, transfer: Transfer) -> None:
    """Write the attempt's notes and input into its folder. This is safe to repeat after a failure."""
    attempt_dir, request = transfer.attempt_dir, transfer.request
    attempt_dir.clear()  # of an earlier try
    with store.read() as tx:
        notes = read_notes(tx, request.task_id)
        holders = list({request.event.run_id, request.first_run_id}) if request.event else []
        events = tx.files.list_for_holders(holders, FileKind.EVENT) if holders else []
        wanted = {attempt_dir.event(file.holder): file for file in events}
        if earlier := [work.run_id for work in (request.parent_work, *(p.unsent for p in request.pushes)) if work]:
            branches = tx.files.list_for_holders(earlier, FileKind.BRANCH)
            wanted |= {attempt_dir.branch(file.holder): file for file in branches}
        if parent := request.parent:
            found = tx.files.get_by_ids([single_file_id(parent.run_id, FileKind.TRANSCRIPT)]).values()
            wanted |= {attempt_dir.transcript(parent.run_id): file for file in found}
        if request.reply:
            wanted |= _list_conversation_files(tx, request.reply, attempt_dir)
    transfer.notes = write_notes(attempt_dir.notes(), notes)
    for path, file in wanted.items():
        os.makedirs(attempt_dir.folder, 0o700, exist_ok=True)
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        with StoredFile(store.read, file).open() as content, open(path, "wb") as copy:
            content.seek(file.resumed_at)  # a run's output is that of its last attempt
            shutil.copyfileobj(content, copy)


def _list_conversation_files(tx: Transaction, reply: Reply, home: AttemptHome) -> Iterator[tuple[str, FileRecord]]:
    """Yield the transcripts, the branch and the artifacts that a reply goes on from, each with its place."""
    for file in tx.files.list_for_holders([run.id for run in reply.earlier], FileKind.TRANSCRIPT):
        yield home.transcript(file.holder), file._replace(resumed_at=0)  # the agent may not have spoken in the last
    if run := reply.run_with_commits:
        yield from ((home.branch(run.id), file) for file in tx.files.list_for_holders([run.id], FileKind.BRANCH))
    if run := reply.run_with_artifacts:
        own = {artifact.name for artifact in run.outcome.artifacts if artifact.is_own}
        stored = tx.files.list_for_holders([run.id], FileKind.ARTIFACT)
        yield from ((f"{home.artifacts(run.id)}/{file.name}", file) for file in stored if file.name in own)
