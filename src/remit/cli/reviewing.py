"""Shows the reviews of tasks and asks to approve them, for the commands that offer approval."""

from collections.abc import Sequence

from remit.cli.guidance import print_task_state
from remit.cli.render.review import print_review, print_warnings
from remit.cli.render.review_group import print_group_review, print_group_warnings
from remit.cli.render.scripts import print_script_changes
from remit.cli.terminal import Terminal
from remit.control.approval.approve import approve, find_revoked_offers
from remit.control.approval.offer import Offer
from remit.control.approval.review_groups import ReviewGroup, group_reviews
from remit.control.session import Session
from remit.model.advice import Command, next_step
from remit.model.task import State, Task


def review_and_approve(
    out: Terminal, session: Session, offers: Sequence[Offer], *, enable: bool, yes: bool
) -> list[Task]:
    """Show each review and ask whether to approve it, once for tasks with the same change. Returns those approved.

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
        groups = [] if out.as_json else group_reviews(session, offers)
        approved = approve(session, offers, enable=enable)
        by_id = {task.id: task for task in approved}
        for group in groups:
            _report_approval(out, group, [by_id[offer.task.id] for offer in group.offers], enable=enable)
            print_script_changes(out, group.script_changes)
            if group.members[1:]:
                print_group_warnings(out, group)
            else:
                print_warnings(out, group.reviews[0], named=len(offers) > 1)
        return approved
    if offers:
        out.require_terminal()
    approved = []
    for group in group_reviews(session, offers):
        if _ask_to_approve(out, group, enable=enable):
            approved += (tasks := approve(session, group.offers, enable=enable))
            _report_approval(out, group, tasks, enable=enable)
    return approved


def _ask_to_approve(out: Terminal, group: ReviewGroup, *, enable: bool) -> bool:
    verb = "Approve and enable" if enable and not all(offer.keeps_pause for offer in group.offers) else "Approve"
    if group.members[1:]:
        print_group_review(out, group)
        return out.confirm(f"{verb} these {len(group.names):,} tasks?")
    [review] = group.reviews
    print_review(out, review)
    return out.confirm(f"{verb} {review.offer.task.name}, revision {review.offer.task.revision.number}?")


def _report_approval(out: Terminal, group: ReviewGroup, tasks: Sequence[Task], *, enable: bool) -> None:
    if tasks[1:]:
        for state in dict.fromkeys(task.state for task in tasks):
            out.print_paragraph(
                f"Approved, and {state}: {', '.join(task.name for task in tasks if task.state is state)}."
            )
    else:
        print_task_state(out, tasks[0], "Approved")
    for offer, task in zip(group.offers, tasks, strict=True):
        _warn_of_pause(out, offer, task, enable=enable)


def _warn_of_pause(out: Terminal, offer: Offer, task: Task, *, enable: bool) -> None:
    if task.paused_for and (enable or offer.task.state is State.DRAFT):
        resume = next_step("To go on", Command("resume", task.name))
        out.print_warning(f"{task.name} stays paused: it was {task.pause_in_words}. " + resume)
    elif offer.task.paused_for and not task.paused_for:
        out.print_warning(f"{task.name} was {offer.task.pause_in_words}, and is not paused any more.")
