"""The commands that come before and after the work: `precheck` and `verify`."""

from dataclasses import replace

from remit.engines.shell import run_command
from remit.model.definition import ShellWork
from remit.model.limits import TRANSCRIPT_HEAD_BYTES
from remit.model.outcome import Outcome, Reason
from remit.model.request import Request
from remit.runfiles.disk_space import is_for_lack_of_room
from remit.runfiles.transcript import Printed
from remit.runner.attempt_context import LocalAttemptContext

MAKE_ROOM = "Make room, then: remit run {task}"


def precheck(work: ShellWork, request: Request, site: LocalAttemptContext) -> Outcome | None:
    """None if the work is to go on. What it printed is then the work's input."""
    has_complained, printed = False, bytearray()

    def keep(chunk: bytes) -> None:
        printed.extend(chunk[: max(0, TRANSCRIPT_HEAD_BYTES - len(printed))])

    def note_errors(chunk: bytes) -> None:
        nonlocal has_complained
        has_complained |= bool(chunk.strip())

    outcome = run_command(work, request, site, "precheck", keep, note_errors)
    if outcome.reason is None:
        try:
            with site.new_input() as file:
                file.write(printed)
                site.take_input(file, "precheck")
        except OSError as error:
            if not is_for_lack_of_room(error):
                raise
            detail = "The disk was full, so what its precheck printed could not be kept, and the work did not start."
            return Outcome(Reason.UNAVAILABLE, detail, outcome.summary, advice=MAKE_ROOM)
        return None
    if outcome.exit_code == 1 and has_complained:
        detail = "Its precheck exited with status 1 and printed an error, which counts as a failure."
        return replace(outcome, reason=Reason.PRECHECK_FAILED, detail=detail)
    if outcome.exit_code == 1:
        return Outcome(Reason.NOTHING_TO_DO, summary=outcome.summary)
    return _failed(outcome, Reason.PRECHECK_FAILED, "precheck")


def verify(work: ShellWork, claimed: Outcome, request: Request, site: LocalAttemptContext) -> Outcome:
    checked = run_command(work, request, site, "verify")
    if checked.reason is None:
        return replace(claimed, is_verified=True)
    if checked.reason is Reason.UNAVAILABLE:  # which would be retried as if no work had been done
        checked = replace(checked, reason=Reason.VERIFY_FAILED)
    failed = _failed(checked, Reason.VERIFY_FAILED, "verify")
    last_words = f' It ended with "{failed.summary.splitlines()[-1][:300]}".' if failed.summary else ""
    detail = failed.detail and failed.detail + last_words
    return replace(claimed, reason=failed.reason, detail=detail, nothing_to_report=False)


def _failed(outcome: Outcome, reason: Reason, step: Printed) -> Outcome:
    if outcome.reason is Reason.EXIT_CODE and outcome.detail:
        return replace(outcome, reason=reason, detail=outcome.detail.replace("The command", f"Its {step}"))
    return outcome
