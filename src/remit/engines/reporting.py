"""What any agent has to say to Remit, by `finish` and `ask`, and the outcomes that come of what it does."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from pydantic import Field

from remit.engines.arguments import Arguments
from remit.model.limits import AGENT_SUMMARY_CHARS, QUESTION_CHARS, QUESTIONS
from remit.model.outcome import AttemptEnded, Outcome, Reason, Refusal
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import entry_towards, within
from remit.sandbox.policy.suggested_paths import read_refusal, write_allowance

NO_MORE_QUESTIONS = f"You have asked {QUESTIONS} questions, which is all that a run may. Decide for yourself."

_SUMMARY_CUT = "\n[The summary is cut here.]"


class Finish(Arguments):
    """End the run. Call this once, when you have seen the results of all your other calls."""

    outcome: Literal["success", "nothing_to_report", "failure"]
    summary: str = Field(description="The result, for the task's owner; or why it could not be done.")

    def prevails_over(self, earlier: "Finish | None") -> bool:
        """Of several in one reply, the first counts, unless a later one is a failure."""
        return earlier is None or self.outcome == "failure"


class Question(Arguments):
    """Put a question to the task's owner, and wait. The run fails if no answer comes, so ask only if you must."""

    question: str = Field(min_length=1, max_length=QUESTION_CHARS, description="Complete in itself.")


class ToolRefused(Exception):
    """The grant does not allow the call, which ends the attempt."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.target)
        self.refusal = refusal


def resolved(path: str, reach: PathRules | None) -> str:
    """The path with no links in it, as the run sees it."""
    return (reach and reach.view.resolve(path)) or os.path.realpath(path)


def refusal_of(place: str, reach: PathRules, *, write: bool) -> Refusal | None:
    """None if the grant covers a file tool's call. This only explains: the sandbox is what enforces."""
    if reach.may_write(place) if write else reach.may_read(place):
        if not _is_behind_own_temp(place, reach):
            return None
    elif not write and os.path.isdir(place) and reach.may_list(place):
        return None
    if not write:
        return read_refusal(reach, place)
    return Refusal("write", place, write_allowance(reach, place), is_hidden_in_home=reach.is_hidden_in_home(place))


def _is_behind_own_temp(place: str, reach: PathRules) -> bool:
    """Whether the path leads into an entry of the machine's /tmp, which the run's own /tmp lacks."""
    view = reach.view
    folder = next((each for each in view.mounted if place != each and within(place, each)), None)
    if not folder or view.is_redirected(place):
        return False
    entry = entry_towards(place, folder)
    return view.host_path(entry) != entry and not os.path.lexists(view.host_path(entry)) and os.access(entry, os.R_OK)


def no_result(what: str = "stopped without calling finish") -> AttemptEnded:
    return AttemptEnded(Reason.NO_RESULT, f"The agent {what}, even after a reminder.")


def finished(finish: Finish, mask: Callable[[str], str], excess: str | None) -> Outcome:
    """`excess`: how its last reply passed the budget, if it did."""
    summary = mask(finish.summary)
    if len(summary) > AGENT_SUMMARY_CHARS:
        summary = summary[: AGENT_SUMMARY_CHARS - len(_SUMMARY_CUT)] + _SUMMARY_CUT
    if finish.outcome == "failure":
        return Outcome(Reason.AGENT_FAILED, "The agent reported that it could not do the task.", summary)
    warnings = (f"The agent finished with the reply that passed its budget: it {excess}.",) if excess else ()
    return Outcome(summary=summary, nothing_to_report=finish.outcome == "nothing_to_report", warnings=warnings)


def refused(refusal: Refusal, mask: Callable[[str], str]) -> Outcome:
    allow = refusal.allow and mask(refusal.allow)
    masked = replace(refusal, target=mask(refusal.target), allow=allow, incidental=False)
    detail = f"The agent tried to {_tried(masked)}, which its grant does not allow."
    return Outcome(Reason.PERMISSION, detail, refusals=(masked,))


def _tried(refusal: Refusal) -> str:
    if refusal.kind != "host":
        return f"{'use the tool' if refusal.kind == 'tool' else refusal.kind} {refusal.target}"
    # The repair names something else only when the name is granted, and its address is what is not.
    is_by_address = refusal.allow and refusal.allow not in (refusal.target, refusal.target.rpartition(":")[0])
    return f"reach {refusal.target}" + (f" at the private address {refusal.allow}" if is_by_address else "")
