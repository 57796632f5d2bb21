"""Runs a task's `verify` command after a success, and sends an agent's work back to it while that fails."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from remit.engines.builtin.output import ProgramOutput, decode_text
from remit.engines.port import AttemptContext
from remit.engines.quoting import fence
from remit.engines.shell import run_command
from remit.model.definition import ShellWork
from remit.model.limits import VERIFY_OUTPUT_BYTES
from remit.model.messages.last_lines import take_last_lines
from remit.model.outcome import Outcome, Reason
from remit.model.request import Request

if TYPE_CHECKING:
    from remit.engines.scripts.check import ScriptCheck
    from remit.runner.cloning import AttemptClone


class Verifier:
    """The `WorkCheck` of one attempt. `engines/port.py` describes what an engine uses; the runner calls `conclude`."""

    def __init__(
        self,
        command: ShellWork,
        request: Request,
        context: AttemptContext,
        clone: "AttemptClone | None",
        scripts: "ScriptCheck | None",
    ) -> None:
        self._command = command
        self._request = request
        self._context = context
        self._clone = clone
        self._scripts = scripts
        self._sent_back: list[Outcome] = []
        self._verdict: Outcome | None = None
        """The command's outcome for the work as it stands, if `check` has run it already."""

    @property
    def may_send_back(self) -> bool:
        definition = self._request.definition
        return definition.is_agent and len(self._sent_back) < definition.verify_retries

    def check(self, has_budget: Callable[[], bool], *, has_report: bool) -> str | None:
        if not self.may_send_back:
            return None
        output = ProgramOutput(VERIFY_OUTPUT_BYTES, self._request.mask)
        self._verdict = checked = self._run_command(output.add)
        if checked.reason is not Reason.EXIT_CODE or not has_budget() or (self._clone and not self._clone.reopen()):
            return None
        self._sent_back.append(checked)
        self._verdict = None
        return self._write_feedback(checked, decode_text(output.data))

    def conclude(self, claimed: Outcome) -> Outcome:
        """Return the engine's outcome, with a success that it has `claimed` either verified or failed."""
        outcome = replace(claimed, times_sent_back=len(self._sent_back))
        if claimed.reason:
            earlier = [f"Its work had been sent back. {_explain(checked)}" for checked in self._sent_back[-1:]]
            return replace(outcome, warnings=(*outcome.warnings, *earlier))
        checked = self._verdict or self._run_command()
        if checked.reason is None:
            return replace(outcome, is_verified=True)
        # `unavailable` would be retried as if no work had been done.
        reason = Reason.VERIFY_FAILED if checked.reason in (Reason.EXIT_CODE, Reason.UNAVAILABLE) else checked.reason
        return replace(outcome, reason=reason, detail=_explain(checked), nothing_to_report=False)

    def _run_command(self, on_output: Callable[[bytes], None] | None = None) -> Outcome:
        if self._scripts:
            self._scripts.check("verify")
        if self._clone:
            with self._context.stop_signal.pause_timeout():
                self._clone.gather_work()  # first, as the caches and reports that a check writes are no part of it
            if self.may_send_back:
                self._clone.take_snapshot()
        return run_command(self._command, self._request, self._context, "verify", on_output)

    def _write_feedback(self, checked: Outcome, printed: str) -> str:
        left = self._request.definition.verify_retries - len(self._sent_back)
        facts = [
            "Your files are still there.",
            *(["What the check changed in the clone has been put back, unless git ignores it."] if self._clone else []),
            "Mend the cause, not the check, and call `finish` again with a summary of all your work.",
            "If you cannot, finish with `failure` and say why.",
            *([] if left else ["This is your last try."]),
        ]
        return "\n\n".join(
            [
                f"Your work is not accepted yet. The task's `verify` command exited with status {checked.exit_code}:",
                self._command.text.rstrip(),
                fence("What it printed", printed) if printed.strip() else "It printed nothing.",
                " ".join(facts),
            ]
        )


def _explain(checked: Outcome) -> str | None:
    last_line = "".join(f' It ended with "{line[:300]}".' for line in take_last_lines(checked.summary or "", 1))
    return checked.detail and checked.detail + last_line
