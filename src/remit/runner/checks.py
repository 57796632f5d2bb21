"""Runs the `precheck` command, which says whether there is any work to do."""

from dataclasses import replace

from remit.engines.port import AttemptContext
from remit.engines.shell import run_command
from remit.model.advice import THIS_TASK, Command, step_then
from remit.model.definition import ShellWork
from remit.model.limits import TRANSCRIPT_HEAD_BYTES
from remit.model.outcome import Outcome, Reason
from remit.model.request import Request
from remit.runfiles.disk_space import is_disk_full_error
from remit.runner.inputs import provide_input

MAKE_ROOM = step_then("Make room, then", Command("run", THIS_TASK))


def run_precheck(work: ShellWork, request: Request, context: AttemptContext) -> Outcome | None:
    """Run the precheck, and return the attempt's outcome if that ends it.

    None means that the work goes ahead, with what the precheck printed as its input. Exit status 1 means that there is
    nothing to do, unless it also printed an error.
    """
    has_printed_errors, printed = False, bytearray()

    def collect_output(chunk: bytes) -> None:
        printed.extend(chunk[: max(0, TRANSCRIPT_HEAD_BYTES - len(printed))])

    def note_errors(chunk: bytes) -> None:
        nonlocal has_printed_errors
        has_printed_errors |= bool(chunk.strip())

    outcome = run_command(work, request, context, "precheck", collect_output, note_errors)
    if outcome.reason is None:
        try:
            provide_input(context, bytes(printed), "precheck")
        except OSError as error:
            if not is_disk_full_error(error):
                raise
            detail = "The disk was full, so what its precheck printed could not be kept, and the work did not start."
            return Outcome(Reason.UNAVAILABLE, detail, outcome.summary, advice=MAKE_ROOM)
        return None
    if outcome.exit_code == 1 and has_printed_errors:
        detail = "Its precheck exited with status 1 and printed an error, which counts as a failure."
        return replace(outcome, reason=Reason.PRECHECK_FAILED, detail=detail)
    if outcome.exit_code == 1:
        return Outcome(Reason.NOTHING_TO_DO, summary=outcome.summary)
    # Any other ending, such as a timeout, keeps its reason.
    return replace(outcome, reason=Reason.PRECHECK_FAILED) if outcome.reason is Reason.EXIT_CODE else outcome
