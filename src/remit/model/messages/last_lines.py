"""Picks the part of a run's summary to lead with. A command says how it went at its end, and a report at its start."""

from remit.model.run import Run
from remit.model.text.safe_text import make_printable

_LINE_CHARS = 200


def take_last_lines(text: str, count: int) -> list[str]:
    """Return the last lines of some output that are not blank, without terminal codes."""
    return [line.rstrip() for line in make_printable(text).split("\n") if line.strip()][-count:]


def list_leading_lines(run: Run, count: int) -> list[str]:
    """Return a few short lines that stand for a finished run: the first of an agent's report, or else the last."""
    if not (outcome := run.outcome) or not outcome.summary:
        return []
    is_report = outcome.reason is None and outcome.exit_code is None
    if is_report:
        lines = [line.strip("# ").replace("**", "") for line in take_last_lines(outcome.summary[:1000], 1000)[:count]]
    else:
        lines = take_last_lines(outcome.summary[-2000:], count)
    return [line[:_LINE_CHARS] + "…" if line[_LINE_CHARS:] else line for line in lines]


def summarise_in_a_line(run: Run) -> str:
    return "".join(list_leading_lines(run, 1)).strip()
