"""All that a person should know before they approve, in plain words."""

import os
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from difflib import unified_diff
from pathlib import Path

from remit.control.approve import Offer
from remit.control.session import Session
from remit.manifest.writer import to_yaml
from remit.model.confinement import Confinement
from remit.model.definition import AgentWork, Definition
from remit.model.durations import format_duration
from remit.model.errors import RemitError
from remit.model.outcome import AttemptEnded
from remit.model.task import Task
from remit.sandbox.choose import choose_sandbox
from remit.sandbox.reach import Reach
from remit.schedule import Preview, preview
from remit.schedule.due import grace_for, schedule_of

_MANY_AGENT_RUNS_A_DAY = 100
_NEVER = (
    "change any task, grant or schedule, or touch Remit's store or code",
    "leave its paths by a link or ..",
    "see another run's files, or the variables of the process that starts it",
    "reach local services through Unix sockets",
)


@dataclass(frozen=True)
class Review:
    offer: Offer
    preview: Preview | None
    policies: dict[str, str]
    allowed: dict[str, list[str]]
    never: tuple[str, ...]
    warnings: list[str]
    sandbox: str | None
    last_approved: int | None
    diff: list[str]
    """From the last approved revision, if that is another."""


def review(session: Session, offer: Offer) -> Review:
    task, definition = offer.task, offer.task.definition
    with session.store.read() as tx:
        last = tx.grants.latest(task.id)
        diff = _diff(tx.tasks.revision(task.id, last.revision).definition, definition) if last else []
    schedule = schedule_of(definition)
    sandbox, caveats = _sandbox(session, offer)
    return Review(
        offer=offer,
        preview=preview(schedule, tx.now) if schedule else None,
        policies=_policies(definition, tx.now),
        allowed=_allowed(offer),
        never=() if offer.authority.permissions.unconfined else _NEVER,
        warnings=[*_width_warnings(offer), *caveats, *_agent_warnings(session, task, tx.now)],
        sandbox=sandbox,
        last_approved=last.revision if last else None,
        diff=diff,
    )


def _diff(old: Definition, new: Definition) -> list[str]:
    before, after = (to_yaml(each.to_json()).splitlines() for each in (old, new))
    return list(unified_diff(before, after, lineterm="", n=2))[2:]


def _policies(definition: Definition, now: datetime) -> dict[str, str]:
    timeout, schedule = definition.timeout, schedule_of(definition)
    policies = {
        "timeout": f"{format_duration(timeout)}, then all of its processes are ended" if timeout else "none",
        "overlap": "a run is skipped while the previous one is still going",
    }
    if schedule:
        grace = format_duration(grace_for(definition, schedule, schedule.next_after(now) or now))
        policies["missed runs"] = f"the latest slot runs up to {grace} late; any others are recorded as missed"
    failures = "failed runs" if definition.is_agent else "failures to start"
    policies["retries"] = "none"
    policies["auto-pause"] = f"after {definition.pause_after} {failures} in a row"
    if isinstance(work := definition.work, AgentWork):
        policies["budget"] = f"${work.budget.run:g} and {work.budget.tokens:,} tokens a run"
    return policies


def _allowed(offer: Offer) -> dict[str, list[str]]:
    authority, definition = offer.authority, offer.task.definition
    permissions = authority.permissions
    tools = {} if permissions.tools is None else {"tools": [", ".join((*permissions.tools, "finish"))]}
    if permissions.unconfined:
        return {"everything": ["all that you can read, change, delete and reach"], **tools}
    workspace = [] if _holds_home(definition.workspace, offer) else [f"{definition.workspace} (the workspace)"]
    toolchains = [f"{group} (on your PATH)" for group in _grouped(authority.toolchains)]
    write = [path if os.path.exists(path) else f"{path} (a folder that will be made)" for path in permissions.write]
    return {
        "read": [*workspace, *permissions.read, "the system's folders", *toolchains],
        "write": [*(f"{path}, deleting included" for path in write), "its private home, temp and artifacts folders"],
        "network": ["any host" if permissions.network else "none"],
        **tools,
    }


def _grouped(paths: tuple[str, ...]) -> list[str]:
    """Neighbours on one line, as a shell would write them."""
    groups = defaultdict(list)
    for folder, name in map(os.path.split, sorted(paths)):
        groups[folder].append(name)
    return [
        os.path.join(folder, f"{{{','.join(names)}}}" if names[1:] else names[0]) for folder, names in groups.items()
    ]


def _width_warnings(offer: Offer) -> list[str]:
    permissions, definition = offer.authority.permissions, offer.task.definition
    if permissions.unconfined:
        return ["UNCONFINED: there is no sandbox. It has all of your rights, over Remit's own store and keys too."]
    warnings = [
        f"It may {verb} {path}, which takes in all of your home folder but its hidden entries."
        for verb, paths in (("read", permissions.read), ("write to", permissions.write))
        for path in paths
        if _holds_home(path, offer)
    ]
    programs = [Path(os.path.realpath(folder)) for folder in offer.authority.path.split(os.pathsep)]
    for path in permissions.write:
        if not _holds_home(path, offer) and (folder := next((p for p in programs if p.is_relative_to(path)), None)):
            warnings.append(f"It may write to {folder}, which is on your PATH, and so change programs that you run.")
    if permissions.network:
        warnings.append("It may reach any host, on your own network too, and send there whatever it can read.")
    if _holds_home(definition.workspace, offer):
        warnings.append(
            f"Its workspace, {definition.workspace}, is too wide to be granted: it reads only what is named."
        )
    return warnings


def _holds_home(path: str, offer: Offer) -> bool:
    return Path(offer.authority.user_home).is_relative_to(path)


def _sandbox(session: Session, offer: Offer) -> tuple[str | None, list[str]]:
    if offer.authority.permissions.unconfined:
        return "none", []
    try:
        sandbox = choose_sandbox(session.config.sandbox.use)
        confinement = Confinement(offer.authority, offer.task.definition.workspace, str(session.home.root))
        return sandbox.name, sandbox.caveats(Reach(confinement))
    except (RemitError, AttemptEnded) as error:
        return None, [str(error)]


def _agent_warnings(session: Session, task: Task, now: datetime) -> list[str]:
    if not isinstance(work := task.definition.work, AgentWork):
        return []
    from remit.engines.prices import has_price

    try:
        endpoint = session.config.endpoint(work.model)
    except RemitError as error:
        return [f"The model {work.model} cannot be used: {error.message}"]
    warnings = []
    if not has_price(endpoint):
        warnings.append(f"The cost of {work.model} is unknown, so only the token budget holds it. Check its name.")
    if endpoint.key_variable and not endpoint.key:
        warnings.append(f"{endpoint.key_variable} is not set here. It must be set where Remit runs the task.")
    if (daily := _runs_a_day(task.definition, now)) > _MANY_AGENT_RUNS_A_DAY:
        warnings.append(
            f"It may run {daily:,} times a day, and spend up to ${daily * work.budget.run:,.2f} in that time."
        )
    return warnings


def _runs_a_day(definition: Definition, now: datetime) -> int:
    schedule = schedule_of(definition)
    first = schedule.next_after(now) if schedule else None
    return schedule.slots_between(first, first + timedelta(days=1, seconds=-1)).count if schedule and first else 0
