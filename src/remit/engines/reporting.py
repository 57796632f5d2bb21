"""The tools by which any agent reports to Remit, `finish` and `ask`, and the outcomes of an agent's attempt."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from pydantic import Field, field_validator

from remit.engines.arguments import ToolArguments
from remit.engines.port import AttemptContext
from remit.model.access.request_rules import get_rule
from remit.model.errors import BadInput
from remit.model.limits import AGENT_SUMMARY_CHARS, QUESTION_CHARS, QUESTIONS
from remit.model.outcome import AttemptEnded, NextStart, Outcome, Reason, Refusal
from remit.model.request import Request
from remit.model.text.durations import parse_wait
from remit.sandbox.access_recorder import AccessRecorder

NO_MORE_QUESTIONS = f"You have asked {QUESTIONS} questions, which is all that a run may. Decide for yourself."

_TITLE_CHARS = 256
_SUMMARY_CUT = "\n[The summary is cut here.]"


class Finish(ToolArguments):
    """End the run. Call this once, when you have seen the results of all your other calls."""

    outcome: Literal["success", "nothing_to_report", "failure"]
    summary: str = Field(description="The result, for the task's owner; or why it could not be done.")

    def prevails_over(self, earlier: "Finish | None") -> bool:
        """Whether this call replaces an earlier one of the same reply. The first counts, unless a later one fails."""
        return earlier is None or self.outcome == "failure"

    @property
    def next_start(self) -> NextStart | None:
        return None

    @property
    def pull_request_title(self) -> str | None:
        return None


class FinishWithNextStart(Finish):
    __doc__ = Finish.__doc__

    next_in: str = Field("", description="How long to wait before this task's next run, such as 20m or 3h. Optional.")

    @field_validator("next_in")
    @classmethod
    def _check_duration(cls, text: str) -> str:
        try:
            if text := text.strip():
                parse_wait(text)
        except BadInput as error:
            raise ValueError(error.message.removesuffix(".")) from error
        return text

    @property
    def next_start(self) -> NextStart | None:
        return NextStart(parse_wait(self.next_in)) if self.next_in else None


class FinishWithTitle(Finish):
    __doc__ = Finish.__doc__

    summary: str = Field(
        description="The result, in Markdown; or why it could not be done. With commits, it is their pull request's "
        "description, so say what changed and why, as to a colleague."
    )
    title: str = Field("", description="The title of the pull request, in one short line, if there are commits.")

    @property
    def pull_request_title(self) -> str | None:
        return self.title.strip() or None


class FinishWithBoth(FinishWithTitle, FinishWithNextStart):
    __doc__ = Finish.__doc__


def choose_finish_tool(request: Request) -> type[Finish]:
    """Return the form of `finish` for an agent: with `next_in` for `next_run`, and a `title` for a pull request."""
    if request.authority.permissions.pull_request:
        return FinishWithBoth if request.definition.next_run else FinishWithTitle
    return FinishWithNextStart if request.definition.next_run else Finish


class AskArguments(ToolArguments):
    """Put a question to the task's owner, and wait. The run fails if no answer comes, so ask only if you must."""

    question: str = Field(min_length=1, max_length=QUESTION_CHARS, description="Complete in itself.")


class ToolRefused(Exception):
    """The grant does not allow a write, a deletion or a tool, which ends the attempt."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.target)
        self.refusal = refusal


def no_result_error(what: str = "stopped without calling finish") -> AttemptEnded:
    """Build the error for an agent that has not called `finish`, even after its reminder."""
    return AttemptEnded(Reason.NO_RESULT, f"The agent {what}, even after a reminder.")


def check_work(finish: Finish, context: AttemptContext, find_excess: Callable[[], str | None]) -> str | None:
    """Put a claim of success to the attempt's checks. Returns the prompt to go on with, if the work is sent back.

    `find_excess` says how the budget has been passed, if it has.
    """
    if finish.outcome == "failure" or not context.work_check:
        return None
    return context.work_check.check(lambda: not find_excess(), has_report=finish.outcome == "success")


def outcome_of_finish(finish: Finish, mask: Callable[[str], str], excess: str | None) -> Outcome:
    """Turn an agent's call of `finish` into an outcome. `excess` says how its last reply passed the budget, if so."""
    summary = mask(finish.summary)
    if len(summary) > AGENT_SUMMARY_CHARS:
        summary = summary[: AGENT_SUMMARY_CHARS - len(_SUMMARY_CUT)] + _SUMMARY_CUT
    if finish.outcome == "failure":
        return Outcome(
            Reason.AGENT_FAILED,
            "The agent reported that it could not do the task.",
            summary,
            next_start=finish.next_start,
        )
    warnings = (f"The agent finished with the reply that passed its budget: it {excess}.",) if excess else ()
    return Outcome(
        summary=summary,
        nothing_to_report=finish.outcome == "nothing_to_report",
        warnings=warnings,
        title=finish.pull_request_title and mask(finish.pull_request_title)[:_TITLE_CHARS],
        next_start=finish.next_start,
    )


def outcome_of_refusal(refusal: Refusal, mask: Callable[[str], str]) -> Outcome:
    """Turn a tool call that the grant does not allow into the attempt's outcome."""
    masked = replace(_mask_refusal(refusal, mask), incidental=False)
    detail = f"The agent tried to {_describe_action(masked)}, which its grant does not allow."
    return Outcome(Reason.PERMISSION, detail, refusals=(masked,))


def report_refused_read(refusal: Refusal, recorder: AccessRecorder | None, mask: Callable[[str], str]) -> str:
    """List a refused read or fetch for the receipt, and return the error for the agent, which goes on."""
    masked = replace(_mask_refusal(refusal, mask), is_tool_error=True)
    if recorder:
        recorder.record_refusal(masked)
    return (
        f"The grant does not allow you to {_describe_action(masked)}. "
        "Go on without it if you can. If you cannot, finish with `failure` and say so."
    )


def report_reads_named_in(command: str, recorder: AccessRecorder) -> None:
    """Treat the refused reads that an agent's command names as its own, since some agents read only by commands.

    What programs look for by themselves is left off the receipts of scheduled runs that succeed.
    """
    for refusal in recorder.refusals:
        name = os.path.basename(refusal.target) if refusal.kind == "read" and not refusal.is_tool_error else ""
        if name and name in command and re.search(rf"(?<![\w.-]){re.escape(name)}(?!/?[\w.-])", command):
            recorder.record_refusal(replace(refusal, is_tool_error=True))


def _mask_refusal(refusal: Refusal, mask: Callable[[str], str]) -> Refusal:
    return replace(refusal, target=mask(refusal.target), allow=refusal.allow and mask(refusal.allow))


def _describe_action(refusal: Refusal) -> str:
    if refusal.kind != "host":
        return f"{'use the tool' if refusal.kind == 'tool' else refusal.kind} {refusal.target}"
    if get_rule(refusal.target):
        return f"send {refusal.target}"
    # The repair names something else only when the name is granted, and its address is what is not.
    is_by_address = refusal.allow and refusal.allow not in (refusal.target, refusal.target.rpartition(":")[0])
    return f"reach {refusal.target}" + (f" at the private address {refusal.allow}" if is_by_address else "")
