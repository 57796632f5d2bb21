"""Stores what attempts have printed, and their progress, for many of them in one transaction."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from remit.model.limits import MIB
from remit.scheduler.file_sync.transfer import LeaseLost, Transfer, confirm
from remit.store import Store, Transaction
from remit.store.files import Chunk, File, Kind, cut, only_id
from remit.store.streams import BATCH_BYTES

_SHARE = MIB
"""Of a batch, for one attempt. The line that it ends in goes too."""


class News(NamedTuple):
    cargo: Transfer
    lines: bytes
    progress: bytes | None


def gather(cargoes: Iterable[Transfer]) -> list[News]:
    """One batch."""
    batch: list[News] = []
    size = 0
    for cargo in cargoes:
        if cargo.is_lost or cargo.is_mute or not os.access(cargo.berth.folder, os.F_OK):
            continue
        news = News(cargo, _new_lines(cargo), _new_progress(cargo))
        # An attempt that has lost its lease may still be here beside the next of its run.
        if (news.lines or news.progress) and all(cargo.attempt.run_id != each.cargo.attempt.run_id for each in batch):
            batch.append(news)
            if (size := size + len(news.lines)) >= BATCH_BYTES:
                break
    return batch


def is_full(batch: list[News]) -> bool:
    """Whether more may be waiting."""
    return sum(len(each.lines) for each in batch) >= _SHARE


def send(store: Store, batch: list[News]) -> None:
    """It can be repeated, whether or not a commit that seemed to fail did."""
    while batch := [each for each in batch if not each.cargo.is_lost]:
        with suppress(LeaseLost):
            with store.beside() as tx:
                _append(tx, [each for each in batch if each.lines])
                _replace_progress(tx, [each for each in batch if each.progress])
                confirm(tx, [each.cargo for each in batch])
            for cargo, lines, progress in batch:
                cargo.sent, cargo.progress = cargo.sent + len(lines), progress or cargo.progress
            return


def _new_lines(cargo: Transfer) -> bytes:
    with suppress(OSError), open(cargo.berth.transcript(cargo.attempt.run_id), "rb") as file:
        file.seek(cargo.sent)
        content = file.read(_SHARE) + file.readline()
        return content[: content.rfind(b"\n") + 1]
    return b""


def _new_progress(cargo: Transfer) -> bytes | None:
    with suppress(OSError):
        if (content := Path(cargo.berth.progress(cargo.attempt.run_id)).read_bytes()) != cargo.progress:
            return content
    return None


def _append(tx: Transaction, batch: list[News]) -> None:
    stored = tx.files.by_ids([only_id(each.cargo.attempt.run_id, Kind.TRANSCRIPT) for each in batch])
    new: list[File] = []
    grown: list[File] = []
    chunks: list[Chunk] = []
    for cargo, lines, _ in batch:
        attempt = cargo.attempt
        file_id = only_id(attempt.run_id, Kind.TRANSCRIPT)
        file = stored.get(file_id) or File(file_id, attempt.run_id, Kind.TRANSCRIPT)
        if file.attempt > attempt.number:
            cargo.is_lost = True
            raise LeaseLost
        if file.attempt < attempt.number:
            file = file._replace(attempt=attempt.number, resumed_at=file.bytes)
        rest = lines[file.bytes - file.resumed_at - cargo.sent :]
        chunks += cut(file_id, rest, file.bytes)
        (grown if file_id in stored else new).append(file._replace(bytes=file.bytes + len(rest)))
    tx.files.grow(grown)
    tx.files.add(new, chunks, tx.now)


def _replace_progress(tx: Transaction, batch: list[News]) -> None:
    files: list[File] = []
    chunks: list[Chunk] = []
    for cargo, _, progress in batch:
        assert progress
        run_id, number = cargo.attempt.run_id, cargo.attempt.number
        files.append(File(only_id(run_id, Kind.PROGRESS), run_id, Kind.PROGRESS, bytes=len(progress), attempt=number))
        chunks += cut(files[-1].id, progress)
    tx.files.remove([each.id for each in files])
    tx.files.add(files, chunks, tx.now)
