"""Decides whether Remit watches a run's file calls. Watching names each refusal, at a cost in time."""

from remit.model.access.permissions import Permissions
from remit.model.definition import Definition
from remit.model.fast_dataclass import frozen
from remit.model.outcome import Outcome, Status

MANY_CALLS = 2_000
"""The number of trapped calls from which watching counts as costly. Fewer cost a run less than about 40 ms."""


@frozen
class WatchHistory:
    """What a grant's runs have shown about the cost of watching them."""

    is_costly: bool = False
    needs_look: bool = False
    """Whether the last run may have met a refusal, so that the next is watched whatever that costs."""
    assists: tuple[str, ...] = ()
    """The groups of calls that Remit had to make for its runs, and so must trap in an unwatched run too."""

    def after(self, outcome: Outcome) -> "WatchHistory":
        """Return the history as updated by an attempt that ended with this outcome."""
        if (report := outcome.watching) is None:
            return self
        made_many_calls = outcome.status is Status.SUCCEEDED and report.calls >= MANY_CALLS
        return WatchHistory(
            self.is_costly or (report.was_watched and (made_many_calls or report.interrupted > 0)),
            report.printed_refusal
            or (outcome.status is Status.DENIED if report.was_watched else outcome.status.is_failure),
            tuple(sorted({*self.assists, *report.assists})),
        )

    def must_watch(self, definition: Definition, permissions: Permissions, *, by_hand: bool) -> bool:
        """Whether the grant's next run has its file calls watched.

        An agent is always watched, for undo and the `delete` rule, unless all that it can change is its clone.
        """
        needs_undo = definition.is_agent and (bool(permissions.write) or not definition.repository)
        return by_hand or needs_undo or self.needs_look or not self.is_costly
