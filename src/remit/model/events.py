"""Webhook and GitHub events as they arrive, once their sender has been authenticated."""

import re
from dataclasses import dataclass, field

from remit.model.errors import BadInput
from remit.model.github.filters import GitHubEvent
from remit.model.limits import KEY_CHARS
from remit.model.run import Trigger

EVENT_KEY_PREFIXES = (f"{Trigger.WEBHOOK}:", f"{Trigger.GITHUB}:")
"""The prefixes of the keys of runs that events fire."""


@dataclass(frozen=True)
class IncomingEvent:
    """An event that may fire a run. Its sender is authenticated, but its contents are untrusted data."""

    trigger: Trigger
    origin: str
    """Who sent the event, in words that are safe to show."""
    key: str | None
    """The idempotency key for its run, by which a repeat of the event is recognised."""
    body: bytes = field(repr=False)
    github_event: GitHubEvent | None = None
    """What the task's filters need to know, if the event is from GitHub."""

    @property
    def name(self) -> str:
        return self.github_event.event if self.github_event else self.trigger.value


def make_webhook_event(body: bytes, key: str | None, address: str, user_agent: str) -> IncomingEvent:
    """Make the event for a plain webhook. `address` is the sender's, and `user_agent` is that header's value."""
    origin = _sanitize_word(address, 45) + (
        f" ({_sanitize_word(user_agent.split()[0], 40)})" if user_agent.split() else ""
    )
    return IncomingEvent(Trigger.WEBHOOK, origin, None if key is None else _make_run_key(Trigger.WEBHOOK, key), body)


def make_github_event(body: bytes, delivery_id: str, event: GitHubEvent) -> IncomingEvent:
    """Make the event for a delivery from GitHub. All reports on one check suite share a key, and so fire one run."""
    origin = f"{_sanitize_word(event.sender or 'someone', 50)} ({event.event} {_sanitize_word(event.place, 120)})"
    key = _make_run_key(Trigger.GITHUB, f"suite:{event.suite}" if event.suite else delivery_id)
    return IncomingEvent(Trigger.GITHUB, origin, key, body, event)


def _make_run_key(trigger: Trigger, given: str) -> str:
    if not 0 < len(given) <= KEY_CHARS or not given.isprintable():
        raise BadInput(f"An event's key, or its id, is 1 to {KEY_CHARS} printable characters.")
    return f"{trigger}:{given}"


def _sanitize_word(name: str, max_chars: int) -> str:
    """Reduce a sender's text to one harmless word, since an origin is shown among Remit's own words."""
    return re.sub(r"[^\w./#@:\[\]+-]", "?", name[:max_chars])
