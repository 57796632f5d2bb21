"""Pins in a grant the external agent that a task uses, and describes it in review.

For a coding agent that is its program, and for a remote engine its gateway.
"""

import os
import shlex
import shutil
from dataclasses import replace

from remit.agents.choice import check_models, check_tools, check_web_search, find_agent_program
from remit.control.approval.offer import Offer
from remit.control.session import Session
from remit.model.access.permissions import Permissions
from remit.model.confinement import Confinement
from remit.model.definition import AgentWork, Definition
from remit.model.engines import CODING_AGENT
from remit.model.errors import BadInput
from remit.model.outcome import AttemptEnded
from remit.model.request import Authority
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.toolchains import find_toolchains


def check_permissions(session: Session, definition: Definition, permissions: Permissions) -> None:
    """Raise BadInput if the task's agent could not be given these permissions, or not be held to them."""
    if remote := definition.engine.remote:
        if (permissions.secrets or permissions.credentials) and not (definition.precheck or definition.verify):
            raise BadInput(f"a secret would reach only a `precheck` or `verify`, and not {remote.title}.")
    elif isinstance(work := definition.work, AgentWork):
        check_tools(work.agent, session.config.agents, permissions.tools or ())
        if permissions.may_search:
            check_web_search(work.agent, session.config.endpoints(work.models))


def pin_agent(session: Session, definition: Definition, authority: Authority) -> Authority:
    """Return the authority with the agent's program or gateway recorded in it, as the config has them now."""
    check_permissions(session, definition, authority.permissions)
    if not isinstance(work := definition.work, AgentWork):
        return authority
    if work.engine.remote:
        return replace(authority, agent=session.config.endpoint_for(work).as_gateway())
    if work.engine is not CODING_AGENT:
        return authority
    program = find_agent_program(work.agent, session.config.agents)
    executable, *arguments = program.command
    executable = authority.user_home + executable[1:] if executable.startswith("~/") else executable
    authority = replace(authority, agent=replace(program, command=(executable, *arguments)))
    # A member's run gets the system's programs, and none of the account's own.
    if os.path.isabs(executable) and session.person.is_admin and not authority.permissions.unconfined:
        toolchains = find_toolchains(authority.path, authority.user_home, str(session.home.root), executable)
        return replace(authority, toolchains=toolchains)
    return authority


def describe_policies(offer: Offer) -> dict[str, str]:
    """Return review's lines about a coding agent's program, by label."""
    if not (program := offer.authority.agent) or program.gateway:
        return {}
    restraint = (
        "nothing confines them" if offer.authority.permissions.unconfined else "the sandbox holds them to the grant"
    )
    return {
        "agent runs": shlex.join(program.command),
        "agent's tools": f"its own, used without asking; {restraint}",
        "helper models": ", ".join(program.helper_models) or "none",
    } | ({"agent listens": "on one port of 127.0.0.1, to talk to itself"} if program.listens else {})


def find_warnings(session: Session, offer: Offer) -> list[str]:
    """Warn if the coding agent could not start, or if its settings have changed since the last approval."""
    program, work = offer.authority.agent, offer.task.definition.work
    if not program or not isinstance(work, AgentWork):
        return []
    if program.gateway:
        return []
    messages = []
    if not _can_start(session, offer, program.command[0]):
        if not session.person.is_admin:
            messages.append(
                "Your tasks get only the system's programs, so an admin must install its agent for everyone."
            )
        messages.append(program.missing_message)
    messages += (
        f"Some of the tools of {program.name} will fail: there is no program {name} that its runs can start."
        for name in program.needs
        if not _can_start(session, offer, name)
    )
    if (approved_program := offer.task.grant and offer.task.grant.authority.agent) and approved_program != program:
        messages.append(f"The settings of the agent {program.name} have changed since it was last approved.")
    try:
        check_models(program.name, session.config.agents, session.config.endpoints(work.models))
    except BadInput as error:
        messages.append("It cannot start: " + error.message)
    return messages


def _can_start(session: Session, offer: Offer, name: str) -> bool:
    """Whether the named program is on the grant's PATH, and the sandbox would let a run read it."""
    authority = offer.authority
    if not (executable := shutil.which(name, path=authority.path)) or authority.permissions.unconfined:
        return bool(executable)
    try:
        confinement = Confinement(authority, offer.task.definition.workspace, str(session.home.root))
        return PathRules(confinement).may_read(executable)
    except AttemptEnded:
        return True  # review says what is wrong with its paths
