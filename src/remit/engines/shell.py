"""The shell engine: runs a reviewed command in the sandbox, and turns its exit status into an outcome."""

import signal
from collections.abc import Callable
from contextlib import suppress

from remit.engines.pipelines import build_argv
from remit.engines.port import AttemptContext
from remit.model.definition import ShellWork
from remit.model.limits import SHELL_SUMMARY_CHARS
from remit.model.outcome import AttemptEnded, Outcome, Reason
from remit.model.request import Request
from remit.model.text.durations import format_duration
from remit.runfiles.transcript import OutputKind
from remit.sandbox.processes.stop_signal import StopReason

_TAIL_BYTES = 4 * (SHELL_SUMMARY_CHARS + 1)


def run_shell(request: Request, context: AttemptContext) -> Outcome:
    """Execute an attempt of a task that is a command."""
    assert isinstance(request.definition.work, ShellWork)
    return run_command(request.definition.work, request, context, "output")


def run_command(
    work: ShellWork,
    request: Request,
    context: AttemptContext,
    kind: OutputKind,
    on_output: Callable[[bytes], object] | None = None,
    on_errors: Callable[[bytes], object] | None = None,
) -> Outcome:
    """Run a task's command, precheck or verify, and write what it prints to the transcript as entries of this kind.

    `on_output` is given that output too, with secrets masked. `on_errors` is given its standard error alone, unmasked.
    """
    tail, timeout = b"", request.definition.timeout
    output, errors = request.mask.stream(), request.mask.stream()

    def record(chunk: bytes) -> None:
        nonlocal tail
        if chunk:
            context.transcript.add_output(chunk, kind)
            if on_output:
                on_output(chunk)
            tail = (tail + chunk[-_TAIL_BYTES:])[-_TAIL_BYTES:]

    def record_errors(chunk: bytes) -> None:
        if on_errors:
            on_errors(chunk)
        record(errors.add(chunk))

    argv = build_argv(work, request.authority.pipeline_shell)
    try:
        result = context.run(
            argv, lambda chunk: record(output.add(chunk)), on_errors=record_errors if on_errors else None
        )
    except AttemptEnded as error:
        record(output.end() + errors.end())
        return Outcome(error.reason, error.detail, _summarise(tail))
    record(output.end() + errors.end())
    summary = _summarise(tail)
    if result.stop is StopReason.TIMEOUT and timeout:
        return Outcome(Reason.TIMEOUT, f"It ran past its timeout of {format_duration(timeout)}.", summary)
    if result.code is None:
        return Outcome(Reason.REQUESTED, summary=summary)
    if result.code:
        return Outcome(Reason.EXIT_CODE, _describe_exit(result.code, kind), summary, result.code)
    return Outcome(summary=summary, exit_code=0)


def _summarise(tail: bytes) -> str | None:
    """Return the end of the output, which is where a command says how it went."""
    text = tail.decode(errors="replace").rstrip()
    if len(text) > SHELL_SUMMARY_CHARS:
        text = "…" + text[-SHELL_SUMMARY_CHARS + 1 :]
    return text or None


def _describe_exit(code: int, kind: OutputKind) -> str:
    meaning = {126: " (a program could not be executed)", 127: " (a program was not found)"}.get(code, "")
    with suppress(ValueError):
        meaning = f" ({signal.Signals(code - 128).name})"
    subject = "The command" if kind == "output" else f"Its {kind}"
    return f"{subject} exited with status {code}{meaning}."
