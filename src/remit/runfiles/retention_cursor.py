"""Saves how far retention has got between its passes. If the file is lost, retention only looks at everything again."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Self

from remit.home import Home
from remit.runfiles import layout

LONGEST_STEP = timedelta(days=2)
"""The most that anything ages between two passes, whatever the clock says."""
_BELIEVE_JUMP_AFTER = timedelta(days=30)
"""How long the clock must keep to a jump before it is believed."""


@dataclass
class RetentionCursor:
    """Retention's saved progress, and its own clock, which ignores jumps of the system's.

    The field names are the file's JSON keys. Times are in seconds since the epoch. Runs are given by `seq`, their order
    of arrival. A full check is the hourly look at everything that a pass does not look at as new.
    """

    believed: float
    """The time according to retention: the system's clock without its jumps."""
    seen: float
    """What the system's clock said at the last pass."""
    reviewed: float
    """When the last full check began."""
    doubted: float = 0.0
    """For how many seconds the system's clock has differed from `believed`."""
    policy: str = ""
    """The retention settings at the last full check."""
    chores: list[str] = field(default_factory=list)
    """The steps that the last full check has still to do."""
    measured: int = 0
    """The last run that has been looked at for `sizes`."""
    unfinished: list[int] = field(default_factory=list)
    """The runs up to `measured` that had not finished, and so are not counted in `sizes`."""
    aged: int = 0
    """The last run that removal by age has gone past since the last full check."""
    spared: int = 0
    """The last run that removal for disk space has gone past since the last full check."""
    sizes: dict[str, int] = field(default_factory=dict)
    """The bytes in each shard of runs/."""
    next_shelf: int = 0
    """The index of the next shard of runs/ to check for strays."""
    round_began: float = 0.0
    """When the current round through the shards began."""
    rested_on: list[str] = field(default_factory=list)
    """The mirrors that stored branches have been found to need in this round."""
    strays: dict[str, dict[str, float]] = field(default_factory=dict)
    """When each folder that the store knows nothing of was first found, by its parent folder and then by its id."""

    @classmethod
    def starting_at(cls, since: datetime, now: datetime) -> Self:
        """Return a cursor with no progress. `since` is the latest time that there is good reason to believe."""
        return cls(since.timestamp(), since.timestamp(), now.timestamp())

    @classmethod
    def read(cls, home: Home) -> Self | None:
        """Return the home's cursor, or None if its file is missing or damaged."""
        with suppress(OSError, ValueError, TypeError):
            cursor, blank = cls(**json.loads((home.root / layout.RETENTION_CURSOR).read_bytes())), cls(0.0, 0.0, 0.0)
            if all(isinstance(value, type(getattr(blank, name))) for name, value in vars(cursor).items()):
                return cursor
        return None

    def write(self, home: Home) -> None:
        """Save the cursor. An error is ignored, since a full disk is no reason to stop freeing space."""
        with suppress(OSError):
            (temp_file := home.root / f"{layout.RETENTION_CURSOR}.new").write_text(json.dumps(vars(self)))
            temp_file.replace(home.root / layout.RETENTION_CURSOR)

    def advance_clock(self, now: datetime) -> datetime:
        """Advance `believed` towards `now`, and return the time that ages are measured from.

        It advances by at most `LONGEST_STEP` a pass, and never goes back, until the clock has kept to a jump for 30
        days.
        """
        clock = now.timestamp()
        step, self.seen = min(max(0.0, clock - self.seen), LONGEST_STEP.total_seconds()), clock
        self.believed = max(self.believed, min(clock, self.believed + step))
        self.doubted = self.doubted + step if abs(clock - self.believed) > 1 else 0.0
        if self.doubted >= _BELIEVE_JUMP_AFTER.total_seconds():
            self.believed, self.doubted = clock, 0.0
        return datetime.fromtimestamp(min(clock, self.believed), UTC)
