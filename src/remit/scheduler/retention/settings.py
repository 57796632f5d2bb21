"""What one pass goes by, and how long those things last that the config has no say in."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from remit.config import Retention
from remit.home import Home
from remit.runfiles.retention_cursor import LONGEST_STEP, Ledger
from remit.store import Store

BATCH = 100
"""Rows in one write."""
PAGE = 500
"""Rows in one read."""

KEYS = timedelta(days=7) + LONGEST_STEP
"""Seven days are promised, even across a jump of the clock."""
DELETED_TASKS = timedelta(days=30)
STARTS = timedelta(days=35)
"""Caps and budgets look back a day, and the page of spending 30."""
UNUSED_MIRRORS = timedelta(days=30)
STRAYS = timedelta(days=30)
"""They may be all that is left of a store that was moved aside."""
AUDIT = timedelta(days=365)
FEWEST_MESSAGES = 1_000
"""Of a task's notices, deliveries or proposals, however few of its runs are kept."""


@dataclass
class Pass:
    store: Store
    home: Home
    settings: Retention
    ledger: Ledger
    now: datetime
    believed: datetime
    own_disk_only: bool = False
    removed: Counter[str] = field(default_factory=Counter)
    """By noun."""
    other_writes: int = 0

    @property
    def progress(self) -> tuple[int, ...]:
        """It changes with each batch that the next pass would not have to do again."""
        ledger = self.ledger
        return (self.removed.total(), self.other_writes, ledger.measured, ledger.aged, ledger.spared, ledger.next_shelf)

    def ago(self, span: timedelta) -> datetime:
        return self.believed - min(span, timedelta(seconds=self.believed.timestamp()))
