"""Doctor's check that the config still has each model provider, and GitHub, at the address that grants pinned."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from remit.model.access.destinations import describe_github_addresses
from remit.model.advice import Command, next_step
from remit.model.definition import AgentWork
from remit.model.errors import BadInput
from remit.operations.doctor.findings import Finding, Installation, failure

_MAX_TASKS_NAMED = 5
_FIX = "Give the right address in config.toml. " + next_step(
    "If that is the new one, approve each again", Command("approve", "NAME", needs_terminal=True)
)


@dataclass
class ChangedAddresses:
    """The findings about addresses that differ between the config and the grants."""

    findings: list[Finding] = field(default_factory=list)
    accounts: set[tuple[str, str]] = field(default_factory=set)
    """Each owner and provider whose key must not be tried at the new address."""


def find_changed_addresses(installation: Installation) -> ChangedAddresses:
    changed = ChangedAddresses()
    if not (session := installation.session):
        return changed
    with session.store.read() as tx:
        tasks = tx.metrics.list_approved_with_destinations()
    tasks_by_change: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for task in tasks:
        assert task.grant
        config, authority, work = installation.config, task.grant.authority, task.definition.work
        name = task.name if task.owner == session.actor.owner else f"{task.name} of {task.owner}"
        if authority.github and authority.github != (github := (config.github.url, config.github.api_url)):
            tasks_by_change[
                "GitHub", describe_github_addresses(authority.github), describe_github_addresses(github)
            ].append(name)
        for model, provider in zip(
            work.models if isinstance(work, AgentWork) else (), authority.providers, strict=False
        ):
            with suppress(BadInput):  # a provider that is gone has a finding of its own
                if (endpoint := config.granted_endpoint(model, provider)).destination != provider:
                    named = tasks_by_change[endpoint.provider, provider.in_words, endpoint.destination.in_words]
                    named += [] if named[-1:] == [name] else [name]
                    changed.accounts.add((task.owner, endpoint.provider))
    for (subject, pinned, configured), task_names in tasks_by_change.items():
        more = f" and {len(task_names) - _MAX_TASKS_NAMED:,} more" if task_names[_MAX_TASKS_NAMED:] else ""
        listed = ", ".join(task_names[:_MAX_TASKS_NAMED]) + more
        message = f"{subject} is at {configured} here, but was approved at {pinned} for {listed}."
        changed.findings.append(failure(message, _FIX))
    return changed
