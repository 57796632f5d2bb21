"""Says how a request for approval, a question or a proposal was settled."""

from remit.model.delivery import Delivery
from remit.model.notices import Notice, NoticeKind
from remit.model.proposal import ProposedChange, Standing
from remit.model.run import Run

_DECISIONS = ("allowed", "rejected", "answered")


def describe_settlement(request: Delivery | Notice, run: Run | None) -> str | None:
    """Say who or what settled the request in a message or a notice, or return None if it still waits.

    A run may ask several questions, and each message stands for the one that was asked when it was made.
    """
    kind = request.kind if isinstance(request, Notice) else request.event
    opening = "asked" if kind == NoticeKind.QUESTION else "approval-requested"
    events = run.extras.events if run else ()
    openings = [index for index, event in enumerate(events) if event.name == opening]
    if not run or not openings:
        return "Its run is no longer on record."
    index = min(reversed(openings), key=lambda index: abs(events[index].at - request.created_at))
    later = [event for event in events[index + 1 :] if event.name in (opening, *_DECISIONS)]
    if later and later[0].name in _DECISIONS:
        return f"{later[0].name.capitalize()} by {later[0].actor}."
    if run.cancellation and not later:
        return f"Cancelled by {run.cancellation.actor}."
    if opening == "asked":
        return None if run.awaits_answer and not later else "Nobody answered while the agent waited."
    if run.awaits_approval:
        return None
    return f"It no longer waits: the run is {run.status}. " + (run.message or "").partition("\n")[0][:300]


def find_answer(question: Notice, run: Run) -> str | None:
    """Return the answer to the question in a notice. A run keeps only that to its last question."""
    asked_at = [event.at for event in run.extras.events if event.name == "asked"]
    is_last = asked_at and asked_at[-1] <= question.created_at
    return run.extras.answer if is_last and question.kind is NoticeKind.QUESTION else None


def describe_decision(proposal: ProposedChange) -> str | None:
    """Say who or what settled a proposal, or return None if it is still open."""
    return {
        Standing.ALLOWED: f"Allowed by {proposal.decided_by}.",
        Standing.REJECTED: f"Rejected by {proposal.decided_by}.",
        Standing.EXPIRED: "It expired before anyone decided.",
        Standing.VOID: "It no longer applies, as its task has changed.",
    }.get(proposal.status)
