"""The state of one attempt's files on their way to and from the shared store, and the check of its lease."""

import os
import threading
from dataclasses import dataclass, field

from remit.model.outcome import Outcome
from remit.model.request import Request
from remit.model.run import Attempt
from remit.runfiles.attempt_home import AttemptHome
from remit.runfiles.notes import NotesEntry
from remit.store import Transaction


class LeaseLost(Exception):
    """An attempt no longer holds its lease. Raised inside a transaction, this rolls back all that it has written."""


@dataclass(eq=False)
class Transfer:
    """One attempt's files on this worker, and how far they have been downloaded and uploaded."""

    attempt: Attempt
    request: Request
    attempt_dir: AttemptHome
    is_downloaded: bool = False
    confirmed_at: float = 0.0
    """When the store was last asked whether the attempt's lease stands, by `steady_time`."""
    outcome: Outcome | None = None
    """Set once the attempt has ended, or is found unable to start."""
    is_lost: bool = False
    """Nothing more is to be copied: another worker has settled the attempt, or it was cancelled before it began."""
    stored_bytes: int = 0
    """How much of the attempt's transcript is known to be stored."""
    progress: bytes = b""
    """The content of the progress file that was last stored."""
    has_transcript_failed: bool = False
    """Uploading the transcript has been given up."""
    notes: dict[str, NotesEntry] = field(default_factory=dict)
    """The task's notes as they were downloaded, with this attempt's changes that have been stored since."""
    notes_due_at: float = 0.0
    notes_lock: threading.Lock = field(default_factory=threading.Lock)
    warnings: list[str] = field(default_factory=list)

    def has_notes(self) -> bool:
        """Whether an ended attempt may have notes to upload. A folder that is empty, and always was, is removed."""
        if self.notes_lock.locked() or self.notes:
            return True
        try:
            os.rmdir(self.attempt_dir.notes())
        except OSError as error:
            return not isinstance(error, FileNotFoundError)
        return False


def confirm_leases(tx: Transaction, transfers: list[Transfer]) -> None:
    """Raise LeaseLost unless all of these attempts hold their leases, and mark those that do not.

    Make this the last step of every transaction that changes what others can see of the attempts.
    """
    held = tx.files.lock_leases([transfer.attempt for transfer in transfers])
    if lost := [transfer for transfer in transfers if transfer.attempt.lease not in held]:
        for transfer in lost:
            transfer.is_lost = True
        raise LeaseLost
