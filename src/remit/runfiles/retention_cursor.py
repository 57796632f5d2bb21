"""Where retention has got to. If this is lost, it only has to look at everything again."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Self

from remit.home import Home
from remit.runfiles import layout

LONGEST_STEP = timedelta(days=2)
"""The most that anything ages between two passes, whatever the clock says."""
_DOUBTED_FOR = timedelta(days=30)


@dataclass
class Ledger:
    believed: float
    """The time, less any jumps. Times are in seconds since the epoch."""
    seen: float
    """What the clock said at the last pass."""
    reviewed: float
    doubted: float = 0.0
    """For how long the clock has differed from what is believed."""
    policy: str = ""
    """The settings at the last review."""
    chores: list[str] = field(default_factory=list)
    """What that review has still to do."""
    measured: int = 0
    """The last run whose files are in `sizes`, by its number of arrival, as are the next three."""
    unfinished: list[int] = field(default_factory=list)
    """Runs before that one, whose files are not."""
    aged: int = 0
    spared: int = 0
    sizes: dict[str, int] = field(default_factory=dict)
    """The bytes in each folder of `runs`."""
    next_shelf: int = 0
    round_began: float = 0.0
    """When the first shelf was last gone through."""
    rested_on: list[str] = field(default_factory=list)
    """The mirrors that kept branches have been found to need since then."""
    strays: dict[str, dict[str, float]] = field(default_factory=dict)
    """By folder of the home, and then by id: when the store was first found to know nothing of it."""

    @classmethod
    def begun(cls, since: datetime, now: datetime) -> Self:
        """`since` is the last time that there is good reason to believe."""
        return cls(since.timestamp(), since.timestamp(), now.timestamp())

    @classmethod
    def read(cls, home: Home) -> Self | None:
        with suppress(OSError, ValueError, TypeError):
            found, usual = cls(**json.loads((home.root / layout.LEDGER).read_bytes())), cls(0.0, 0.0, 0.0)
            if all(isinstance(value, type(getattr(usual, name))) for name, value in vars(found).items()):
                return found
        return None

    def write(self, home: Home) -> None:
        """A full disk is no reason to stop making room."""
        with suppress(OSError):
            (draft := home.root / f"{layout.LEDGER}.new").write_text(json.dumps(vars(self)))
            draft.replace(home.root / layout.LEDGER)

    def follow(self, now: datetime) -> datetime:
        """The time that ages are reckoned from. A clock that has jumped is believed only once it has kept to that."""
        clock = now.timestamp()
        step, self.seen = min(max(0.0, clock - self.seen), LONGEST_STEP.total_seconds()), clock
        self.believed = max(self.believed, min(clock, self.believed + step))
        self.doubted = self.doubted + step if abs(clock - self.believed) > 1 else 0.0
        if self.doubted >= _DOUBTED_FOR.total_seconds():
            self.believed, self.doubted = clock, 0.0
        return datetime.fromtimestamp(min(clock, self.believed), UTC)
