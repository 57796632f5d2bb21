"""The state of one retention pass, and the batch sizes and ages that are fixed."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from remit.config import RetentionSection
from remit.home import Home
from remit.runfiles.retention_cursor import LONGEST_STEP, RetentionCursor
from remit.store import Store

BATCH = 100
"""Rows in one write."""
PAGE = 500
"""Rows in one read."""

IDEMPOTENCY_KEY_AGE = timedelta(days=7) + LONGEST_STEP
"""How long a run's idempotency key is kept. Seven days are promised, even across a jump of the clock."""
DELETED_TASK_AGE = timedelta(days=30)
START_RECORD_AGE = timedelta(days=35)
"""How long the records of starts are kept. Caps and budgets look back a day, and the page of spending 30."""
UNUSED_MIRROR_AGE = timedelta(days=30)
ORPHAN_AGE = timedelta(days=30)
"""How long files that no row accounts for are kept. They may be all that is left of a store that was moved aside."""
AUDIT_AGE = timedelta(days=365)
FEWEST_MESSAGES = 1_000
"""How many of a task's notices, deliveries or proposals may stay, however few of its runs are kept."""


@dataclass
class RetentionPass:
    """What the chores of one pass of retention share."""

    store: Store
    home: Home
    settings: RetentionSection
    cursor: RetentionCursor
    now: datetime
    believed: datetime
    """The time from which ages are reckoned: `now`, less any jump of the clock that is not yet trusted."""
    own_disk_only: bool = False
    removed: Counter[str] = field(default_factory=Counter)
    """How many things have been removed, by their noun in the log."""
    other_writes: int = 0
    """How many batches have removed something that the log does not count."""

    @property
    def progress(self) -> tuple[int, ...]:
        """A value that changes with each batch that the next pass would not have to do again."""
        cursor = self.cursor
        return (self.removed.total(), self.other_writes, cursor.measured, cursor.aged, cursor.spared, cursor.next_shelf)

    def ago(self, span: timedelta) -> datetime:
        """Return the time this long before the believed one, but none before the epoch."""
        return self.believed - min(span, timedelta(seconds=self.believed.timestamp()))
