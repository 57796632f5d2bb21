"""Decides whether Remit watches a run's file calls. Watching names each refusal, at a cost in time."""

from dataclasses import dataclass

from remit.model.access.permissions import Permissions
from remit.model.definition import Definition
from remit.model.outcome import Outcome, Status

MANY_CALLS = 2_000
"""Watching fewer costs a run less than about 40 ms."""


@dataclass(frozen=True)
class WatchHistory:
    """What a grant's runs have shown about the cost of watching them."""

    is_costly: bool = False
    needs_look: bool = False
    """The last run may have met a refusal, so the next is watched whatever that costs."""
    assists: tuple[str, ...] = ()
    """The groups of calls that Remit had to make for its runs, and so must trap in an unwatched run too."""

    def after(self, outcome: Outcome) -> "WatchHistory":
        """The history once an attempt has ended in this way."""
        if (seen := outcome.watching) is None:
            return self
        made_many = outcome.status is Status.SUCCEEDED and seen.calls >= MANY_CALLS
        return WatchHistory(
            self.is_costly or (seen.was_watched and (made_many or seen.interrupted > 0)),
            seen.printed_refusal
            or (outcome.status is Status.DENIED if seen.was_watched else outcome.status.is_failure),
            tuple(sorted({*self.assists, *seen.assists})),
        )

    def must_watch(self, definition: Definition, permissions: Permissions, *, by_hand: bool) -> bool:
        """An agent is watched for undo and the `delete` rule, unless all that it can change is its clone."""
        needs_undo = definition.is_agent and (bool(permissions.write) or not definition.repository)
        return by_hand or needs_undo or self.needs_look or not self.is_costly
