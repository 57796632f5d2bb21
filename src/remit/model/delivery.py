"""A message on its way to one channel."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Self

LIFETIME = timedelta(hours=24)
"""News any older would mislead."""
LONGEST_WAIT = timedelta(hours=1)
SHORT_WAIT = timedelta(seconds=4)
"""A wait with no more than this left is not cut short."""
PULL_REQUEST = "pull_request"
"""The event of a delivery that goes to a repository, and not to a channel."""

_WAITS = tuple(timedelta(seconds=each) for each in (1, 4, 15, 60, 300, 900, 1800))
_SENDING = timedelta(minutes=2)
"""Longer than any send. After it, another worker may take over from one that is frozen."""


class DeliveryStatus(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    DEAD = "dead"


@dataclass(frozen=True)
class Delivery:
    id: str
    task_id: str
    task: str
    run_id: str | None
    channel: str
    event: str
    title: str
    body: str
    data: Mapping[str, Any]
    created_at: datetime
    expires_at: datetime
    status: DeliveryStatus = DeliveryStatus.PENDING
    next_try_at: datetime | None = None
    """None while an earlier message of its task to its channel is pending, so that they arrive in order."""
    not_before: datetime | None = None
    """Until when the destination asked to be left alone."""
    tries: int = 0
    parts_sent: int = 0
    worker: str | None = None
    """Who is sending it."""
    error: str | None = None
    delivered_at: datetime | None = None

    @property
    def is_pull_request(self) -> bool:
        return self.event == PULL_REQUEST

    @property
    def link(self) -> str | None:
        """To the pull request that it has opened."""
        return self.data.get("link") if self.is_pull_request else None

    def opened(self, link: str, now: datetime) -> Self:
        return replace(self.delivered(now), data={**self.data, "link": link})

    def claimed(self, worker: str, now: datetime) -> Self:
        return replace(self, worker=worker, tries=self.tries + 1, next_try_at=now + _SENDING)

    def delivered(self, now: datetime) -> Self:
        return replace(self._ended(DeliveryStatus.DELIVERED, None), delivered_at=now)

    def put_off(
        self, why: str, asked: float | None, parts_sent: int, now: datetime, newest_behind: datetime | None = None
    ) -> Self:
        """`newest_behind`: when the last message in its line was made. It waits no longer than that one would alone."""
        wait = _WAITS[max(0, self.tries - 1)] if self.tries <= len(_WAITS) else LONGEST_WAIT
        if newest_behind and newest_behind <= now:
            wait = min(wait, next((each for each in _WAITS if each > now - newest_behind), LONGEST_WAIT))
        not_before = now + min(timedelta(seconds=asked), LONGEST_WAIT) if asked else None
        next_try_at = min(max(now + wait, not_before or now), self.expires_at)
        return replace(
            self, worker=None, error=why, parts_sent=parts_sent, next_try_at=next_try_at, not_before=not_before
        )

    def expired(self) -> Self:
        return self.dead("It could not be sent within 24 hours." + (" " + self.error if self.error else ""))

    def dead(self, why: str) -> Self:
        return self._ended(DeliveryStatus.DEAD, why)

    def revived(self, now: datetime) -> Self:
        return replace(self, status=DeliveryStatus.PENDING, tries=0, expires_at=now + LIFETIME)

    def _ended(self, status: DeliveryStatus, error: str | None) -> Self:
        return replace(self, status=status, error=error, worker=None, next_try_at=None)
