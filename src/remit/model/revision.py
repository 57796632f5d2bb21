"""One immutable version of a task's definition."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache

from remit.model.definition import Definition

# A run reads its task when it is fired, started and settled, in quick succession.
_parsed = lru_cache(maxsize=2048)(Definition.from_text)
_LONGEST_REMEMBERED = 4096


@dataclass(frozen=True)
class Revision:
    number: int
    text: str
    author: str
    created_at: datetime

    @cached_property
    def definition(self) -> Definition:
        return _parsed(self.text) if len(self.text) <= _LONGEST_REMEMBERED else Definition.from_text(self.text)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()
