"""Taking a person through review and approval, for the commands that offer it."""

from collections.abc import Sequence

from remit.cli.render.review import print_review, print_warnings
from remit.cli.render.tasks import state_line
from remit.cli.terminal import Terminal
from remit.control.approve import Offer, approve
from remit.control.review import review
from remit.control.session import Session
from remit.model.task import Task


def review_and_approve(
    out: Terminal, session: Session, offers: Sequence[Offer], *, enable: bool, yes: bool
) -> list[Task]:
    """The tasks that were approved."""
    if yes:
        approved = approve(session, offers, enable=enable)
        for task, offer in zip(approved, offers, strict=True):
            if not out.as_json:
                state_line(out, task, "Approved")
                print_warnings(out, review(session, offer))
        return approved
    approved = []
    for offer in offers:
        out.require_terminal()
        print_review(out, review(session, offer))
        task = offer.task
        if out.confirm(f"Approve{' and enable' if enable else ''} {task.name}, revision {task.revision.number}?"):
            approved += approve(session, [offer], enable=enable)
            state_line(out, approved[-1], "Approved")
    return approved
