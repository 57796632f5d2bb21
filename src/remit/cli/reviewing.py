"""Taking a person through review and approval, for the commands that offer it."""

from collections.abc import Sequence

from remit.cli.guidance import state_line
from remit.cli.render.review import print_review, print_warnings
from remit.cli.terminal import Terminal
from remit.control.approval.approve import approve, revoked_among
from remit.control.approval.offer import Offer
from remit.control.approval.review import reviews
from remit.control.session import Session
from remit.model.advice import Command, next_step
from remit.model.task import State, Task


def review_and_approve(
    out: Terminal, session: Session, offers: Sequence[Offer], *, enable: bool, yes: bool
) -> list[Task]:
    """The tasks that were approved."""
    if yes:
        revoked = {each.task.id: each.task.name for each in revoked_among(session, offers)}
        for name in revoked.values():
            out.warn(
                f"{name} stays a draft, since its grant was revoked. "
                + next_step("To approve it, name it", Command("approve", name))
            )
        offers = [each for each in offers if each.task.id not in revoked]
        reviewed = [] if out.as_json else list(reviews(session, offers))  # first, as each compares with the last grant
        approved = approve(session, offers, enable=enable)
        for task, found in zip(approved, reviewed, strict=False):
            _report(out, found.offer, task, enable=enable)
            print_warnings(out, found, named=len(offers) > 1)
        return approved
    approved = []
    for found in reviews(session, offers):
        out.require_terminal()
        print_review(out, found)
        offer, task = found.offer, found.offer.task
        verb = "Approve and enable" if enable and not offer.keeps_pause else "Approve"
        if out.confirm(f"{verb} {task.name}, revision {task.revision.number}?"):
            approved += approve(session, [offer], enable=enable)
            _report(out, offer, approved[-1], enable=enable)
    return approved


def _report(out: Terminal, offer: Offer, task: Task, *, enable: bool) -> None:
    state_line(out, task, "Approved")
    if task.paused_for and (enable or offer.task.state is State.DRAFT):
        out.tell(
            (
                f"{task.name} stays paused: it was {task.pause_in_words}. "
                + next_step("To go on", Command("resume", task.name))
            ),
            "yellow",
        )
    elif offer.task.paused_for and not task.paused_for:
        out.tell(f"{task.name} was {offer.task.pause_in_words}, and is not paused any more.", "yellow")
