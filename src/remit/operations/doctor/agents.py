"""Whether each agent that a task names is there: installed where its runs will look for it, or answering."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from remit.agents.choice import program_named
from remit.model.definition import OPENCLAW, AgentWork
from remit.model.errors import BadInput
from remit.model.task import Task
from remit.operations.doctor.findings import Finding, Installation, failure, ok
from remit.operations.doctor.models import about
from remit.operations.doctor.openclaw import look_at_gateway
from remit.store.collections.metrics import AgentUse


class _Need(NamedTuple):
    agent: str
    program: str | None
    """None for OpenClaw, or if the config has no such agent."""
    path: str = ""
    install: str | None = None
    has_changed: bool = False
    """The config names another gateway than the grant does."""


def agents(installation: Installation) -> Iterator[Finding]:
    needs: Counter[tuple[str, bool, _Need]] = Counter()
    if session := installation.session:
        with session.store.read() as tx:
            tasks = tx.pages.figures.tasks_of_other_agents()
        needs.update((task.owner, bool(task.grant), need) for task in tasks if (need := _need_of(task, installation)))
        for (owner, is_approved, need), count in needs.items():
            use = AgentUse(owner, need.agent, "", count, count * is_approved)
            is_gateway = need.agent == OPENCLAW and not need.has_changed
            found = look_at_gateway(session, owner) if is_gateway else _look_for(need, is_approved, installation)
            yield about(session, need.agent, [use], found)
    if not needs:
        yield ok("No task uses a coding agent. The built-in one needs nothing installed.")


def _need_of(task: Task, installation: Installation) -> _Need | None:
    """A grant has pinned the program and the PATH. A draft would get today's."""
    if not isinstance(work := task.definition.work, AgentWork):
        return None
    if work.agent == OPENCLAW:
        gateway = installation.config.openclaw.endpoint()
        return _Need(OPENCLAW, None, has_changed=bool(task.grant and not task.grant.authority.allows_gateway(gateway)))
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
        fix = "If [openclaw] in config.toml is as it should be, approve them again: remit approve NAME"
        return failure("its gateway is not the one that was approved.", fix)
    if need.program is None:
        return failure("there is no such agent.", f"Add it as [agents.{need.agent}] in {installation.home.config}.")
    if place := shutil.which(need.program, path=need.path):
        return ok(f"it is installed, at {place}.")
    if is_approved and (place := shutil.which(need.program)):
        return failure(f"{place} is not on the PATH of its grant.", "Approve them again from here: remit approve NAME")
    return failure(f"there is no program {need.program}.", need.install or f"Install {need.program}.")
