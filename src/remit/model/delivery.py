"""A delivery: one message to a channel, pull request or action on GitHub, that is sent from the outbox and retried."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Self

from remit.model.fast_dataclass import frozen

LIFETIME = timedelta(hours=24)
"""How long a delivery is retried for. News any older would mislead."""
LONGEST_WAIT = timedelta(hours=1)
SHORT_WAIT = timedelta(seconds=4)
"""A retry that is due within this time is not brought forward."""
PULL_REQUEST = "pull_request"
"""The event of a delivery that goes to a repository, and not to a channel."""
GITHUB_ACTION = "github"
"""The event of a delivery that carries out one of a run's requests to GitHub."""

_RETRY_WAITS = tuple(timedelta(seconds=seconds) for seconds in (1, 4, 15, 60, 300, 900, 1800))
"""The wait before each retry. Later retries wait for LONGEST_WAIT."""
_CLAIM_LIFETIME = timedelta(minutes=2)
"""How long a worker's claim lasts. It is longer than any send, and then another worker may take over."""


# Whether a delivery is still to be sent, has arrived or was given up on. A docstring would show in the API.
class DeliveryStatus(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    DEAD = "dead"


class BodyFormat(StrEnum):
    """What a message's body is, which decides how it is rendered for a service."""

    TEXT = "text"
    """Remit's own words, with any that it quotes. No character is markup."""
    MARKDOWN = "markdown"
    """An agent's report."""
    OUTPUT = "output"
    """What a command printed. No character is markup, and its columns should stay in line."""


@frozen
class Delivery:
    """One outgoing message or pull request, with the state of the tries to send it.

    Its methods return changed copies.
    """

    id: str
    task_id: str
    task: str
    run_id: str | None
    channel: str
    event: str
    """The kind of notice that it carries, PULL_REQUEST or GITHUB_ACTION."""
    title: str
    body: str
    data: Mapping[str, Any]
    created_at: datetime
    expires_at: datetime
    status: DeliveryStatus = DeliveryStatus.PENDING
    next_try_at: datetime | None = None
    """When to send it. None while an earlier message of its task to its channel is pending, which keeps their order."""
    not_before: datetime | None = None
    """The end of the wait that the destination asked for."""
    tries: int = 0
    parts_sent: int = 0
    """How many parts of a split message have arrived, so that a retry does not repeat them."""
    worker: str | None = None
    """The id of the worker that is sending it."""
    error: str | None = None
    delivered_at: datetime | None = None
    channel_owner: str = ""
    """The task's owner, if the channel is their own. Others may have a channel of the same name."""
    body_format: BodyFormat = BodyFormat.TEXT
    attach: Sequence[str] = field(default_factory=list)
    """The names of the run's artifacts that go with the message."""
    failing_since: datetime | None = None
    """When the first of its failed tries ended."""

    @property
    def channel_key(self) -> str:
        return format_channel_key(self.channel_owner, self.channel)

    @property
    def is_pull_request(self) -> bool:
        return self.event == PULL_REQUEST

    @property
    def is_answer(self) -> bool:
        """Whether it is the action that posts a run's summary on its pull request, which the run did not ask for."""
        return self.is_github_action and bool(self.data.get("is_answer"))

    @property
    def is_github_action(self) -> bool:
        return self.event == GITHUB_ACTION

    @property
    def is_for_github(self) -> bool:
        """Whether it is sent with its owner's access to GitHub, and only while its grant holds."""
        return self.is_pull_request or self.is_github_action

    @property
    def link(self) -> str | None:
        """The address of what the delivery has made on GitHub."""
        return self.data.get("link") if self.is_for_github else None

    def as_opened(self, link: str, now: datetime) -> Self:
        return replace(self.as_delivered(now), data={**self.data, "link": link})

    def as_claimed(self, worker: str, now: datetime) -> Self:
        return replace(self, worker=worker, tries=self.tries + 1, next_try_at=now + _CLAIM_LIFETIME)

    def as_delivered(self, now: datetime) -> Self:
        return replace(self._as_ended(DeliveryStatus.DELIVERED, None), delivered_at=now)

    def as_postponed(
        self,
        error: str,
        retry_after: float | None,
        parts_sent: int,
        now: datetime,
        newest_behind: datetime | None = None,
    ) -> Self:
        """Return the delivery with its next try scheduled, after a failure that may pass.

        `retry_after` is the seconds that the destination asked for. `newest_behind` is when the newest pending message
        of the same task and channel was made: the delivery waits no longer than that message would alone.
        """
        wait = _RETRY_WAITS[max(0, self.tries - 1)] if self.tries <= len(_RETRY_WAITS) else LONGEST_WAIT
        if newest_behind and newest_behind <= now:
            wait = min(wait, next((delay for delay in _RETRY_WAITS if delay > now - newest_behind), LONGEST_WAIT))
        not_before = now + min(timedelta(seconds=retry_after), LONGEST_WAIT) if retry_after else None
        next_try_at = min(max(now + wait, not_before or now), self.expires_at)
        return replace(
            self,
            worker=None,
            error=error,
            parts_sent=parts_sent,
            next_try_at=next_try_at,
            not_before=not_before,
            failing_since=self.failing_since or now,
        )

    def as_expired(self) -> Self:
        return self.as_dead("It could not be sent within 24 hours." + (" " + self.error if self.error else ""))

    def as_dead(self, error: str) -> Self:
        return self._as_ended(DeliveryStatus.DEAD, error)

    def as_revived(self, now: datetime) -> Self:
        """Return a dead delivery as pending again, with a new lifetime."""
        return replace(self, status=DeliveryStatus.PENDING, tries=0, expires_at=now + LIFETIME, failing_since=None)

    def _as_ended(self, status: DeliveryStatus, error: str | None) -> Self:
        return replace(self, status=status, error=error, worker=None, next_try_at=None)


def format_channel_key(owner: str, name: str) -> str:
    """Return what tells a channel from others of the same name. `owner` is "" unless it is one person's own."""
    return f"{owner}/{name}"
