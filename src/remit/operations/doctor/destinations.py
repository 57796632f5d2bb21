"""Whether each model and GitHub are still where the grants have pinned them."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from remit.model.access.destinations import github_in_words
from remit.model.advice import Command, next_step
from remit.model.definition import AgentWork
from remit.model.errors import BadInput
from remit.operations.doctor.findings import Finding, Installation, failure

_NAMED = 5


@dataclass
class Moved:
    findings: list[Finding] = field(default_factory=list)
    accounts: set[tuple[str, str]] = field(default_factory=set)
    """Each owner and provider whose key must not be tried at the new address."""


def moved(installation: Installation) -> Moved:
    found = Moved()
    if not (session := installation.session):
        return found
    with session.store.read() as tx:
        tasks = tx.metrics.list_approved_with_destinations()
    names: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for task in tasks:
        assert task.grant
        config, authority, work = installation.config, task.grant.authority, task.definition.work
        name = task.name if task.owner == session.actor.owner else f"{task.name} of {task.owner}"
        if authority.github and authority.github != (here := (config.github.url, config.github.api_url)):
            names["GitHub", github_in_words(authority.github), github_in_words(here)].append(name)
        if authority.provider and isinstance(work, AgentWork):
            with suppress(BadInput):  # a provider that is gone has a finding of its own
                if (endpoint := config.endpoint(work.model)).destination != authority.provider:
                    names[endpoint.provider, authority.provider.in_words, endpoint.destination.in_words].append(name)
                    found.accounts.add((task.owner, endpoint.provider))
    for (subject, pinned, now), its_tasks in names.items():
        listed = ", ".join(its_tasks[:_NAMED]) + (
            f" and {len(its_tasks) - _NAMED:,} more" if its_tasks[_NAMED:] else ""
        )
        fix = "Give the right address in config.toml. " + next_step(
            "If that is the new one, approve each again", Command("approve", "NAME", needs_terminal=True)
        )
        found.findings.append(failure(f"{subject} is at {now} here, but was approved at {pinned} for {listed}.", fix))
    return found
