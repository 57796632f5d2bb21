"""What the gateway has to tell the run's owner."""

import threading

from remit.engines.gateway import limits
from remit.model.secrets.masking import Mask

_MORE = "The gateway has left out further notes."


class Notes:
    """Each is said once. The list only grows, so a reader can keep its place."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._lock = threading.Lock()
        self.said: tuple[str, ...] = ()

    def add(self, note: str) -> None:
        # A note can quote the agent.
        note = "".join(letter if letter.isprintable() else " " for letter in self._mask(note)[: limits.NOTE_CHARS])
        with self._lock:
            if note not in self.said and len(self.said) <= limits.NOTES:
                self.said += (note if len(self.said) < limits.NOTES else _MORE,)
