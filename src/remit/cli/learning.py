"""The questions and reports of `remit learn`, before and after the run that it watches."""

from collections.abc import Sequence

import typer

from remit.cli.exit_codes import NOT_SUCCEEDED, REFUSED
from remit.cli.guidance import print_task_state, suggest_next_steps, warn_if_nothing_starts
from remit.cli.proposals import offer_to_write_manifest
from remit.cli.render.formatting import format_time_and_distance
from remit.cli.render.runs import print_run_status
from remit.cli.render.scripts import print_scripts
from remit.cli.render.tasks import print_task_work
from remit.cli.reviewing import review_and_approve
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.offer import Offer
from remit.control.learning import manifests, next_run, one_run
from remit.control.learning.one_run import LearningResult
from remit.control.proposals import decide
from remit.control.queries import inspect
from remit.control.session import Session
from remit.model.advice import Command, next_step
from remit.model.errors import Refused
from remit.model.ids import shorten_id
from remit.model.messages.learning import ONE_RUN_WARNING, escape_lines, format_permissions
from remit.model.run import Run
from remit.model.task import State, Task


def ask_to_run_once(out: Terminal, session: Session, name: str, *, yes: bool) -> Offer:
    """Show a task's work, and ask whether to run it once with all rights. Raises Refused unless the answer is yes."""
    review = one_run.review_one_run(session, name)
    offer, task = review.offer, review.offer.task
    if not yes:
        out.require_terminal()
    out.print_line((task.name, "bold"), f"  revision {task.revision.number}, by {task.revision.author}")
    print_task_work(out, task.definition)
    if secrets := offer.authority.permissions.all_secrets:
        out.print_fields([("secrets", ", ".join(secrets))])
    print_scripts(out, review)
    out.print_line()
    out.print_paragraph(ONE_RUN_WARNING.format(task=task.name), "bold red")
    if not yes:
        out.require_yes(f"Run {task.name} once, now?", "Nothing was run.")
    return offer


def report_learning(out: Terminal, session: Session, run: Run, *, yes: bool, write_manifest: bool) -> None:
    """Show what a watched run has led to, then offer to save it, write it into the manifest and approve it."""
    result = one_run.get_learning_result(session, run.id)
    print_run_status(out, result.run)
    saved, is_written = None, False
    if result.permissions and result.proposal:
        _print_proposal(out, result)
        before = inspect.get_task(session, run.task_id).task
        if saved := _ask_to_save(out, session, before, result.proposal.id, yes=yes):
            is_written = offer_to_write_manifest(out, session, saved, write=write_manifest, ask=not yes)
            _go_on_to_review(out, session, saved, was_enabled=before.state is State.ENABLED, yes=yes)
    else:
        out.print_warning(result.why_none or "The run has not ended. Any proposal will be in the inbox when it has.")
        out.print_suggestion("The receipt", Command("receipt", shorten_id(run.id)))
    if out.as_json:
        task = inspect.get_task(session, run.task_id).task
        document = documents.learning(one_run.get_learning_result(session, run.id))
        manifest = task.source if is_written else None
        out.print_json(
            {**document, "task_state": task.state, "task_revision": task.revision.number, "manifest": manifest}
        )
    if not result.is_learned:
        raise typer.Exit(NOT_SUCCEEDED)
    if result.proposal and not saved:
        raise typer.Exit(REFUSED)


def watch_next_runs(out: Terminal, session: Session, names: Sequence[str] | None) -> None:
    """Have the tasks' next runs watched, and say when each is, or why a task is left alone."""
    decisions = next_run.watch_next_runs(session, names)
    watched = [decision.task for decision in decisions if not decision.why_not]
    if names and not watched and len(decisions) == 1:
        raise Refused(decisions[0].why_not or "", code="cannot-learn")
    if out.as_json:
        out.print_json(documents.watched_tasks(decisions))
    elif watched:
        out.print_table(("name", "watched at"), [((task.name, "bold"), _describe_next_run(task)) for task in watched])
        out.print_paragraph("Nothing extra is run. Each proposal will be in the inbox, and its task goes on meanwhile.")
    elif not decisions:
        out.print_line("No shell task is unconfined, so there is nothing to learn.")
    for decision in decisions:
        if decision.why_not:
            out.print_warning(decision.why_not)
    warn_if_nothing_starts(out, session, watched)
    if (names and len(watched) < len(decisions)) or (decisions and not watched):
        raise typer.Exit(REFUSED)


def stop_watching(out: Terminal, session: Session, names: Sequence[str] | None) -> None:
    stopped = next_run.stop_watching(session, names)
    if out.as_json:
        out.print_json(documents.watched_tasks(stopped))
    elif stopped:
        out.print_paragraph(f"No longer watched: {', '.join(decision.task.name for decision in stopped)}.")
    else:
        out.print_line("No run was to be watched.")


def write_manifest_only(out: Terminal, session: Session, name: str) -> None:
    task = manifests.write_to_manifest(session, name)
    if out.as_json:
        out.print_json(documents.task(inspect.get_task(session, task.id)))
    else:
        out.print_paragraph(f"{task.source} now gives {task.name} the permissions of revision {task.revision.number}.")


def _describe_next_run(task: Task) -> str:
    if task.next_run_at:
        return format_time_and_distance(task.next_run_at)
    if task.state is State.ENABLED:
        return f"its next run, {task.definition.triggers_in_words}"
    return f"its next run, but it is {task.state} and runs only by hand"


def _print_proposal(out: Terminal, result: LearningResult) -> None:
    assert result.permissions and result.proposal
    out.print_heading(f"What {result.run.task} needs")
    out.print_quote("\n".join(format_permissions(result.permissions)))
    for note in escape_lines(result.proposal.notes):
        out.print_warning(note)
    out.print_line()


def _ask_to_save(out: Terminal, session: Session, task: Task, proposal_id: str, *, yes: bool) -> Task | None:
    """Save a proposal as a draft revision, and return the task. After a no, the proposal stays in the inbox."""
    stops = " It will not run until that is approved." if task.grant else ""
    if not (yes or out.confirm(f"Save these as revision {task.revision.number + 1} of {task.name}, a draft?{stops}")):
        out.print_paragraph(f"{task.name} is as it was, and the proposal waits in the inbox.")
        out.print_suggestion("To allow it later", Command("allow", shorten_id(proposal_id)))
        out.print_suggestion("To turn it down", Command("reject", shorten_id(proposal_id)))
        return None
    saved = decide.save_proposal_as_draft(session, proposal_id).task
    print_task_state(out, saved, "Saved")
    return saved


def _go_on_to_review(out: Terminal, session: Session, draft: Task, *, was_enabled: bool, yes: bool) -> None:
    """Review the draft and ask to approve it, which enables it again if it was. With `yes`, nothing is approved."""
    approved = []
    if not (yes or draft.grant):
        out.print_line()
        offers = make_offers(session, [draft.id], GrantTerms(), draft.revision.number)
        approved = review_and_approve(out, session, offers, enable=was_enabled, yes=False)
    if was_enabled and not (approved or draft.grant):
        out.print_warning(
            f"{draft.name} has stopped until it is approved. " + next_step("To go on", draft.approve_command)
        )
    else:
        suggest_next_steps(out, approved[0] if approved else draft)
    warn_if_nothing_starts(out, session, approved)
