"""One immutable version of a task's definition."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from remit.model.definition import Definition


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
