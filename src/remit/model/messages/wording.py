"""Puts counts, times, outcomes, audit entries and definitions into words, the same for the terminal and the pages."""

from datetime import datetime, timedelta

from remit.model.access.permissions import Permissions
from remit.model.definition import AgentWork, Definition, ShellWork
from remit.model.ids import shorten_id
from remit.model.notices import AuditEntry
from remit.model.outcome import ModelUsage, Outcome, Usage
from remit.model.run import Run
from remit.model.skills.skill import SKILL_FILE, Skill
from remit.model.text.durations import format_duration

_UNITS = (("d", 86400), ("h", 3600), ("m", 60))

WHAT_A_TRIAL_DOES = (
    "A trial delivers nothing, fires no other task, opens no pull request and leaves the task and its notes as they "
    "are. What it does with the rights above is real, and it counts against budgets."
)


def format_count(number: int, noun: str) -> str:
    """Write a number with its noun, as in "1 file" or "2,000 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_seconds(seconds: float) -> str:
    """Write a length of time, as in "250ms", "1.5s" or "2m30s"."""
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    return f"{seconds:.1f}s" if seconds < 60 else format_duration(timedelta(seconds=round(seconds)))


def format_rough_duration(seconds: float) -> str:
    """Write a length of time, whatever its sign, in one unit: "5m", "3h"."""
    unit, size = next(((unit, size) for unit, size in _UNITS if abs(seconds) >= 2 * size), ("s", 1))
    return f"{round(abs(seconds) / size)}{unit}"


def format_relative_time(instant: datetime, now: datetime) -> str:
    """Write how far an instant is from now, as in "in 5m" or "3h ago"."""
    seconds = round((instant - now).total_seconds())
    amount = format_rough_duration(seconds)
    return "now" if not seconds else f"in {amount}" if seconds > 0 else f"{amount} ago"


def measure_run_seconds(run: Run) -> float | None:
    """Return the seconds from a run's start to its end, or None unless it has both."""
    return max(0.0, (run.finished_at - run.started_at).total_seconds()) if run.started_at and run.finished_at else None


def format_run_duration(run: Run) -> str:
    """Write how long a run took, or "" unless it has both started and finished."""
    return "" if (seconds := measure_run_seconds(run)) is None else format_seconds(seconds)


def describe_usage(used: Usage | ModelUsage) -> str | None:
    """Write the tokens that were used and their cost, or return None if none were."""
    if not used.input_tokens and not used.output_tokens:
        return None
    cost = "cost unknown" if used.cost is None else f"${used.cost:.4f}"
    return f"{used.input_tokens:,} tokens in, {used.output_tokens:,} out, {cost}"


def list_answering_models(used: Usage) -> list[str]:
    """Name each model that answered, with its part of the usage if there are several."""
    if len(used.models) == 1:
        return [used.models[0].model]
    return [f"{each.model} ({describe_usage(each)})" for each in used.models]


def describe_sandbox(outcome: Outcome) -> str | None:
    """Name the sandbox that held a run, and say whether its file calls were watched."""
    if not (outcome.sandbox and outcome.watching):
        return outcome.sandbox
    return f"{outcome.sandbox}, {'watched' if outcome.watching.was_watched else 'unwatched'}"


def describe_verify(outcome: Outcome) -> str | None:
    """Say how often `verify` sent an agent's work back, if it did."""
    if not outcome.times_sent_back:
        return None
    return f"sent the work back {format_count(outcome.times_sent_back, 'time')}{', then passed' * outcome.is_verified}"


def describe_work_steps(definition: Definition) -> list[tuple[str, str]]:
    """Return a heading and the exact command or prompt for a task's setup, precheck, work and verify."""
    steps = {
        "Sets up": definition.setup,
        "First checks whether there is anything to do": definition.precheck,
        "Runs": definition.work,
        "Then verifies": definition.verify,
    }
    described = [_describe_step(purpose, work) for purpose, work in steps.items() if work]
    return described + list(map(_describe_skill, definition.skills))


def _describe_skill(skill: Skill) -> tuple[str, str]:
    others = f"\n\n[Its other files: {', '.join(skill.other_paths)}]" if skill.other_paths else ""
    return f"Has the skill {skill.name}", skill.files[SKILL_FILE].rstrip() + others


def _describe_step(purpose: str, work: ShellWork | AgentWork) -> tuple[str, str]:
    if isinstance(work, AgentWork):
        return f"Asks the {work.agent} agent, on {work.model_in_words}", work.prompt
    if isinstance(work.command, str):
        return f"{purpose}, with /bin/sh -ec", work.text
    return f"{purpose}, as a program and its arguments", work.text


def describe_audit_detail(entry: AuditEntry) -> str:
    """Write the details of an audit entry on one line."""
    shown = {
        key: shorten_id(value) if key in ("grant", "run", "delivery", "proposal") else value
        for key, value in entry.detail.items()
    }
    parts = [f"{key.replace('_', ' ')} {value}" for key, value in shown.items() if isinstance(value, str)]
    granted = Permissions.from_json(entry.detail["permissions"]).in_words() if "permissions" in shown else []
    ignored = [f"ignore {target}" for target in entry.detail.get("ignored", ())]
    return ", ".join([*granted, *ignored, *parts])
