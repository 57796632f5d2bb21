"""Shows a model's proposal to change a task and asks whether to allow it, for `remit allow` and `remit chat`."""

from remit.cli.guidance import report_change
from remit.cli.render.review import print_review, print_warnings
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.proposals import decide
from remit.control.proposals.decide import ProposalDecision, ProposalDetails
from remit.control.session import Session
from remit.model.ids import shorten_id
from remit.model.proposal import Action
from remit.model.task import State

_PAST_TENSES = {Action.UPDATE: "Changed", Action.PAUSE: "Paused", Action.RESUME: "Resumed", Action.CANCEL: "Deleted"}


def review_and_allow(out: Terminal, session: Session, prefix: str, *, yes: bool) -> ProposalDecision | None:
    """Allow the proposal whose id starts with `prefix`, first asking about an update or a deletion unless `yes`.

    Returns None if the person says no, which leaves the proposal open.
    """
    examined = decide.examine_proposal(session, prefix)
    proposal = decide.require_open(examined.proposal)
    if not yes and proposal.action in (Action.UPDATE, Action.CANCEL):
        out.require_terminal()
        if not out.confirm(_present_proposal(out, examined)):
            return None
    decided = decide.allow_proposal(session, proposal.id, examined.basis)
    if out.as_json:
        out.print_json(documents.decided_proposal(decided))
        return decided
    if yes:
        out.print_diff(examined.diff)
        if examined.review:
            print_warnings(out, examined.review)
    report_change(out, session, decided.task, _PAST_TENSES[proposal.action])
    if proposal.action is Action.UPDATE and decided.task.source:
        out.print_warning(f"Make the change in {decided.task.source} too, or applying that will undo it.")
    return decided


def _present_proposal(out: Terminal, examined: ProposalDetails) -> str:
    """Print what a proposal would change, and return the question to ask about it."""
    proposal, task = examined.proposal, examined.overview.task
    if proposal.action is Action.CANCEL:
        return f"Delete {task.name}? This cannot be undone."
    out.print_paragraph(
        f"Proposal {shorten_id(proposal.id)}, by {proposal.proposer}, would change {task.name}.", "bold"
    )
    if not examined.review:
        out.print_diff(examined.diff)
        return f"Make this revision {proposal.revision + 1} of {task.name}, as a draft?"
    print_review(out, examined.review)
    state_note = "" if task.state is State.COMPLETED else f" It stays {task.state}."
    return f"Approve {task.name}, revision {proposal.revision + 1}, with the rights that it has now?{state_note}"
