"""Whether each agent that a task names is there: installed where its runs will look for it, or answering."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from remit.agents.choice import program_named
from remit.model.advice import Command, linked_step, next_step
from remit.model.definition import AgentWork
from remit.model.engines import CODING_AGENT, find_engine
from remit.model.errors import BadInput
from remit.model.task import Task
from remit.operations.doctor.findings import Finding, Installation, failure, ok
from remit.operations.doctor.models import about
from remit.store.collections.metrics import AgentUse


class _Need(NamedTuple):
    agent: str
    program: str | None
    """The program to look for. A remote agent has none, nor has an agent that the config lacks."""
    path: str = ""
    install: str | None = None
    has_changed: bool = False
    """The config names another gateway than the grant does."""


def agents(installation: Installation) -> Iterator[Finding]:
    needs: Counter[tuple[str, bool, _Need]] = Counter()
    if session := installation.session:
        with session.store.read() as tx:
            tasks = tx.metrics.list_external_agent_tasks()
        needs.update((task.owner, bool(task.grant), need) for task in tasks if (need := _need_of(task, installation)))
        for (owner, is_approved, need), count in needs.items():
            use = AgentUse(owner, need.agent, "", count, count * is_approved)
            remote = find_engine(need.agent).remote
            if remote and not need.has_changed:
                found = remote.doctor_check(session, owner)
            else:
                found = _look_for(need, is_approved, installation)
            yield about(session, need.agent, [use], found)
    if not needs:
        yield ok("No task uses a coding agent. The built-in one needs nothing installed.")


def _need_of(task: Task, installation: Installation) -> _Need | None:
    """A grant has pinned the program and the PATH. A draft would get today's."""
    if not isinstance(work := task.definition.work, AgentWork):
        return None
    if work.engine.remote:
        gateway = installation.config.endpoint_for(work)
        has_changed = bool(task.grant and not task.grant.authority.allows_gateway(gateway))
        return _Need(work.agent, None, has_changed=has_changed)
    if work.engine is not CODING_AGENT:
        return None
    if task.grant:
        program, path = task.grant.authority.agent, task.grant.authority.path
    else:
        try:
            program, path = program_named(work.agent, installation.config.agents), os.environ.get("PATH", "")
        except BadInput:
            return _Need(work.agent, None)
    return _Need(work.agent, os.path.expanduser(program.command[0]), path, program.install) if program else None


def _look_for(need: _Need, is_approved: bool, installation: Installation) -> Finding:
    if need.has_changed:
        fix = next_step(
            f"If [{need.agent}] in config.toml is as it should be, approve them again",
            Command("approve", "NAME", needs_terminal=True),
        )
        return failure("its gateway is not the one that was approved.", fix)
    if need.program is None:
        return failure("there is no such agent.", f"Add it as [agents.{need.agent}] in {installation.home.config}.")
    if place := shutil.which(need.program, path=need.path):
        return ok(f"it is installed, at {place}.")
    if is_approved and (place := shutil.which(need.program)):
        return failure(
            f"{place} is not on the PATH of its grant.",
            linked_step("Approve them again from here", Command("approve", "NAME", needs_terminal=True)),
        )
    return failure(f"there is no program {need.program}.", need.install or f"Install {need.program}.")
