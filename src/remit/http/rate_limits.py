"""Token-bucket rate limiting."""

import threading
import time
from dataclasses import dataclass

from remit.model.errors import TooMany


@dataclass(frozen=True)
class Rate:
    """The size of a bucket, how fast it refills, and how an error names that limit."""

    burst: float
    per_second: float
    description: str


class RateLimiter:
    """Keeps one token bucket for each key. Only authenticated callers have keys, so strangers cannot make it grow."""

    def __init__(self, rate: Rate) -> None:
        self._rate = rate
        self._buckets: dict[str, tuple[float, float]] = {}
        """By key: what was left in the bucket, and when."""
        self._lock = threading.Lock()
        self.full_at = 0.0
        """When every bucket will have refilled, by the monotonic clock."""

    def spend(self, key: str, amount: float = 1) -> None:
        """Take `amount` from the key's bucket, or raise `TooMany` with the time to wait."""
        rate, now = self._rate, time.monotonic()
        with self._lock:
            left, updated_at = self._buckets.get(key, (rate.burst, now))
            left = min(rate.burst, left + (now - updated_at) * rate.per_second)
            if left < amount:
                raise TooMany(f"That is past the limit of {rate.description}.", (amount - left) / rate.per_second)
            self._buckets[key] = (left - amount, now)
            self.full_at = max(self.full_at, now + (rate.burst - left + amount) / rate.per_second)
