"""Runs a reviewed command."""

import signal
from collections.abc import Callable
from contextlib import suppress

from remit.engines.pipelines import argv_of
from remit.engines.port import AttemptContext
from remit.model.definition import ShellWork
from remit.model.limits import SHELL_SUMMARY_CHARS
from remit.model.outcome import AttemptEnded, Outcome, Reason
from remit.model.request import Request
from remit.model.text.durations import format_duration
from remit.runfiles.transcript import Printed
from remit.sandbox.processes.stop_signal import Stop

_TAIL_BYTES = 4 * (SHELL_SUMMARY_CHARS + 1)


def run_shell(request: Request, site: AttemptContext) -> Outcome:
    assert isinstance(request.definition.work, ShellWork)
    return run_command(request.definition.work, request, site, "output")


def run_command(
    work: ShellWork,
    request: Request,
    site: AttemptContext,
    kind: Printed,
    also: Callable[[bytes], object] | None = None,
    also_errors: Callable[[bytes], object] | None = None,
) -> Outcome:
    """What it prints goes to the transcript as this kind, and to `also`. Its errors alone go to `also_errors` too."""
    tail, timeout = b"", request.definition.timeout
    output, errors = request.mask.stream(), request.mask.stream()

    def keep(chunk: bytes) -> None:
        nonlocal tail
        if chunk:
            site.transcript.output(chunk, kind)
            if also:
                also(chunk)
            tail = (tail + chunk[-_TAIL_BYTES:])[-_TAIL_BYTES:]

    def keep_errors(chunk: bytes) -> None:
        if also_errors:
            also_errors(chunk)
        keep(errors.add(chunk))

    argv = argv_of(work, request.authority.pipeline_shell)
    try:
        ended = site.run(argv, lambda chunk: keep(output.add(chunk)), on_errors=keep_errors if also_errors else None)
    except AttemptEnded as cut_short:
        keep(output.end() + errors.end())
        return Outcome(cut_short.reason, cut_short.detail, _summary(tail))
    keep(output.end() + errors.end())
    summary = _summary(tail)
    if ended.stop is Stop.TIMEOUT and timeout:
        return Outcome(Reason.TIMEOUT, f"It ran past its timeout of {format_duration(timeout)}.", summary)
    if ended.code is None:
        return Outcome(Reason.REQUESTED, summary=summary)
    if ended.code:
        return Outcome(Reason.EXIT_CODE, _failure(ended.code, kind), summary, ended.code)
    return Outcome(summary=summary, exit_code=0)


def _summary(tail: bytes) -> str | None:
    """The end of the output, which is where a command says how it went."""
    text = tail.decode(errors="replace").rstrip()
    if len(text) > SHELL_SUMMARY_CHARS:
        text = "…" + text[-SHELL_SUMMARY_CHARS + 1 :]
    return text or None


def _failure(code: int, kind: Printed) -> str:
    meaning = {126: " (a program could not be executed)", 127: " (a program was not found)"}.get(code, "")
    with suppress(ValueError):
        meaning = f" ({signal.Signals(code - 128).name})"
    subject = "The command" if kind == "output" else f"Its {kind}"
    return f"{subject} exited with status {code}{meaning}."
