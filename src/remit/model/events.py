"""Webhook and GitHub events as they arrive, once their sender has been authenticated."""

import re
from dataclasses import field

from remit.model.errors import BadInput
from remit.model.fast_dataclass import frozen
from remit.model.github.comments import Comment, read_comment
from remit.model.github.filters import REPLY, GitHubEvent
from remit.model.github.summary import summarise_payload
from remit.model.limits import KEY_CHARS
from remit.model.loose_json import LooseJson
from remit.model.messages.approval_request import QUOTED_CHARS
from remit.model.run import Trigger
from remit.model.text.storable import make_storable

EVENT_KEY_PREFIXES = (f"{Trigger.WEBHOOK}:", f"{Trigger.GITHUB}:")
"""The prefixes of the keys of runs that events fire."""
POLLED_PREFIX = "poll:"
"""What the id of an event that a poll has found begins with."""


@frozen
class IncomingEvent:
    """An event that may fire a run. Its sender is authenticated, but its contents are untrusted data."""

    trigger: Trigger
    origin: str
    """Who sent the event, in words that are safe to show."""
    key: str | None
    """The idempotency key for its run, by which a repeat of the event is recognised."""
    body: bytes = field(repr=False)
    excerpt: str = field(repr=False)
    """Its start or its main parts, for a person who is asked to allow its run."""
    github_event: GitHubEvent | None = None
    """What the task's filters need to know, if the event is from GitHub."""
    comment: Comment | None = None
    """What it says, if it is a reply."""

    @property
    def name(self) -> str:
        return self.github_event.event if self.github_event else self.trigger.value

    def has_other_source(self, key: str | None) -> bool:
        """Whether one of this event and the event with that key came by a webhook, and the other by a poll."""
        prefix = f"{Trigger.GITHUB}:{POLLED_PREFIX}"
        return (self.key or "").startswith(prefix) != (key or "").startswith(prefix)


def make_webhook_event(body: bytes, key: str | None, address: str, user_agent: str) -> IncomingEvent:
    """Make the event for a plain webhook. `address` is the sender's, and `user_agent` is that header's value."""
    origin = _sanitize_word(address, 45) + (
        f" ({_sanitize_word(user_agent.split()[0], 40)})" if user_agent.split() else ""
    )
    excerpt = make_storable(body[: 4 * (QUOTED_CHARS + 1)].decode(errors="replace"))[: QUOTED_CHARS + 1]
    run_key = None if key is None else _make_run_key(Trigger.WEBHOOK, key)
    return IncomingEvent(Trigger.WEBHOOK, origin, run_key, body, excerpt)


def make_github_event(body: bytes, delivery_id: str, event: GitHubEvent, payload: LooseJson) -> IncomingEvent:
    """Make the event for a delivery from GitHub. All reports on one check suite share a key, and so fire one run."""
    origin = f"{_sanitize_word(event.sender or 'someone', 50)} ({event.event} {_sanitize_word(event.place, 120)})"
    key = _make_run_key(Trigger.GITHUB, f"suite:{event.suite}" if event.suite else delivery_id)
    excerpt = summarise_payload(payload)[: QUOTED_CHARS + 1]
    comment = read_comment(payload) if event.event == REPLY else None
    return IncomingEvent(Trigger.GITHUB, origin, key, body, excerpt, event, comment)


def _make_run_key(trigger: Trigger, given: str) -> str:
    if not 0 < len(given) <= KEY_CHARS or not given.isprintable():
        raise BadInput(f"An event's key, or its id, is 1 to {KEY_CHARS} printable characters.")
    return f"{trigger}:{given}"


def _sanitize_word(name: str, max_chars: int) -> str:
    """Reduce a sender's text to one harmless word, since an origin is shown among Remit's own words."""
    return re.sub(r"[^\w./#@:\[\]+-]", "?", name[:max_chars])
