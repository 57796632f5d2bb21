"""Uploads attempts' new transcript lines and their progress to the shared store, many in one transaction."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from remit.model.limits import MIB
from remit.scheduler.file_sync.transfer import LeaseLost, Transfer, confirm_leases
from remit.store import Store, Transaction
from remit.store.file_streams import BATCH_BYTES
from remit.store.files import Chunk, FileKind, FileRecord, single_file_id, split_into_chunks

_BYTES_PER_ATTEMPT = MIB
"""The most of one attempt's transcript that goes in a batch, plus the rest of the line that this ends in."""


class TranscriptUpdate(NamedTuple):
    """What one attempt has written since its last upload. `progress` is None if that has not changed."""

    transfer: Transfer
    lines: bytes
    progress: bytes | None


def gather_batch(transfers: Iterable[Transfer]) -> list[TranscriptUpdate]:
    """Read the attempts' new lines and progress from the disk, in the order given, until a batch is full."""
    batch: list[TranscriptUpdate] = []
    size = 0
    for transfer in transfers:
        if transfer.is_lost or transfer.has_transcript_failed or not os.access(transfer.attempt_dir.folder, os.F_OK):
            continue
        update = TranscriptUpdate(transfer, _read_new_lines(transfer), _read_new_progress(transfer))
        # An attempt that has lost its lease may still be here beside the next of its run.
        if (update.lines or update.progress) and all(
            transfer.attempt.run_id != other.transfer.attempt.run_id for other in batch
        ):
            batch.append(update)
            if (size := size + len(update.lines)) >= BATCH_BYTES:
                break
    return batch


def is_full(batch: list[TranscriptUpdate]) -> bool:
    """Whether the batch is large enough that more may be waiting."""
    return sum(len(update.lines) for update in batch) >= _BYTES_PER_ATTEMPT


def store_batch(store: Store, batch: list[TranscriptUpdate]) -> None:
    """Store a batch in one transaction, leaving out any attempt that has lost its lease.

    This is safe to repeat, whether or not a commit that seemed to fail really did.
    """
    while batch := [update for update in batch if not update.transfer.is_lost]:
        with suppress(LeaseLost):
            with store.write_concurrently() as tx:
                _append_lines(tx, [update for update in batch if update.lines])
                _replace_progress(tx, [update for update in batch if update.progress])
                confirm_leases(tx, [update.transfer for update in batch])
            for transfer, lines, progress in batch:
                transfer.stored_bytes, transfer.progress = (
                    transfer.stored_bytes + len(lines),
                    progress or transfer.progress,
                )
            return


def _read_new_lines(transfer: Transfer) -> bytes:
    with suppress(OSError), open(transfer.attempt_dir.transcript(transfer.attempt.run_id), "rb") as file:
        file.seek(transfer.stored_bytes)
        content = file.read(_BYTES_PER_ATTEMPT) + file.readline()
        return content[: content.rfind(b"\n") + 1]
    return b""


def _read_new_progress(transfer: Transfer) -> bytes | None:
    with suppress(OSError):
        if (content := Path(transfer.attempt_dir.progress(transfer.attempt.run_id)).read_bytes()) != transfer.progress:
            return content
    return None


def _append_lines(tx: Transaction, batch: list[TranscriptUpdate]) -> None:
    stored = tx.files.get_by_ids(
        [single_file_id(update.transfer.attempt.run_id, FileKind.TRANSCRIPT) for update in batch]
    )
    new: list[FileRecord] = []
    grown: list[FileRecord] = []
    chunks: list[Chunk] = []
    for transfer, lines, _ in batch:
        attempt = transfer.attempt
        file_id = single_file_id(attempt.run_id, FileKind.TRANSCRIPT)
        file = stored.get(file_id) or FileRecord(file_id, attempt.run_id, FileKind.TRANSCRIPT)
        if file.attempt > attempt.number:
            transfer.is_lost = True
            raise LeaseLost
        if file.attempt < attempt.number:
            file = file._replace(attempt=attempt.number, resumed_at=file.bytes)
        rest = lines[file.bytes - file.resumed_at - transfer.stored_bytes :]
        chunks += split_into_chunks(file_id, rest, file.bytes)
        (grown if file_id in stored else new).append(file._replace(bytes=file.bytes + len(rest)))
    tx.files.update_sizes(grown)
    tx.files.add(new, chunks, tx.now)


def _replace_progress(tx: Transaction, batch: list[TranscriptUpdate]) -> None:
    files: list[FileRecord] = []
    chunks: list[Chunk] = []
    for transfer, _, progress in batch:
        assert progress
        run_id, number = transfer.attempt.run_id, transfer.attempt.number
        files.append(
            FileRecord(
                single_file_id(run_id, FileKind.PROGRESS),
                run_id,
                FileKind.PROGRESS,
                bytes=len(progress),
                attempt=number,
            )
        )
        chunks += split_into_chunks(files[-1].id, progress)
    tx.files.remove([file.id for file in files])
    tx.files.add(files, chunks, tx.now)
