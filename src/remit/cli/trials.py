"""What `remit try` shows and asks before a trial."""

from collections.abc import Mapping
from dataclasses import replace

from remit.cli.render.review import print_allowed, print_warnings
from remit.cli.render.scripts import print_script_changes, print_scripts
from remit.cli.render.tasks import print_task_work
from remit.cli.terminal import Terminal
from remit.control.runs import trials
from remit.control.runs.parameters import accept_values
from remit.control.runs.trials import TrialOffer, TrialReview
from remit.control.session import Session
from remit.model.messages.wording import WHAT_A_TRIAL_DOES
from remit.model.parameters import GivenValues, ParameterValue, format_values


def ask_to_try(out: Terminal, session: Session, trial: TrialOffer, given: GivenValues, *, yes: bool) -> None:
    """Show what a trial would run, and ask whether to. Raises Refused unless the answer is yes."""
    values = accept_values(session, trial.task.name, trial.task.definition, given)
    if not yes or (session.may_read and not out.as_json):
        _print_review(out, trials.review_trial(session, trial), values)
    if not yes:
        out.require_yes(f"Try {trial.task.name} once, now?", "Nothing was run.")


def _print_review(out: Terminal, shown: TrialReview, values: Mapping[str, ParameterValue]) -> None:
    """Print all of a task that nobody has seen, and of any other only its changes and its rights."""
    review, base, task = shown.review, shown.base, shown.review.offer.task
    if base:
        since = "its last trial" if base.is_trial else f"revision {base.number}, the last that was approved"
        out.print_line((task.name, "bold"), f"  {'changes since' if shown.diff else 'the same definition as'} {since}")
        if shown.diff:
            out.print_diff(shown.diff)
    else:
        out.print_line((task.name, "bold"), "  never approved or tried")
        print_task_work(out, task.definition)
        out.print_fields(review.policies.items())
    unseen = [script for script in review.scripts if not (script.change or script.script in shown.seen_scripts)]
    print_scripts(out, replace(review, scripts=unseen))
    print_script_changes(out, (script.change for script in review.scripts))
    print_allowed(out, review)
    if values:
        out.print_heading("Parameters")
        out.print_quote("\n".join(format_values(values)))
    out.print_line()
    print_warnings(out, review)
    out.print_paragraph(WHAT_A_TRIAL_DOES, "dim")
