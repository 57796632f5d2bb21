"""Shows the reviews of tasks and asks to approve each, for the commands that offer approval."""

from collections.abc import Sequence

from remit.cli.guidance import print_task_state
from remit.cli.render.review import print_review, print_warnings
from remit.cli.render.scripts import print_script_changes
from remit.cli.terminal import Terminal
from remit.control.approval.approve import approve, find_revoked_offers
from remit.control.approval.offer import Offer
from remit.control.approval.review import build_reviews
from remit.control.session import Session
from remit.model.advice import Command, next_step
from remit.model.task import State, Task


def review_and_approve(
    out: Terminal, session: Session, offers: Sequence[Offer], *, enable: bool, yes: bool
) -> list[Task]:
    """Show each offer's review and ask whether to approve it. Returns the tasks that were approved.

    With `yes` nothing is asked and only the warnings and the changes to scripts are shown. A task whose grant was
    revoked then stays a draft, unless it was named.
    """
    if yes:
        revoked = {offer.task.id: offer.task.name for offer in find_revoked_offers(session, offers)}
        for name in revoked.values():
            out.print_warning(
                f"{name} stays a draft, since its grant was revoked. "
                + next_step("To approve it, name it", Command("approve", name))
            )
        offers = [offer for offer in offers if offer.task.id not in revoked]
        # Reviewed before approving, since a review compares the offer with the last grant.
        reviewed = [] if out.as_json else list(build_reviews(session, offers))
        approved = approve(session, offers, enable=enable)
        for task, review in zip(approved, reviewed, strict=False):
            _report_approval(out, review.offer, task, enable=enable)
            print_script_changes(out, (script.change for script in review.scripts))
            print_warnings(out, review, named=len(offers) > 1)
        return approved
    approved = []
    for review in build_reviews(session, offers):
        out.require_terminal()
        print_review(out, review)
        offer, task = review.offer, review.offer.task
        verb = "Approve and enable" if enable and not offer.keeps_pause else "Approve"
        if out.confirm(f"{verb} {task.name}, revision {task.revision.number}?"):
            approved += approve(session, [offer], enable=enable)
            _report_approval(out, offer, approved[-1], enable=enable)
    return approved


def _report_approval(out: Terminal, offer: Offer, task: Task, *, enable: bool) -> None:
    print_task_state(out, task, "Approved")
    if task.paused_for and (enable or offer.task.state is State.DRAFT):
        resume = next_step("To go on", Command("resume", task.name))
        out.print_warning(f"{task.name} stays paused: it was {task.pause_in_words}. " + resume)
    elif offer.task.paused_for and not task.paused_for:
        out.print_warning(f"{task.name} was {offer.task.pause_in_words}, and is not paused any more.")
