"""One immutable version of a task's definition."""

import hashlib
from dataclasses import replace
from datetime import datetime
from functools import cached_property, lru_cache

from remit.model.definition import Definition
from remit.model.fast_dataclass import frozen

_LONGEST_CACHED_TEXT = 4096


@frozen
class Revision:
    """A numbered version of a task's definition, kept as the JSON `text` that is stored, and parsed on first use."""

    number: int
    """A task's own revisions count up from 1. Those that were only tried count down from -1."""
    text: str
    author: str
    created_at: datetime

    @cached_property
    def definition(self) -> Definition:
        return Definition.from_text(self.text)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    @property
    def is_trial(self) -> bool:
        return self.number < 0

    def with_parent(self, name: str) -> "Revision":
        """Return a copy whose `after`, if it has one, names another task."""
        after = self.definition.after
        return replace(self, text=replace(self.definition, after=after and replace(after, task=name)).to_text())


_make_cached_revision = lru_cache(maxsize=2048)(Revision)


def load_revision(number: int, text: str, author: str, created_at: datetime) -> Revision:
    """Make a revision from its stored columns, reusing a recent one so that its text is parsed only once.

    A run reads its task when it is fired, started and settled, in quick succession.
    """
    return (_make_cached_revision if len(text) <= _LONGEST_CACHED_TEXT else Revision)(number, text, author, created_at)


@frozen
class FormerName:
    """A name that a task had, with the task's id and its present name."""

    task_id: str
    name: str
    renamed_at: datetime
    may_be_in_manifest: bool
    """Whether the task came from a manifest, and has not been applied under a later name."""
    present_name: str
