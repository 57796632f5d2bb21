"""One attempt's files, and how far they have got."""

import os
import threading
from dataclasses import dataclass, field

from remit.model.outcome import Outcome
from remit.model.request import Request
from remit.model.run import Attempt
from remit.runfiles.attempt_dir import AttemptDir
from remit.runfiles.notes import Note
from remit.store import Transaction


class LeaseLost(Exception):
    """Raised in a transaction, which takes back all that it has written."""


@dataclass(eq=False)
class Transfer:
    attempt: Attempt
    request: Request
    berth: AttemptDir
    is_fetched: bool = False
    confirmed_at: float = 0.0
    """When the store was last asked whether its lease stands."""
    outcome: Outcome | None = None
    is_lost: bool = False
    """Nothing more is done for it: another has settled it, or it was given up before it began."""
    sent: int = 0
    """The bytes of its transcript that are known to be stored."""
    progress: bytes = b""
    is_mute: bool = False
    """Its transcript cannot be stored."""
    notes: dict[str, Note] = field(default_factory=dict)
    """As they were fetched, with its own changes that have been stored since."""
    notes_due_at: float = 0.0
    notes_lock: threading.Lock = field(default_factory=threading.Lock)
    warnings: list[str] = field(default_factory=list)

    def has_notes(self) -> bool:
        """For one that has ended. A folder that is empty, and always was, is removed on the way."""
        if self.notes_lock.locked() or self.notes:
            return True
        try:
            os.rmdir(self.berth.notes())
        except OSError as error:
            return not isinstance(error, FileNotFoundError)
        return False


def confirm(tx: Transaction, cargoes: list[Transfer]) -> None:
    """The last step of every transaction that changes what others can see of these attempts."""
    held = tx.files.hold([each.attempt for each in cargoes])
    if lost := [each for each in cargoes if each.attempt.lease not in held]:
        for cargo in lost:
            cargo.is_lost = True
        raise LeaseLost
