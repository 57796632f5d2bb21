"""Taking a person through a model's proposal."""

from remit.cli.guidance import report_change
from remit.cli.render.review import print_review, print_warnings
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.proposals import decide
from remit.control.proposals.decide import Decided, Examined
from remit.control.session import Session
from remit.model.ids import short
from remit.model.proposal import Action
from remit.model.task import State

_DONE = {Action.UPDATE: "Changed", Action.PAUSE: "Paused", Action.RESUME: "Resumed", Action.CANCEL: "Deleted"}


def review_and_allow(out: Terminal, session: Session, prefix: str, *, yes: bool) -> Decided | None:
    """None if the person said no, which leaves the proposal open."""
    found = decide.examine(session, prefix)
    proposal = decide.require_open(found.proposal)
    if not yes and proposal.action in (Action.UPDATE, Action.CANCEL):
        out.require_terminal()
        if not out.confirm(_shown(out, found)):
            return None
    decided = decide.allow(session, proposal.id, found.basis)
    if out.as_json:
        out.document(documents.decided_proposal(decided))
        return decided
    if yes:
        out.diff(found.diff)
        if found.review:
            print_warnings(out, found.review)
    report_change(out, session, decided.task, _DONE[proposal.action])
    if proposal.action is Action.UPDATE and decided.task.source:
        out.warn(f"Make the change in {decided.task.source} too, or applying that will undo it.")
    return decided


def _shown(out: Terminal, found: Examined) -> str:
    """Prints what is to be decided, and gives the question."""
    proposal, task = found.proposal, found.overview.task
    if proposal.action is Action.CANCEL:
        return f"Delete {task.name}? This cannot be undone."
    out.tell(f"Proposal {short(proposal.id)}, by {proposal.proposer}, would change {task.name}.", "bold")
    if not found.review:
        out.diff(found.diff)
        return f"Make this revision {proposal.revision + 1} of {task.name}, as a draft?"
    print_review(out, found.review)
    stays = "" if task.state is State.COMPLETED else f" It stays {task.state}."
    return f"Approve {task.name}, revision {proposal.revision + 1}, with the rights that it has now?{stays}"
