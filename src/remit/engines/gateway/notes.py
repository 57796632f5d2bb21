"""Collects the gateway's notes for the run's transcript, such as what it refused or left out."""

import threading

from remit.engines.gateway import limits
from remit.model.secrets.masking import Mask

_MORE = "The gateway has left out further notes."


class GatewayNotes:
    """A bounded list of masked notes, with no repeats. It only grows, so a reader can keep its place."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._lock = threading.Lock()
        self.texts: tuple[str, ...] = ()

    def add(self, note: str) -> None:
        # A note can quote the agent.
        note = "".join(letter if letter.isprintable() else " " for letter in self._mask(note)[: limits.NOTE_CHARS])
        with self._lock:
            if note not in self.texts and len(self.texts) <= limits.NOTES:
                self.texts += (note if len(self.texts) < limits.NOTES else _MORE,)
