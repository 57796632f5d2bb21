"""Doctor's check that each external agent which a task names is installed or, if it is remote, answers."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from remit.agents.choice import find_agent_program
from remit.model.advice import Command, linked_step, next_step
from remit.model.definition import AgentWork
from remit.model.engines import CODING_AGENT, find_engine
from remit.model.errors import BadInput
from remit.model.task import Task
from remit.operations.doctor.findings import Finding, Installation, failure, ok
from remit.operations.doctor.models import label_with_tasks
from remit.store.collections.metrics import AgentUse


class _Requirement(NamedTuple):
    """What a task needs in order to run its external agent. Tasks with equal requirements are checked once."""

    agent: str
    program: str | None
    """The program to look for. A remote agent has none, nor has an agent that the config lacks."""
    path: str = ""
    """The PATH on which the task's runs will look for the program."""
    install: str | None = None
    """Instructions for installing the program."""
    has_gateway_changed: bool = False
    """The config names a different gateway from the one in the grant."""


def check_agents(installation: Installation) -> Iterator[Finding]:
    task_counts: Counter[tuple[str, bool, _Requirement]] = Counter()
    if session := installation.session:
        with session.store.read() as tx:
            tasks = tx.metrics.list_external_agent_tasks()
        task_counts.update(
            (task.owner, bool(task.grant), requirement)
            for task in tasks
            if (requirement := _find_requirement(task, installation))
        )
        for (owner, is_approved, requirement), count in task_counts.items():
            use = AgentUse(owner, requirement.agent, "", count, count * is_approved)
            remote = find_engine(requirement.agent).remote
            if remote and not requirement.has_gateway_changed:
                finding = remote.doctor_check(session, owner)
            else:
                finding = _check_requirement(requirement, is_approved, installation)
            yield label_with_tasks(session, requirement.agent, [use], finding)
    if not task_counts:
        yield ok("No task uses a coding agent. The built-in one needs nothing installed.")


def _find_requirement(task: Task, installation: Installation) -> _Requirement | None:
    """Work out what a task's external agent needs, or return None if the task has no such agent.

    An approved task's grant has pinned the program and the PATH. A draft would get the current ones.
    """
    if not isinstance(work := task.definition.work, AgentWork):
        return None
    if work.engine.remote:
        gateway = installation.config.endpoint_for(work)
        has_gateway_changed = bool(task.grant and not task.grant.authority.allows_gateway(gateway))
        return _Requirement(work.agent, None, has_gateway_changed=has_gateway_changed)
    if work.engine is not CODING_AGENT:
        return None
    if task.grant:
        program, path = task.grant.authority.agent, task.grant.authority.path
    else:
        try:
            program, path = find_agent_program(work.agent, installation.config.agents), os.environ.get("PATH", "")
        except BadInput:
            return _Requirement(work.agent, None)
    return _Requirement(work.agent, os.path.expanduser(program.command[0]), path, program.install) if program else None


def _check_requirement(requirement: _Requirement, is_approved: bool, installation: Installation) -> Finding:
    """Check a requirement without the network: that the gateway is unchanged, or that the program is installed."""
    if requirement.has_gateway_changed:
        fix = next_step(
            f"If [{requirement.agent}] in config.toml is as it should be, approve them again",
            Command("approve", "NAME", needs_terminal=True),
        )
        return failure("its gateway is not the one that was approved.", fix)
    if requirement.program is None:
        return failure(
            "there is no such agent.", f"Add it as [agents.{requirement.agent}] in {installation.home.config}."
        )
    if location := shutil.which(requirement.program, path=requirement.path):
        return ok(f"it is installed, at {location}.")
    if is_approved and (location := shutil.which(requirement.program)):
        return failure(
            f"{location} is not on the PATH of its grant.",
            linked_step("Approve them again from here", Command("approve", "NAME", needs_terminal=True)),
        )
    return failure(
        f"there is no program {requirement.program}.", requirement.install or f"Install {requirement.program}."
    )
