"""Describes a task's policies (triggers, timeout, retries, budget and so on) in plain words for review."""

from collections.abc import Iterator
from datetime import datetime

from remit.config import Config
from remit.model.access.permissions import Limits
from remit.model.definition import AgentWork, Definition
from remit.model.errors import BadInput
from remit.model.github.filters import GitHubTrigger
from remit.model.messages.wording import format_count
from remit.model.text.durations import format_duration
from remit.model.text.formats import format_dollars
from remit.schedule.due import grace_for, schedule_of

_LIMIT_NOUNS = {"memory": "of memory", "processes": "processes", "temp": "of temporary files"}


def describe_policies(definition: Definition, config: Config, now: datetime) -> Iterator[tuple[str, str]]:
    """Yield each of the definition's policies as a label and a text."""
    timeout, schedule = definition.timeout, schedule_of(definition)
    if bounds := definition.next_run:
        yield "next run", f"a run may choose it, {bounds.in_words} after it ends, in place of the slots until then"
    if after := definition.after:
        yield "after", f"{after.task}, {after.condition_in_words}"
    if definition.webhook:
        yield "webhook", "whoever holds its secret starts a run, and chooses its input"
    if definition.github:
        yield from _describe_github(definition.github)
    if definition.parameters:
        yield "parameters", _describe_who_fills_parameters(definition)
    if definition.approval:
        yield (
            "approval",
            f"each run waits up to {format_duration(definition.approval_timeout)} for a person to allow it",
        )
    on_timeout = "the gateway is told to stop" if definition.engine.remote else "all of its processes are ended"
    yield "timeout", f"{format_duration(timeout)}, then {on_timeout}" if timeout else "none"
    yield "overlap", _describe_overlap(definition)
    if pool := definition.pool:
        yield "pool", f"{pool}, whose tasks run {config.pool_size(pool)} at a time"
    if label := definition.runs_on:
        yield "runs on", f"any worker with the label {label}"
    if (limits := definition.limits) != Limits():
        yield (
            "limits",
            ", ".join(f"{size} {_LIMIT_NOUNS[key]}" for key, size in limits.to_json().items() if size != "none"),
        )
    if schedule:
        grace = format_duration(grace_for(definition, schedule, schedule.next_after(now) or now))
        yield "missed runs", f"the latest slot runs up to {grace} late; any others are recorded as missed"
    if definition.takes_events:
        yield (
            "late events",
            f"one that has not started within {format_duration(definition.grace_off_schedule)} is missed",
        )
    if definition.is_agent and definition.verify:
        yield "failed verify", _describe_verify_retries(definition.verify_retries)
    yield "retries", _describe_retries(definition)
    yield (
        "auto-pause",
        f"after {definition.pause_after} {'failed runs' if definition.is_agent else 'failures to start'} in a row",
    )
    if definition.daily_cap:
        yield "daily cap", f"{definition.daily_cap:,} starts in 24 hours"
    if remote := definition.engine.remote:
        yield from remote.review_policies(config)
    elif isinstance(work := definition.work, AgentWork):
        yield "budget", _describe_budget(work, config)
    if within := definition.expect_success_within:
        yield "watchdog", f"alerts after {format_duration(within)} with no success"


def _describe_github(github: GitHubTrigger) -> Iterator[tuple[str, str]]:
    yield "github", ", ".join(github.events)
    for key in ("command", "branches", "labels", "senders"):
        if events := github.events_filtered_by(key):
            names = ", ".join(getattr(github, key))
            qualifier = f" (for {', '.join(events)})" if names and len(events) < len(github.events) else ""
            yield key, (names or "any") + qualifier
    if github.takes_comments and not github.senders:
        yield "comments by", "people with write access"
    if github.poll is not None:
        yield "polls", "yes" if github.poll else "no"
    # Naming the senders says which bots may start it.
    kinds = [
        key
        for key in ("bots", "drafts", "forks")
        if github.events_filtered_by(key) and not (key == "bots" and github.senders)
    ]
    for label, is_on in (("also takes", True), ("leaves out", False)):
        if chosen := [key for key in kinds if getattr(github, key) is is_on]:
            yield label, ", ".join(chosen)


def _describe_who_fills_parameters(definition: Definition) -> str:
    is_restricted = definition.is_agent and any(each.is_free_text for each in definition.parameters.values())
    restriction = "; free text, which the agent takes as your words, only whoever may also approve"
    return "whoever may start a run chooses them" + restriction * is_restricted


def _describe_overlap(definition: Definition) -> str:
    others = "the previous one is" if definition.concurrency == 1 else f"{definition.concurrency} others are"
    return f"a run {'waits its turn' if definition.overlap == 'queue' else 'is skipped'} while {others} still going"


def _describe_verify_retries(count: int) -> str:
    if not count:
        return "fails the attempt"
    return f"the agent is shown the command and its output, and goes on, up to {format_count(count, 'time')}"


def _describe_retries(definition: Definition) -> str:
    if not definition.retries:
        return "none, but one for a passing fault before any work began"
    cut_off = "even" if definition.idempotent else "but not"
    delay = format_duration(definition.retry_delay)
    return f"{definition.retries}, after {delay} and then twice as long each time, {cut_off} if it was cut off"


def _describe_budget(work: AgentWork, config: Config) -> str:
    from remit.engines.prices import costs_money

    budget = work.budget
    try:
        unpaid = [model for model in work.models if not costs_money(config.endpoint(model))]
    except BadInput:  # review says what is wrong with its model
        unpaid = list(work.models)
    tokens = budget.token_limit(costs_money=not unpaid)
    per_run = " a run, with no limit on tokens" if tokens is None else f" and {tokens:,} tokens a run"
    if 0 < len(unpaid) < len(work.models) and budget.token_limit(costs_money=True) is None:
        per_run = f" a run, and {tokens:,} tokens of {' and '.join(unpaid)}"
    return f"{format_dollars(budget.run)}{per_run}; {format_dollars(budget.day)} in 24 hours"
