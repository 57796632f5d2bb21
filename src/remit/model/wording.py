"""Counts, spans of time, usage and changes, as people read them."""

from datetime import datetime, timedelta

from remit.model.access.permissions import Permissions
from remit.model.definition import AgentWork, Definition, ShellWork
from remit.model.ids import short
from remit.model.notices import Change
from remit.model.outcome import Outcome, Usage
from remit.model.run import Run
from remit.model.text.durations import format_duration

_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def relative(instant: datetime, now: datetime) -> str:
    seconds = round((instant - now).total_seconds())
    unit, size = next((each for each in _UNITS if abs(seconds) >= 2 * each[1]), ("s", 1))
    amount = f"{round(abs(seconds) / size)}{unit}"
    return "now" if not seconds else f"in {amount}" if seconds > 0 else f"{amount} ago"


def seconds_taken(run: Run) -> float | None:
    return max(0.0, (run.finished_at - run.started_at).total_seconds()) if run.started_at and run.finished_at else None


def span(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    return f"{seconds:.1f}s" if seconds < 60 else format_duration(timedelta(seconds=round(seconds)))


def took(run: Run) -> str:
    return "" if (seconds := seconds_taken(run)) is None else span(seconds)


def usage(used: Usage) -> str | None:
    if not used.input_tokens and not used.output_tokens:
        return None
    cost = "cost unknown" if used.cost is None else f"${used.cost:.4f}"
    return f"{used.input_tokens:,} tokens in, {used.output_tokens:,} out, {cost}"


def sandbox(outcome: Outcome) -> str | None:
    """The sandbox that held a run, and whether its file calls were watched."""
    if not (outcome.sandbox and outcome.watching):
        return outcome.sandbox
    return f"{outcome.sandbox}, {'watched' if outcome.watching.was_watched else 'unwatched'}"


def detail_of(change: Change) -> str:
    shown = {
        key: short(value) if key in ("grant", "run", "delivery", "proposal") else value
        for key, value in change.detail.items()
    }
    parts = [f"{key.replace('_', ' ')} {value}" for key, value in shown.items() if isinstance(value, str)]
    granted = Permissions.from_json(change.detail["permissions"]).in_words() if "permissions" in shown else []
    ignored = [f"ignore {target}" for target in change.detail.get("ignored", ())]
    return ", ".join([*granted, *ignored, *parts])


def steps_of(definition: Definition) -> list[tuple[str, str]]:
    """Each step's heading, and its exact command or prompt."""
    steps = {
        "First checks whether there is anything to do": definition.precheck,
        "Runs": definition.work,
        "Then verifies": definition.verify,
    }
    return [_step(purpose, work) for purpose, work in steps.items() if work]


def _step(purpose: str, work: ShellWork | AgentWork) -> tuple[str, str]:
    if isinstance(work, AgentWork):
        return f"Asks the {work.agent} agent, on {work.model_in_words}", work.prompt
    return f"{purpose}, with {'/bin/sh -ec' if isinstance(work.command, str) else 'no shell'}", work.text
