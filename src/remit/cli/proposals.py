"""Shows a proposal to change a task and asks whether to allow it, for `remit allow` and `remit chat`."""

from remit.cli.guidance import report_change
from remit.cli.render.review import print_review, print_warnings
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.learning.manifests import write_to_manifest
from remit.control.proposals import decide
from remit.control.proposals.decide import ProposalDecision, ProposalDetails
from remit.control.session import Session
from remit.model.advice import Command
from remit.model.errors import Forbidden, Refused
from remit.model.ids import shorten_id
from remit.model.messages.learning import escape_lines
from remit.model.proposal import Action
from remit.model.task import State, Task

_PAST_TENSES = {
    Action.UPDATE: "Changed",
    Action.PAUSE: "Paused",
    Action.RESUME: "Resumed",
    Action.CANCEL: "Deleted",
    Action.CONFINE: "Confined",
}


def review_and_allow(
    out: Terminal, session: Session, prefix: str, *, yes: bool, write_manifest: bool = False
) -> ProposalDecision | None:
    """Allow the proposal whose id starts with `prefix`, first asking about a change or a deletion unless `yes`.

    Returns None if the person says no, which leaves the proposal open. `write_manifest` is for learned permissions.
    """
    examined = decide.examine_proposal(session, prefix)
    proposal = decide.require_open(examined.proposal)
    if not yes and proposal.action in (Action.UPDATE, Action.CANCEL, Action.CONFINE):
        out.require_terminal()
        if not out.confirm(_present_proposal(out, examined)):
            return None
    decided = decide.allow_proposal(session, proposal.id, examined.basis)
    if out.as_json:
        out.print_json(documents.decided_proposal(decided))
    else:
        _report_allowed(out, session, examined, decided.task, was_shown=not yes)
    if proposal.action is Action.CONFINE:
        offer_to_write_manifest(out, session, decided.task, write=write_manifest, ask=not yes)
    return decided


def offer_to_write_manifest(out: Terminal, session: Session, task: Task, *, write: bool, ask: bool) -> bool:
    """Write a task's learned permissions into its manifest if that is wanted, and return whether it was done."""
    if not task.source:
        return False
    if not (write or (ask and out.confirm(f"Write them into {task.source} too? Its comments are kept."))):
        out.print_warning(f"{task.source} is unchanged, so applying it will undo these permissions.")
        out.print_suggestion("To write them there", Command("learn", task.name, "--manifest-only"))
        return False
    try:
        write_to_manifest(session, task.id, task.revision.number)
    except (Refused, Forbidden) as error:
        out.print_warning(error.message)
        return False
    out.print_paragraph(f"Wrote them into {task.source}.")
    return True


def _report_allowed(out: Terminal, session: Session, examined: ProposalDetails, task: Task, *, was_shown: bool) -> None:
    action = examined.proposal.action
    if not was_shown:
        out.print_diff(examined.diff)
        if examined.review:
            print_warnings(out, examined.review)
        _print_notes(out, examined)
    is_only_saved = action is Action.CONFINE and task.state is State.DRAFT
    report_change(out, session, task, "Saved" if is_only_saved else _PAST_TENSES[action])
    if action is Action.UPDATE and task.source:
        out.print_warning(f"Make the change in {task.source} too, or applying that will undo it.")


def _print_notes(out: Terminal, examined: ProposalDetails) -> None:
    for note in escape_lines(examined.proposal.notes):
        out.print_warning(note)


def _present_proposal(out: Terminal, examined: ProposalDetails) -> str:
    """Print what a proposal would change, and return the question to ask about it."""
    proposal, task = examined.proposal, examined.overview.task
    if proposal.action is Action.CANCEL:
        return f"Delete {task.name}? This cannot be undone."
    origin = f"learned from run {shorten_id(proposal.run_id)}" if proposal.run_id else f"by {proposal.proposer}"
    out.print_paragraph(f"Proposal {shorten_id(proposal.id)}, {origin}, would change {task.name}.", "bold")
    if not examined.review:
        out.print_diff(examined.diff)
        _print_notes(out, examined)
        return f"Make this revision {proposal.revision + 1} of {task.name}, as a draft?"
    print_review(out, examined.review)
    _print_notes(out, examined)
    rights = "these permissions" if proposal.action is Action.CONFINE else "the rights that it has now"
    state_note = "" if task.state is State.COMPLETED else f" It stays {task.state}."
    return f"Approve {task.name}, revision {proposal.revision + 1}, with {rights}?{state_note}"
