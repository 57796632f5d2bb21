"""Says how a request for approval or a question was settled."""

from remit.model.delivery import Delivery
from remit.model.notices import NoticeKind
from remit.model.run import Run

_DECISIONS = ("allowed", "rejected", "answered")


def describe_settlement(request: Delivery, run: Run | None) -> str | None:
    """Say who or what settled the request that a message carries, or return None if it still waits.

    A run may ask several questions, and each message stands for the one that was asked when it was made.
    """
    opening = "asked" if request.event == NoticeKind.QUESTION else "approval-requested"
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
