"""Allowances that refill with time."""

import threading
import time
from dataclasses import dataclass

from remit.model.errors import TooMany


@dataclass(frozen=True)
class Rate:
    burst: float
    each_second: float
    in_words: str


class Allowances:
    """One for each key. A key is someone who has been authenticated, so strangers cannot make this grow."""

    def __init__(self, rate: Rate) -> None:
        self._rate = rate
        self._left: dict[str, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def spend(self, key: str, amount: float = 1) -> None:
        rate, now = self._rate, time.monotonic()
        with self._lock:
            left, then = self._left.get(key, (rate.burst, now))
            left = min(rate.burst, left + (now - then) * rate.each_second)
            if left < amount:
                raise TooMany(f"That is past the limit of {rate.in_words}.", (amount - left) / rate.each_second)
            self._left[key] = (left - amount, now)
