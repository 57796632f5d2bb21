"""One immutable version of a task's definition."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache

from remit.model.definition import Definition

_LONGEST_REMEMBERED = 4096


@dataclass(frozen=True)
class Revision:
    number: int
    text: str
    author: str
    created_at: datetime

    @cached_property
    def definition(self) -> Definition:
        return Definition.from_text(self.text)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


_remembered = lru_cache(maxsize=2048)(Revision)


def stored_revision(number: int, text: str, author: str, created_at: datetime) -> Revision:
    """A run reads its task when it is fired, started and settled, in quick succession. The text is parsed once."""
    return (_remembered if len(text) <= _LONGEST_REMEMBERED else Revision)(number, text, author, created_at)
