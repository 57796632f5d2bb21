"""Taking a person through review and approval, for the commands that offer it."""

from collections.abc import Sequence

from remit.cli.guidance import state_line
from remit.cli.render.review import print_review, print_warnings
from remit.cli.terminal import Terminal
from remit.control.approve import Offer, approve
from remit.control.review import reviews
from remit.control.session import Session
from remit.model.task import Task


def review_and_approve(
    out: Terminal, session: Session, offers: Sequence[Offer], *, enable: bool, yes: bool
) -> list[Task]:
    """The tasks that were approved."""
    if yes:
        approved = approve(session, offers, enable=enable)
        for task, found in () if out.as_json else zip(approved, reviews(session, offers), strict=True):
            state_line(out, task, "Approved")
            print_warnings(out, found, named=len(offers) > 1)
        return approved
    approved = []
    for found in reviews(session, offers):
        out.require_terminal()
        print_review(out, found)
        offer, task = found.offer, found.offer.task
        if out.confirm(f"Approve{' and enable' if enable else ''} {task.name}, revision {task.revision.number}?"):
            approved += approve(session, [offer], enable=enable)
            state_line(out, approved[-1], "Approved")
    return approved
